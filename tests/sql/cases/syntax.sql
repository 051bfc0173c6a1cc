CREATE OR REPLACE TEMP VIEW staff AS SELECT * FROM VALUES (1, 'Ada', 10, 120.50, DATE'2020-01-15', NULL), (2, 'Bo', 10, 80.00, DATE'2021-06-01', 1), (3, 'Cy', 20, 80.00, DATE'2019-03-31', 1),
  (4, 'Di', NULL, NULL, NULL, 2), (5, 'Ed', 20, 200.25, DATE'2022-12-31', 3), (6, 'ada', 30, 45.10, DATE'2021-06-01', 3) AS t(id, name, team, pay, hired, boss);
CREATE OR REPLACE TEMP VIEW teams AS SELECT * FROM VALUES (10, 'ops', array('a', 'b'), map('floor', 1)), (20, 'lab', array(), map()), (40, 'new', NULL, NULL), (NULL, 'none', array(NULL), map('x', NULL)) AS t(team, title, tags, facts);
CREATE OR REPLACE TEMP VIEW ticks AS SELECT * FROM VALUES ('a', TIMESTAMP'2024-01-01 00:00:10', 1.0D), ('a', TIMESTAMP'2024-01-01 00:04:00', NULL), ('a', TIMESTAMP'2024-01-01 00:11:00', 4.0D),
  ('b', TIMESTAMP'2024-01-01 00:05:00', DOUBLE('NaN')), ('b', TIMESTAMP'2024-01-01 00:05:30', -0.0D), ('b', TIMESTAMP'2024-01-02 00:00:00', 0.0D) AS t(k, at, v);
-- case: lateral_views
SELECT title, p, tag, k FROM teams LATERAL VIEW OUTER posexplode(tags) a AS p, tag LATERAL VIEW OUTER explode(facts) b AS k, v;
-- case: two_generators
SELECT explode(array(1, 2)) a, explode(array('x', 'y')) b;
-- case: generator_over_an_aggregate
SELECT explode(array(min(id), max(id))) FROM staff;
-- case: lateral_aliases
SELECT pay * 2 twice, twice + 1 more, more > 200 rich FROM staff;
-- case: star_except
SELECT * EXCEPT (pay, hired), s.* EXCEPT (id, name, pay, hired, boss) FROM staff s;
-- case: from_first
FROM staff SELECT id, name WHERE id < 3;
-- case: pipes
FROM staff |> WHERE pay > 50 |> EXTEND pay * 2 AS twice |> AGGREGATE sum(twice) s GROUP BY team |> ORDER BY team;
-- case: offset_and_limit
SELECT id FROM staff ORDER BY id DESC LIMIT 2 OFFSET 3;
-- case: distribute_and_sort
SELECT id FROM staff DISTRIBUTE BY team SORT BY id;
-- case: sample_of_rows
SELECT count(*) FROM staff TABLESAMPLE (4 ROWS);
-- case: hints
SELECT /*+ BROADCAST(t), REPARTITION(3), MERGE(s) */ id, title FROM staff s JOIN teams t ON s.team = t.team;
-- case: predicates
SELECT name LIKE ANY ('A%', '%o'), name NOT ILIKE ALL ('a%', 'b%'), team IS DISTINCT FROM 10, (pay > 90) IS NOT TRUE, (pay > 90) IS UNKNOWN, id NOT BETWEEN 2 AND 4, name REGEXP '^.d' FROM staff;
-- case: special_calls
SELECT trim(BOTH 'A' FROM name), substring(name FROM 2 FOR 1), position('d' IN name), overlay(name PLACING 'x' FROM 2), extract(YEAR FROM hired), id::string, CASE team WHEN 10 THEN 'a' ELSE 'b' END FROM staff;
-- case: names_of_operators
SELECT -id, id % 2, id div 2, name || 'x', NOT (id > 1), id <> 2, id IN (1, 2), ~id, id & 1, pay / 2, coalesce(team, 0), if(true, 1, 2), id BETWEEN 1 AND 2 FROM staff;
-- case: names_of_literals
SELECT 1, 1.50, 1e2, 'a', NULL, true, DATE'2024-01-01', X'0A', 1L, INTERVAL 1 DAY, array(1), map('a', 1), struct(1, 'a'), -1;
-- case: literals
SELECT r'a\b' a, 'it''s' b, 'a' 'b' c, "q\"q" d, '\u00e9\t' e, .5 f, 5. g, 1E-2BD h, CAST(INTERVAL '1 2:03' DAY TO MINUTE AS STRING) i, CAST(INTERVAL 1 WEEK 2 HOURS AS STRING) j;
-- case: fields_through_arrays
SELECT a.x, a[0].x, m['k'].x, m.k FROM (SELECT array(named_struct('x', 1), named_struct('x', 2)) a, map('k', named_struct('x', 3)) m);
-- case: variant_paths
SELECT v:a.b[1]::int x, v:c::string y, schema_of_variant(v) s, to_json(v) j FROM (SELECT parse_json('{"c": "z", "a": {"b": [1, 2]}}') v);
-- case: table_functions
SELECT * FROM range(1, 7, 3) r(n), explode(array(10, 20)) e(m), stack(2, 'a', 1, 'b', 2);
-- case: values_with_names
VALUES (1, 'a'), (2, NULL) UNION SELECT 3, 'c';
-- case: table_statement
SELECT count(*) FROM (TABLE staff);
-- case: keywords_as_names
SELECT 1 AS order, 2 `select`, t.end, t.from FROM (SELECT 1 end, 2 `from`) t;
-- case: comments
SELECT /* a /* nested */ one */ 1 -- and more
;
-- case: ambiguous_name_fails
SELECT team FROM staff JOIN teams ON true;
-- case: ungrouped_column_fails
SELECT name, count(*) FROM staff GROUP BY team;
-- case: unequal_union_fails
SELECT 1 UNION SELECT 1, 2;
-- case: too_many_arguments_fails
SELECT upper('a', 'b');
-- case: unknown_field_fails
SELECT s.b FROM (SELECT named_struct('a', 1) s);
-- case: qualify
SELECT * FROM staff QUALIFY row_number() OVER (PARTITION BY team ORDER BY id) = 1;
