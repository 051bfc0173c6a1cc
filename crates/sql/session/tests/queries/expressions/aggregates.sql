-- Plain calls whose results can be combined need no copy of the rows.
SELECT region, count(DISTINCT store % 3), count(*), avg(store), max(store) FILTER (WHERE store < 5) FROM stores
GROUP BY region;
--> == Optimized Logical Plan ==
--> Project [coalesce(aggregate#1, 0) AS count(DISTINCT (store % 3))#2, coalesce(aggregate#3, 0) AS count(1)#4, (aggregate#5 / cast(aggregate#6 as double)) AS avg(store)#7]
--> +- Aggregate keys=[region#8], functions=[Count[argument#9] AS aggregate#1, Sum[aggregate#10] AS aggregate#3, Sum[aggregate#11] AS aggregate#5, Sum[aggregate#12] AS aggregate#6, Max[aggregate#13] AS aggregate#14]
-->    +- Aggregate keys=[region#8, argument#9], functions=[Count[constant#15] AS aggregate#10, Sum[argument#16] AS aggregate#11, Count[store#17] AS aggregate#12, Max[store#17] FILTER argument#18 AS aggregate#13]
-->       +- Project [(store#17 % 3) AS argument#9, true AS constant#15, cast(store#17 as double) AS argument#16, (store#17 < 5) AS argument#18]
-->          +- FileScan parquet [store#17, region#8] Location: [WAREHOUSE/stores], PartitionFilters: [], PushedFilters: []
--> == Physical Plan ==
--> *(1) Project [coalesce(aggregate#1, 0) AS count(DISTINCT (store % 3))#2, coalesce(aggregate#3, 0) AS count(1)#4, (aggregate#5 / cast(aggregate#6 as double)) AS avg(store)#7]
--> +- *(1) HashAggregate Single, keys=[region#8], functions=[Count[argument#9] AS aggregate#1, Sum[aggregate#10] AS aggregate#3, Sum[aggregate#11] AS aggregate#5, Sum[aggregate#12] AS aggregate#6, Max[aggregate#13] AS aggregate#14]
-->    +- *(1) HashAggregate Single, keys=[region#8, argument#9], functions=[Count[constant#15] AS aggregate#10, Sum[argument#16] AS aggregate#11, Count[store#17] AS aggregate#12, Max[store#17] FILTER argument#18 AS aggregate#13]
-->       +- *(1) Project [(store#17 % 3) AS argument#9, true AS constant#15, cast(store#17 as double) AS argument#16, (store#17 < 5) AS argument#18]
-->          +- *(1) FileScan parquet [store#17, region#8] Location: [WAREHOUSE/stores], PartitionFilters: [], PushedFilters: [], files read=1, partitions pruned=0
--> == Rows ==
--> 0, 3, 5, 4.0, 4
--> 1, 3, 5, 5.0, 3

SELECT count(DISTINCT store), count(*), sum(store) FROM stores WHERE store < 0;
--> == Optimized Logical Plan ==
--> Project [coalesce(aggregate#1, 0) AS count(DISTINCT store)#2, coalesce(aggregate#3, 0) AS count(1)#4, total(aggregate#5, NULL) AS sum(store)#6]
--> +- Aggregate keys=[], functions=[Count[store#7] AS aggregate#1, Sum[aggregate#8] AS aggregate#3, ExactSum[aggregate#9] AS aggregate#5]
-->    +- Aggregate keys=[store#7], functions=[Count[constant#10] AS aggregate#8, ExactSum[store#7] AS aggregate#9]
-->       +- Project [true AS constant#10]
-->          +- FileScan parquet [store#7] Location: [WAREHOUSE/stores], PartitionFilters: [], PushedFilters: [(store#7 < 0)]
--> == Physical Plan ==
--> *(1) Project [coalesce(aggregate#1, 0) AS count(DISTINCT store)#2, coalesce(aggregate#3, 0) AS count(1)#4, total(aggregate#5, NULL) AS sum(store)#6]
--> +- *(1) HashAggregate Single, keys=[], functions=[Count[store#7] AS aggregate#1, Sum[aggregate#8] AS aggregate#3, ExactSum[aggregate#9] AS aggregate#5]
-->    +- *(1) HashAggregate Single, keys=[store#7], functions=[Count[constant#10] AS aggregate#8, ExactSum[store#7] AS aggregate#9]
-->       +- *(1) Project [true AS constant#10]
-->          +- *(1) FileScan parquet [store#7] Location: [WAREHOUSE/stores], PartitionFilters: [], PushedFilters: [(store#7 < 0)], files read=1, partitions pruned=0
--> == Rows ==
--> 0, 0, NULL

-- Adding a constant to a small integer cannot overflow, so such sums share their work.
SELECT sum(small + 1), sum(small + 2), sum(DISTINCT small + 3) FROM (SELECT nullif(smallint(store % 4), 0S) AS small FROM stores);
--> == Optimized Logical Plan ==
--> Project [total(aggregate#1, NULL) AS common#2, (common#2 + (1 * aggregate#3)) AS sum((small + 1))#4, (common#2 + (2 * aggregate#3)) AS sum((small + 2))#5, (total(aggregate#6, NULL) + (3 * aggregate#7)) AS sum(DISTINCT (small + 3))#8]
--> +- Aggregate keys=[], functions=[ExactSum[argument#9] AS aggregate#6, Count[argument#9] AS aggregate#7, ExactSum[aggregate#10] AS aggregate#1, Sum[aggregate#11] AS aggregate#3]
-->    +- Aggregate keys=[argument#9], functions=[ExactSum[argument#9] AS aggregate#10, Count[argument#9] AS aggregate#11]
-->       +- Project [let(value0 = cast((store#12 % 4) as smallint), case((value0 = 0), NULL, value0)) AS small#13, cast(small#13 as int) AS argument#9]
-->          +- FileScan parquet [store#12] Location: [WAREHOUSE/stores], PartitionFilters: [], PushedFilters: []
--> == Physical Plan ==
--> *(1) Project [total(aggregate#1, NULL) AS common#14, (common#14 + (1 * aggregate#3)) AS sum((small + 1))#4, (common#14 + (2 * aggregate#3)) AS sum((small + 2))#5, (total(aggregate#6, NULL) + (3 * aggregate#7)) AS sum(DISTINCT (small + 3))#8]
--> +- *(1) HashAggregate Single, keys=[], functions=[ExactSum[argument#9] AS aggregate#6, Count[argument#9] AS aggregate#7, ExactSum[aggregate#10] AS aggregate#1, Sum[aggregate#11] AS aggregate#3]
-->    +- *(1) HashAggregate Single, keys=[argument#9], functions=[ExactSum[argument#9] AS aggregate#10, Count[argument#9] AS aggregate#11]
-->       +- *(1) Project [let(value0 = cast((store#12 % 4) as smallint), case((value0 = 0), NULL, value0)) AS small#13, cast(small#13 as int) AS argument#9]
-->          +- *(1) FileScan parquet [store#12] Location: [WAREHOUSE/stores], PartitionFilters: [], PushedFilters: [], files read=1, partitions pruned=0
--> == Rows ==
--> 20, 27, 15
