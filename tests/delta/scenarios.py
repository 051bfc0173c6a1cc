"""Each scenario yields steps: SQL, or a function. What a step gives or raises is compared."""

import json
import sys
import tempfile
from pathlib import Path

from engine import error_of, rows_of, session
from pyspark.sql import functions as F

EXPECTED = Path(__file__).with_name("expected.json")
SCENARIOS = {}
PEOPLE = """SELECT * FROM VALUES
    (1, 'a', 'x'), (2, 'b', 'x'), (3, 'c', 'y'), (4, NULL, NULL) t(id, name, part)"""
FEED = "SELECT * EXCEPT (_commit_timestamp) FROM table_changes"


def scenario(function):
    SCENARIOS[function.__name__] = function
    return function


def outcomes(spark, name, folder):
    for step in SCENARIOS[name](spark, str(folder / name)):
        try:
            result = spark.sql(step) if isinstance(step, str) else step()
            yield rows_of(result) if hasattr(result, "schema") else {"value": result}
        except Exception as error:
            yield error_of(error)


def save(frame, path, mode, **options):
    return lambda: frame.write.format("delta").mode(mode).options(**options).save(path)


@scenario
def saves(spark, path):
    people = spark.sql(PEOPLE)
    read = spark.read.format("delta")
    yield lambda: read.load(path)
    yield lambda: people.write.format("delta").partitionBy("name").save(path)
    yield save(people, path, "error")
    yield save(people, path, "ignore")
    made_early = read.load(path)
    yield save(people.select("part", "name", F.col("id").alias("ID")), path, "append")
    yield save(people.select("id", "name").limit(1), path, "append")
    yield lambda: made_early
    yield save(people.withColumn("extra", F.lit(1.5)), path, "append")
    yield save(people.withColumn("id", F.lit("text")), path, "append")
    yield save(people.withColumn("id", F.lit(1.5)), path, "append")
    yield lambda: people.write.format("delta").mode("append").partitionBy("part").save(path)
    yield save(
        people.withColumn("extra", F.struct(F.lit(1).alias("a"))), path, "append", mergeSchema=True
    )
    wider = people.withColumn("extra", F.struct(F.lit("b").alias("b"), F.lit(2).alias("a")))
    yield save(wider.limit(1), path, "append", mergeSchema=True)
    yield lambda: read.load(path)
    yield save(
        people.where("name = 'a'").withColumn("id", F.lit(9)),
        path,
        "overwrite",
        replaceWhere="name <= 'b'",
    )
    yield save(people, path, "overwrite", replaceWhere="id = 3")
    yield save(
        people.where("id = 3").withColumn("part", F.lit("z")),
        path,
        "overwrite",
        replaceWhere="id = 3",
    )
    yield save(
        people.where("id = 4").withColumn("id", F.lit(44)),
        path,
        "overwrite",
        partitionOverwriteMode="dynamic",
    )
    yield lambda: read.load(path)
    yield lambda: save(read.load(path).where("id > 5"), path, "overwrite")()
    yield lambda: read.load(path)
    yield save(spark.range(2), path, "overwrite", overwriteSchema=True)
    yield lambda: made_early
    for _ in range(2):
        yield save(spark.range(5, 6), path, "append", txnAppId="job", txnVersion=7)
    yield lambda: read.load(path)
    yield lambda: spark.read.format("delta").option("versionAsOf", 1).load(path)
    yield f"SELECT * FROM delta.`{path}` VERSION AS OF 99"
    yield f"SELECT * FROM delta.`{path}` TIMESTAMP AS OF '2001-01-01'"
    yield f"SELECT * FROM delta.`{path}` TIMESTAMP AS OF '2999-01-01'"
    yield lambda: spark.sql(f"DESCRIBE HISTORY '{path}'").select("version", "operation")
    yield save(people.toDF("an id", "name", "part"), path + "-names", "error")


