-- Rows that tie for the last place all stay.
SELECT store, amount, count(*) FROM (
  SELECT store, amount, rank() OVER (PARTITION BY store ORDER BY amount DESC) AS place FROM sales
) WHERE place <= 72 AND store < 2 GROUP BY store, amount;
--> == Optimized Logical Plan ==
--> Project [coalesce(aggregate#1, 0) AS count(1)#2]
--> +- Aggregate keys=[store#3, amount#4], functions=[Count[constant#5] AS aggregate#1]
-->    +- Project [true AS constant#5]
-->       +- Filter [(window#6 <= 72)]
-->          +- Window [Ranking(Rank)[] AS window#6], [store#3], [amount#4 DESC NULLS LAST], limit=72
-->             +- FileScan parquet [store#3, amount#4] Location: [WAREHOUSE/sales], PartitionFilters: [], PushedFilters: [(store#3 < 2)]
--> == Physical Plan ==
--> *(1) Project [coalesce(aggregate#1, 0) AS count(1)#2]
--> +- *(1) HashAggregate Single, keys=[store#3, amount#4], functions=[Count[constant#5] AS aggregate#1]
-->    +- *(1) Project [true AS constant#5]
-->       +- *(1) Filter [(window#6 <= 72)]
-->          +- *(1) Window [Ranking(Rank)[] AS window#6], [store#3], [amount#4 DESC NULLS LAST]
-->             +- *(1) Sort [store#3 ASC NULLS FIRST, amount#4 DESC NULLS LAST]
-->                +- *(1) WindowGroupLimit [store#3], [amount#4 DESC NULLS LAST], limit=72
-->                   +- *(1) FileScan parquet [store#3, amount#4] Location: [WAREHOUSE/sales], PartitionFilters: [], PushedFilters: [(store#3 < 2)], files read=1, partitions pruned=0
--> == Rows ==
--> 0, 6, 72
--> 1, 5, 71
--> 1, 6, 71

-- `dense_rank` counts the rows that tie as one.
SELECT amount, place, count(*) FROM (
  SELECT amount, dense_rank() OVER (ORDER BY nullif(amount, 3) NULLS FIRST) AS place FROM sales
) WHERE 4 > place GROUP BY amount, place;
--> == Optimized Logical Plan ==
--> Project [coalesce(aggregate#1, 0) AS count(1)#2]
--> +- Aggregate keys=[amount#3, window#4], functions=[Count[constant#5] AS aggregate#1]
-->    +- Project [true AS constant#5]
-->       +- Filter [(4 > window#4)]
-->          +- Window [Ranking(DenseRank)[] AS window#4], [], [nullif(amount, 3)#6 ASC NULLS FIRST], limit=3
-->             +- Project [case((amount#3 = 3), NULL, amount#3) AS nullif(amount, 3)#6]
-->                +- FileScan parquet [amount#3] Location: [WAREHOUSE/sales], PartitionFilters: [], PushedFilters: []
--> == Physical Plan ==
--> *(1) Project [coalesce(aggregate#1, 0) AS count(1)#2]
--> +- *(1) HashAggregate Single, keys=[amount#3, window#4], functions=[Count[constant#5] AS aggregate#1]
-->    +- *(1) Project [true AS constant#5]
-->       +- *(1) Filter [(4 > window#4)]
-->          +- *(1) Window [Ranking(DenseRank)[] AS window#4], [], [nullif(amount, 3)#6 ASC NULLS FIRST]
-->             +- *(1) Sort [nullif(amount, 3)#6 ASC NULLS FIRST]
-->                +- *(1) WindowGroupLimit [], [nullif(amount, 3)#6 ASC NULLS FIRST], limit=3
-->                   +- *(1) Project [case((amount#3 = 3), NULL, amount#3) AS nullif(amount, 3)#6]
-->                      +- *(1) FileScan parquet [amount#3] Location: [WAREHOUSE/sales], PartitionFilters: [], PushedFilters: [], files read=1, partitions pruned=0
--> == Rows ==
--> 0, 2, 715
--> 1, 3, 715
--> 3, 1, 714

-- Keys that differ only far from their start, from several partitions.
SELECT * FROM (
  SELECT id, row_number() OVER (PARTITION BY id % 2 ORDER BY repeat('x', 20) || id DESC) AS place
  FROM range(0, 30000, 1, 3)
) WHERE place = 2;
--> == Optimized Logical Plan ==
--> Filter [(window#1 = 2)]
--> +- Window [Ranking(RowNumber)[] AS window#1], [(id % 2)#2], [concat(repeat(x, 20), id)#3 DESC NULLS LAST], limit=2
-->    +- Project [(id#4 % 2) AS (id % 2)#2, concat(xxxxxxxxxxxxxxxxxxxx, cast(id#4 as string)) AS concat(repeat(x, 20), id)#3]
-->       +- Range (0, 30000, step=1, splits=3) [id#4]
--> == Physical Plan ==
--> *(1) Filter [(window#1 = 2)]
--> +- *(1) Window [Ranking(RowNumber)[] AS window#1], [(id % 2)#2], [concat(repeat(x, 20), id)#3 DESC NULLS LAST]
-->    +- *(1) Sort [(id % 2)#2 ASC NULLS FIRST, concat(repeat(x, 20), id)#3 DESC NULLS LAST]
-->       +- *(1) ShuffleRead 1 partitions from 8
-->          +- Exchange hashpartitioning([(id % 2)#2], 8)
-->             +- *(2) WindowGroupLimit [(id % 2)#2], [concat(repeat(x, 20), id)#3 DESC NULLS LAST], limit=2
-->                +- *(2) Project [(id#4 % 2) AS (id % 2)#2, concat(xxxxxxxxxxxxxxxxxxxx, cast(id#4 as string)) AS concat(repeat(x, 20), id)#3]
-->                   +- *(2) Range (0, 30000, step=1, splits=3) [id#4]
--> == Rows ==
--> 9996, 2
--> 9997, 2

-- `lead` needs the later rows too.
SELECT * FROM (
  SELECT store, rank() OVER by_store AS place, lead(store, 3) OVER by_store AS later
  FROM stores WINDOW by_store AS (PARTITION BY region ORDER BY store)
) WHERE place <= 2;
--> == Optimized Logical Plan ==
--> Filter [(window#1 <= 2)]
--> +- Window [Ranking(Rank)[] AS window#1, Ranking(Shift { by: 3, skips_nulls: false })[store#2, constant#3] AS window#4], [region#5], [store#2 ASC NULLS FIRST]
-->    +- Project [NULL AS constant#3]
-->       +- FileScan parquet [store#2, region#5] Location: [WAREHOUSE/stores], PartitionFilters: [], PushedFilters: []
--> == Physical Plan ==
--> *(1) Filter [(window#1 <= 2)]
--> +- *(1) Window [Ranking(Rank)[] AS window#1, Ranking(Shift { by: 3, skips_nulls: false })[store#2, constant#3] AS window#4], [region#5], [store#2 ASC NULLS FIRST]
-->    +- *(1) Sort [region#5 ASC NULLS FIRST, store#2 ASC NULLS FIRST]
-->       +- *(1) Project [NULL AS constant#3]
-->          +- *(1) FileScan parquet [store#2, region#5] Location: [WAREHOUSE/stores], PartitionFilters: [], PushedFilters: [], files read=1, partitions pruned=0
--> == Rows ==
--> 0, 1, 6
--> 1, 1, 7
--> 2, 2, 8
--> 3, 2, 9
