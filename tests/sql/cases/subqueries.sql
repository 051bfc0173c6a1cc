CREATE OR REPLACE TEMP VIEW staff AS SELECT * FROM VALUES (1, 'Ada', 10, 120.50, DATE'2020-01-15', NULL), (2, 'Bo', 10, 80.00, DATE'2021-06-01', 1), (3, 'Cy', 20, 80.00, DATE'2019-03-31', 1),
  (4, 'Di', NULL, NULL, NULL, 2), (5, 'Ed', 20, 200.25, DATE'2022-12-31', 3), (6, 'ada', 30, 45.10, DATE'2021-06-01', 3) AS t(id, name, team, pay, hired, boss);
CREATE OR REPLACE TEMP VIEW teams AS SELECT * FROM VALUES (10, 'ops', array('a', 'b'), map('floor', 1)), (20, 'lab', array(), map()), (40, 'new', NULL, NULL), (NULL, 'none', array(NULL), map('x', NULL)) AS t(team, title, tags, facts);
CREATE OR REPLACE TEMP VIEW ticks AS SELECT * FROM VALUES ('a', TIMESTAMP'2024-01-01 00:00:10', 1.0D), ('a', TIMESTAMP'2024-01-01 00:04:00', NULL), ('a', TIMESTAMP'2024-01-01 00:11:00', 4.0D),
  ('b', TIMESTAMP'2024-01-01 00:05:00', DOUBLE('NaN')), ('b', TIMESTAMP'2024-01-01 00:05:30', -0.0D), ('b', TIMESTAMP'2024-01-02 00:00:00', 0.0D) AS t(k, at, v);
-- case: scalar_with_a_range_condition
SELECT id, (SELECT count(*) FROM staff o WHERE o.pay > s.pay) n FROM staff s;
-- case: scalar_count_of_nothing
SELECT title, (SELECT count(*) + 1 FROM staff s WHERE s.team = t.team) n, (SELECT max(pay) FROM staff s WHERE s.team = t.team) m FROM teams t;
-- case: scalar_with_having
SELECT title, (SELECT count(*) FROM staff s WHERE s.team = t.team HAVING count(*) < 2) n FROM teams t;
-- case: scalar_with_a_limit
SELECT title, (SELECT name FROM staff s WHERE s.team = t.team ORDER BY pay DESC LIMIT 1) n FROM teams t;
-- case: scalar_of_two_rows_fails
SELECT (SELECT name FROM staff WHERE team = 10);
-- case: scalar_in_having_and_order
SELECT team, sum(pay) FROM staff GROUP BY team HAVING sum(pay) > (SELECT avg(pay) FROM staff) ORDER BY team;
-- case: scalar_within_an_aggregate
SELECT sum(pay / (SELECT max(pay) FROM staff)) FROM staff;
-- case: exists_under_or
SELECT id FROM staff s WHERE id = 4 OR EXISTS (SELECT 1 FROM teams t WHERE t.team = s.team AND title <> 'lab');
-- case: exists_as_a_value
SELECT id, EXISTS (SELECT 1 FROM staff o WHERE o.boss = s.id) e FROM staff s;
-- case: exists_two_levels
SELECT title FROM teams t WHERE EXISTS (SELECT 1 FROM staff s WHERE s.team = t.team AND NOT EXISTS (SELECT 1 FROM staff o WHERE o.boss = s.id));
-- case: not_in_correlated
SELECT id FROM staff s WHERE team NOT IN (SELECT team FROM staff o WHERE o.boss = s.boss AND o.id <> s.id);
-- case: not_in_two_columns
SELECT id FROM staff WHERE (team, boss) NOT IN (SELECT team, 1 FROM teams WHERE team = 10);
-- case: not_in_nothing
SELECT id FROM staff WHERE team NOT IN (SELECT team FROM teams WHERE false);
-- case: in_with_a_wider_type
SELECT id FROM staff WHERE id IN (SELECT pay / 40 FROM staff);
-- case: in_within_a_join_condition
SELECT id, title FROM staff s LEFT JOIN teams t ON s.team = t.team AND t.team IN (SELECT team FROM staff WHERE pay > 150);
-- case: lateral_with_an_aggregate
SELECT title, n FROM teams t, LATERAL (SELECT count(*) n FROM staff s WHERE s.team = t.team);
-- case: lateral_left_top_two
SELECT title, name FROM teams t LEFT JOIN LATERAL (SELECT name FROM staff s WHERE s.team = t.team ORDER BY id LIMIT 2) x ON true;
-- case: lateral_with_a_union
SELECT id, x FROM staff s, LATERAL (SELECT s.id * 2 x UNION ALL SELECT s.boss) WHERE id < 3;
-- case: lateral_with_a_window
SELECT title, r FROM teams t, LATERAL (SELECT rank() OVER (ORDER BY pay) r FROM staff s WHERE s.team = t.team);
-- case: common_table_used_twice
WITH r(a, b) AS (SELECT id, boss FROM staff), q AS (SELECT * FROM r WHERE a > 2) SELECT q.a, r.b FROM q JOIN r ON q.b = r.a;
-- case: common_table_within_a_subquery
SELECT (WITH m AS (SELECT max(id) x FROM staff) SELECT x FROM m) v;
-- case: recursion_up_a_tree
WITH RECURSIVE up(id, depth) AS (SELECT id, 0 FROM staff WHERE boss IS NULL UNION ALL SELECT s.id, depth + 1 FROM staff s JOIN up ON s.boss = up.id) SELECT * FROM up;
-- case: any_of_the_set_operations
(SELECT team FROM staff EXCEPT ALL SELECT team FROM teams) UNION ALL (SELECT team FROM staff INTERSECT SELECT team FROM teams) ORDER BY 1 DESC NULLS LAST;
-- case: union_widens_structs
SELECT named_struct('a', 1) s UNION ALL SELECT named_struct('a', 2.5);
-- case: natural_full_join
SELECT * FROM (SELECT team, name FROM staff) NATURAL FULL JOIN (SELECT team, title FROM teams);
-- case: using_keeps_both_keys
SELECT team, s.team, t.team FROM staff s FULL JOIN teams t USING (team);
-- case: full_join_without_keys
SELECT id, title FROM staff s FULL JOIN teams t ON s.team > t.team + 5;
-- case: anti_join_with_a_range
SELECT id FROM staff s LEFT ANTI JOIN teams t ON s.team < t.team;
-- case: join_on_nan_and_zero
SELECT a.at, b.at FROM ticks a JOIN ticks b ON a.v = b.v;
-- case: join_on_arrays
SELECT a.title, b.title FROM teams a JOIN teams b ON a.tags = b.tags;
-- case: lateral_passes_an_outer_column_on
SELECT id, x FROM staff s LEFT JOIN LATERAL (SELECT s.id x FROM teams t WHERE t.team = s.team) ON true;
SELECT id, (SELECT s.id FROM teams t WHERE t.team = s.team) x FROM staff s;
