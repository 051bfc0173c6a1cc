-- Each function is finished in the window, so no row gets a copy of its frame's values.
SELECT store, median(store) OVER regions, percentile_approx(store, array(0.1, 0.9)) OVER regions,
  mode(store div 4) OVER regions, approx_count_distinct(store) OVER regions,
  percentile(store, 0.5) OVER (ORDER BY store ROWS BETWEEN 2 PRECEDING AND 1 PRECEDING)
FROM stores WHERE store < 6 WINDOW regions AS (PARTITION BY region) ORDER BY store;
--> == Optimized Logical Plan ==
--> Sort [store#1 ASC NULLS FIRST], global=true
--> +- Window [Aggregate(Collect)[argument#2] into percentile(state#3, false, true, cast(0.5 as double), NULL) AS window#4], [], [store#1 ASC NULLS FIRST]
-->    +- Window [Aggregate(Collect)[argument#2] into percentile(state#3, false, true, 0.5, NULL) AS window#5, Aggregate(Quantiles { accuracy: 10000 })[argument#6] into quantiles(state#3, 10000, cast(array(0.1, 0.9) as array<double>), NULL) AS window#7, Aggregate(Collect)[argument#8] into mode(state#3, false) AS window#9, Aggregate(Registers { precision: 9 })[argument#10] into coalesce(estimate(state#3, 9), 0) AS window#11], [region#12], []
-->       +- Project [sortable(cast(store#1 as double)) AS argument#2, stored(store#1) AS argument#6, div(store#1, 4) AS argument#8, case(isnull(store#1), NULL, xxhash64(store#1)) AS argument#10]
-->          +- FileScan parquet [store#1, region#12] Location: [WAREHOUSE/stores], PartitionFilters: [], PushedFilters: [(store#1 < 6)]
--> == Physical Plan ==
--> *(1) Window [Aggregate(Collect)[argument#2] into percentile(state#3, false, true, cast(0.5 as double), NULL) AS window#4], [], [store#1 ASC NULLS FIRST]
--> +- *(1) Sort [store#1 ASC NULLS FIRST]
-->    +- *(1) Window [Aggregate(Collect)[argument#2] into percentile(state#3, false, true, 0.5, NULL) AS window#5, Aggregate(Quantiles { accuracy: 10000 })[argument#6] into quantiles(state#3, 10000, cast(array(0.1, 0.9) as array<double>), NULL) AS window#7, Aggregate(Collect)[argument#8] into mode(state#3, false) AS window#9, Aggregate(Registers { precision: 9 })[argument#10] into coalesce(estimate(state#3, 9), 0) AS window#11], [region#12], []
-->       +- *(1) Sort [region#12 ASC NULLS FIRST]
-->          +- *(1) Project [sortable(cast(store#1 as double)) AS argument#2, stored(store#1) AS argument#6, div(store#1, 4) AS argument#8, case(isnull(store#1), NULL, xxhash64(store#1)) AS argument#10]
-->             +- *(1) FileScan parquet [store#1, region#12] Location: [WAREHOUSE/stores], PartitionFilters: [], PushedFilters: [(store#1 < 6)], files read=1, partitions pruned=0
--> == Rows ==
--> 0, 2.0, [0, 4], 0, 3, NULL
--> 1, 3.0, [1, 5], 0, 3, 0.0
--> 2, 2.0, [0, 4], 0, 3, 0.5
--> 3, 3.0, [1, 5], 0, 3, 1.5
--> 4, 2.0, [0, 4], 0, 3, 2.5
--> 5, 3.0, [1, 5], 0, 3, 3.5
