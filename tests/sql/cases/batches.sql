CREATE OR REPLACE TEMP VIEW texts AS SELECT * FROM VALUES (1, 'ab'), (2, 'a'), (3, 'b,a'), (4, NULL), (5, ''), (6, ',x,,yab,'), (7, 'é,a😀b'), (8, 'cab\n'), (9, 'a1b22 abab'), (10, 'a long part that takes more than one block to copy,z') AS t(id, s);
CREATE OR REPLACE TEMP VIEW lists AS SELECT * FROM VALUES (1, array('abcdefgh', 'abcdefg', 'abcdefgi', NULL, 'abcdefgh', ''), 'abcdefgi'), (2, array(), 'a'), (3, NULL, 'a'), (4, array('b', 'a', 'b'), NULL), (5, split('q w e r t y u i o p a s d f g q f', ' '), 'f') AS t(id, a, s);
CREATE OR REPLACE TEMP VIEW amounts AS SELECT * FROM VALUES (1, 12.345, 1.005D, 7), (2, -0.005, 2.5D, -3), (3, NULL, NULL, 0), (4, 99999.995, -0.125D, NULL), (5, 0.000, 1234567.885D, 2147483647) AS t(id, m, d, n);

-- case: a_match_does_not_cross_into_the_next_row
SELECT id, s LIKE '%ab%' a, contains(s, 'ab') b, s LIKE '%a%b%' c, s LIKE '%a_b%' d, s LIKE '_,%' e, s LIKE '%b_' f, s LIKE 'a%a' g FROM texts;
-- case: split_at_one_character
SELECT id, split(s, ',') a, split(nullif(s, 'b,a'), ',') b, split(s, ',', 2) c, split(s, '[,b]+') d, split_part(s, ',', -2) e FROM texts;
-- case: each_kind_of_regular_expression
SELECT id, regexp_replace(s, '[^a-z]', '_') a, regexp_extract_all(s, '([0-9]+)') b, s RLIKE 'ab$' c, regexp_replace(s, '\\bab', '<$0>') d, s RLIKE 'a++a' e, regexp_extract(s, 'a([0-9b])b', 1) f, regexp_extract(s, 'ab(a|\\n)', 1) g, regexp_replace(s, '(?<first>a)(b)', '$21${first}') h FROM texts;
-- case: text_functions_on_mixed_columns
SELECT id, upper(s) a, substring(s, 2, 3) b, lpad(s, 6, 'é-') c, translate(s, 'aé', 'A') d, length(s) e, replace(s, 'ab', '') f, instr(s, 'b') g FROM texts;
-- case: elements_that_share_a_long_prefix
SELECT id, sort_array(a) b, sort_array(a, false) c, array_sort(a) d, array_distinct(a) e, array_position(a, s) f, array_contains(a, 'abcdefgj') g, array_max(a) h, array_remove(a, s) i, array_except(a, array('abcdefg', 'f')) j, arrays_overlap(array('f', 'abcdefgh'), a) k FROM lists;
-- case: lambdas_over_rows_of_different_lengths
SELECT id, aggregate(a, '', (all, x) -> all || coalesce(x, '?'), all -> all || id) b, array_sort(a, (x, y) -> coalesce(length(y), 0) - coalesce(length(x), 0)) c, zip_with(a, array(id), (x, y) -> concat_ws(':', x, y)) d, array_insert(a, -8, s) e FROM lists;
-- case: look_ups_in_constants
SELECT id, map('a', 1, 'abcdefgi', 2)[s] b, array_contains(array('f', NULL), s) c, s IN ('a', 'abcdefgh', 'x', 'y', 'f') d FROM lists;
-- case: rounding_near_ties
SELECT id, round(d, 2) a, bround(d, 2) b, bround(d) c, round(m, 2) e, bround(m, 2) f, ceil(m) g, floor(d) h, CAST(d AS DECIMAL(12, 2)) i, format_number(d, 2) j, format_string('%,12.2f', d) k FROM amounts;
-- case: one_row_needs_more_bits
SELECT id, m * n / 1.19 a, m % 7 b, pmod(m, 7) c, try_add(n, 1) d, try_divide(m, n) e, CAST(m AS DECIMAL(38, 18)) * n f, try_cast(n AS SMALLINT) g FROM amounts;
-- case: a_zero_divisor_beside_a_null_is_no_error
SELECT id, d / n a, m / n b FROM amounts;
-- case: branches_do_not_fail_for_other_rows
SELECT id, CASE WHEN n = 0 THEN -1 WHEN n > 100 THEN n - 1 WHEN 14 div n > 0 THEN n + 1 ELSE coalesce(n * 2, id) END a, coalesce(nullif(upper(string(n)), '0'), string(d), 'none') b FROM amounts;
-- case: times_that_do_not_fit_a_fixed_layout
SELECT s, try_to_timestamp(s, 'yyyy-MM-dd HH:mm:ss.SSS') a FROM VALUES ('2024-02-29 23:59:59.125'), ('2024-02-29 23:59:59.5'), ('2023-02-29 00:00:00.000'), ('2024-01-01 24:00:00.000'), ('2024-01-01 10:00:0x.000'), (NULL) AS t(s);
SELECT date_format(t, 'yyyy-MM-dd HH:mm:ss.SS EEE') a FROM VALUES (TIMESTAMP '2024-02-29 23:59:59.125'), (TIMESTAMP '0987-01-02 03:04:05'), (TIMESTAMP '+12345-01-02 03:04:05') AS v(t);
-- case: offsets_inside_and_outside_the_usual_years
SELECT string(from_utc_timestamp(t, 'Europe/Paris')) a, string(to_utc_timestamp(t, 'Europe/Paris')) b FROM VALUES (TIMESTAMP '1890-06-01 12:00:00'), (TIMESTAMP '2021-03-28 00:59:59'), (TIMESTAMP '2021-03-28 02:30:00'), (TIMESTAMP '2021-10-31 02:30:00'), (TIMESTAMP '2060-07-01 12:00:00'), (TIMESTAMP '2150-07-01 12:00:00') AS v(t);
