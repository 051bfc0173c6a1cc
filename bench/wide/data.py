"""data.py FOLDER [ROWS]: write the seeded tables that the cases read. Needs DuckDB."""

import sys
from pathlib import Path

import duckdb

EVENTS = """
SELECT i AS id,
  floor(pow(hash(i, 1) % 1000003 / 1000003.0, 3) * {users})::BIGINT AS user_id,
  TIMESTAMPTZ '2025-01-01 00:00:00+00' + to_seconds(i * 31536000 // {rows}) AS ts,
  DATE '2025-01-01' + (i * 365 // {rows})::INT AS day,
  ['de','fr','us','br','jp','in','gb','ng','se','mx','kr','pl']
    [1 + (hash(i, 2) % 12)::INT] AS country,
  'https://shop' || hash(i, 3) % 40 || '.example.org/'
    || ['cart','item','search','help'][1 + (hash(i, 4) % 4)::INT]
    || '/' || hash(i, 5) % 90000 || '?ref=' || hash(i, 6) % 500 AS url,
  array_to_string(list_transform(range(3 + (hash(i, 7) % 7)::INT),
    lambda k: 'W' || to_hex(hash(i, k) % 20000)), ' ') AS note,
  (hash(i, 8) % 5000000 / 100.0)::DECIMAL(12, 2) AS amount,
  CASE WHEN hash(i, 9) % 20 > 0 THEN hash(i, 10) % 1000000 / 1000.0 END::DOUBLE AS score,
  (1 + hash(i, 11) % 20)::INT AS qty,
  list_transform(range((hash(i, 12) % 5)::INT), lambda k: 't' || hash(i, k, 1) % 300) AS tags,
  {{'city': 'City ' || hash(i, 13) % 3000, 'zip': (hash(i, 14) % 90000)::INT,
    'street': md5(i::VARCHAR)}} AS address,
  '{{"kind":"k' || hash(i, 15) % 9 || '","n":' || hash(i, 16) % 1000
    || ',"device":{{"os":"os' || hash(i, 17) % 5
    || '","width":' || 300 + hash(i, 18) % 2000 || '}}}}' AS payload,
  strftime(TIMESTAMP '2025-01-01' + to_seconds((hash(i, 19) % 31536000)::BIGINT),
    '%Y-%m-%d %H:%M:%S') AS typed_time,
  (hash(i, 20) % 10000000 / 100.0)::DECIMAL(12, 2)::VARCHAR AS typed_number
FROM range({first}, {last}) t(i)
"""
USERS = """
SELECT i AS user_id, 'user' || i || '@mail' || hash(i) % 50 || '.example' AS email,
  ['free','plus','team','corp'][1 + (hash(i, 1) % 4)::INT] AS plan,
  (18 + hash(i, 2) % 60)::INT AS age,
  DATE '2024-06-01' + (hash(i, 3) % 500)::INT AS joined
FROM range({users}) t(i)
"""
FLAT = "id, user_id, day, country, url, note, amount, score, qty"
FILES = 4


def main(folder: Path, rows: int) -> None:
    users = rows // 8
    for name in ("events", "users", "csv", "json"):
        (folder / name).mkdir(parents=True)
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as db:
        db.sql("SET TimeZone = 'UTC'")
        db.sql(f"COPY ({USERS.format(users=users)}) TO '{folder}/users/0.parquet'")
        for part in range(FILES):
            first, last = rows * part // FILES, rows * (part + 1) // FILES
            events = f"'{folder}/events/{part}.parquet'"
            query = EVENTS.format(rows=rows, users=users, first=first, last=last)
            db.sql(f"COPY ({query}) TO {events}")
            some = f"FROM {events} WHERE id % 2 = 0"
            db.sql(f"COPY (SELECT {FLAT} {some}) TO '{folder}/csv/{part}.csv'")
            db.sql(f"COPY (SELECT {FLAT}, tags, address {some}) TO '{folder}/json/{part}.json'")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 4_000_000)
