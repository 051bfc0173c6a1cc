"""Write a seeded table with the shape of ClickBench's `hits`, and its 43 queries as `cases.sql`.

    python data.py FOLDER [ROWS]

The queries and the schema are ClickBench's (https://github.com/ClickHouse/ClickBench). The queries
are read from the copy that pysail ships, so this needs pysail as well as DuckDB. The rows are
synthetic. They are skewed, and have the values that the queries look for.
"""

import importlib.metadata
import re
import sys
from pathlib import Path

import duckdb

DEFAULT_ROWS = 10_000_000
FILES = 4
JULY_2013 = 1_372_636_800
SECONDS_IN_JULY = 31 * 86_400

# Each column, with a letter for its type.
TYPES = {"s": "SMALLINT", "i": "INTEGER", "l": "BIGINT", "t": "VARCHAR", "d": "DATE"}
COLUMNS = """
WatchID:l JavaEnable:s Title:t GoodEvent:s EventTime:l EventDate:d CounterID:i ClientIP:i RegionID:i
UserID:l CounterClass:s OS:s UserAgent:s URL:t Referer:t IsRefresh:s RefererCategoryID:s
RefererRegionID:i URLCategoryID:s URLRegionID:i ResolutionWidth:s ResolutionHeight:s
ResolutionDepth:s FlashMajor:s FlashMinor:s FlashMinor2:t NetMajor:s NetMinor:s UserAgentMajor:s
UserAgentMinor:t CookieEnable:s JavascriptEnable:s IsMobile:s MobilePhone:s MobilePhoneModel:t
Params:t IPNetworkID:i TraficSourceID:s SearchEngineID:s SearchPhrase:t AdvEngineID:s IsArtifical:s
WindowClientWidth:s WindowClientHeight:s ClientTimeZone:s ClientEventTime:l SilverlightVersion1:s
SilverlightVersion2:s SilverlightVersion3:i SilverlightVersion4:s PageCharset:t CodeVersion:i
IsLink:s IsDownload:s IsNotBounce:s FUniqID:l OriginalURL:t HID:i IsOldCounter:s IsEvent:s
IsParameter:s DontCountHits:s WithHash:s HitColor:t LocalEventTime:l Age:s Sex:s Income:s
Interests:s Robotness:s RemoteIP:i WindowName:i OpenerName:i HistoryLength:s BrowserLanguage:t
BrowserCountry:t SocialNetwork:t SocialAction:t HTTPError:s SendTiming:i DNSTiming:i ConnectTiming:i
ResponseStartTiming:i ResponseEndTiming:i FetchTiming:i SocialSourceNetworkID:s SocialSourcePage:t
ParamPrice:l ParamOrderID:t ParamCurrency:t ParamCurrencyID:s OpenstatServiceName:t
OpenstatCampaignID:t OpenstatAdID:t OpenstatSourceID:t UTMSource:t UTMMedium:t UTMCampaign:t
UTMContent:t UTMTerm:t FromTag:t HasGCLID:s RefererHash:l URLHash:l CLID:i
"""

MACROS = """
CREATE MACRO uniform(key, salt, size) AS
  (hash(xor(hash(key), salt::UBIGINT)) % size::UBIGINT)::BIGINT;
CREATE MACRO skewed(key, salt, size) AS
  floor(pow(uniform(key, salt, 1000003) / 1000003, 4) * size)::BIGINT;
CREATE MACRO one_in(key, salt, size) AS uniform(key, salt, size) = 0;
CREATE MACRO identifier(key, salt) AS uniform(key, salt, 9223372036854775807);
CREATE MACRO words(key, most) AS array_to_string(list_transform(range(1 + uniform(key, 1, most)),
  lambda k: ['дом', 'news', 'цена', 'фото', 'auto', 'игра'][1 + uniform(key, k + 2, 6)]
    || to_hex(uniform(key, k + 20, 50000))), ' ');
CREATE MACRO address(page) AS 'http://' || CASE WHEN one_in(page, 1, 3) THEN 'www.' ELSE '' END
  || CASE WHEN one_in(page, 2, 2000) THEN 'google' ELSE 'site' || skewed(page, 3, 300) END
  || '.example/' || left(md5(page::VARCHAR), 4 + uniform(page, 4, 28)) || '?id=' || page
  || repeat('&from=list', uniform(page, 5, 8));
"""

# What several columns of a hit depend on. As in the real table, a site's hits lie together.
HITS = """
SELECT i,
  skewed(i // 20000, 1, 200) AS site,
  skewed(i, 2, {rows} // 4) AS visitor,
  skewed(i, 3, {rows} // 3) AS page,
  skewed(i, 4, {rows} // 3) AS referring_page,
  CASE WHEN one_in(i, 5, 8) THEN skewed(i, 6, {rows} // 8) END AS phrase,
  {start} + (i % 20000) * {seconds} // 20000 + uniform(i, 7, 120) AS moment
FROM range({first}, {last}) numbers(i)
"""

