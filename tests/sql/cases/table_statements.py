"""Statements on tables. One that Spark refuses must leave the rows and the partitions as they were."""

from kit import put


def _error_class(spark, statement):
    try:
        spark.sql(statement).collect()
    except Exception as error:
        return (error.getCondition() or "").split(".")[0]


def _state(spark, name):
    partitions = [row[0] for row in spark.sql(f"SHOW PARTITIONS {name}").collect()]
    return partitions, sorted(row.n for row in spark.table(name).collect())


def _create(spark, name, location=None):
    clause = f"LOCATION '{location}'" if location else ""
    spark.sql(f"CREATE TABLE {name} (n INT, a INT, b STRING) USING json PARTITIONED BY (a, b) {clause}")
    spark.sql(f"INSERT INTO {name} VALUES (1, 1, 'x'), (2, 1, 'y'), (3, 2, 'x'), (4, 2, NULL)")


def refused_statements_change_nothing(spark, tmp):
    _create(spark, "refusing")
    for statement in [
        "TRUNCATE TABLE {} PARTITION (a=1, b)",
        "TRUNCATE TABLE {} PARTITION (a=9, b='x')",
        "TRUNCATE TABLE {} PARTITION (b='')",
        "TRUNCATE TABLE {} PARTITION (n=1)",
        "TRUNCATE TABLE {} PARTITION (a=1, A=2)",
        "TRUNCATE TABLE {} PARTITION (a=1.5)",
        "TRUNCATE TABLE {} PARTITION (a=0+1)",
        "ALTER TABLE {} DROP PARTITION (a=1, b)",
        "ALTER TABLE {} DROP PARTITION (a=1)",
        "ALTER TABLE {} DROP IF EXISTS PARTITION (a=1)",
        "ALTER TABLE {} DROP PARTITION (a=2, b='')",
        "ALTER TABLE {} DROP PARTITION (a=1, b='x'), PARTITION (a=9, b='x')",
        "ALTER TABLE {} DROP PARTITION (a=1, b='x') PARTITION (a=2, b='x')",
        "ALTER TABLE {} DROP IF NOT EXISTS PARTITION (a=1, b='x')",
        "ALTER TABLE {} ADD PARTITION (a=5, b='z') PARTITION (a=1, b='x')",
        "ALTER TABLE {} SET TBLPROPERTIES ('external'='true')",
        "INSERT OVERWRITE {} PARTITION (a=2, b='') VALUES (9)",
        "INSERT OVERWRITE {} PARTITION (a=1.5, b='x') VALUES (9)",
        "INSERT OVERWRITE {} PARTITION (a=1, b='x') IF NOT EXISTS VALUES (9)",
        "MSCK REPAIR TABLE {} quickly",
    ]:
        yield statement, _error_class(spark, statement.format("refusing")), _state(spark, "refusing")
    spark.sql("DROP TABLE refusing")


def statements_that_spark_refuses_without_a_class(spark, tmp):
    _create(spark, "unclassed")
    for statement in [
        "INSERT OVERWRITE unclassed PARTITION (a=1) VALUES (9, 'z')",
        "INSERT OVERWRITE unclassed PARTITION (a, b='x') VALUES (9, 1)",
        "INSERT OVERWRITE unclassed PARTITION (a=1, b='x') (n, a) VALUES (9, 2)",
        "ALTER TABLE unclassed ADD PARTITION (a=5)",
        f"CREATE TABLE two_paths (n INT) USING json OPTIONS (path '{tmp}/a') LOCATION '{tmp}/b'",
        "CREATE TABLE two_schemas (n INT) USING json AS SELECT 1",
    ]:
        yield _error_class(spark, statement) is not None, _state(spark, "unclassed")
    spark.sql("DROP TABLE unclassed")


def partitions_outlive_their_rows(spark, tmp):
    _create(spark, "emptied")
    for statement in [
        "TRUNCATE TABLE emptied PARTITION (b='x')",
        "ALTER TABLE emptied DROP PARTITION (a='02', b=NULL)",
        "INSERT INTO emptied PARTITION (a=7, b='x') SELECT 9 WHERE false",
        "ALTER TABLE emptied ADD IF NOT EXISTS PARTITION (a=1, b='x') PARTITION (b='q', a=8)",
        "INSERT OVERWRITE emptied PARTITION (a=1, b) VALUES (5, 'z')",
        "TRUNCATE TABLE emptied",
    ]:
        spark.sql(statement)
        yield _state(spark, "emptied")
    spark.sql("DROP TABLE emptied")


