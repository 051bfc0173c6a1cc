CREATE TABLE parcels USING parquet AS
SELECT id,
  IF(id = 0, NULL, named_struct('city', 'York', 'at', named_struct('x', id, 'y', -id), 'zip', id)) AS address,
  array(named_struct('name', 'pen', 'pence', id), named_struct('name', 'ink', 'pence', 7L)) AS contents
FROM range(0, 3, 1, 1);

SELECT address.at.y, contents.pence FROM parcels WHERE address.zip IS NULL OR address.zip > 1;
--> == Optimized Logical Plan ==
--> Project [field(field(address#1, 0), 0) AS y#2, field(contents#3, 0) AS pence#4]
--> +- FileScan parquet [address#1, contents#3] Location: [WAREHOUSE/parcels], PartitionFilters: [], PushedFilters: [(isnull(field(address#1, 1)) OR (field(address#1, 1) > 1))]
--> == Physical Plan ==
--> *(1) Project [field(field(address#1, 0), 0) AS y#2, field(contents#3, 0) AS pence#4]
--> +- *(1) FileScan parquet [address#1, contents#3] Location: [WAREHOUSE/parcels], PartitionFilters: [], PushedFilters: [(isnull(field(address#1, 1)) OR (field(address#1, 1) > 1))], files read=1, partitions pruned=0
--> == Rows ==
--> -2, [2, 7]
--> NULL, [0, 7]

-- The struct is wanted whole.
SELECT address.zip, address FROM parcels WHERE id = 1;
--> == Optimized Logical Plan ==
--> Project [field(address#1, 2) AS zip#2]
--> +- FileScan parquet [id#3, address#1] Location: [WAREHOUSE/parcels], PartitionFilters: [], PushedFilters: [(id#3 = 1)]
--> == Physical Plan ==
--> *(1) Project [field(address#1, 2) AS zip#2]
--> +- *(1) FileScan parquet [id#3, address#1] Location: [WAREHOUSE/parcels], PartitionFilters: [], PushedFilters: [(id#3 = 1)], files read=1, partitions pruned=0
--> == Rows ==
--> 1, {York, {1, -1}, 1}

-- Two scans that read different fields are not one exchange.
SELECT a.address.zip, b.address.at.y FROM parcels a FULL JOIN parcels b USING (id);
--> == Optimized Logical Plan ==
--> Project [field(address#1, 0) AS zip#2, field(field(address#3, 0), 0) AS y#4]
--> +- Join Full, [(id#5 = id#6)]
-->    :- FileScan parquet [id#5, address#1] Location: [WAREHOUSE/parcels], PartitionFilters: [], PushedFilters: []
-->    +- FileScan parquet [id#6, address#3] Location: [WAREHOUSE/parcels], PartitionFilters: [], PushedFilters: []
--> == Physical Plan ==
--> *(1) Project [field(address#1, 0) AS zip#2, field(field(address#3, 0), 0) AS y#4]
--> +- *(1) ShuffledHashJoin [id#5], [id#6], Full, BuildRight
-->    :- *(1) ShuffleRead 1 partitions from 8
-->    :  +- Exchange hashpartitioning([id#5], 8)
-->    :     +- *(2) FileScan parquet [id#5, address#1] Location: [WAREHOUSE/parcels], PartitionFilters: [], PushedFilters: [], files read=1, partitions pruned=0
-->    +- *(1) ShuffleRead 1 partitions from 8
-->       +- Exchange hashpartitioning([id#6], 8)
-->          +- *(3) FileScan parquet [id#6, address#3] Location: [WAREHOUSE/parcels], PartitionFilters: [], PushedFilters: [], files read=1, partitions pruned=0
--> == Rows ==
--> 1, -1
--> 2, -2
--> NULL, NULL