# The columns that the queries read. The long constants are values that they look for.
VALUES = {
    "WatchID": "identifier(i, 10)",
    "Title": "words(page // 2, 9) || CASE WHEN one_in(page, 11, 300) THEN ' Google' ELSE '' END",
    "EventTime": "moment",
    "EventDate": "DATE '1970-01-01' + (moment // 86400)::INTEGER",
    "CounterID": "CASE WHEN i // 20000 % 14 = 0 THEN 62 ELSE 100 + site END",
    "ClientIP": "uniform(visitor // 2, 12, 4000000000) - 2000000000",
    "RegionID": "skewed(visitor, 13, 9000)",
    "UserID": "CASE visitor WHEN 1000 THEN 435090932899640449 ELSE identifier(visitor, 14) END",
    "URL": "address(page)",
    "Referer": "CASE WHEN one_in(i, 15, 5) THEN '' ELSE address(referring_page) END",
    "IsRefresh": "one_in(i, 16, 10)",
    "ResolutionWidth": "[1366, 1920, 1280, 1024, 1440, 1600, 360][1 + skewed(visitor, 17, 7)]",
    "MobilePhone": "CASE WHEN one_in(visitor, 18, 18) THEN 1 + skewed(visitor, 19, 40) ELSE 0 END",
    "MobilePhoneModel": (
        "CASE WHEN one_in(visitor, 18, 18) THEN 'Model ' || skewed(visitor, 20, 160) ELSE '' END"
    ),
    "TraficSourceID": "skewed(i, 21, 10) - 1",
    "SearchEngineID": "CASE WHEN phrase IS NULL THEN 0 ELSE 1 + skewed(i, 22, 90) END",
    "SearchPhrase": "CASE WHEN phrase IS NULL THEN '' ELSE words(phrase, 6) END",
    "AdvEngineID": "CASE WHEN one_in(i, 23, 150) THEN 1 + skewed(i, 24, 18) ELSE 0 END",
    "WindowClientWidth": "300 + uniform(visitor, 25, 1600)",
    "WindowClientHeight": "200 + uniform(visitor, 26, 900)",
    "IsLink": "one_in(i, 27, 14)",
    "IsDownload": "one_in(i, 28, 100)",
    "DontCountHits": "one_in(i, 29, 12)",
    "RefererHash": ("if(referring_page = 0, 3594120000172545465, identifier(referring_page, 30))"),
    "URLHash": "CASE page WHEN 0 THEN 2868770270353813622 ELSE identifier(page, 31) END",
}


def filler(type_letter: str, salt: int) -> str:
    """The values of a column that only `SELECT *` reads."""
    if type_letter == "t":
        return f"CASE WHEN one_in(i, {salt}, 20) THEN 'tag' || skewed(i, 1, 500) ELSE '' END"
    return f"skewed(visitor, {salt}, {8 if type_letter == 's' else 5000})"


def select_list() -> str:
    items = []
    for salt, column in enumerate(COLUMNS.split(), 100):
        name, letter = column.split(":")
        items.append(f"CAST({VALUES.get(name) or filler(letter, salt)} AS {TYPES[letter]}) {name}")
    return ", ".join(items)


def write_hits(db: duckdb.DuckDBPyConnection, folder: Path, rows: int) -> None:
    folder.mkdir(parents=True)
    db.sql(MACROS)
    for part in range(FILES):
        first, last = rows * part // FILES, rows * (part + 1) // FILES
        hits = HITS.format(
            rows=rows, first=first, last=last, start=JULY_2013, seconds=SECONDS_IN_JULY
        )
        db.sql(f"COPY (SELECT {select_list()} FROM ({hits})) TO '{folder}/{part}.parquet'")
    db.read_parquet(f"{folder}/*.parquet").create_view("hits")


def for_duckdb(sql: str) -> str:
    sql = sql.replace("CAST(EventTime AS TIMESTAMP)", "make_timestamp(EventTime * 1000000)")
    return sql.replace("'$1'", r"'\1'")


def with_one_answer(sql: str, columns: int) -> str:
    """Breaks the ties of an `ORDER BY`, so that every engine must give the same rows."""
    if "ORDER BY" not in sql:
        return f"{sql} -- any rows" if "LIMIT" in sql else sql
    keys = ["WatchID"] if sql.startswith("SELECT *") else map(str, range(1, columns + 1))
    return re.sub(r"( LIMIT .*)?$", rf", {', '.join(keys)}\1", sql, count=1)


def write_cases(db: duckdb.DuckDBPyConnection, path: Path) -> None:
    pysail = importlib.metadata.distribution("pysail")
    queries = Path(str(pysail.locate_file("pysail/data/clickbench/queries.sql"))).read_text()
    lines = []
    for number, query in enumerate(queries.strip().splitlines()):
        query = query.removesuffix(";")
        sql = with_one_answer(query, columns=len(db.sql(for_duckdb(query)).columns))
        lines += [f"-- clickbench/q{number:02}", sql, "-- duckdb", for_duckdb(sql)]
    path.write_text("\n".join(lines) + "\n")


def main(folder: Path, rows: int) -> None:
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as db:
        write_hits(db, folder / "hits", rows)
        write_cases(db, folder / "cases.sql")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else DEFAULT_ROWS)
