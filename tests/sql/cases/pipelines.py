"""Habits of real pipelines: views that change, self-joins, caches, schemas and Python functions."""

import datetime as dt
from collections.abc import Iterator
from decimal import Decimal

import pandas as pd
import pyarrow as pa
from kit import Ordered, put
from pyspark.errors import AnalysisException
from pyspark.sql import Observation, Row, Window
from pyspark.sql import functions as F


def _staff(spark):
    rows = [(1, "Ada", 10, 120.5, None), (2, "Bo", 10, 80.0, 1), (3, "Cy", 20, None, 1), (4, None, None, 5.0, 2)]
    return spark.createDataFrame(rows, "id int, name string, team int, pay double, boss int")


def a_view_is_replaced_by_its_own_filter(spark, tmp):
    _staff(spark).createOrReplaceTempView("step")
    first = spark.sql("SELECT * FROM step WHERE id > 1")
    first.createOrReplaceTempView("step")
    spark.table("step").where("id > 2").createOrReplaceTempView("step")
    yield first
    yield spark.table("step")


def self_joins(spark, tmp):
    df = _staff(spark)
    totals = df.groupBy("team").agg(F.sum("pay").alias("total"))
    yield df.join(totals, "team").select(df.id, totals.total)
    yield df.alias("a").join(df.alias("b"), F.col("a.boss") == F.col("b.id"), "left").select("a.id", "b.name")
    bosses = df.select(df.id.alias("key"), df.name.alias("chief"))
    yield df.join(bosses, df.boss == bosses.key).drop(bosses.key)
    yield df.join(totals, df.team == totals.team).select(df.id, "total")


def self_join_with_a_filtered_copy(spark, tmp):
    df = _staff(spark)
    rich = df.where("pay > 100")
    return df.join(rich, df.team == rich.team, "left_semi")


def a_missing_file_is_reported_when_it_is_read(spark, tmp):
    try:
        spark.read.parquet(str(tmp / "absent"))
    except AnalysisException as error:
        return error.getCondition()


def a_missing_column_is_reported_when_it_is_named(spark, tmp):
    def has(name):
        try:
            _staff(spark).select(name)
        except AnalysisException:
            return False
        return True

    def can_index(name):
        try:
            _staff(spark)[name]
        except AnalysisException:
            return False
        return True

    return [has("id"), has("nope"), can_index("ID"), can_index("nope"), hasattr(_staff(spark), "id"), hasattr(_staff(spark), "nope")]


def files_are_those_of_the_time_of_reading(spark, tmp):
    path = str(tmp / "t")
    spark.range(3).write.parquet(path)
    before = spark.read.parquet(path)
    spark.range(3, 5).write.mode("append").parquet(path)
    return [before.count(), spark.read.parquet(path).count()]


def new_rows_are_found_against_what_is_appended_to(spark, tmp):
    path = str(tmp / "t")
    spark.range(3).write.parquet(path)
    new = spark.range(6).join(spark.read.parquet(path), "id", "anti")
    new.write.mode("append").parquet(path)
    return new.count()


def settings_apply_when_a_frame_is_made(spark, tmp):
    spark.conf.set("spark.sql.ansi.enabled", "false")
    lenient = _staff(spark).select(F.col("name").cast("int"))
    spark.conf.set("spark.sql.ansi.enabled", "true")
    return lenient


def a_cache_keeps_random_numbers(spark, tmp):
    df = spark.range(50).withColumn("r", F.rand()).withColumn("u", F.expr("uuid()")).cache()
    return [df.collect() == df.collect(), df.join(df.select("u"), "u").count(), df.is_cached, df.unpersist().is_cached]


def seeded_draws(spark, tmp):
    df = spark.range(0, 40, 1, 2)
    yield df.sample(0.3, 7)
    yield df.randomSplit([1.0, 2.0], 5)[0]
    yield df.sampleBy((df.id % 2).alias("k"), {0: 0.5}, 3)
    yield df.select(F.rand(1), F.randn(2)).limit(3)


def checkpoints(spark, tmp):
    spark.sparkContext.setCheckpointDir(str(tmp))
    yield _staff(spark).checkpoint().groupBy("team").count()
    yield _staff(spark).localCheckpoint(eager=False).where("id > 2")


