-- Nothing here can run a Python function, so these only record plans. tests/python/test_sql_python.py has the answers.
SELECT udf(item), udf(udf(item), brand) FROM items;
--> == Optimized Logical Plan ==
--> EvalPython udf+udf[item#1, brand#2], [udf#3, udf#4]
--> +- FileScan parquet [item#1, brand#2] Location: [WAREHOUSE/items], PartitionFilters: [], PushedFilters: []
--> == Physical Plan ==
--> *(1) EvalPython udf+udf[item#1, brand#2], [udf#3, udf#4]
--> +- *(1) FileScan parquet [item#1, brand#2] Location: [WAREHOUSE/items], PartitionFilters: [], PushedFilters: [], files read=1, partitions pruned=0
--> == Rows ==
--> error UNSUPPORTED_FEATURE

-- An expression between two calls is computed outside Python.
SELECT udf(udf(item) + 1) FROM items;
--> == Optimized Logical Plan ==
--> EvalPython udf[argument#1], [udf#2]
--> +- Project [(udf#3 + 1) AS argument#1]
-->    +- EvalPython udf[item#4], [udf#3]
-->       +- FileScan parquet [item#4] Location: [WAREHOUSE/items], PartitionFilters: [], PushedFilters: []
--> == Physical Plan ==
--> *(1) EvalPython udf[argument#1], [udf#2]
--> +- *(1) Project [(udf#3 + 1) AS argument#1]
-->    +- *(1) EvalPython udf[item#4], [udf#3]
-->       +- *(1) FileScan parquet [item#4] Location: [WAREHOUSE/items], PartitionFilters: [], PushedFilters: [], files read=1, partitions pruned=0
--> == Rows ==
--> error UNSUPPORTED_FEATURE
