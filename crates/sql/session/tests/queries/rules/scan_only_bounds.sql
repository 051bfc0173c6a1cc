CREATE TABLE prices USING parquet PARTITIONED BY (shop) AS
SELECT nullif(int(id % 50), 0) AS pence, if(id % 2 = 0, NULL, id) AS odd, string(id) AS code, int(id % 2) AS shop
FROM range(0, 1001, 1, 1);

SELECT count(*), min(pence), max(pence), max(odd) FROM prices;
--> == Optimized Logical Plan ==
--> Project [coalesce(aggregate#1, 0) AS count(1)#2]
--> +- Aggregate keys=[], functions=[Count[constant#3] AS aggregate#1, Min[pence#4] AS aggregate#5, Max[pence#4] AS aggregate#6, Max[odd#7] AS aggregate#8]
-->    +- Project [true AS constant#3]
-->       +- FileScan parquet [pence#4, odd#7] Location: [WAREHOUSE/prices], PartitionFilters: [], PushedFilters: [], OnlyBounds
--> == Physical Plan ==
--> *(1) Project [coalesce(aggregate#1, 0) AS count(1)#2]
--> +- *(1) HashAggregate Final, keys=[], functions=[Count[constant#3] AS aggregate#1, Min[pence#4] AS aggregate#5, Max[pence#4] AS aggregate#6, Max[odd#7] AS aggregate#8]
-->    +- *(1) ShuffleRead 1 partitions from 1
-->       +- Exchange SinglePartition
-->          +- *(2) HashAggregate Partial, keys=[], functions=[Count[constant#3] AS aggregate#1, Min[pence#4] AS aggregate#5, Max[pence#4] AS aggregate#6, Max[odd#7] AS aggregate#8]
-->             +- *(2) Project [true AS constant#3]
-->                +- *(2) FileScan parquet [pence#4, odd#7] Location: [WAREHOUSE/prices], PartitionFilters: [], PushedFilters: [], OnlyBounds, files read=2, partitions pruned=0
--> == Rows ==
--> 1001, 1, 49, 999

-- A partition's rows are kept or dropped together. In one, `odd` is always null.
SELECT shop, count(*), min(odd), max(pence) FROM prices WHERE shop < 2 GROUP BY shop;
--> == Optimized Logical Plan ==
--> Project [coalesce(aggregate#1, 0) AS count(1)#2]
--> +- Aggregate keys=[shop#3], functions=[Count[constant#4] AS aggregate#1, Min[odd#5] AS aggregate#6, Max[pence#7] AS aggregate#8]
-->    +- Project [true AS constant#4]
-->       +- FileScan parquet [pence#7, odd#5, shop#3] Location: [WAREHOUSE/prices], PartitionFilters: [(shop#3 < 2)], PushedFilters: [], OnlyBounds
--> == Physical Plan ==
--> *(1) Project [coalesce(aggregate#1, 0) AS count(1)#2]
--> +- *(1) HashAggregate Final, keys=[shop#3], functions=[Count[constant#4] AS aggregate#1, Min[odd#5] AS aggregate#6, Max[pence#7] AS aggregate#8]
-->    +- *(1) ShuffleRead 1 partitions from 8
-->       +- Exchange hashpartitioning([shop#3], 8)
-->          +- *(2) HashAggregate Partial, keys=[shop#3], functions=[Count[constant#4] AS aggregate#1, Min[odd#5] AS aggregate#6, Max[pence#7] AS aggregate#8]
-->             +- *(2) Project [true AS constant#4]
-->                +- *(2) FileScan parquet [pence#7, odd#5, shop#3] Location: [WAREHOUSE/prices], PartitionFilters: [(shop#3 < 2)], PushedFilters: [], OnlyBounds, files read=2, partitions pruned=0
--> == Rows ==
--> 0, 501, NULL, 48
--> 1, 500, 1, 49

-- The bounds of text may have been shortened, so the reader gives the real rows.
SELECT min(code), max(pence) FROM prices;
--> == Optimized Logical Plan ==
--> Aggregate keys=[], functions=[Min[code#1] AS aggregate#2, Max[pence#3] AS aggregate#4]
--> +- FileScan parquet [pence#3, code#1] Location: [WAREHOUSE/prices], PartitionFilters: [], PushedFilters: [], OnlyBounds
--> == Physical Plan ==
--> *(1) HashAggregate Final, keys=[], functions=[Min[code#1] AS aggregate#2, Max[pence#3] AS aggregate#4]
--> +- *(1) ShuffleRead 1 partitions from 1
-->    +- Exchange SinglePartition
-->       +- *(2) HashAggregate Partial, keys=[], functions=[Min[code#1] AS aggregate#2, Max[pence#3] AS aggregate#4]
-->          +- *(2) FileScan parquet [pence#3, code#1] Location: [WAREHOUSE/prices], PartitionFilters: [], PushedFilters: [], OnlyBounds, files read=2, partitions pruned=0
--> == Rows ==
--> 0, 49

-- Each of these needs more than bounds.
SELECT min(pence), count(odd) FROM prices;
--> == Optimized Logical Plan ==
--> Project [coalesce(aggregate#1, 0) AS count(odd)#2]
--> +- Aggregate keys=[], functions=[Min[pence#3] AS aggregate#4, Count[odd#5] AS aggregate#1]
-->    +- FileScan parquet [pence#3, odd#5] Location: [WAREHOUSE/prices], PartitionFilters: [], PushedFilters: []
--> == Physical Plan ==
--> *(1) Project [coalesce(aggregate#1, 0) AS count(odd)#2]
--> +- *(1) HashAggregate Final, keys=[], functions=[Min[pence#3] AS aggregate#4, Count[odd#5] AS aggregate#1]
-->    +- *(1) ShuffleRead 1 partitions from 1
-->       +- Exchange SinglePartition
-->          +- *(2) HashAggregate Partial, keys=[], functions=[Min[pence#3] AS aggregate#4, Count[odd#5] AS aggregate#1]
-->             +- *(2) FileScan parquet [pence#3, odd#5] Location: [WAREHOUSE/prices], PartitionFilters: [], PushedFilters: [], files read=2, partitions pruned=0
--> == Rows ==
--> 1, 500

SELECT min(pence) FROM prices WHERE odd > 900;
--> == Optimized Logical Plan ==
--> Aggregate keys=[], functions=[Min[pence#1] AS aggregate#2]
--> +- FileScan parquet [pence#1, odd#3] Location: [WAREHOUSE/prices], PartitionFilters: [], PushedFilters: [(odd#3 > 900)]
--> == Physical Plan ==
--> *(1) HashAggregate Final, keys=[], functions=[Min[pence#1] AS aggregate#2]
--> +- *(1) ShuffleRead 1 partitions from 1
-->    +- Exchange SinglePartition
-->       +- *(2) HashAggregate Partial, keys=[], functions=[Min[pence#1] AS aggregate#2]
-->          +- *(2) FileScan parquet [pence#1, odd#3] Location: [WAREHOUSE/prices], PartitionFilters: [], PushedFilters: [(odd#3 > 900)], files read=2, partitions pruned=0
--> == Rows ==
--> 1

SELECT max(pence % 7) FROM prices;
--> == Optimized Logical Plan ==
--> Aggregate keys=[], functions=[Max[argument#1] AS aggregate#2]
--> +- Project [(pence#3 % 7) AS argument#1]
-->    +- FileScan parquet [pence#3] Location: [WAREHOUSE/prices], PartitionFilters: [], PushedFilters: []
--> == Physical Plan ==
--> *(1) HashAggregate Final, keys=[], functions=[Max[argument#1] AS aggregate#2]
--> +- *(1) ShuffleRead 1 partitions from 1
-->    +- Exchange SinglePartition
-->       +- *(2) HashAggregate Partial, keys=[], functions=[Max[argument#1] AS aggregate#2]
-->          +- *(2) Project [(pence#3 % 7) AS argument#1]
-->             +- *(2) FileScan parquet [pence#3] Location: [WAREHOUSE/prices], PartitionFilters: [], PushedFilters: [], files read=2, partitions pruned=0
--> == Rows ==
--> 6
