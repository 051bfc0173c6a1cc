CREATE OR REPLACE TEMP VIEW pairs AS SELECT * FROM VALUES (1, 10), (2, 20), (0, 30) AS t(a, b);
CREATE OR REPLACE TEMP VIEW two_maps AS SELECT * FROM VALUES (map(1, 2, 3, 4)), (map(3, 4, 1, 2)) AS t(m);
CREATE OR REPLACE TEMP VIEW tens AS SELECT CAST(id AS DECIMAL(10, 2)) d FROM range(10, 11);

-- case: only_a_written_literal_narrows_beside_a_decimal
SELECT d / 3 a, d / CAST(3 AS INT) b, d / int(3) c, d / -3 e, d / -(3) f, d / coalesce(3) g, d / bigint(3L) h, d / 3Y i FROM tens;
SELECT d / (+3) a, d / try_cast(3 AS INT) b, d * CAST(3 AS INT) c, d % CAST(3 AS INT) e, try_divide(d, int(3)) f, d + nvl(3, 4) g FROM tens;
SELECT 3 k, d / k a FROM tens;

-- case: casts_between_intervals_keep_fractions_of_seconds
SELECT string(CAST(INTERVAL '1.5' SECOND AS INTERVAL MINUTE TO SECOND)) a, string(CAST(INTERVAL '-61.5' SECOND AS INTERVAL MINUTE)) b;
SELECT string(INTERVAL '1.5' SECOND - INTERVAL '1' DAY) a, string(coalesce(INTERVAL '1.5' SECOND, INTERVAL '1' DAY)) b, INTERVAL '1.5' SECOND > INTERVAL '0:1' MINUTE TO SECOND c;

-- case: bytes_survive_a_cast_to_text
SELECT is_valid_utf8(string(X'FF')) a, make_valid_utf8(string(X'FF41')) b, try_validate_utf8(string(X'FF')) c, hex(string(X'FF')) d;
SELECT octet_length(string(X'FF')) a, base64(string(X'FF')) b, md5(string(X'FF')) c, string(X'FF') = 'a' d, string(X'FE') < string(X'FF') e;

-- case: maps_are_equal_whatever_the_order_of_their_entries
SELECT count(DISTINCT m) a, count(DISTINCT array(m)) b, count(DISTINCT struct(m)) c, count(DISTINCT m, 1) d, count(DISTINCT map(1, m)) e FROM two_maps;
SELECT array(m) k, count(*) n FROM two_maps GROUP BY 1;
SELECT map(1, m) k, count(*) n FROM two_maps GROUP BY 1;

-- case: groupings_of_no_rows
SELECT count(*) n, grouping_id() g FROM range(0) GROUP BY GROUPING SETS (());
SELECT count(*) n FROM range(0) GROUP BY GROUPING SETS ((), ());
SELECT count(*) n FROM range(0) GROUP BY ROLLUP (id);
SELECT count(*) n, 1 one FROM range(0) GROUP BY ALL;
SELECT count(*) n FROM range(0) GROUP BY ALL;

-- case: having_chooses_between_a_key_and_an_alias
SELECT a c, 2 a FROM pairs GROUP BY 1 HAVING a < 2;
SELECT sum(b) a FROM pairs GROUP BY a + 1 HAVING a > 10;
SELECT sum(b) a FROM pairs GROUP BY a + 1 HAVING a + 1 > 2;
SELECT sum(b) b FROM pairs GROUP BY a HAVING b > 10;
SELECT a + 1 a FROM pairs GROUP BY ALL HAVING a > 1;
SELECT a + 1 a FROM pairs GROUP BY a HAVING a > 1;
SELECT a c, sum(b) a FROM pairs GROUP BY c HAVING a > 1;
SELECT sum(a) b FROM pairs GROUP BY CUBE (a, pairs.b) HAVING b > 10;

-- case: subqueries_in_having_read_the_outer_aggregates
SELECT a FROM pairs p GROUP BY a HAVING a IN (SELECT id FROM range(5) WHERE id < max(p.b) / 10);
SELECT a FROM pairs p GROUP BY a HAVING (SELECT count(*) FROM range(50) WHERE id < sum(p.b)) > 15;
SELECT a FROM pairs p GROUP BY a HAVING NOT EXISTS (SELECT 1 FROM range(25) WHERE id = min(b) + count(a));

-- case: inner_aggregate_in_where_fails
SELECT a FROM pairs p GROUP BY a HAVING EXISTS (SELECT 1 FROM pairs q WHERE q.a = max(b));

