CREATE OR REPLACE TEMP VIEW documents AS SELECT * FROM VALUES
  (1, '{"a":1,"b":{"c":[1,2.50,{"d":"x"}],"e":"tab\\tbed"}}'), (2, '{ "b" : {"e":null,"c":[]} , "a" : -0 }'),
  (3, '{"a":null,"a":"second","a":"third","a":null}'), (4, '{"a":1,"b":{"c":[1,'), (5, "{'a':'single','b':{'c':['only']}}"),
  (6, '[{"a":1}]'), (7, ''), (8, NULL) AS t(n, j);

-- case: overlapping_paths_of_one_text
SELECT n, get_json_object(j, '$.a') a, get_json_object(j, '$.b') b, get_json_object(j, '$.b.c') c, get_json_object(j, '$.b.c[1]') d,
  get_json_object(j, '$.b.c[*]') e, get_json_object(j, "$['b'].e") f, get_json_object(j, '$.b.e') g, get_json_object(j, 'no path') h
FROM documents;
-- case: a_path_that_varies
SELECT n, get_json_object(j, if(n % 2 = 0, '$.a', '$.b.c[0]')) a FROM documents;
-- case: json_tuple_takes_the_last_value_that_is_not_null
SELECT n, json_tuple(j, 'a', 'b', 'a', CAST(NULL AS STRING), if(n = 1, 'a', 'b')) FROM documents;
-- case: keys_and_lengths
SELECT n, json_object_keys(j) a, json_array_length(j) b, json_array_length(get_json_object(j, '$.b.c')) c FROM documents;
-- case: from_json_keeps_the_last_value_that_fits
SELECT from_json(j, 'a INT, b ARRAY<STRUCT<c: INT>>, _corrupt_record STRING') r FROM VALUES
  ('{"a":1,"a":2,"b":[{"c":1}],"b":[{"c":2},{"c":3}]}'), ('{"a":1,"a":"x","b":[{"c":4}]}'), ('{"b":[{"c":5},6],"a":7}'), ('{"b":[{"c":8}]}') AS t(j);
-- case: from_json_fills_the_last_of_two_fields_with_one_name
SELECT to_json(from_json('{"a":1,"b":2}', 'a INT, b INT, a STRING'), map('ignoreNullFields', 'false')) r;
-- case: from_json_of_maps_and_arrays
SELECT n, from_json(j, 'MAP<STRING, STRING>') a, from_json(j, 'ARRAY<STRUCT<a: STRING>>') b FROM documents WHERE n <> 3;
-- case: to_json_escapes_names_keys_and_patterns
SELECT to_json(named_struct('q"', map('k\n', array(1.5D, double('NaN'), NULL)), 'd', DATE'2024-02-29', 'e', array(), 'f', map(1, X'00FF')),
  map('dateFormat', 'yyyy"MM')) r;
-- case: to_csv_quotes_numbers_that_hold_the_separator
SELECT to_csv(struct(1.5D, -2, DATE'2024-02-29', '#a', ' b '), map('sep', '.')) a, to_csv(struct('#a', -2, DATE'2024-02-29'), map('sep', '-')) b;
-- case: variant_paths
SELECT variant_get(v, '$.z.l[1]', 'int') a, variant_get(v, '$.z.l[5]', 'int') b, variant_get(v, '$.a', 'string') c, variant_get(v, '$.a.b', 'int') d,
  try_variant_get(v, '$.z.l[2]', 'tinyint') e, variant_get(v, '$.z.l[0]', 'double') f, to_json(v) g
FROM (SELECT parse_json('{"z":{"l":[1.50,2,300],"a":null},"a":"x"}') v);
