CREATE OR REPLACE TEMP VIEW staff AS SELECT * FROM VALUES (1, 'Ada', 10, 120.50, DATE'2020-01-15', NULL), (2, 'Bo', 10, 80.00, DATE'2021-06-01', 1), (3, 'Cy', 20, 80.00, DATE'2019-03-31', 1),
  (4, 'Di', NULL, NULL, NULL, 2), (5, 'Ed', 20, 200.25, DATE'2022-12-31', 3), (6, 'ada', 30, 45.10, DATE'2021-06-01', 3) AS t(id, name, team, pay, hired, boss);
CREATE OR REPLACE TEMP VIEW teams AS SELECT * FROM VALUES (10, 'ops', array('a', 'b'), map('floor', 1)), (20, 'lab', array(), map()), (40, 'new', NULL, NULL), (NULL, 'none', array(NULL), map('x', NULL)) AS t(team, title, tags, facts);
CREATE OR REPLACE TEMP VIEW ticks AS SELECT * FROM VALUES ('a', TIMESTAMP'2024-01-01 00:00:10', 1.0D), ('a', TIMESTAMP'2024-01-01 00:04:00', NULL), ('a', TIMESTAMP'2024-01-01 00:11:00', 4.0D),
  ('b', TIMESTAMP'2024-01-01 00:05:00', DOUBLE('NaN')), ('b', TIMESTAMP'2024-01-01 00:05:30', -0.0D), ('b', TIMESTAMP'2024-01-02 00:00:00', 0.0D) AS t(k, at, v);
