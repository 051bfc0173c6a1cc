SELECT id, map(1, 'a', 2, NULL, 3, 'c')[id], map('ten', id, '10', -id)[text] FROM readings;
--> == Optimized Logical Plan ==
--> Project [lookup({1 -> a, 2 -> NULL, 3 -> c}, col1#1) AS map(1, a, 2, NULL, 3, c)[id]#2, lookup(map(ten, col1#1, 10, negative(col1#1)), col3#3) AS map(ten, id, 10, (- id))[text]#4]
--> +- LocalTableScan [col1#1, col3#3]
--> == Physical Plan ==
--> *(1) Project [lookup({1 -> a, 2 -> NULL, 3 -> c}, col1#1) AS map(1, a, 2, NULL, 3, c)[id]#2, lookup(map(ten, col1#1, 10, negative(col1#1)), col3#3) AS map(ten, id, 10, (- id))[text]#4]
--> +- *(1) LocalTableScan [col1#1, col3#3]
--> == Rows ==
--> 1, a, -1
--> 2, NULL, NULL
--> 3, c, 3
--> 4, NULL, NULL

SELECT id, if(id > 2, map(3, 'c'), NULL)[3], map(0D, 'zero')[-0D * id] FROM readings;
--> == Optimized Logical Plan ==
--> Project [lookup(case((col1#1 > 2), {3 -> c}, NULL), 3) AS (IF((id > 2), map(3, c), NULL))[3]#2, lookup({0.0 -> zero}, (-0.0 * cast(col1#1 as double))) AS map(0.0, zero)[(-0.0 * id)]#3]
--> +- LocalTableScan [col1#1]
--> == Physical Plan ==
--> *(1) Project [lookup(case((col1#1 > 2), {3 -> c}, NULL), 3) AS (IF((id > 2), map(3, c), NULL))[3]#2, lookup({0.0 -> zero}, (-0.0 * cast(col1#1 as double))) AS map(0.0, zero)[(-0.0 * id)]#3]
--> +- *(1) LocalTableScan [col1#1]
--> == Rows ==
--> 1, NULL, zero
--> 2, NULL, zero
--> 3, c, zero
--> 4, c, zero
