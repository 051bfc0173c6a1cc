-- A condition on a key passes an aggregate, and one on its result does not.
SELECT * FROM (SELECT store, count(*) AS n FROM sales GROUP BY store) WHERE store = 1 AND n > 0;
--> == Optimized Logical Plan ==
--> Project [coalesce(aggregate#1, 0) AS n#2]
--> +- Filter [(coalesce(aggregate#1, 0) > 0)]
-->    +- Aggregate keys=[store#3], functions=[Count[constant#4] AS aggregate#1]
-->       +- Project [true AS constant#4]
-->          +- FileScan parquet [store#3] Location: [WAREHOUSE/sales], PartitionFilters: [], PushedFilters: [(store#3 = 1)]
--> == Physical Plan ==
--> *(1) Project [coalesce(aggregate#1, 0) AS n#2]
--> +- *(1) Filter [(coalesce(aggregate#1, 0) > 0)]
-->    +- *(1) HashAggregate Single, keys=[store#3], functions=[Count[constant#4] AS aggregate#1]
-->       +- *(1) Project [true AS constant#4]
-->          +- *(1) FileScan parquet [store#3] Location: [WAREHOUSE/sales], PartitionFilters: [], PushedFilters: [(store#3 = 1)], files read=1, partitions pruned=0
--> == Rows ==
--> 1, 500

-- What is known of one side's key holds for the other's.
SELECT count(*) FROM sales JOIN stores USING (store) WHERE sales.store < 2;
--> == Optimized Logical Plan ==
--> Project [coalesce(aggregate#1, 0) AS count(1)#2]
--> +- Aggregate keys=[], functions=[Count[constant#3] AS aggregate#1]
-->    +- Project [true AS constant#3]
-->       +- Join Inner, [(store#4 = store#5)]
-->          :- FileScan parquet [store#4] Location: [WAREHOUSE/sales], PartitionFilters: [], PushedFilters: [(store#4 < 2)]
-->          +- FileScan parquet [store#5] Location: [WAREHOUSE/stores], PartitionFilters: [], PushedFilters: [(store#5 < 2)]
--> == Physical Plan ==
--> *(1) Project [coalesce(aggregate#1, 0) AS count(1)#2]
--> +- *(1) HashAggregate Single, keys=[], functions=[Count[constant#3] AS aggregate#1]
-->    +- *(1) Project [true AS constant#3]
-->       +- *(1) BroadcastHashJoin [store#4], [store#5], Inner, BuildRight
-->          :- *(1) FileScan parquet [store#4] Location: [WAREHOUSE/sales], PartitionFilters: [], PushedFilters: [(store#4 < 2), store#4 IN dynamic(#6)], files read=1, partitions pruned=0
-->          +- *(1) BroadcastExchange
-->             +- Exchange hashpartitioning([store#5], 8)
-->                +- *(2) FileScan parquet [store#5] Location: [WAREHOUSE/stores], PartitionFilters: [], PushedFilters: [(store#5 < 2)], files read=1, partitions pruned=0
--> == Rows ==
--> 1000

-- Each side gets what an OR demands of it, and the key that the alternatives share is taken out.
SELECT count(*) FROM sales s, items i
WHERE s.item = i.item AND brand = 1 AND amount = 1 OR s.item = i.item AND brand = 2 AND amount = 2;
--> == Optimized Logical Plan ==
--> Project [coalesce(aggregate#1, 0) AS count(1)#2]
--> +- Aggregate keys=[], functions=[Count[constant#3] AS aggregate#1]
-->    +- Project [true AS constant#3]
-->       +- Join Inner, [(item#4 = item#5), (((brand#6 = 1) AND (amount#7 = 1)) OR ((brand#6 = 2) AND (amount#7 = 2)))]
-->          :- FileScan parquet [item#4, amount#7] Location: [WAREHOUSE/sales], PartitionFilters: [], PushedFilters: [((amount#7 = 1) OR (amount#7 = 2))]
-->          +- FileScan parquet [item#5, brand#6] Location: [WAREHOUSE/items], PartitionFilters: [], PushedFilters: [((brand#6 = 1) OR (brand#6 = 2))]
--> == Physical Plan ==
--> *(1) Project [coalesce(aggregate#1, 0) AS count(1)#2]
--> +- *(1) HashAggregate Single, keys=[], functions=[Count[constant#3] AS aggregate#1]
-->    +- *(1) Project [true AS constant#3]
-->       +- *(1) BroadcastHashJoin [item#4], [item#5], Inner, BuildRight, (((brand#6 = 1) AND (amount#7 = 1)) OR ((brand#6 = 2) AND (amount#7 = 2)))
-->          :- *(1) FileScan parquet [item#4, amount#7] Location: [WAREHOUSE/sales], PartitionFilters: [], PushedFilters: [((amount#7 = 1) OR (amount#7 = 2)), item#4 IN dynamic(#8)], files read=1, partitions pruned=0
-->          +- *(1) BroadcastExchange
-->             +- Exchange hashpartitioning([item#5], 8)
-->                +- *(2) FileScan parquet [item#5, brand#6] Location: [WAREHOUSE/items], PartitionFilters: [], PushedFilters: [((brand#6 = 1) OR (brand#6 = 2))], files read=1, partitions pruned=0
--> == Rows ==
--> 286

-- A condition that drops the padded rows makes a left join an inner one.
SELECT count(*) FROM items LEFT JOIN stores ON item = store WHERE region = 1;
--> == Optimized Logical Plan ==
--> Project [coalesce(aggregate#1, 0) AS count(1)#2]
--> +- Aggregate keys=[], functions=[Count[constant#3] AS aggregate#1]
-->    +- Project [true AS constant#3]
-->       +- Join Inner, [(item#4 = store#5)]
-->          :- FileScan parquet [item#4] Location: [WAREHOUSE/items], PartitionFilters: [], PushedFilters: []
-->          +- FileScan parquet [store#5, region#6] Location: [WAREHOUSE/stores], PartitionFilters: [], PushedFilters: [(region#6 = 1)]
--> == Physical Plan ==
--> *(1) Project [coalesce(aggregate#1, 0) AS count(1)#2]
--> +- *(1) HashAggregate Single, keys=[], functions=[Count[constant#3] AS aggregate#1]
-->    +- *(1) Project [true AS constant#3]
-->       +- *(1) BroadcastHashJoin [item#4], [store#5], Inner, BuildRight
-->          :- *(1) FileScan parquet [item#4] Location: [WAREHOUSE/items], PartitionFilters: [], PushedFilters: [item#4 IN dynamic(#7)], files read=1, partitions pruned=0
-->          +- *(1) BroadcastExchange
-->             +- Exchange hashpartitioning([store#5], 8)
-->                +- *(2) FileScan parquet [store#5, region#6] Location: [WAREHOUSE/stores], PartitionFilters: [], PushedFilters: [(region#6 = 1)], files read=1, partitions pruned=0
--> == Rows ==
--> 5

-- This one keeps them, and so stays above the join.
SELECT count(*) FROM items LEFT JOIN stores ON item = store WHERE region IS NULL;
--> == Optimized Logical Plan ==
--> Project [coalesce(aggregate#1, 0) AS count(1)#2]
--> +- Aggregate keys=[], functions=[Count[constant#3] AS aggregate#1]
-->    +- Project [true AS constant#3]
-->       +- Filter [isnull(region#4)]
-->          +- Join Left, [(item#5 = store#6)]
-->             :- FileScan parquet [item#5] Location: [WAREHOUSE/items], PartitionFilters: [], PushedFilters: []
-->             +- FileScan parquet [store#6, region#4] Location: [WAREHOUSE/stores], PartitionFilters: [], PushedFilters: []
--> == Physical Plan ==
--> *(1) Project [coalesce(aggregate#1, 0) AS count(1)#2]
--> +- *(1) HashAggregate Single, keys=[], functions=[Count[constant#3] AS aggregate#1]
-->    +- *(1) Project [true AS constant#3]
-->       +- *(1) Filter [isnull(region#4)]
-->          +- *(1) BroadcastHashJoin [item#5], [store#6], Left, BuildRight
-->             :- *(1) FileScan parquet [item#5] Location: [WAREHOUSE/items], PartitionFilters: [], PushedFilters: [], files read=1, partitions pruned=0
-->             +- *(1) BroadcastExchange
-->                +- Exchange hashpartitioning([store#6], 8)
-->                   +- *(2) FileScan parquet [store#6, region#4] Location: [WAREHOUSE/stores], PartitionFilters: [], PushedFilters: [], files read=1, partitions pruned=0
--> == Rows ==
--> 90

-- The join guards the cast, so only an advisory copy goes below it.
SELECT r.id FROM readings r JOIN range(3) k ON r.id = k.id WHERE int(text) > 15;
--> == Optimized Logical Plan ==
--> Join Inner, [(cast(col1#1 as bigint) = id#2), (cast(col3#3 as int) > 15)]
--> :- Filter [advisory((cast(col3#3 as int) > 15))]
--> :  +- LocalTableScan [col1#1, col3#3]
--> +- Range (0, 3, step=1, splits=2) [id#2]
--> == Physical Plan ==
--> *(1) BroadcastHashJoin [key#4], [id#2], Inner, BuildRight, (cast(col3#3 as int) > 15)
--> :- *(1) Project [cast(col1#1 as bigint) AS key#4]
--> :  +- *(1) Filter [advisory((cast(col3#3 as int) > 15))]
--> :     +- *(1) LocalTableScan [col1#1, col3#3]
--> +- *(1) BroadcastExchange
-->    +- Exchange hashpartitioning([id#2], 8)
-->       +- *(2) Range (0, 3, step=1, splits=2) [id#2]
--> == Rows ==
--> 2

-- Nothing passes a limit.
SELECT * FROM (SELECT * FROM range(5) ORDER BY id LIMIT 3) WHERE id > 1;
--> == Optimized Logical Plan ==
--> Filter [(id#1 > 1)]
--> +- Limit 3, offset=0
-->    +- Sort [id#1 ASC NULLS FIRST], global=true
-->       +- Range (0, 5, step=1, splits=2) [id#1]
--> == Physical Plan ==
--> *(1) Filter [(id#1 > 1)]
--> +- *(1) Limit 3, offset=0
-->    +- *(1) TakeOrdered [id#1 ASC NULLS FIRST], limit=3
-->       +- *(1) ShuffleRead 1 partitions from 1
-->          +- Exchange SinglePartition
-->             +- *(2) TakeOrdered [id#1 ASC NULLS FIRST], limit=3
-->                +- *(2) Range (0, 5, step=1, splits=2) [id#1]
--> == Rows ==
--> 2

-- An inner join on a padded column drops the rows that the left join would have padded.
SELECT count(*) FROM items i LEFT JOIN stores s ON i.item = s.store JOIN stores r ON s.region = r.store;

-- A null-safe comparison keeps them.
SELECT count(*) FROM items i LEFT JOIN stores s ON i.item = s.store JOIN stores r ON s.region <=> nullif(r.store, 9);
