"""A join, an aggregate and a Python function, with a pause for a fault."""

import json
import sys
import time

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

pause = float(sys.argv[1])
spark = SparkSession.builder.config("spark.sql.autoBroadcastJoinThreshold", -1).getOrCreate()
rows = spark.range(0, 60_000, 1, 6).withColumn("key", F.col("id") % 12).cache()
sums = rows.groupBy("key").agg(F.sum("id").alias("total"))


@F.udf("long")
def slowly(n, seconds):
    time.sleep(seconds if n < 12 else 0)
    return n % 97


rows.select(F.sum(slowly("id", F.lit(0)))).collect()
print("under way", file=sys.stderr, flush=True)
joined = rows.join(sums, "key").repartition(12, "key")
terms = joined.select("key", (slowly("id", F.lit(pause)) + F.col("total")).alias("term"))
print(json.dumps(terms.groupBy("key").sum("term").orderBy("key").collect()))