def observed_metrics(spark, tmp):
    seen = Observation()
    _staff(spark).observe(seen, F.count("name").alias("n"), F.max("pay").alias("most")).write.json(str(tmp / "out"))
    return seen.get


def nested_columns(spark, tmp):
    df = spark.createDataFrame([Row(a=Row(b=Row(c=1, d="x"), e=[Row(f=1)])), Row(a=None)])
    yield df.select(df.a.withField("b.c", F.lit(2.5)).dropFields("e"))
    yield df.select("a.b.*", "a.e.f", df["a"]["b"]["d"], F.col("a.e")[0].f)
    yield df.withColumn("a.b", F.lit(1)).select("`a.b`", "a.b")
    yield df.unionByName(spark.createDataFrame([Row(a=Row(z=1))]), allowMissingColumns=True)


def numbers_and_positions(spark, tmp):
    df = _staff(spark)
    yield df.groupBy(F.lit(1)).count()
    yield Ordered(df.orderBy(F.lit(2), df.id.desc()).select("id"))
    yield Ordered(df.select("name", "id").orderBy(-2))
    yield Ordered(df.orderBy("id").zipWithIndex())
    yield [df.tail(1), df.head(), df.first(), df.isEmpty(), df.limit(0).isEmpty(), df.dtypes]


def literals(spark, tmp):
    values = [Decimal("1.50"), dt.date(2024, 1, 2), dt.datetime(2024, 1, 2, 3), dt.timedelta(hours=25), b"a", [1, 2], 2**40, None, 1.5]
    return spark.range(1).select(*map(F.lit, values))


def parameters(spark, tmp):
    yield spark.sql("SELECT :a + 1 x, :s y", {"a": 1, "s": "it's; --"})
    yield spark.sql("SELECT * FROM {df} WHERE {id} > ?", [2], df=(df := _staff(spark)), id=df.id)


def subqueries_of_frames(spark, tmp):
    df = _staff(spark)
    yield df.where(df.pay > df.select(F.avg("pay")).scalar())
    yield df.alias("a").where(df.alias("b").where(F.col("b.boss") == F.col("a.id").outer()).exists())
    yield df.where(df.id.isin(df.select("boss")))


def statistics(spark, tmp):
    df = _staff(spark)
    return [df.corr("id", "pay"), df.cov("id", "team"), df.approxQuantile(["pay", "id"], [0.0, 0.5], 0.01)]


def schemas_and_nullability(spark, tmp):
    df = _staff(spark)
    df.groupBy("team").agg(F.count("*"), F.collect_set("id"), F.sum("id")).withColumn("n", F.row_number().over(Window.orderBy("team"))).printSchema()
    df.select(F.coalesce("pay", F.lit(0)), F.array(F.lit(1)), F.struct("id"), F.split("name", "a"), df.id.isNull(), F.create_map(F.lit(1), "id")).printSchema()
    df.fillna({"pay": 0, "name": "?"}).join(spark.range(2), "id", "right").printSchema()


def results_of_the_wrong_type(spark, tmp):
    df = spark.range(2)
    yield df.select(F.udf(lambda n: n, "string")("id").alias("a"), F.udf(lambda n: n, "double")("id").alias("b"))
    yield df.select(F.udf(lambda n: n > 0)("id").alias("a"), F.udf(lambda n: [n, None])("id").alias("b"))
    yield df.select(F.udf(lambda n: str(n), "int")("id").alias("a"), F.udf(lambda n: n + 0.5, "long")("id").alias("b"))


def results_of_the_wrong_type_without_arrow(spark, tmp):
    calls = [(lambda n: n, "string"), (lambda n: n, "double"), (lambda n: str(n), "int"), (lambda n: n + 0.5, "long"), (lambda n: n + 300, "tinyint")]
    return spark.range(2).select(*(F.udf(f, kind, useArrow=False)("id").alias(f"c{at}") for at, (f, kind) in enumerate(calls)))


