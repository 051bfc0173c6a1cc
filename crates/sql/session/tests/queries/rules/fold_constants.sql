SELECT id + (1 + 2), upper('a') FROM range(1);
--> == Optimized Logical Plan ==
--> Project [(id#1 + 3) AS (id + (1 + 2))#2, A AS upper(a)#3]
--> +- Range (0, 1, step=1, splits=2) [id#1]
--> == Physical Plan ==
--> *(1) Project [(id#1 + 3) AS (id + (1 + 2))#2, A AS upper(a)#3]
--> +- *(1) Range (0, 1, step=1, splits=2) [id#1]
--> == Rows ==
--> 3, A

-- A constant that fails is left for a row to reach, and none does.
SELECT if(id < 0, 1 / 0, 1) FROM range(1);
--> == Optimized Logical Plan ==
--> Project [case((id#1 < 0), (1.0 / 0.0), 1.0) AS (IF((id < 0), (1 / 0), 1))#2]
--> +- Range (0, 1, step=1, splits=2) [id#1]
--> == Physical Plan ==
--> *(1) Project [case((id#1 < 0), (1.0 / 0.0), 1.0) AS (IF((id < 0), (1 / 0), 1))#2]
--> +- *(1) Range (0, 1, step=1, splits=2) [id#1]
--> == Rows ==
--> 1.0

-- In each input of the union, the condition's comparisons with the label become constants.
SELECT * FROM (SELECT 'a' AS label, id FROM range(3) UNION ALL SELECT 'b', id FROM range(4))
WHERE label = 'a' AND id = 1 OR label = 'b' AND id = 2;
--> == Optimized Logical Plan ==
--> Union [label#1, id#2]
--> :- Project [a AS label#3]
--> :  +- Filter [(id#4 = 1)]
--> :     +- Range (0, 3, step=1, splits=2) [id#4]
--> +- Project [b AS b#5]
-->    +- Filter [(id#6 = 2)]
-->       +- Range (0, 4, step=1, splits=2) [id#6]
--> == Physical Plan ==
--> *(1) Union
--> :- *(1) Project [a AS label#3]
--> :  +- *(1) Filter [(id#4 = 1)]
--> :     +- *(1) Range (0, 3, step=1, splits=2) [id#4]
--> +- *(1) Project [b AS b#5]
-->    +- *(1) Filter [(id#6 = 2)]
-->       +- *(1) Range (0, 4, step=1, splits=2) [id#6]
--> == Rows ==
--> a, 1
--> b, 2

-- The two zeros are equal, but they are not the same constant.
SELECT id * 0D, id * -0D FROM range(1, 2);
--> == Optimized Logical Plan ==
--> Project [(cast(id#1 as double) * 0.0) AS (id * 0.0)#2, (cast(id#1 as double) * -0.0) AS (id * -0.0)#3]
--> +- Range (1, 2, step=1, splits=2) [id#1]
--> == Physical Plan ==
--> *(1) Project [(cast(id#1 as double) * 0.0) AS (id * 0.0)#2, (cast(id#1 as double) * -0.0) AS (id * -0.0)#3]
--> +- *(1) Range (1, 2, step=1, splits=2) [id#1]
--> == Rows ==
--> 0.0, -0.0