@scenario
def partition_values(spark, path):
    yield f"""CREATE TABLE delta.`{path}` USING delta PARTITIONED BY (s, d, t, n, b, f) AS
        SELECT * FROM VALUES
        ('a b/c%=é:', DATE'2024-02-29', TIMESTAMP'2024-03-10 03:04:05.000678', 1.50, true, 1e-9, 1),
        ('', NULL, NULL, NULL, NULL, NULL, 2),
        ('+x', DATE'1500-01-01', TIMESTAMP'1969-12-31 23:59:59', -0.01, false, double('nan'), 3)
        v(s, d, t, n, b, f, id)"""
    yield f"SELECT * FROM delta.`{path}`"
    yield f"SELECT id FROM delta.`{path}` WHERE t > '2024-03-10 03:04:05' OR s IS NULL"
    yield f"DELETE FROM delta.`{path}` WHERE n < 0"
    yield f"SELECT count(*), max(d) FROM delta.`{path}`"


@scenario
def named_tables(spark, path):
    people = spark.sql(PEOPLE)
    yield """CREATE TABLE t (id INT NOT NULL, day DATE, note VARCHAR(3))
        USING delta PARTITIONED BY (day)"""
    yield "INSERT INTO t VALUES (1, '2024-01-01', 'a'), (2, '2024-01-02', 'b')"
    yield "INSERT INTO t (note, id) VALUES ('c', 3)"
    yield "INSERT INTO t VALUES (NULL, NULL, 'd')"
    yield "INSERT INTO t VALUES (5, NULL, 'long')"
    yield "INSERT OVERWRITE t PARTITION (day = '2024-01-02') VALUES (6, 'e')"
    yield "INSERT INTO t REPLACE WHERE id = 1 VALUES (1, DATE'2024-05-05', 'f')"
    yield "SELECT * FROM t"
    yield "ALTER TABLE t ADD CONSTRAINT small CHECK (id < 5)"
    yield "ALTER TABLE t ADD CONSTRAINT small CHECK (id < 50)"
    yield "INSERT INTO t VALUES (70, NULL, 'g')"
    yield "UPDATE t SET id = id * 10"
    yield "ALTER TABLE t DROP CONSTRAINT small"
    yield "UPDATE t SET id = id * 10, day = '2025-01-01' WHERE note <> 'c'"
    yield "ALTER TABLE t ADD COLUMNS (more STRUCT<a: INT, b: STRING>)"
    yield "UPDATE t SET more.b = note WHERE id IN (3, 10)"
    yield "SELECT * FROM t"
    yield "ALTER TABLE t RENAME COLUMN note TO remark"
    yield "ALTER TABLE t SET TBLPROPERTIES ('delta.columnMapping.mode' = 'name')"
    yield "ALTER TABLE t RENAME COLUMN more.b TO `b b`"
    yield "ALTER TABLE t DROP COLUMN note"
    yield "ALTER TABLE t ADD COLUMNS (note STRING)"
    yield "SELECT id, more.`b b`, note FROM t WHERE more.`b b` IS NOT NULL"
    yield "ALTER TABLE t SET TBLPROPERTIES ('delta.appendOnly' = 'true')"
    yield "DELETE FROM t"
    yield "ALTER TABLE t SET TBLPROPERTIES ('delta.nonsense' = 'true')"
    # Firesteel upgrades a protocol by its version where it can, and Spark by listing features.
    yield lambda: spark.sql("SHOW TBLPROPERTIES t").where("key NOT RLIKE 'feature|Writer'")
    yield "CREATE OR REPLACE TABLE u USING delta AS SELECT id FROM t"
    yield "CREATE OR REPLACE TABLE u USING delta AS SELECT id, id + 1 AS next FROM u"
    yield lambda: people.write.format("delta").mode("overwrite").saveAsTable("u")
    yield lambda: spark.sql("SELECT 7 AS id").write.format("delta").mode("append").saveAsTable("u")
    yield (
        lambda: spark.sql("SELECT 8.5 AS id").write.format("delta").mode("append").saveAsTable("u")
    )
    yield lambda: spark.sql("SELECT 9L AS next, 9L AS id").writeTo("u").append()
    yield lambda: spark.sql("SELECT 3 AS id, 0 AS next").writeTo("u").overwrite(F.col("id") < 5)
    yield "SELECT * FROM u"
    yield lambda: spark.read.option("versionAsOf", 0).table("u")
    yield lambda: spark.sql("RESTORE TABLE u TO VERSION AS OF 0").columns
    yield "SELECT * FROM u"
    yield "DROP TABLE u"
    yield "DROP TABLE t"


