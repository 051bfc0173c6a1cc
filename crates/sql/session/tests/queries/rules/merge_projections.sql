SELECT b + 1 FROM (SELECT a * 2 AS b FROM (SELECT id + 1 AS a FROM range(2)));
--> == Optimized Logical Plan ==
--> Project [(id#1 + 1) AS a#2, (a#2 * 2) AS b#3, (b#3 + 1) AS (b + 1)#4]
--> +- Range (0, 2, step=1, splits=2) [id#1]
--> == Physical Plan ==
--> *(1) Project [(id#1 + 1) AS a#2, (a#2 * 2) AS b#3, (b#3 + 1) AS (b + 1)#4]
--> +- *(1) Range (0, 2, step=1, splits=2) [id#1]
--> == Rows ==
--> 3
--> 5

-- The CASE guards the cast below it.
SELECT CASE WHEN kind = 'number' THEN n END FROM (SELECT kind, int(text) AS n FROM readings);
--> == Optimized Logical Plan ==
--> Project [cast(col3#1 as int) AS n#2, case((col2#3 = number), n#2, NULL) AS CASE WHEN (kind = number) THEN n END#4]
--> +- LocalTableScan [col2#3, col3#1]
--> == Physical Plan ==
--> *(1) Project [cast(col3#1 as int) AS n#2, case((col2#3 = number), n#2, NULL) AS CASE WHEN (kind = number) THEN n END#4]
--> +- *(1) LocalTableScan [col2#3, col3#1]
--> == Rows ==
--> 10
--> 20
--> NULL
--> NULL
