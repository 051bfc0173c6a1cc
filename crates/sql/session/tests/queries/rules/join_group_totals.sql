CREATE TABLE payments USING parquet AS
SELECT id, nullif(int(id % 3), 2) AS shop, int(id % 10) AS amount FROM range(0, 200000, 1, 1);

-- The rows whose key is null get their total too.
SELECT shop, total, rows, count(*) FROM (
  SELECT shop, sum(amount) OVER shops AS total, count(*) OVER shops AS rows
  FROM payments WINDOW shops AS (PARTITION BY shop, shop)
) GROUP BY ALL ORDER BY shop;
--> == Optimized Logical Plan ==
--> Sort [shop#1 ASC NULLS FIRST], global=true
--> +- Project [coalesce(aggregate#2, 0) AS count(1)#3]
-->    +- Aggregate keys=[shop#1, total#4, rows#5], functions=[Count[constant#6] AS aggregate#2]
-->       +- Project [total(window#7, NULL) AS total#4, coalesce(window#8, 0) AS rows#5, true AS constant#6]
-->          +- Join Left, [(shop#1 <=> shop#9)]
-->             :- Project [true AS constant#10]
-->             :  +- FileScan parquet [shop#1, amount#11] Location: [WAREHOUSE/payments], PartitionFilters: [], PushedFilters: []
-->             +- Aggregate keys=[shop#9], functions=[ExactSum[amount#12] AS window#7, Count[constant#13] AS window#8]
-->                +- Project [true AS constant#13]
-->                   +- FileScan parquet [shop#9, amount#12] Location: [WAREHOUSE/payments], PartitionFilters: [], PushedFilters: []
--> == Physical Plan ==
--> *(1) Sort [shop#1 ASC NULLS FIRST]
--> +- *(1) Project [coalesce(aggregate#2, 0) AS count(1)#3]
-->    +- *(1) HashAggregate Single, keys=[shop#1, total#4, rows#5], functions=[Count[constant#6] AS aggregate#2]
-->       +- *(1) Project [total(window#7, NULL) AS total#4, coalesce(window#8, 0) AS rows#5, true AS constant#6]
-->          +- *(1) BroadcastHashJoin [shop#1], [shop#14], Left, BuildRight
-->             :- *(1) FileScan parquet [shop#1] Location: [WAREHOUSE/payments], PartitionFilters: [], PushedFilters: [], files read=1, partitions pruned=0
-->             +- *(1) BroadcastExchange
-->                +- Exchange hashpartitioning([shop#14], 8)
-->                   +- *(2) HashAggregate Single, keys=[shop#14], functions=[ExactSum[amount#15] AS window#7, Count[constant#16] AS window#8]
-->                      +- *(2) Project [true AS constant#16]
-->                         +- *(2) FileScan parquet [shop#14, amount#15] Location: [WAREHOUSE/payments], PartitionFilters: [], PushedFilters: [], files read=1, partitions pruned=0
--> == Rows ==
--> NULL, 299997, 66666, 66666
--> 0, 300003, 66667, 66667
--> 1, 300000, 66667, 66667

SELECT max(amount - mean) FROM (SELECT amount, avg(amount) OVER () AS mean FROM payments);
--> == Optimized Logical Plan ==
--> Aggregate keys=[], functions=[Max[argument#1] AS aggregate#2]
--> +- Project [(window#3 / cast(window#4 as double)) AS mean#5, (cast(amount#6 as double) - mean#5) AS argument#1]
-->    +- Join Left, []
-->       :- Project [cast(amount#6 as double) AS argument#7]
-->       :  +- FileScan parquet [amount#6] Location: [WAREHOUSE/payments], PartitionFilters: [], PushedFilters: []
-->       +- Aggregate keys=[], functions=[Sum[argument#8] AS window#3, Count[amount#9] AS window#4]
-->          +- Project [cast(amount#9 as double) AS argument#8]
-->             +- FileScan parquet [amount#9] Location: [WAREHOUSE/payments], PartitionFilters: [], PushedFilters: []
--> == Physical Plan ==
--> *(1) HashAggregate Single, keys=[], functions=[Max[argument#1] AS aggregate#2]
--> +- *(1) Project [(window#3 / cast(window#4 as double)) AS mean#5, (cast(amount#6 as double) - mean#5) AS argument#1]
-->    +- *(1) NestedLoopJoin [], [], Left, BuildRight
-->       :- *(1) FileScan parquet [amount#6] Location: [WAREHOUSE/payments], PartitionFilters: [], PushedFilters: [], files read=1, partitions pruned=0
-->       +- *(1) BroadcastExchange
-->          +- Exchange SinglePartition
-->             +- *(2) HashAggregate Single, keys=[], functions=[Sum[argument#10] AS window#3, Count[amount#11] AS window#4]
-->                +- *(2) Project [cast(amount#11 as double) AS argument#10]
-->                   +- *(2) FileScan parquet [amount#11] Location: [WAREHOUSE/payments], PartitionFilters: [], PushedFilters: [], files read=1, partitions pruned=0
--> == Rows ==
--> 4.5

-- There would be as many totals as rows.
SELECT max(rows) FROM (SELECT count(*) OVER (PARTITION BY id) AS rows FROM payments);
--> == Optimized Logical Plan ==
--> Aggregate keys=[], functions=[Max[rows#1] AS aggregate#2]
--> +- Project [coalesce(window#3, 0) AS rows#1]
-->    +- Window [Aggregate(Count)[constant#4] AS window#3], [id#5], []
-->       +- Project [true AS constant#4]
-->          +- FileScan parquet [id#5] Location: [WAREHOUSE/payments], PartitionFilters: [], PushedFilters: []
--> == Physical Plan ==
--> *(1) HashAggregate Single, keys=[], functions=[Max[rows#1] AS aggregate#2]
--> +- *(1) Project [coalesce(window#3, 0) AS rows#1]
-->    +- *(1) Window [Aggregate(Count)[constant#4] AS window#3], [id#5], []
-->       +- *(1) Sort [id#5 ASC NULLS FIRST]
-->          +- *(1) Project [true AS constant#4]
-->             +- *(1) FileScan parquet [id#5] Location: [WAREHOUSE/payments], PartitionFilters: [], PushedFilters: [], files read=1, partitions pruned=0
--> == Rows ==
--> 1

-- A small table keeps the window's order.
SELECT region, store, count(*) OVER (PARTITION BY region) FROM stores LIMIT 3;
--> == Optimized Logical Plan ==
--> Limit 3, offset=0
--> +- Project [coalesce(window#1, 0) AS count(1) OVER (PARTITION BY region ROWS BETWEEN UNBOUNDED PR#2]
-->    +- Window [Aggregate(Count)[constant#3] AS window#1], [region#4], []
-->       +- Project [true AS constant#3]
-->          +- FileScan parquet [store#5, region#4] Location: [WAREHOUSE/stores], PartitionFilters: [], PushedFilters: []
--> == Physical Plan ==
--> *(1) Project [coalesce(window#1, 0) AS count(1) OVER (PARTITION BY region ROWS BETWEEN UNBOUNDED PR#2]
--> +- *(1) Limit 3, offset=0
-->    +- *(1) Window [Aggregate(Count)[constant#3] AS window#1], [region#4], []
-->       +- *(1) Sort [region#4 ASC NULLS FIRST]
-->          +- *(1) Project [true AS constant#3]
-->             +- *(1) FileScan parquet [store#5, region#4] Location: [WAREHOUSE/stores], PartitionFilters: [], PushedFilters: [], files read=1, partitions pruned=0
--> == Rows ==
--> 0, 0, 5
--> 0, 2, 5
--> 0, 4, 5

-- A median is found once for each key, and its values are not copied to each row.
SELECT DISTINCT shop, middle, estimate FROM (
  SELECT shop, median(id) OVER shops AS middle, approx_count_distinct(amount) OVER shops AS estimate
  FROM payments WINDOW shops AS (PARTITION BY shop)
) ORDER BY shop;
--> == Optimized Logical Plan ==
--> Sort [shop#1 ASC NULLS FIRST], global=true
--> +- Project [middle#2 AS window#3]
-->    +- Aggregate keys=[shop#1, middle#2, window#4], functions=[]
-->       +- Project [normal(window#3) AS middle#2]
-->          +- Join Left, [(shop#1 <=> shop#5)]
-->             :- Project [sortable(cast(id#6 as double)) AS argument#7, case(isnull(amount#8), NULL, xxhash64(amount#8)) AS argument#9]
-->             :  +- FileScan parquet [id#6, shop#1, amount#8] Location: [WAREHOUSE/payments], PartitionFilters: [], PushedFilters: []
-->             +- Project [percentile(state#10, false, true, 0.5, NULL) AS window#3, coalesce(estimate(state#11, 9), 0) AS window#4]
-->                +- Aggregate keys=[shop#5], functions=[Collect[argument#12] AS state#10, Registers { precision: 9 }[argument#13] AS state#11]
-->                   +- Project [sortable(cast(id#14 as double)) AS argument#12, case(isnull(amount#15), NULL, xxhash64(amount#15)) AS argument#13]
-->                      +- FileScan parquet [id#14, shop#5, amount#15] Location: [WAREHOUSE/payments], PartitionFilters: [], PushedFilters: []
--> == Physical Plan ==
--> *(1) Sort [shop#1 ASC NULLS FIRST]
--> +- *(1) Project [middle#2 AS window#3]
-->    +- *(1) HashAggregate Single, keys=[shop#1, middle#2, window#4], functions=[]
-->       +- *(1) Project [normal(window#3) AS middle#2]
-->          +- *(1) BroadcastHashJoin [shop#1], [shop#16], Left, BuildRight
-->             :- *(1) FileScan parquet [shop#1] Location: [WAREHOUSE/payments], PartitionFilters: [], PushedFilters: [], files read=1, partitions pruned=0
-->             +- *(1) BroadcastExchange
-->                +- Exchange hashpartitioning([shop#16], 8)
-->                   +- *(2) Project [percentile(state#17, false, true, 0.5, NULL) AS window#3, coalesce(estimate(state#18, 9), 0) AS window#4]
-->                      +- *(2) HashAggregate Single, keys=[shop#16], functions=[Collect[argument#19] AS state#17, Registers { precision: 9 }[argument#20] AS state#18]
-->                         +- *(2) Project [sortable(cast(id#21 as double)) AS argument#19, case(isnull(amount#22), NULL, xxhash64(amount#22)) AS argument#20]
-->                            +- *(2) FileScan parquet [id#21, shop#16, amount#22] Location: [WAREHOUSE/payments], PartitionFilters: [], PushedFilters: [], files read=1, partitions pruned=0
--> == Rows ==
--> NULL, 99999.5, 10
--> 0, 99999.0, 10
--> 1, 100000.0, 10

-- A digest would be computed twice.
SELECT count(last) FROM (SELECT max(crc32(md5(string(id)))) OVER (PARTITION BY shop) AS last FROM payments);
--> == Optimized Logical Plan ==
--> Project [coalesce(aggregate#1, 0) AS count(last)#2]
--> +- Aggregate keys=[], functions=[Count[window#3] AS aggregate#1]
-->    +- Window [Aggregate(Max)[argument#4] AS window#3], [shop#5], []
-->       +- Project [crc32(md5(cast(id#6 as string))) AS argument#4]
-->          +- FileScan parquet [id#6, shop#5] Location: [WAREHOUSE/payments], PartitionFilters: [], PushedFilters: []
--> == Physical Plan ==
--> *(1) Project [coalesce(aggregate#1, 0) AS count(last)#2]
--> +- *(1) HashAggregate Single, keys=[], functions=[Count[window#3] AS aggregate#1]
-->    +- *(1) Window [Aggregate(Max)[argument#4] AS window#3], [shop#5], []
-->       +- *(1) Sort [shop#5 ASC NULLS FIRST]
-->          +- *(1) Project [crc32(md5(cast(id#6 as string))) AS argument#4]
-->             +- *(1) FileScan parquet [id#6, shop#5] Location: [WAREHOUSE/payments], PartitionFilters: [], PushedFilters: [], files read=1, partitions pruned=0
--> == Rows ==
--> 200000