@scenario
def changing_columns(spark, path):
    def append(query, **options):
        writer = spark.sql(query).write.format("delta").mode("append").options(**options)
        return lambda: writer.saveAsTable("n")

    yield "CREATE TABLE n (id SMALLINT, s STRUCT<a: INT>, d DECIMAL(5, 2)) USING delta"
    yield append("SELECT 1S AS id, 2.789 AS d")
    yield append("SELECT 2S AS id, 2.789 AS d", mergeSchema=True)
    yield append("SELECT 2.7D AS id", mergeSchema=True)
    yield append("SELECT 100000 AS id", mergeSchema=True)
    yield "SELECT * FROM n"
    yield "ALTER TABLE n ADD COLUMNS (s.b STRING, y INT AFTER id, z INT FIRST)"
    yield "ALTER TABLE n ADD COLUMN s.c INT AFTER a"
    yield "ALTER TABLE n ADD COLUMN s.b INT"
    yield "ALTER TABLE n ADD COLUMN e INT AFTER nothing"
    yield "ALTER TABLE n ADD COLUMN d.e INT"
    yield "ALTER TABLE n ALTER COLUMN z AFTER d"
    yield "ALTER TABLE n ALTER COLUMN s.b FIRST"
    yield "ALTER TABLE n CHANGE COLUMN y y INT COMMENT 'why'"
    yield "COMMENT ON TABLE n IS 'notes'"
    yield "INSERT INTO n VALUES (5, 6, ('b', 1, 2), 7, 8)"
    more = spark.sql("SELECT 9S, 9, NULL, 9, 9, 'new' AS last")
    yield lambda: more.write.insertInto("n")
    yield "SELECT * FROM n"
    yield lambda: spark.sql("DESCRIBE DETAIL n").select("name", "description")
    yield "DROP TABLE n"
    yield save(spark.range(2).withColumn("z", F.lit(None)), path, "append")
    yield save(spark.range(2, 3).withColumn("z", F.lit(None)), path, "append")
    yield lambda: spark.read.format("delta").load(path)
    yield save(spark.range(3, 4).withColumn("z", F.lit(1)), path, "append", mergeSchema=True)
    yield lambda: spark.read.format("delta").load(path)
    yield lambda: spark.read.format("delta").load(f"{path}@v0")


@scenario
def settings(spark, path):
    prefix = "spark.databricks.delta"
    table = f"delta.`{path}`"
    feed = "SELECT * EXCEPT (_commit_timestamp) FROM table_changes_by_path"
    yield f"""CREATE TABLE {table} USING delta
        TBLPROPERTIES (delta.enableChangeDataFeed = true) AS SELECT * FROM range(2)"""
    yield f"{feed}('{path}', 0)"
    yield f"{feed}('{path}', 1)"
    yield f"SET {prefix}.changeDataFeed.timestampOutOfRange.enabled = true"
    yield f"{feed}('{path}', 1)"
    yield f"{feed}('{path}', 0, 9)"
    yield f"{feed}('{path}', '2999-01-01')"
    yield f"{feed}('{path}', 0, '2999-01-01')"
    yield f"RESET {prefix}.changeDataFeed.timestampOutOfRange.enabled"
    yield f"SET {prefix}.replaceWhere.constraintCheck.enabled = false"
    yield save(spark.range(5, 6), path, "overwrite", replaceWhere="id = 0")
    yield f"RESET {prefix}.replaceWhere.constraintCheck.enabled"
    yield f"SET {prefix}.schema.autoMerge.enabled = true"
    yield f"INSERT INTO {table} SELECT 7 AS other, 'x' AS more"
    yield f"RESET {prefix}.schema.autoMerge.enabled"
    yield f"SELECT * FROM {table}"