def an_external_partition_keeps_its_files_until_a_repair(spark, tmp):
    _create(spark, "outer_parts", tmp / "t")
    earlier = spark.table("outer_parts")
    spark.sql("ALTER TABLE outer_parts DROP PARTITION (a=1, b='x')")
    put(tmp / "t/a=3/b=z/f.json", '{"n": 5}\n')
    yield _state(spark, "outer_parts")
    spark.sql("MSCK REPAIR TABLE outer_parts")
    yield _state(spark, "outer_parts")
    yield earlier.select("n")
    spark.sql("DROP TABLE outer_parts")


def replacing_a_table_at_a_location_keeps_other_files(spark, tmp):
    put(tmp / "notes.txt", "unrelated")
    yield _error_class(spark, f"CREATE OR REPLACE TABLE replaced USING json LOCATION '{tmp}' AS SELECT 1 n")
    yield (tmp / "notes.txt").exists()


def analysing_checks_its_syntax_and_names(spark, tmp):
    _create(spark, "analysed")
    spark.range(1).createOrReplaceTempView("analysed_view")
    for statement in [
        "ANALYZE TABLE analysed",
        "ANALYZE TABLE analysed COMPUTE STATISTICS",
        "ANALYZE TABLE analysed COMPUTE STATISTICS NOSCAN",
        "ANALYZE TABLE analysed COMPUTE STATISTICS quickly",
        "ANALYZE TABLE analysed COMPUTE STATISTICS FOR COLUMNS n, a",
        "ANALYZE TABLE analysed COMPUTE STATISTICS FOR COLUMNS absent",
        "ANALYZE TABLE analysed PARTITION (a=1, b) COMPUTE STATISTICS",
        "ANALYZE TABLE analysed PARTITION (a=9) COMPUTE STATISTICS",
        "ANALYZE TABLE analysed_view COMPUTE STATISTICS",
        "ANALYZE TABLE analysed_view COMPUTE STATISTICS FOR ALL COLUMNS",
        "ANALYZE TABLES IN absent COMPUTE STATISTICS",
    ]:
        yield statement, _error_class(spark, statement)
    spark.sql("DROP TABLE analysed")


def set_checks_its_syntax(spark, tmp):
    for statement in ["SET PATH = spark_catalog.default", "SET ROLE admin", "SET CATALOG spark_catalog", "SET two words", "SET a-b=1"]:
        yield statement, _error_class(spark, statement)


def bounded_text_at_any_depth(spark, tmp):
    columns = "s STRUCT<string: STRING, c: CHAR(2)>, a ARRAY<ARRAY<CHAR(2)>>, m MAP<CHAR(2), VARCHAR(2)>, p CHAR(3)"
    spark.sql(f"CREATE TABLE bounded ({columns}) USING parquet PARTITIONED BY (p)")
    spark.sql("INSERT INTO bounded PARTITION (p='x') VALUES (named_struct('string', 's', 'c', 'x'), array(array('y', NULL), NULL), map('k', 'v   '))")
    spark.sql("INSERT INTO bounded VALUES (NULL, NULL, NULL, 'yy')")
    yield spark.table("bounded")
    yield spark.sql("SELECT p FROM bounded WHERE p = 'x'")
    yield spark.sql("SHOW PARTITIONS bounded")
    yield spark.table("bounded").schema.jsonValue()
    for values in [
        "named_struct('string', 's', 'c', 'long'), NULL, NULL",
        "NULL, array(array('long')), NULL",
        "NULL, NULL, map('long', 'v')",
        "NULL, NULL, map('k', 'long')",
    ]:
        try:
            spark.sql(f"INSERT INTO bounded VALUES ({values}, 'p')")
        except Exception as error:
            yield "EXCEED_LIMIT_LENGTH" in str(error)
    spark.sql("DROP TABLE bounded")


def nested_chars_are_padded_on_read(spark, tmp):
    put(tmp / "f.json", '{"s": {"c": "x"}, "a": ["y", "long"], "v": "long"}\n')
    spark.sql(f"CREATE TABLE padded (s STRUCT<c: CHAR(2)>, a ARRAY<CHAR(2)>, v VARCHAR(2)) USING json LOCATION '{tmp}'")
    yield spark.table("padded")
    spark.sql("DROP TABLE padded")


