SELECT * FROM (SELECT * FROM range(3) ORDER BY id DESC) ORDER BY id;
--> == Optimized Logical Plan ==
--> Sort [id#1 ASC NULLS FIRST], global=true
--> +- Range (0, 3, step=1, splits=2) [id#1]
--> == Physical Plan ==
--> *(1) Sort [id#1 ASC NULLS FIRST]
--> +- *(1) ShuffleRead 1 partitions from 2
-->    +- Exchange inorder(2)
-->       +- *(2) Range (0, 3, step=1, splits=2) [id#1]
--> == Rows ==
--> 0
--> 1
--> 2

-- The limit depends on the inner order.
SELECT * FROM (SELECT * FROM range(3) ORDER BY id DESC LIMIT 2) ORDER BY id;
--> == Optimized Logical Plan ==
--> Sort [id#1 ASC NULLS FIRST], global=true
--> +- Limit 2, offset=0
-->    +- Sort [id#1 DESC NULLS LAST], global=true
-->       +- Range (0, 3, step=1, splits=2) [id#1]
--> == Physical Plan ==
--> *(1) Sort [id#1 ASC NULLS FIRST]
--> +- *(1) Limit 2, offset=0
-->    +- *(1) TakeOrdered [id#1 DESC NULLS LAST], limit=2
-->       +- *(1) ShuffleRead 1 partitions from 1
-->          +- Exchange SinglePartition
-->             +- *(2) TakeOrdered [id#1 DESC NULLS LAST], limit=2
-->                +- *(2) Range (0, 3, step=1, splits=2) [id#1]
--> == Rows ==
--> 1
--> 2

-- A count is the same in any order.
SELECT count(*), max(next) FROM (SELECT item + 1 AS next FROM items ORDER BY brand) WHERE next > 5;
--> == Optimized Logical Plan ==
--> Project [coalesce(aggregate#1, 0) AS count(1)#2]
--> +- Aggregate keys=[], functions=[Count[constant#3] AS aggregate#1, Max[next#4] AS aggregate#5]
-->    +- Project [true AS constant#3]
-->       +- Project [(item#6 + 1) AS next#4]
-->          +- FileScan parquet [item#6, brand#7] Location: [WAREHOUSE/items], PartitionFilters: [], PushedFilters: [((item#6 + 1) > 5)]
--> == Physical Plan ==
--> *(1) Project [coalesce(aggregate#1, 0) AS count(1)#2]
--> +- *(1) HashAggregate Single, keys=[], functions=[Count[constant#3] AS aggregate#1, Max[next#4] AS aggregate#5]
-->    +- *(1) Project [true AS constant#3]
-->       +- *(1) Project [(item#6 + 1) AS next#4]
-->          +- *(1) FileScan parquet [item#6] Location: [WAREHOUSE/items], PartitionFilters: [], PushedFilters: [((item#6 + 1) > 5)], files read=1, partitions pruned=0
--> == Rows ==
--> 95, 100

-- The first row is not.
SELECT first(item) FROM (SELECT item FROM items ORDER BY item DESC);
--> == Optimized Logical Plan ==
--> Aggregate keys=[], functions=[First { skips_nulls: false }[item#1] AS aggregate#2]
--> +- Sort [item#1 DESC NULLS LAST], global=true
-->    +- FileScan parquet [item#1] Location: [WAREHOUSE/items], PartitionFilters: [], PushedFilters: []
--> == Physical Plan ==
--> *(1) HashAggregate Single, keys=[], functions=[First { skips_nulls: false }[item#1] AS aggregate#2]
--> +- *(1) Sort [item#1 DESC NULLS LAST]
-->    +- *(1) FileScan parquet [item#1] Location: [WAREHOUSE/items], PartitionFilters: [], PushedFilters: [], files read=1, partitions pruned=0
--> == Rows ==
--> 99
