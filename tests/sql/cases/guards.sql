CREATE OR REPLACE TEMP VIEW answers AS SELECT id, IF(id = 1, 'n/a', string(id)) s, IF(id = 1, array(), array(id)) tags FROM range(2000);
CREATE OR REPLACE TEMP VIEW numeric_ids AS SELECT id + 2 id FROM range(5000);
CREATE OR REPLACE TEMP VIEW wanted AS SELECT id k FROM range(4);

-- case: filter_guards_each_aggregate
SELECT sum(6 / id) FILTER (WHERE id > 0) a, max(6 div id) FILTER (WHERE id > 0) b, count(*) c FROM range(3);
SELECT id % 2 k, sum(CAST(s AS INT)) FILTER (WHERE s <> 'n/a') total FROM answers GROUP BY 1;

-- case: exists_and_forall_test_elements_in_order
SELECT id, exists(array(nullif(id, 1), 1, 0), x -> 1 / x > 0) a, forall(array(nullif(id, 1), 1, 0), x -> 1 / x < 0) b FROM range(1, 3);
SELECT id, exists(IF(id = 0, NULL, IF(id = 1, array(NULL, -1), array(1, 0))), x -> 1 / x > 0) e FROM range(3);

-- case: exists_that_reaches_the_bad_element_fails
SELECT exists(array(id - 1, id), x -> 1 / x > 0) e FROM range(1);

-- case: join_keys_wait_for_earlier_joins
SELECT count(*) n FROM answers a JOIN numeric_ids n ON a.id = n.id JOIN wanted w ON CAST(a.s AS BIGINT) = w.k;
SELECT count(*) n FROM answers a, numeric_ids n, wanted w WHERE a.id = n.id AND CAST(a.s AS BIGINT) = w.k;
SELECT count(*) n FROM (SELECT * FROM answers WHERE id NOT IN (SELECT 1L)) a JOIN wanted w ON CAST(a.s AS BIGINT) = w.k;

-- case: filter_that_reaches_the_bad_row_after_a_join_fails
SELECT count(*) n FROM answers a JOIN wanted w ON a.id = w.k WHERE CAST(a.s AS INT) > 0;

-- case: filters_that_may_fail_still_filter
SELECT a.id FROM answers a JOIN wanted w ON a.id = w.k WHERE a.id * 2 > 3;
SELECT a.id, w.k FROM answers a LEFT JOIN wanted w ON a.id = w.k AND w.k * 2 > 3 WHERE a.id * 2 < 9;
SELECT a.id FROM answers a LEFT ANTI JOIN wanted w ON a.id = w.k AND w.k * 2 > 3 WHERE a.id * 2 < 9;

-- case: case_guards_a_column_of_a_subquery
SELECT id, CASE WHEN s <> 'n/a' THEN m END m FROM (SELECT id, s, n + 1 m FROM (SELECT *, CAST(s AS INT) n FROM answers) WHERE id < 3);

-- case: unguarded_column_of_a_subquery_fails
SELECT sum(IF(id > 0, n, 0)) total FROM (SELECT id, CAST(s AS INT) n FROM answers);

-- case: columns_wait_for_filters_that_cannot_move
SELECT sum(n) total FROM (SELECT id, CAST(s AS INT) n FROM answers) a LEFT ANTI JOIN (SELECT id FROM range(1, 2)) b USING (id);
SELECT n FROM (SELECT s, CAST(s AS INT) n, rand() r FROM answers) WHERE s = '7' AND r < 2;

-- case: parts_that_cannot_matter_are_not_computed
SELECT CAST(s AS INT) > 0 AND false a, CAST(s AS INT) > 0 OR true b, named_struct('x', id, 'y', CAST(s AS INT)).x c FROM answers WHERE id = 1;
