-- Only the columns that are read are scanned.
SELECT max(amount) FROM (SELECT * FROM sales);
--> == Optimized Logical Plan ==
--> Aggregate keys=[], functions=[Max[amount#1] AS aggregate#2]
--> +- FileScan parquet [amount#1] Location: [WAREHOUSE/sales], PartitionFilters: [], PushedFilters: [], OnlyBounds
--> == Physical Plan ==
--> *(1) HashAggregate Single, keys=[], functions=[Max[amount#1] AS aggregate#2]
--> +- *(1) FileScan parquet [amount#1] Location: [WAREHOUSE/sales], PartitionFilters: [], PushedFilters: [], OnlyBounds, files read=1, partitions pruned=0
--> == Rows ==
--> 6

-- A column that would fail does no harm if nothing reads it.
SELECT id FROM (SELECT id, int(text) AS n, rank() OVER (ORDER BY text) AS r FROM readings);
--> == Optimized Logical Plan ==
--> LocalTableScan [col1#1]
--> == Physical Plan ==
--> *(1) LocalTableScan [col1#1]
--> == Rows ==
--> 1
--> 2
--> 3
--> 4
