SELECT length(upper(text)), upper(text) FROM readings;
--> == Optimized Logical Plan ==
--> Project [upper(col3#1) AS common#2, length(common#2) AS length(upper(text))#3, common#2 AS upper(text)#4]
--> +- LocalTableScan [col3#1]
--> == Physical Plan ==
--> *(1) Project [upper(col3#1) AS common#5, length(common#5) AS length(upper(text))#3, common#5 AS upper(text)#4]
--> +- *(1) LocalTableScan [col3#1]
--> == Rows ==
--> 2, 10
--> 2, 20
--> 3, TEN
--> NULL, NULL

-- The cast occurs only in branches, so it stays in them.
SELECT if(kind = 'number', int(trim(text)), 0), if(id < 3, int(trim(text)), 1) FROM readings;
--> == Optimized Logical Plan ==
--> Project [case((col2#1 = number), cast(trim(col3#2) as int), 0) AS (IF((kind = number), int(trim(text)), 0))#3, case((col1#4 < 3), cast(trim(col3#2) as int), 1) AS (IF((id < 3), int(trim(text)), 1))#5]
--> +- LocalTableScan [col1#4, col2#1, col3#2]
--> == Physical Plan ==
--> *(1) Project [case((col2#1 = number), cast(trim(col3#2) as int), 0) AS (IF((kind = number), int(trim(text)), 0))#3, case((col1#4 < 3), cast(trim(col3#2) as int), 1) AS (IF((id < 3), int(trim(text)), 1))#5]
--> +- *(1) LocalTableScan [col1#4, col2#1, col3#2]
--> == Rows ==
--> 0, 1
--> 0, 1
--> 10, 10
--> 20, 20

-- The shared cast fails, but the CASE still guards the only column that reads it.
SELECT CASE WHEN kind = 'number' THEN a + b END
FROM (SELECT kind, int(trim(text)) + 1 AS a, int(trim(text)) + 2 AS b FROM readings);
--> == Optimized Logical Plan ==
--> Project [cast(trim(col3#1) as int) AS common#2, (common#2 + 1) AS a#3, (common#2 + 2) AS b#4, case((col2#5 = number), (a#3 + b#4), NULL) AS CASE WHEN (kind = number) THEN (a + b) END#6]
--> +- LocalTableScan [col2#5, col3#1]
--> == Physical Plan ==
--> *(1) Project [cast(trim(col3#1) as int) AS common#7, (common#7 + 1) AS a#3, (common#7 + 2) AS b#4, case((col2#5 = number), (a#3 + b#4), NULL) AS CASE WHEN (kind = number) THEN (a + b) END#6]
--> +- *(1) LocalTableScan [col2#5, col3#1]
--> == Rows ==
--> 23
--> 43
--> NULL
--> NULL
