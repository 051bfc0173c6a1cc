CREATE OR REPLACE TEMP VIEW nests AS SELECT * FROM VALUES (1, array(1, NULL), named_struct('a', 1, 'b', NULL)), (2, array(1, 2), named_struct('a', 1, 'b', 2)), (3, NULL, NULL),
  (4, array(NULL), named_struct('a', NULL, 'b', 9)), (5, array(), named_struct('a', NULL, 'b', NULL)), (6, array(1), named_struct('a', 0, 'b', 0)) AS t(id, xs, s);
-- case: a_null_inside_a_value_is_its_least
SELECT min(xs), max(xs), min(s), max(s), max_by(id, s), min_by(id, xs), min_by(map(1, id), id), max_by(xs, -id) FROM nests;
SELECT id, max(s) OVER (ORDER BY id) m, min(xs) OVER (ORDER BY id ROWS 1 PRECEDING) l, rank() OVER (ORDER BY s NULLS LAST) r FROM nests;
SELECT id FROM nests ORDER BY s NULLS LAST;
SELECT id FROM nests ORDER BY xs DESC NULLS FIRST;
-- case: a_function_draws_its_argument_once
SELECT DISTINCT nullif(floor(rand() * 2), 0) <=> 0 a, if(rand() < 0.5, 1, 2) IN (1, id * 0 + 2) b FROM range(200);
SELECT rand(4) BETWEEN 0.3 AND 0.8 c, nullif(int(rand(5) * 2), 0) d FROM range(0, 6, 1, 1);
-- case: correlation_with_a_constant
SELECT corr(1, id) FROM nests;
-- case: number_patterns
SELECT format_number(0.5, '#.00') a, format_number(-0.001, 2) b, format_number(0, '#') c, format_number(-0.5, '#,###.00') d;
-- case: settings_in_the_text
SET my.key=5;
SELECT ${my.key} a, '${nothing}x' b, '${hivevar:my.key}' c, '${' d, '$' e, '${}' f;
-- case: char_columns_compare_with_their_padding
CREATE TABLE codes (c CHAR(3), v VARCHAR(3)) USING parquet LOCATION '$TMP/t';
INSERT INTO codes VALUES ('a', 'b  ');
SELECT c = 'a' w, c IN ('a', 'long') x, c LIKE 'a' y, v = 'b' z FROM codes WHERE c = 'a ';
DROP TABLE codes;
-- case: structs_by_position_and_by_name
CREATE TABLE pairs (x STRUCT<a: INT, b: INT>) USING parquet LOCATION '$TMP/t';
INSERT INTO pairs (x) SELECT named_struct('b', 1, 'a', 2);
INSERT INTO pairs BY NAME SELECT named_struct('b', 3, 'a', 4) x;
SELECT * FROM pairs;
DROP TABLE pairs;
-- case: overflow_in_an_insert_fails
CREATE TABLE tiny (a TINYINT) USING parquet LOCATION '$TMP/t';
INSERT INTO tiny VALUES (300);
-- case: overwriting_a_table_from_itself_fails
CREATE TABLE itself USING parquet LOCATION '$TMP/t' AS SELECT 1 a;
INSERT OVERWRITE itself SELECT a + 1 FROM itself;
-- case: a_column_declared_twice_fails
CREATE TABLE twice (a INT, A INT) USING parquet LOCATION '$TMP/t';