def dynamic_overwrite_of_an_external_table_keeps_its_other_partitions(spark, tmp):
    old, new = (spark.createDataFrame(rows, "id int, k string") for rows in ([(1, "a"), (2, "b")], [(9, "b")]))
    old.write.partitionBy("k").parquet(str(tmp / "t"))
    for frame in (new, new.selectExpr("id + 1 id", "'c' k")):
        frame.write.mode("overwrite").partitionBy("k").options(path=str(tmp / "t"), partitionOverwriteMode="dynamic").saveAsTable("nightly")
        yield spark.table("nightly")
    spark.sql("DROP TABLE nightly")


def writers_option_does_not_make_a_dynamic_insert_delete(spark, tmp):
    spark.sql("SELECT * FROM VALUES (1, 'a'), (2, 'b') t(id, k)").write.partitionBy("k").option("path", str(tmp / "t")).saveAsTable("hourly")
    spark.conf.set("spark.sql.sources.partitionOverwriteMode", "dynamic")
    spark.sql("SELECT 9, 'b'").write.option("partitionOverwriteMode", "static").insertInto("hourly", True)
    yield spark.table("hourly")
    spark.sql("DROP TABLE hourly")


def default_values(spark, tmp):
    spark.sql("""CREATE TABLE defaults (
        n INT, s STRING COMMENT 'word' DEFAULT 'x' || 'y', d DATE DEFAULT '2024-02-29',
        m DECIMAL(5, 2) DEFAULT 1 COMMENT 'money', today DATE DEFAULT current_date(), p INT DEFAULT 7
    ) USING parquet PARTITIONED BY (p)""")
    for statement in [
        "INSERT INTO {} (n) VALUES (1)",
        "INSERT INTO {} VALUES (2, DEFAULT, DEFAULT, 2.5, NULL, 1), (DEFAULT, 'z', NULL, DEFAULT, DEFAULT, DEFAULT)",
        "INSERT INTO {} PARTITION (p = 3) (s, n) VALUES (DEFAULT, 3)",
        "INSERT INTO {} PARTITION (p = 4) VALUES (4, NULL, DEFAULT, DEFAULT, DEFAULT)",
        "INSERT INTO {} BY NAME SELECT 5 AS n",
        "INSERT INTO {} VALUES (6)",
        "ALTER TABLE {} ALTER COLUMN s SET DEFAULT upper('new')",
        "ALTER TABLE {} ALTER COLUMN m DROP DEFAULT",
        "ALTER TABLE {} ALTER COLUMN n COMMENT 'number'",
        "ALTER TABLE {} ALTER COLUMN n SET DEFAULT 'many'",
        "ALTER TABLE {} ALTER COLUMN nothing SET DEFAULT 1",
        "INSERT INTO {} (n) SELECT 7",
        "CREATE TABLE defaults_like LIKE {}",
        "INSERT INTO {}_like (n) VALUES (8)",
    ]:
        yield statement, _error_class(spark, statement.format("defaults"))
    for name in ("defaults", "defaults_like"):
        yield spark.sql(f"SELECT n, s, d, m, today > '2025-01-01' AS is_now, p FROM {name}")
    lines = spark.sql("SHOW CREATE TABLE defaults").first()[0].splitlines()
    yield [line[line.index("DEFAULT") :] for line in lines if "DEFAULT" in line]
    yield [tuple(row) for row in spark.sql("DESCRIBE EXTENDED defaults").collect()][-5:]
    spark.sql("DROP TABLE defaults")
    spark.sql("DROP TABLE defaults_like")


def default_values_must_fit(spark, tmp):
    for column in [
        "INT DEFAULT n",
        "INT DEFAULT (SELECT 1)",
        "DOUBLE DEFAULT rand()",
        "INT DEFAULT true",
        "BOOLEAN DEFAULT 1",
        "BOOLEAN DEFAULT 'true'",
        "STRING DEFAULT false",
        "STRING DEFAULT 12",
        "INT DEFAULT '12'",
        "INT DEFAULT 1.5",
        "TINYINT DEFAULT 300",
        "BIGINT DEFAULT NULL",
        "ARRAY<INT> DEFAULT array(1, 2)",
        "ARRAY<INT> DEFAULT 1",
    ]:
        error = _error_class(spark, f"CREATE TABLE fitting (n INT, c {column}) USING json")
        if not error:
            spark.sql("INSERT INTO fitting (n) VALUES (1)")
        yield column, error or spark.table("fitting").first().c
        spark.sql("DROP TABLE IF EXISTS fitting")