-- case: several_distinct
SELECT team, count(DISTINCT pay), sum(DISTINCT boss), avg(pay), count(DISTINCT pay, hired), max(name) FILTER (WHERE id > 2) FROM staff GROUP BY team;
-- case: nothing_to_aggregate
SELECT count(*), sum(pay), avg(id), collect_list(id), max(name), stddev(id), bool_and(id > 0), approx_count_distinct(id), percentile(id, 0.5), first(id) FROM staff WHERE id < 0;
-- case: rollup_of_an_expression
SELECT year(hired) y, team, grouping(team), grouping_id(), sum(team) FROM staff GROUP BY ROLLUP(year(hired), team);
-- case: cube_with_having
SELECT team, boss, count(*) FROM staff GROUP BY team, boss WITH CUBE HAVING grouping(boss) = 1;
-- case: repeated_sets
SELECT team, count(*) FROM staff GROUP BY GROUPING SETS ((team), (team), ());
-- case: rollup_of_nothing
SELECT team, count(*) FROM staff WHERE id < 0 GROUP BY ROLLUP(team);
-- case: by_all_and_order_by_all
SELECT team, upper(name) u, count(*) FROM staff GROUP BY ALL ORDER BY ALL;
-- case: by_nan_and_zero
SELECT v, count(*) FROM ticks GROUP BY v;
-- case: by_a_struct_and_an_array
SELECT struct(team, boss > 1) s, array(team) a, count(*) FROM staff GROUP BY 1, 2;
-- case: by_a_map
SELECT facts, count(*) FROM teams GROUP BY facts;
-- case: order_by_an_unselected_aggregate
SELECT team FROM staff GROUP BY team ORDER BY max(id) DESC;
-- case: extremes_of_every_type
SELECT min(name), max(hired), max(pay), min(id > 2), max(struct(pay, id)), min(array(id, boss)), max_by(name, pay), min_by(id, hired) FROM staff;
-- case: statistics
SELECT variance(pay), stddev_pop(id), corr(id, pay), covar_samp(id, boss), skewness(pay), kurtosis(pay), median(pay), regr_slope(pay, id), regr_r2(pay, id) FROM staff;
-- case: statistics_of_one_row
SELECT variance(pay), stddev_pop(id), covar_samp(id, team), skewness(pay) FROM staff WHERE id = 1;
-- case: percentiles
SELECT percentile(pay, array(0.25, 0.9)), percentile_approx(pay, 0.5), percentile_cont(0.3) WITHIN GROUP (ORDER BY id DESC), percentile_disc(0.3) WITHIN GROUP (ORDER BY id), mode(pay) FROM staff;
-- case: estimated_distinct_counts
SELECT id % 4 k, approx_count_distinct(id div (1 + id % 4 * 9)) a, approx_count_distinct(string(id), 0.01) b, approx_count_distinct(id / 7, 0.2) c FROM range(9000) GROUP BY 1;
-- case: lists_in_order
SELECT team, listagg(name, '|') WITHIN GROUP (ORDER BY id DESC), sort_array(collect_set(pay)), bit_or(id), count_if(pay > 90) FROM staff GROUP BY team;
-- case: sum_overflow_fails
SELECT sum(x) FROM VALUES (9223372036854775807), (1) t(x);
-- case: sums_of_intervals
SELECT sum(hired - DATE'2020-01-01') s, CAST(avg(hired - DATE'2020-01-01') AS STRING) a FROM staff;
-- case: ranks
SELECT id, rank() OVER w, dense_rank() OVER w, percent_rank() OVER w, cume_dist() OVER w FROM staff WINDOW w AS (ORDER BY pay DESC NULLS LAST);
-- case: tiles_and_shifts
SELECT id, ntile(4) OVER (ORDER BY id), lag(pay, 2, -1) OVER (ORDER BY id), lead(team) IGNORE NULLS OVER (ORDER BY id), nth_value(boss, 2) IGNORE NULLS OVER (ORDER BY id) FROM staff;
-- case: sliding_rows
SELECT id, sum(pay) OVER (ORDER BY id ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING) s, max(name) OVER (ORDER BY id ROWS BETWEEN 3 PRECEDING AND 2 PRECEDING) m, count(*) OVER (ORDER BY id ROWS BETWEEN 2 FOLLOWING AND UNBOUNDED FOLLOWING) c FROM staff;
-- case: sliding_range
SELECT id, count(*) OVER (ORDER BY pay RANGE BETWEEN 40 PRECEDING AND 0.5 FOLLOWING) a, sum(id) OVER (ORDER BY team DESC RANGE BETWEEN 10 PRECEDING AND CURRENT ROW) b FROM staff;
-- case: sliding_time
SELECT at, count(v) OVER (PARTITION BY k ORDER BY at RANGE BETWEEN INTERVAL 5 MINUTES PRECEDING AND CURRENT ROW) n FROM ticks;
-- case: carry_forward
SELECT at, last(v, true) OVER (PARTITION BY k ORDER BY at), first_value(v) OVER (PARTITION BY k ORDER BY at DESC), collect_list(v) OVER (PARTITION BY k ORDER BY at) FROM ticks;
-- case: window_over_an_aggregate
SELECT team, sum(pay) / sum(sum(pay)) OVER () share, row_number() OVER (ORDER BY count(*) DESC, team) r FROM staff GROUP BY team;
-- case: window_of_statistics
SELECT id, stddev(id) OVER (ORDER BY id), avg(pay) OVER (PARTITION BY team), median(id) OVER (PARTITION BY team), approx_count_distinct(pay) OVER () FROM staff;
-- case: unknown_function_fails
SELECT id FROM staff WHERE nope(id) > 1;
-- case: tumbling_windows
SELECT window.start, window.end, count(*) FROM ticks GROUP BY window(at, '5 minutes');
-- case: sliding_windows
SELECT k, window, sum(v) FROM ticks GROUP BY k, window(at, '10 minutes', '5 minutes', '1 minute');
-- case: pivot_of_two_aggregates
SELECT * FROM (SELECT boss, team, pay FROM staff) PIVOT (sum(pay) s, count(pay) n FOR team IN (10 ops, 20));
-- case: pivot_by_two_columns
SELECT * FROM (SELECT boss, team, id FROM staff) PIVOT (max(id) FOR (team, boss) IN ((10, 1) a, (20, 3) b));
-- case: unpivot_with_nulls
SELECT * FROM (SELECT id, team, boss FROM staff) UNPIVOT INCLUDE NULLS (v FOR what IN (team, boss AS chief));
