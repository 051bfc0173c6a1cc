"""Every way of saving and reading, under one folder. It prints what came back."""

import json
import sys

from pyspark import SparkFiles
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

root, found = sys.argv[1], {}
spark = SparkSession.builder.config("spark.sql.warehouse.dir", f"{root}/warehouse").getOrCreate()
sc = spark.sparkContext

pairs = sc.parallelize([(n, f"é{n}") for n in range(1000)], 3)
pairs.saveAsSequenceFile(f"{root}/sequence")
pairs.saveAsPickleFile(f"{root}/pickle")
pairs.values().saveAsTextFile(f"{root}/gzip", "org.apache.hadoop.io.compress.GzipCodec")
sc.parallelize([], 2).saveAsTextFile(f"{root}/empty")
sc.range(0, 20_000, numSlices=1).map(lambda n: f"{n:01000}").saveAsTextFile(f"{root}/large")
found["sequence"] = sc.sequenceFile(f"{root}/sequence").collect() == pairs.collect()
found["pickle"] = sc.pickleFile(f"{root}/pickle").collect() == pairs.collect()
found["glob"] = sc.textFile(f"{root}/{{gzip,empty}}/part-0000[01]*").count()
found["large"] = sc.textFile(f"{root}/large", 5).map(int).collect() == list(range(20_000))
found["names"] = [
    name.split("/")[-2:] for name in sc.wholeTextFiles(f"{root}/gzip").keys().collect()
]
sc.addFile(f"{root}/gzip/part-00000.gz")
with open(SparkFiles.get("part-00000.gz"), "rb") as sent:
    found["added"] = sent.read(2).hex()
sc.setCheckpointDir(f"{root}/checkpoints")
doubled = pairs.keys().map(lambda n: 2 * n)
doubled.checkpoint()
found["checkpoint"] = [doubled.sum(), root in doubled.getCheckpointFile()]

rows = spark.range(0, 300_000, 1, 3).select(
    "id", F.md5(F.col("id").cast("string")).alias("text"), (F.col("id") % 3).alias("day")
)


def summary(frame):
    return frame.groupBy("day").agg(F.count("*"), F.max("text"), F.sum("id")).sort("day").collect()


table = f"{root}/table"
rows.write.partitionBy("day").parquet(table)
found["new"] = summary(spark.read.parquet(table))
found["pruned"] = spark.read.parquet(table).where("day = 1 and id < 100").count()
rows.where("id < 10").write.mode("append").partitionBy("day").parquet(table)
found["append"] = summary(spark.read.parquet(table))
dynamic = rows.where("id = 4").write.mode("overwrite").option("partitionOverwriteMode", "dynamic")
dynamic.partitionBy("day").parquet(table)
found["dynamic"] = summary(spark.read.parquet(table))
spark.read.parquet(table).where("day = 2").write.mode("overwrite").partitionBy("day").parquet(table)
found["overwrite from itself"] = summary(spark.read.parquet(table))
rows.write.mode("ignore").parquet(table)
for wrong in (lambda: rows.write.parquet(table), lambda: spark.read.parquet(f"{root}/absent")):
    try:
        wrong()
    except Exception as error:
        found.setdefault("errors", []).append(error.getCondition())
few = rows.where("id < 30000").withColumn("day", F.concat(F.lit("a b/%"), "day"))
few.write.partitionBy("day").csv(f"{root}/csv", header=True)
found["csv"] = summary(spark.read.csv(f"{root}/csv", header=True, inferSchema=True))
few.write.json(f"{root}/json", compression="gzip")
found["json"] = summary(spark.read.json(f"{root}/js*/*.gz"))
few.write.saveAsTable("kept")
spark.sql("INSERT INTO kept VALUES (1, 'z', 'other')")
found["table"] = summary(spark.table("kept"))
spark.sql("TRUNCATE TABLE kept")
found["truncated"] = spark.table("kept").count()
spark.sql("DROP TABLE kept")
print(json.dumps(found))
