SELECT get_json_object(j, '$.a'), get_json_object(j, '$.b.c'), int(get_json_object(j, '$.a')) + 1
FROM VALUES ('{"a":1,"b":{"c":"x"}}'), ('{"a":2,') AS t(j);
--> == Optimized Logical Plan ==
--> Project [json_paths(col1#1, $.a, $.b.c) AS common#2, field(common#2, 0) AS common#3, common#3 AS get_json_object(j, $.a)#4, field(common#2, 1) AS get_json_object(j, $.b.c)#5, (cast(common#3 as int) + 1) AS (int(get_json_object(j, $.a)) + 1)#6]
--> +- LocalTableScan [col1#1]
--> == Physical Plan ==
--> *(1) Project [json_paths(col1#1, $.a, $.b.c) AS common#7, field(common#7, 0) AS common#8, common#8 AS get_json_object(j, $.a)#4, field(common#7, 1) AS get_json_object(j, $.b.c)#5, (cast(common#8 as int) + 1) AS (int(get_json_object(j, $.a)) + 1)#6]
--> +- *(1) LocalTableScan [col1#1]
--> == Rows ==
--> 1, x, 2
--> NULL, NULL, NULL

-- A path that varies is not shared, which leaves only one.
SELECT get_json_object(j, '$.a'), get_json_object(j, path)
FROM VALUES ('{"a":1,"b":2}', '$.b'), ('{"a":3}', '$.a') AS t(j, path);
--> == Optimized Logical Plan ==
--> Project [get_json_object(col1#1, $.a) AS get_json_object(j, $.a)#2, get_json_object(col1#1, col2#3) AS get_json_object(j, path)#4]
--> +- LocalTableScan [col1#1, col2#3]
--> == Physical Plan ==
--> *(1) Project [get_json_object(col1#1, $.a) AS get_json_object(j, $.a)#2, get_json_object(col1#1, col2#3) AS get_json_object(j, path)#4]
--> +- *(1) LocalTableScan [col1#1, col2#3]
--> == Rows ==
--> 1, 2
--> 3, 3
