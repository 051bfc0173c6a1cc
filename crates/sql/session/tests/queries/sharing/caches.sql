CACHE TABLE brands AS SELECT item, brand FROM items WHERE item < 3;

-- The same query reads the cache, whatever its columns are called.
SELECT brand AS b FROM items i WHERE i.item < 3;
--> == Optimized Logical Plan ==
--> InMemoryTableScan [brand#1]
--> == Physical Plan ==
--> *(1) InMemoryTableScan [brand#1]
--> == Rows ==
--> 0
--> 1
--> 2

-- It does so within a CTE too.
WITH few AS (SELECT * FROM items WHERE item < 3) SELECT count(*) FROM few a JOIN few b USING (brand);
--> == Optimized Logical Plan ==
--> Project [coalesce(aggregate#1, 0) AS count(1)#2]
--> +- Aggregate keys=[], functions=[Count[constant#3] AS aggregate#1]
-->    +- Project [true AS constant#3]
-->       +- Join Inner, [(brand#4 = brand#5)]
-->          :- InMemoryTableScan [brand#4]
-->          +- InMemoryTableScan [brand#5]
--> == Physical Plan ==
--> *(1) Project [coalesce(aggregate#1, 0) AS count(1)#2]
--> +- *(1) HashAggregate Single, keys=[], functions=[Count[constant#3] AS aggregate#1]
-->    +- *(1) Project [true AS constant#3]
-->       +- *(1) BroadcastHashJoin [brand#4], [brand#5], Inner, BuildRight
-->          :- *(1) ShuffleRead 1 partitions from 8
-->          :  +- Exchange hashpartitioning([brand#5], 8)
-->          :     +- *(2) InMemoryTableScan [brand#5]
-->          +- *(1) BroadcastExchange
-->             +- ReusedExchange hashpartitioning([brand#5], 8)
--> == Rows ==
--> 3

UNCACHE TABLE brands;
CACHE TABLE only_stores AS SELECT store FROM stores;

-- The cache lacks a column that this needs.
SELECT max(region) FROM stores;
--> == Optimized Logical Plan ==
--> Aggregate keys=[], functions=[Max[region#1] AS aggregate#2]
--> +- FileScan parquet [region#1] Location: [WAREHOUSE/stores], PartitionFilters: [], PushedFilters: [], OnlyBounds
--> == Physical Plan ==
--> *(1) HashAggregate Single, keys=[], functions=[Max[region#1] AS aggregate#2]
--> +- *(1) FileScan parquet [region#1] Location: [WAREHOUSE/stores], PartitionFilters: [], PushedFilters: [], OnlyBounds, files read=1, partitions pruned=0
--> == Rows ==
--> 1

UNCACHE TABLE only_stores;
