SELECT store, item, n FROM (
  SELECT *, row_number() OVER (PARTITION BY store ORDER BY amount DESC, item) AS n FROM sales
) WHERE n = 1 AND store < 3;
--> == Optimized Logical Plan ==
--> Filter [(window#1 = 1)]
--> +- Project [1 AS window#1, field(row#2, 0) AS item#3]
-->    +- Sort [store#4 ASC NULLS FIRST], global=false
-->       +- Aggregate keys=[store#4], functions=[Best(FirstLeast)[row#5, order#6] AS row#2]
-->          +- Project [named_struct(item#3) AS row#5, sort_key(amount#7, true, false, item#3, false, true) AS order#6]
-->             +- FileScan parquet [item#3, store#4, amount#7] Location: [WAREHOUSE/sales], PartitionFilters: [], PushedFilters: [(store#4 < 3)]
--> == Physical Plan ==
--> *(1) Filter [(window#1 = 1)]
--> +- *(1) Project [1 AS window#1, field(row#8, 0) AS item#3]
-->    +- *(1) Sort [store#4 ASC NULLS FIRST]
-->       +- *(1) HashAggregate Single, keys=[store#4], functions=[Best(FirstLeast)[row#9, order#10] AS row#8]
-->          +- *(1) Project [named_struct(item#3) AS row#9, sort_key(amount#7, true, false, item#3, false, true) AS order#10]
-->             +- *(1) FileScan parquet [item#3, store#4, amount#7] Location: [WAREHOUSE/sales], PartitionFilters: [], PushedFilters: [(store#4 < 3)], files read=1, partitions pruned=0
--> == Rows ==
--> 0, 0, 1
--> 1, 1, 1
--> 2, 2, 1

-- The second row of each key is wanted too.
SELECT item FROM (SELECT *, row_number() OVER (PARTITION BY brand ORDER BY item) AS n FROM items)
WHERE n <= 2 AND brand = 0;
--> == Optimized Logical Plan ==
--> Filter [(window#1 <= 2)]
--> +- Window [Ranking(RowNumber)[] AS window#1], [brand#2], [item#3 ASC NULLS FIRST], limit=2
-->    +- FileScan parquet [item#3, brand#2] Location: [WAREHOUSE/items], PartitionFilters: [], PushedFilters: [(brand#2 = 0)]
--> == Physical Plan ==
--> *(1) Filter [(window#1 <= 2)]
--> +- *(1) Window [Ranking(RowNumber)[] AS window#1], [brand#2], [item#3 ASC NULLS FIRST]
-->    +- *(1) Sort [brand#2 ASC NULLS FIRST, item#3 ASC NULLS FIRST]
-->       +- *(1) WindowGroupLimit [brand#2], [item#3 ASC NULLS FIRST], limit=2
-->          +- *(1) FileScan parquet [item#3, brand#2] Location: [WAREHOUSE/items], PartitionFilters: [], PushedFilters: [(brand#2 = 0)], files read=1, partitions pruned=0
--> == Rows ==
--> 0
--> 5

-- The count needs the other rows.
SELECT item, peers FROM (
  SELECT item, row_number() OVER w AS n, count(*) OVER w AS peers FROM items
  WINDOW w AS (PARTITION BY brand ORDER BY item div 50)
) WHERE n = 1;
--> == Optimized Logical Plan ==
--> Project [coalesce(window#1, 0) AS peers#2]
--> +- Filter [(window#3 = 1)]
-->    +- Window [Ranking(RowNumber)[] AS window#3, Aggregate(Count)[constant#4] AS window#1], [brand#5], [(item div 50)#6 ASC NULLS FIRST]
-->       +- Project [div(item#7, 50) AS (item div 50)#6, true AS constant#4]
-->          +- FileScan parquet [item#7, brand#5] Location: [WAREHOUSE/items], PartitionFilters: [], PushedFilters: []
--> == Physical Plan ==
--> *(1) Project [coalesce(window#1, 0) AS peers#2]
--> +- *(1) Filter [(window#3 = 1)]
-->    +- *(1) Window [Ranking(RowNumber)[] AS window#3, Aggregate(Count)[constant#4] AS window#1], [brand#5], [(item div 50)#6 ASC NULLS FIRST]
-->       +- *(1) Sort [brand#5 ASC NULLS FIRST, (item div 50)#6 ASC NULLS FIRST]
-->          +- *(1) Project [div(item#7, 50) AS (item div 50)#6, true AS constant#4]
-->             +- *(1) FileScan parquet [item#7, brand#5] Location: [WAREHOUSE/items], PartitionFilters: [], PushedFilters: [], files read=1, partitions pruned=0
--> == Rows ==
--> 0, 10
--> 1, 10
--> 2, 10
--> 3, 10
--> 4, 10