-- case: fields_are_named_for_how_they_were_written
SELECT transform(array(1), (x, i) -> struct(x, i, x + 1)) a, transform(array(named_struct('q', 1)), x -> struct(x.q, x)) b, transform(array(array(1)), x -> arrays_zip(x, array(2))) c;
SELECT struct(CAST(a AS STRING), int(b), struct(a).a, array(a)[0], -a, map('k', 1)['k'], b AS z) s FROM pairs;

-- case: empty_cells_of_a_pivot
SELECT * FROM (SELECT 1 k, 'a' p) PIVOT (count(*) n, max(1) m FOR p IN ('b'));
SELECT * FROM (SELECT 1 k, 'a' p) PIVOT (count(*) n, collect_list(p) l, coalesce(sum(1), 5) c, nullif(count(p), 1) z FOR p IN ('b', 'a'));
SELECT * FROM (SELECT 1 k, 'a' p) PIVOT (struct(count(*), max(p)) FOR p IN ('b'));

-- case: first_in_a_pivot_of_text_skips_nulls
SELECT * FROM VALUES (1, 'a', NULL), (1, 'a', 'x') AS t(k, p, v) PIVOT (first(v) FOR p IN ('a'));

-- case: sets_hold_one_zero
SELECT string(array_distinct(array(v, 0D))) a, string(array_distinct(array(array(v)))) b, string(array_max(array(v))) c FROM (SELECT double('-0.0') * (id + 1) v FROM range(1));

-- case: edges_of_range_frames
SELECT id, count(*) OVER (ORDER BY CAST(repeat('9', 38) AS DECIMAL(38, 0)) - id DESC RANGE BETWEEN 1 PRECEDING AND CURRENT ROW) n FROM range(3);
SELECT v, count(*) OVER (ORDER BY CAST(v AS DECIMAL(38, 10)) RANGE BETWEEN CURRENT ROW AND 1 FOLLOWING) n FROM VALUES ('0.0000000001'), ('1.0000000002') AS t(v);
SELECT v, count(*) OVER (ORDER BY CAST(v AS DECIMAL(3, 1)) RANGE BETWEEN CURRENT ROW AND 0.95 FOLLOWING) n FROM VALUES ('0'), ('1') AS t(v);
SELECT id, count(*) OVER (ORDER BY id RANGE BETWEEN 1.5 FOLLOWING AND 2.5 FOLLOWING) n FROM range(4);
SELECT id, count(*) OVER (ORDER BY float(id / 10) RANGE BETWEEN CURRENT ROW AND 0.1 FOLLOWING) n FROM range(9);

-- case: filter_on_a_window_skips_rows_and_keeps_nulls
SELECT id, first(id) FILTER (WHERE id > 0) OVER () a, last(nullif(id, 1)) FILTER (WHERE id < 2) OVER () b FROM range(0, 3, 1, 1);

-- case: each_level_of_a_recursion_draws_again
WITH RECURSIVE w(i, r) AS (SELECT 1, 0D UNION ALL SELECT i + 1, rand() FROM w WHERE i < 4) SELECT count(DISTINCT r) n FROM w;
WITH RECURSIVE w(i, r) AS (SELECT 1, 0D UNION ALL SELECT i + 1, rand(5) FROM w WHERE i < 4) SELECT * FROM w;

-- case: limit_and_offset_end_an_endless_recursion
WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r) SELECT n * 2 m FROM r LIMIT 3 OFFSET 2;

-- case: rolled_up_keys_are_null_inside_other_values
SELECT id + 1 a, array(id) b, struct(id) c FROM range(2) GROUP BY ROLLUP (id);
SELECT struct(id, id + 1 AS n) s, id FROM range(2) GROUP BY ROLLUP (struct(id, id + 1 AS n), id);

-- case: listed_keys_order_the_grouping_id
SELECT a, b, grouping_id() g, count(*) n FROM pairs GROUP BY a, b GROUPING SETS ((b), (a));
SELECT a, grouping_id() g, count(*) n FROM pairs GROUP BY a GROUPING SETS (());

-- case: keys_may_have_lambdas
SELECT exists(array(a), x -> x > 1) k, count(*) n FROM pairs GROUP BY 1;
SELECT transform(array(a), x -> filter(array(b), y -> y > x * 15)) k, count(*) n FROM pairs GROUP BY ALL;

-- case: null_step_gives_a_null_sequence
SELECT sequence(1, 3, NULL) a, sequence(3, 1) b, sequence(2, 2, 0) c, sequence(DATE'2020-01-02', DATE'2020-01-01') d;
