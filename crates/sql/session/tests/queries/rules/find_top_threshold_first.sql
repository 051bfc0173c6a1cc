CREATE TABLE visits USING parquet AS
SELECT id, nullif(int(id * 7919 % 30011), 5) AS score, string(id) AS page, string(-id) AS source
FROM range(0, 30011, 1, 1);

SELECT * FROM visits ORDER BY score DESC, id LIMIT 2;
--> == Optimized Logical Plan ==
--> Limit 2, offset=0
--> +- Sort [score#1 DESC NULLS LAST, id#2 ASC NULLS FIRST], global=true
-->    +- Join Inner, [((score#1 >= threshold#3) OR isnull(score#1) OR isnull(threshold#3))]
-->       :- FileScan parquet [id#2, score#1, page#4, source#5] Location: [WAREHOUSE/visits], PartitionFilters: [], PushedFilters: []
-->       +- Aggregate keys=[], functions=[Last { skips_nulls: true }[score#6] AS threshold#3]
-->          +- Limit 2, offset=0
-->             +- Sort [score#6 DESC NULLS LAST], global=true
-->                +- FileScan parquet [id#7, score#6, page#8, source#9] Location: [WAREHOUSE/visits], PartitionFilters: [], PushedFilters: []
--> == Physical Plan ==
--> *(1) Limit 2, offset=0
--> +- *(1) TakeOrdered [score#1 DESC NULLS LAST, id#2 ASC NULLS FIRST], limit=2
-->    +- *(1) WithSubquery
-->       :- *(1) FileScan parquet [id#2, score#1, page#4, source#5] Location: [WAREHOUSE/visits], PartitionFilters: [], PushedFilters: [((score#1 >= subquery(#10)) OR isnull(score#1) OR isnull(subquery(#10)))], files read=1, partitions pruned=0
-->       +- Subquery
-->          +- *(2) HashAggregate Single, keys=[], functions=[Last { skips_nulls: true }[score#11] AS threshold#12]
-->             +- *(2) Limit 2, offset=0
-->                +- *(2) TakeOrdered [score#11 DESC NULLS LAST], limit=2
-->                   +- *(2) FileScan parquet [score#11] Location: [WAREHOUSE/visits], PartitionFilters: [], PushedFilters: [], files read=1, partitions pruned=0
--> == Rows ==
--> 22693, 30010, 22693, -22693
--> 15375, 30009, 15375, -15375

-- Nulls come first, and so are among the top rows whatever the threshold is.
SELECT * FROM visits ORDER BY score LIMIT 2 OFFSET 0;
--> == Optimized Logical Plan ==
--> Limit 2, offset=0
--> +- Sort [score#1 ASC NULLS FIRST], global=true
-->    +- Join Inner, [((score#1 <= threshold#2) OR isnull(score#1) OR isnull(threshold#2))]
-->       :- FileScan parquet [id#3, score#1, page#4, source#5] Location: [WAREHOUSE/visits], PartitionFilters: [], PushedFilters: []
-->       +- Aggregate keys=[], functions=[Last { skips_nulls: true }[score#6] AS threshold#2]
-->          +- Limit 2, offset=0
-->             +- Sort [score#6 ASC NULLS FIRST], global=true
-->                +- FileScan parquet [id#7, score#6, page#8, source#9] Location: [WAREHOUSE/visits], PartitionFilters: [], PushedFilters: []
--> == Physical Plan ==
--> *(1) Limit 2, offset=0
--> +- *(1) TakeOrdered [score#1 ASC NULLS FIRST], limit=2
-->    +- *(1) WithSubquery
-->       :- *(1) FileScan parquet [id#3, score#1, page#4, source#5] Location: [WAREHOUSE/visits], PartitionFilters: [], PushedFilters: [((score#1 <= subquery(#10)) OR isnull(score#1) OR isnull(subquery(#10)))], files read=1, partitions pruned=0
-->       +- Subquery
-->          +- *(2) HashAggregate Single, keys=[], functions=[Last { skips_nulls: true }[score#11] AS threshold#12]
-->             +- *(2) Limit 2, offset=0
-->                +- *(2) TakeOrdered [score#11 ASC NULLS FIRST], limit=2
-->                   +- *(2) FileScan parquet [score#11] Location: [WAREHOUSE/visits], PartitionFilters: [], PushedFilters: [], files read=1, partitions pruned=0
--> == Rows ==
--> 6579, NULL, 6579, -6579
--> 0, 0, 0, 0

-- A narrow read costs less than two.
SELECT id FROM visits ORDER BY score DESC LIMIT 2;
--> == Optimized Logical Plan ==
--> Limit 2, offset=0
--> +- Sort [score#1 DESC NULLS LAST], global=true
-->    +- FileScan parquet [id#2, score#1] Location: [WAREHOUSE/visits], PartitionFilters: [], PushedFilters: []
--> == Physical Plan ==
--> *(1) Limit 2, offset=0
--> +- *(1) TakeOrdered [score#1 DESC NULLS LAST], limit=2
-->    +- *(1) FileScan parquet [id#2, score#1] Location: [WAREHOUSE/visits], PartitionFilters: [], PushedFilters: [], files read=1, partitions pruned=0
--> == Rows ==
--> 22693
--> 15375
