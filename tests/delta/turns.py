"""Spark and Firesteel take turns to change a table, and both must read what a model says."""

import argparse
import random
import sys
import tempfile

from deltalake import DeltaTable, QueryBuilder
from engine import Peer

# The properties that the table gains on the way, by the share of the changes that have been made.
UPGRADES = {
    0.2: "delta.enableChangeDataFeed = true",
    0.4: "delta.enableDeletionVectors = true",
    0.7: "delta.columnMapping.mode = 'name'",
}


def change(table, rows, draw):
    """Applies a random change to `rows`, which maps each id to a value, and gives its statement."""
    ids = draw.sample(range(60), 8)
    value = draw.randrange(1000)
    low = draw.randrange(60)
    source = f"SELECT id, {value} AS v, id % 3 AS p FROM VALUES {', '.join(map(str, ids))} s(id)"
    match draw.choice(["merge", "merge", "update", "delete", "replace", "insert", "optimize"]):
        case "merge":
            for key in ids:
                if key in rows and key % 4 == 0:
                    del rows[key]
                else:
                    rows[key] = value
            return f"""MERGE INTO {table} t USING ({source}) s ON t.id = s.id
                WHEN MATCHED AND s.id % 4 = 0 THEN DELETE WHEN MATCHED THEN UPDATE SET *
                WHEN NOT MATCHED THEN INSERT *"""
        case "update":
            rows.update({key: old + 1 for key, old in rows.items() if low <= key < low + 9})
            return f"UPDATE {table} SET v = v + 1 WHERE id >= {low} AND id < {low + 9}"
        case "delete":
            for key in [key for key, old in rows.items() if (key + old) % 9 == low % 9]:
                del rows[key]
            return f"DELETE FROM {table} WHERE (id + v) % 9 = {low % 9}"
        case "replace":
            for key in [key for key in rows if key % 3 == low % 3 and key < 30]:
                del rows[key]
            rows.update({key: value for key in ids if key % 3 == low % 3 and key < 30})
            condition = f"p = {low % 3} AND id < 30"
            return f"""INSERT INTO {table} REPLACE WHERE {condition}
                SELECT * FROM ({source}) WHERE {condition}"""
        case "insert":
            key = max([*rows, 99]) + 1
            rows[key] = value
            return f"INSERT INTO {table} VALUES ({key}, {value}, {key % 3})"
    return f"OPTIMIZE {table}"


def ask(engine, statement):
    answer = engine.ask(statement)
    assert "error" not in answer, f"{statement}\n{answer}"
    return answer["rows"]


def main(spark_python, changes, seed, folder):
    draw = random.Random(seed)
    engines = [Peer(sys.executable), Peer(spark_python)]
    table, rows = f"delta.`{folder}`", {}
    ask(
        engines[seed % 2],
        f"CREATE TABLE {table} (id INT, v INT, p INT) USING delta PARTITIONED BY (p)",
    )
    upgrades = {int(share * changes): setting for share, setting in UPGRADES.items()}
    for number in range(changes):
        if number in upgrades:
            ask(draw.choice(engines), f"ALTER TABLE {table} SET TBLPROPERTIES ({upgrades[number]})")
        if number == min(upgrades):
            feed_start = DeltaTable(folder).version()
        statement = change(table, rows, draw)
        ask(engines[number % 2], statement)
        wanted = sorted(f"{key}|{value}|{key % 3}" for key, value in rows.items())
        for engine in engines:
            assert ask(engine, f"SELECT * FROM {table}") == wanted, (number, statement)

    # The feed's times are those of the log's files, so they too must agree.
    ours, sparks = (
        ask(it, f"SELECT * FROM table_changes('{table}', {feed_start})") for it in engines
    )
    assert ours == sparks
    query = (
        QueryBuilder().register("t", DeltaTable(folder)).execute("SELECT id, v FROM t").read_all()
    )
    assert dict(zip(query["id"].to_pylist(), query["v"].to_pylist(), strict=True)) == rows
    print(f"{changes} changes and {len(ours)} rows of the feed agree")
    for engine in engines:
        engine.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("spark_python")
    parser.add_argument("--changes", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    with tempfile.TemporaryDirectory() as folder:
        main(**vars(parser.parse_args()), folder=folder)