@scenario
def guards(spark, path):
    yield "CREATE TABLE g (a INT, b STRING NOT NULL) USING delta PARTITIONED BY (b)"
    yield "INSERT INTO g VALUES (1, 'x'), (2, 'y')"
    yield "INSERT INTO g VALUES (3, '')"
    yield "SET spark.sql.sources.partitionOverwriteMode = dynamic"
    yield "INSERT OVERWRITE g PARTITION (b = 'x') SELECT 1 WHERE false"
    yield "SELECT * FROM g"
    people = spark.sql(PEOPLE)
    yield lambda: people.write.format("delta").partitionBy("part").save(path)
    yield save(people.limit(1), path, "overwrite", overwriteSchema=True)
    yield f"SELECT * FROM delta.`{path}`"
    yield "RESET spark.sql.sources.partitionOverwriteMode"
    for period in ("30 DAYS", "INTERVAL 1 week 2 days", "1 month", "soon"):
        yield f"ALTER TABLE g SET TBLPROPERTIES (delta.deletedFileRetentionDuration = '{period}')"
    yield "ALTER TABLE g SET TBLPROPERTIES (delta.minWriterVersion = 5)"
    yield "ALTER TABLE g SET TBLPROPERTIES (delta.feature.domainMetadata = 'supported')"
    yield "SELECT * FROM g"
    yield "DROP TABLE g"
    yield "CREATE TABLE g (s ARRAY<STRUCT<x: INT NOT NULL>>) USING delta"
    yield "CREATE TABLE g USING delta AS SELECT 1 AS id, named_struct('x', 1) AS s"
    yield """MERGE WITH SCHEMA EVOLUTION INTO g USING (SELECT 1 AS id, 2 AS x) u ON g.id = u.id
        WHEN MATCHED THEN UPDATE SET g.s.x = u.x"""
    yield "SELECT * FROM g"
    yield "DROP TABLE g"
    yield lambda: people.write.parquet(f"{path}-plain")
    yield f"CREATE TABLE g (id INT) USING delta LOCATION '{path}-plain'"
    yield f"CREATE TABLE g USING delta LOCATION '{path}-plain' AS SELECT 1 AS id"
    yield save(people, f"{path}-plain", "append")


def edits(spark, properties):
    yield f"""CREATE TABLE m USING delta PARTITIONED BY (part)
        TBLPROPERTIES ({properties}) AS {PEOPLE}"""
    yield """CREATE OR REPLACE TEMP VIEW s AS SELECT * FROM VALUES
        (1, 'A', 'y', 'u'), (2, 'B', 'x', 'd'), (5, 'E', 'z', 'i'), (NULL, 'N', 'z', 'i')
        s(id, name, part, op)"""
    merge = "MERGE INTO m USING s ON m.id = s.id"
    yield f"""{merge} WHEN MATCHED AND op = 'd' THEN DELETE WHEN MATCHED THEN UPDATE SET *
        WHEN NOT MATCHED AND id IS NOT NULL THEN INSERT *
        WHEN NOT MATCHED BY SOURCE AND name IS NULL THEN UPDATE SET name = 'gone'"""
    yield "SELECT * FROM m"
    twice = "MERGE INTO m USING (SELECT * FROM s UNION ALL SELECT * FROM s) s ON m.id = s.id"
    yield f"{twice} WHEN MATCHED THEN UPDATE SET name = s.op"
    yield f"{twice} WHEN MATCHED AND op = 'u' THEN DELETE"
    yield f"{twice} AND s.id = 5 WHEN MATCHED THEN DELETE"
    yield f"{twice} WHEN NOT MATCHED AND s.id = 2 THEN INSERT (id, part) VALUES (s.id, 'x')"
    yield f"{merge} WHEN MATCHED THEN UPDATE SET name = 'a', m.name = 'b'"
    yield f"{merge} WHEN MATCHED THEN DELETE WHEN MATCHED AND op = 'd' THEN DELETE"
    yield f"{merge} WHEN MATCHED THEN UPDATE SET id = 1 div (s.id - 2)"
    yield "MERGE INTO m USING (SELECT 3 AS id) s ON m.id = s.id WHEN MATCHED THEN UPDATE SET *"
    yield "UPDATE m AS a SET a.name = upper(name) WHERE id > 2"
    yield "INSERT INTO m SELECT /*+ COALESCE(1) */ int(id), 'n', 'w' FROM range(10, 14)"
    yield "DELETE FROM m WHERE id = 11"
    yield "DELETE FROM m WHERE id = 13 OR name IS NULL"
    yield "DELETE FROM m WHERE id = 99"
    yield """MERGE WITH SCHEMA EVOLUTION INTO m USING s ON m.id = s.id
        WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"""
    yield "SELECT * FROM m"
    yield "SELECT count(*), min(id), max(id) FROM m"
    yield f"{FEED}('m', 0)"
    yield lambda: spark.sql("OPTIMIZE m").columns
    yield lambda: spark.sql("VACUUM m RETAIN 0 HOURS").columns
    yield "SELECT * FROM m"
    yield "DROP TABLE m"