def functions_see_every_type(spark, tmp):
    row = "1.5 d, 2F f, X'61' b, DATE'2024-01-02' day, TIMESTAMP'2024-01-02 03:04:05' at, INTERVAL 1 DAY i, array(1) a, map(1, 2) m, struct(1 x) s, NULL n"
    df = spark.sql(f"SELECT {row}")
    return df.select(F.udf(lambda *values: repr(values))(*df.columns).alias("seen"))


def functions_in_conditions(spark, tmp):
    df, double = _staff(spark), F.udf(lambda n: n and n * 2, "int")
    yield df.join(spark.range(9).toDF("n"), double(df.id) == F.col("n")).select("id", "n")
    yield df.groupBy("team").agg(double(F.max(double("id"))).alias("m")).where(double("team") > 20)
    yield Ordered(df.orderBy(double(-df.id)).select("id"))


def accumulators_in_functions(spark, tmp):
    seen = spark.sparkContext.accumulator(0)
    _staff(spark).select(F.udf(lambda n: seen.add(n), "int")("id")).collect()
    _staff(spark).foreach(lambda row: seen.add(100))
    _staff(spark).foreachPartition(lambda rows: seen.add(1000 * len(list(rows))))
    return seen.value


def arrow_and_pandas_functions(spark, tmp):
    df = _staff(spark)

    @F.pandas_udf("struct<n: long, s: string>")
    def split(pair: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame({"s": pair["name"].str.lower(), "n": pair["id"] + 1})

    @F.pandas_udf("double")
    def products(pairs: Iterator[tuple[pd.Series, pd.Series]]) -> Iterator[pd.Series]:
        yield from (a * b for a, b in pairs)

    @F.pandas_udf("double")
    def mean(v: pd.Series) -> float:
        return v.mean()

    yield df.select(split(F.struct("id", "name")).alias("a"), products("id", "pay").alias("b"))
    yield df.select("id", mean("pay").over(Window.orderBy("id").rowsBetween(-1, 0)).alias("m"))
    yield df.groupBy("team").applyInArrow(lambda key, rows: pa.table({"k": [str(key[0])], "n": [len(rows)]}), "k string, n long")
    yield df.groupBy().applyInPandas(lambda rows: rows.nlargest(1, "pay"), df.schema)
    yield df.mapInArrow(lambda batches: (batch.select(["id"]) for batch in batches), "id int")


def json_lines_as_an_rdd(spark, tmp):
    return _staff(spark).toJSON().collect()


def csv_from_an_rdd(spark, tmp):
    return spark.read.csv(spark.sparkContext.parallelize(["a,b", "1,x"], 1), header=True, inferSchema=True)


def table_habits(spark, tmp):
    df = _staff(spark)
    df.write.mode("overwrite").option("path", str(tmp / "t")).partitionBy("team").saveAsTable("habits")
    df.select("id", "name", "pay", "boss", "team").write.insertInto("habits")
    yield spark.table("habits").groupBy("team").count()
    yield spark.sql("SHOW PARTITIONS habits")
    yield [column.name for column in spark.catalog.listColumns("habits") if column.isPartition]
    spark.sql("DROP TABLE habits")


def every_type_through_each_format(spark, tmp):
    row = "1Y t, 1.25 d, 0.1F f, 'a,\"b\"' s, DATE'1500-01-02' day, TIMESTAMP'2024-01-02 03:04:05.678' at, "
    row += "TIMESTAMP_NTZ'2024-01-02 03:04:05' local, true b, INTERVAL 1 DAY i"
    df = spark.sql(f"SELECT {row}")
    for kind in ("parquet", "json", "csv"):
        df.write.format(kind).save(str(tmp / kind))
        yield spark.read.format(kind).schema(df.schema).load(str(tmp / kind))
        yield spark.read.format(kind).load(str(tmp / kind))


def xml_records(spark, tmp):
    path = put(tmp / "a.xml", '<r><p id="1"><n>Ada</n><t>a</t><t>b</t></p><p id="2"><n>B &amp; o</n></p></r>')
    return spark.read.option("rowTag", "p").xml(path)


def file_metadata(spark, tmp):
    put(tmp / "in" / "a.csv", "1\n")
    return spark.read.csv(str(tmp / "in")).select("_metadata.file_name", "_metadata.file_size", F.input_file_name().endswith("/in/a.csv").alias("e"))
