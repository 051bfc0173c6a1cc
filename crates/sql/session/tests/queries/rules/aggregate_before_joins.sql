CREATE TABLE orders USING parquet AS
SELECT int(id % 1000) AS customer, cast(id % 7 AS decimal(7, 2)) AS price, if(id % 1000 < 900, '1', 'one') AS count
FROM range(0, 250000, 1, 1);
-- The first ten customers are listed twice, and the last hundred not at all.
CREATE TABLE customers USING parquet AS
SELECT int(CASE WHEN id < 10 THEN id WHEN id < 910 THEN id - 10 ELSE id + 100 END) AS customer, int(id % 2) AS town
FROM range(0, 200000, 1, 1);

SELECT town, count(*), sum(price / 2), max(price) FILTER (WHERE price < 3)
FROM orders JOIN customers USING (customer) GROUP BY town;
--> == Optimized Logical Plan ==
--> Project [coalesce(aggregate#1, 0) AS count(1)#2, total(aggregate#3, NULL) AS sum((price / 2))#4]
--> +- Aggregate keys=[town#5], functions=[Sum[aggregate#6] AS aggregate#1, ExactSum[aggregate#7] AS aggregate#3, Max[aggregate#8] AS aggregate#9]
-->    +- Join Inner, [(customer#10 = customer#11)]
-->       :- Aggregate keys=[customer#10], functions=[Count[constant#12] AS aggregate#6, ExactSum[argument#13] AS aggregate#7, Max[price#14] FILTER argument#15 AS aggregate#8]
-->       :  +- Project [true AS constant#12, (price#14 / 2) AS argument#13, (price#14 < 3.00) AS argument#15]
-->       :     +- FileScan parquet [customer#10, price#14] Location: [WAREHOUSE/orders], PartitionFilters: [], PushedFilters: []
-->       +- FileScan parquet [customer#11, town#5] Location: [WAREHOUSE/customers], PartitionFilters: [], PushedFilters: []
--> == Physical Plan ==
--> *(1) Project [coalesce(aggregate#1, 0) AS count(1)#2, total(aggregate#3, NULL) AS sum((price / 2))#4]
--> +- *(1) HashAggregate Single, keys=[town#5], functions=[Sum[aggregate#16] AS aggregate#1, ExactSum[aggregate#17] AS aggregate#3, Max[aggregate#18] AS aggregate#9]
-->    +- *(1) BroadcastHashJoin [customer#10], [customer#11], Inner, BuildLeft
-->       :- *(1) BroadcastExchange
-->       :  +- Exchange hashpartitioning([customer#10], 8)
-->       :     +- *(2) HashAggregate Single, keys=[customer#10], functions=[Count[constant#12] AS aggregate#16, ExactSum[argument#13] AS aggregate#17, Max[price#14] FILTER argument#15 AS aggregate#18]
-->       :        +- *(2) Project [true AS constant#12, (price#14 / 2) AS argument#13, (price#14 < 3.00) AS argument#15]
-->       :           +- *(2) FileScan parquet [customer#10, price#14] Location: [WAREHOUSE/orders], PartitionFilters: [], PushedFilters: [], files read=1, partitions pruned=0
-->       +- *(1) FileScan parquet [customer#11, town#5] Location: [WAREHOUSE/customers], PartitionFilters: [], PushedFilters: [customer#11 IN dynamic(#19)], files read=1, partitions pruned=0
--> == Rows ==
--> 0, 113750, 170627.500000, 2.00
--> 1, 113750, 170624.000000, 2.00

-- The rows that have no partner keep their totals.
SELECT town, count(*), avg(price) FROM orders LEFT JOIN customers USING (customer) GROUP BY town;
--> == Optimized Logical Plan ==
--> Project [coalesce(aggregate#1, 0) AS count(1)#2, mean(aggregate#3, aggregate#4, NULL) AS avg(price)#5]
--> +- Aggregate keys=[town#6], functions=[Sum[aggregate#7] AS aggregate#1, ExactSum[aggregate#8] AS aggregate#3, Sum[aggregate#9] AS aggregate#4]
-->    +- Join Left, [(customer#10 = customer#11)]
-->       :- Aggregate keys=[customer#10], functions=[Count[constant#12] AS aggregate#7, ExactSum[price#13] AS aggregate#8, Count[price#13] AS aggregate#9]
-->       :  +- Project [true AS constant#12]
-->       :     +- FileScan parquet [customer#10, price#13] Location: [WAREHOUSE/orders], PartitionFilters: [], PushedFilters: []
-->       +- FileScan parquet [customer#11, town#6] Location: [WAREHOUSE/customers], PartitionFilters: [], PushedFilters: []
--> == Physical Plan ==
--> *(1) Project [coalesce(aggregate#1, 0) AS count(1)#2, mean(aggregate#3, aggregate#4, NULL) AS avg(price)#5]
--> +- *(1) HashAggregate Final, keys=[town#6], functions=[Sum[aggregate#14] AS aggregate#1, ExactSum[aggregate#15] AS aggregate#3, Sum[aggregate#16] AS aggregate#4]
-->    +- *(1) ShuffleRead 1 partitions from 8
-->       +- Exchange hashpartitioning([town#6], 8)
-->          +- *(2) HashAggregate Partial, keys=[town#6], functions=[Sum[aggregate#14] AS aggregate#1, ExactSum[aggregate#15] AS aggregate#3, Sum[aggregate#16] AS aggregate#4]
-->             +- *(2) ShuffledHashJoin [customer#10], [customer#11], Left, BuildLeft
-->                :- *(2) ShuffleRead 2 partitions from 8
-->                :  +- Exchange hashpartitioning([customer#10], 8)
-->                :     +- *(3) HashAggregate Single, keys=[customer#10], functions=[Count[constant#12] AS aggregate#14, ExactSum[price#13] AS aggregate#15, Count[price#13] AS aggregate#16]
-->                :        +- *(3) Project [true AS constant#12]
-->                :           +- *(3) FileScan parquet [customer#10, price#13] Location: [WAREHOUSE/orders], PartitionFilters: [], PushedFilters: [], files read=1, partitions pruned=0
-->                +- *(2) ShuffleRead 2 partitions from 8
-->                   +- Exchange hashpartitioning([customer#11], 8)
-->                      +- *(4) FileScan parquet [customer#11, town#6] Location: [WAREHOUSE/customers], PartitionFilters: [], PushedFilters: [customer#11 IN dynamic(#17)], files read=1, partitions pruned=0
--> == Rows ==
--> 0, 113750, 3.000044
--> 1, 113750, 2.999982
--> NULL, 25000, 2.999800

-- The cast would fail for rows that the join drops.
SELECT town, sum(int(count)) FROM orders JOIN customers USING (customer) GROUP BY town;
--> == Optimized Logical Plan ==
--> Project [total(aggregate#1, NULL) AS sum(int(count))#2]
--> +- Aggregate keys=[town#3], functions=[ExactSum[argument#4] AS aggregate#1]
-->    +- Project [cast(count#5 as int) AS argument#4]
-->       +- Join Inner, [(customer#6 = customer#7)]
-->          :- FileScan parquet [customer#6, count#5] Location: [WAREHOUSE/orders], PartitionFilters: [], PushedFilters: []
-->          +- FileScan parquet [customer#7, town#3] Location: [WAREHOUSE/customers], PartitionFilters: [], PushedFilters: []
--> == Physical Plan ==
--> *(1) Project [total(aggregate#1, NULL) AS sum(int(count))#2]
--> +- *(1) HashAggregate Single, keys=[town#3], functions=[ExactSum[argument#4] AS aggregate#1]
-->    +- *(1) Project [cast(count#5 as int) AS argument#4]
-->       +- *(1) BroadcastHashJoin [customer#6], [customer#7], Inner, BuildRight
-->          :- *(1) FileScan parquet [customer#6, count#5] Location: [WAREHOUSE/orders], PartitionFilters: [], PushedFilters: [customer#6 IN dynamic(#8)], files read=1, partitions pruned=0
-->          +- *(1) BroadcastExchange
-->             +- Exchange hashpartitioning([customer#7], 8)
-->                +- *(2) FileScan parquet [customer#7, town#3] Location: [WAREHOUSE/customers], PartitionFilters: [], PushedFilters: [], files read=1, partitions pruned=0
--> == Rows ==
--> 0, 113750
--> 1, 113750

-- This argument needs both sides.
SELECT town, sum(price * town) FROM orders JOIN customers USING (customer) GROUP BY town;
--> == Optimized Logical Plan ==
--> Project [total(aggregate#1, NULL) AS sum((price * town))#2]
--> +- Aggregate keys=[town#3], functions=[ExactSum[argument#4] AS aggregate#1]
-->    +- Project [(price#5 * cast(town#3 as decimal(10,0))) AS argument#4]
-->       +- Join Inner, [(customer#6 = customer#7)]
-->          :- FileScan parquet [customer#6, price#5] Location: [WAREHOUSE/orders], PartitionFilters: [], PushedFilters: []
-->          +- FileScan parquet [customer#7, town#3] Location: [WAREHOUSE/customers], PartitionFilters: [], PushedFilters: []
--> == Physical Plan ==
--> *(1) Project [total(aggregate#1, NULL) AS sum((price * town))#2]
--> +- *(1) HashAggregate Single, keys=[town#3], functions=[ExactSum[argument#4] AS aggregate#1]
-->    +- *(1) Project [(price#5 * cast(town#3 as decimal(10,0))) AS argument#4]
-->       +- *(1) BroadcastHashJoin [customer#6], [customer#7], Inner, BuildRight
-->          :- *(1) FileScan parquet [customer#6, price#5] Location: [WAREHOUSE/orders], PartitionFilters: [], PushedFilters: [customer#6 IN dynamic(#8)], files read=1, partitions pruned=0
-->          +- *(1) BroadcastExchange
-->             +- Exchange hashpartitioning([customer#7], 8)
-->                +- *(2) FileScan parquet [customer#7, town#3] Location: [WAREHOUSE/customers], PartitionFilters: [], PushedFilters: [], files read=1, partitions pruned=0
--> == Rows ==
--> 0, 0.00
--> 1, 341248.00