@scenario
def edits_by_rewriting(spark, path):
    yield from edits(spark, "delta.enableChangeDataFeed = true")


@scenario
def edits_by_deletion_vectors(spark, path):
    yield from edits(spark, "delta.enableChangeDataFeed = true, delta.enableDeletionVectors = true")


@scenario
def edits_by_column_ids(spark, path):
    yield from edits(spark, "delta.columnMapping.mode = 'id'")


@scenario
def python_api(spark, path):
    from delta.tables import DeltaTable

    people = spark.sql(PEOPLE)
    yield lambda: DeltaTable.isDeltaTable(spark, path) is True
    yield lambda: DeltaTable.forPath(spark, path)
    builder = DeltaTable.createIfNotExists(spark).location(path)
    yield lambda: builder.addColumns(people.schema).partitionedBy("part").execute().toDF()
    yield lambda: DeltaTable.isDeltaTable(spark, path) is True
    yield save(people, path, "append")
    table = DeltaTable.forPath(spark, path)
    yield lambda: table.update("id = 1", {"name": F.upper("name"), "part": "'q'"}) and None
    yield lambda: table.delete(F.col("id") == 2) and None
    source = spark.createDataFrame([(3, "C"), (7, "G")], "id int, name string")
    shout = F.udf(lambda text: f"{text}!")
    merge = table.alias("t").merge(source.alias("s"), "t.id = s.id")
    merge = merge.whenMatchedUpdate(set={"name": shout("s.name")})
    merge = merge.whenNotMatchedInsert(values={"id": "s.id", "name": source["name"]})
    yield merge.whenNotMatchedBySourceDelete("t.id = 4").execute
    yield table.toDF
    by_frames = table.merge(source, table.toDF()["id"] == source["id"])
    yield by_frames.whenMatchedDelete(source["name"] == "G").execute
    yield lambda: table.history(3).select("version", "operation")
    yield lambda: table.detail().select("format", "partitionColumns", "minReaderVersion")
    yield lambda: table.optimize().where("part = 'x'").executeCompaction().columns
    yield lambda: table.restoreToVersion(1).columns
    yield table.toDF
    yield f"CREATE TABLE named USING delta LOCATION '{path}'"
    into = source.alias("s").mergeInto("named", F.expr("named.id = s.id"))
    yield into.whenMatched().update({"name": F.col("s.name")}).merge
    yield DeltaTable.forName(spark, "named").toDF
    yield "DROP TABLE named"
    yield table.toDF


if __name__ == "__main__":
    recorded = json.loads(EXPECTED.read_text()) if EXPECTED.exists() else {}
    with tempfile.TemporaryDirectory() as folder:
        spark = session(folder)
        for name in sys.argv[1:] or SCENARIOS:
            steps = list(outcomes(spark, name, Path(folder)))
            recorded[name] = [
                {key: step[key] for key in step if key != "message"} for step in steps
            ]
    blocks = [
        f' "{name}": [\n  ' + ",\n  ".join(map(json.dumps, steps)) + "\n ]"
        for name, steps in recorded.items()
    ]
    EXPECTED.write_text("{\n" + ",\n".join(blocks) + "\n}\n")
