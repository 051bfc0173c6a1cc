SELECT store, store % 3, 'all' AS kind, count(*) FROM sales WHERE store < 4 GROUP BY 1, 2, 3;
--> == Optimized Logical Plan ==
--> Project [(store % 3)#1 AS (store % 3)#2, kind#3 AS kind#4, coalesce(aggregate#5, 0) AS count(1)#6]
--> +- Project [(store#7 % 3) AS (store % 3)#1, all AS kind#3]
-->    +- Aggregate keys=[store#7], functions=[Count[constant#8] AS aggregate#5]
-->       +- Project [true AS constant#8]
-->          +- FileScan parquet [store#7] Location: [WAREHOUSE/sales], PartitionFilters: [], PushedFilters: [(store#7 < 4)]
--> == Physical Plan ==
--> *(1) Project [(store % 3)#1 AS (store % 3)#2, kind#3 AS kind#4, coalesce(aggregate#5, 0) AS count(1)#6]
--> +- *(1) Project [(store#7 % 3) AS (store % 3)#1, all AS kind#3]
-->    +- *(1) HashAggregate Single, keys=[store#7], functions=[Count[constant#8] AS aggregate#5]
-->       +- *(1) Project [true AS constant#8]
-->          +- *(1) FileScan parquet [store#7] Location: [WAREHOUSE/sales], PartitionFilters: [], PushedFilters: [(store#7 < 4)], files read=1, partitions pruned=0
--> == Rows ==
--> 0, 0, all, 500
--> 1, 1, all, 500
--> 2, 2, all, 500
--> 3, 0, all, 500

-- A key that an aggregate reads is needed for every row.
SELECT region, region + 1, sum(region + 1) FROM stores GROUP BY 1, 2;
--> == Optimized Logical Plan ==
--> Project [(region + 1)#1 AS (region + 1)#2, total(aggregate#3, NULL) AS sum((region + 1))#4]
--> +- Aggregate keys=[region#5, (region + 1)#1], functions=[ExactSum[(region + 1)#1] AS aggregate#3]
-->    +- Project [(region#5 + 1) AS (region + 1)#1]
-->       +- FileScan parquet [region#5] Location: [WAREHOUSE/stores], PartitionFilters: [], PushedFilters: []
--> == Physical Plan ==
--> *(1) Project [(region + 1)#1 AS (region + 1)#2, total(aggregate#3, NULL) AS sum((region + 1))#4]
--> +- *(1) HashAggregate Single, keys=[region#5, (region + 1)#1], functions=[ExactSum[(region + 1)#1] AS aggregate#3]
-->    +- *(1) Project [(region#5 + 1) AS (region + 1)#1]
-->       +- *(1) FileScan parquet [region#5] Location: [WAREHOUSE/stores], PartitionFilters: [], PushedFilters: [], files read=1, partitions pruned=0
--> == Rows ==
--> 0, 1, 5
--> 1, 2, 10

-- The only key stays, so that no rows give no groups.
SELECT 'all' AS kind, count(*) FROM stores WHERE store < 0 GROUP BY 1;
--> == Optimized Logical Plan ==
--> Project [kind#1 AS kind#2, coalesce(aggregate#3, 0) AS count(1)#4]
--> +- Aggregate keys=[kind#1], functions=[Count[constant#5] AS aggregate#3]
-->    +- Project [all AS kind#1, true AS constant#5]
-->       +- FileScan parquet [store#6] Location: [WAREHOUSE/stores], PartitionFilters: [], PushedFilters: [(store#6 < 0)]
--> == Physical Plan ==
--> *(1) Project [kind#1 AS kind#2, coalesce(aggregate#3, 0) AS count(1)#4]
--> +- *(1) HashAggregate Single, keys=[kind#1], functions=[Count[constant#5] AS aggregate#3]
-->    +- *(1) Project [all AS kind#1, true AS constant#5]
-->       +- *(1) FileScan parquet [store#6] Location: [WAREHOUSE/stores], PartitionFilters: [], PushedFilters: [(store#6 < 0)], files read=1, partitions pruned=0
--> == Rows ==
