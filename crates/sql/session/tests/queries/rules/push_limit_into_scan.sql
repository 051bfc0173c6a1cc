SELECT count(*) FROM (SELECT item + 1 FROM items WHERE brand = 1 LIMIT 3 OFFSET 2);
--> == Optimized Logical Plan ==
--> Project [coalesce(aggregate#1, 0) AS count(1)#2]
--> +- Aggregate keys=[], functions=[Count[constant#3] AS aggregate#1]
-->    +- Project [true AS constant#3]
-->       +- Limit 3, offset=2
-->          +- FileScan parquet [brand#4] Location: [WAREHOUSE/items], PartitionFilters: [], PushedFilters: [(brand#4 = 1)]
--> == Physical Plan ==
--> *(1) Project [coalesce(aggregate#1, 0) AS count(1)#2]
--> +- *(1) HashAggregate Single, keys=[], functions=[Count[constant#3] AS aggregate#1]
-->    +- *(1) Project [true AS constant#3]
-->       +- *(1) Limit 3, offset=2
-->          +- *(1) FileScan parquet [brand#4] Location: [WAREHOUSE/items], PartitionFilters: [], PushedFilters: [(brand#4 = 1)], files read=1, partitions pruned=0
--> == Rows ==
--> 3

-- A sort needs all the rows.
SELECT item FROM items ORDER BY item DESC LIMIT 2;
--> == Optimized Logical Plan ==
--> Limit 2, offset=0
--> +- Sort [item#1 DESC NULLS LAST], global=true
-->    +- FileScan parquet [item#1] Location: [WAREHOUSE/items], PartitionFilters: [], PushedFilters: []
--> == Physical Plan ==
--> *(1) Limit 2, offset=0
--> +- *(1) TakeOrdered [item#1 DESC NULLS LAST], limit=2
-->    +- *(1) FileScan parquet [item#1] Location: [WAREHOUSE/items], PartitionFilters: [], PushedFilters: [], files read=1, partitions pruned=0
--> == Rows ==
--> 99
--> 98
