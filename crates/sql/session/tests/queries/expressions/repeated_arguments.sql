-- A column is simply read twice, and a costly argument is computed once.
SELECT nullif(id, 1), nullif(upper(text), 'TEN') FROM readings;
--> == Optimized Logical Plan ==
--> Project [case((col1#1 = 1), NULL, col1#1) AS nullif(id, 1)#2, let(value0 = upper(col3#3), case((value0 = TEN), NULL, value0)) AS nullif(upper(text), TEN)#4]
--> +- LocalTableScan [col1#1, col3#3]
--> == Physical Plan ==
--> *(1) Project [case((col1#1 = 1), NULL, col1#1) AS nullif(id, 1)#2, let(value0 = upper(col3#3), case((value0 = TEN), NULL, value0)) AS nullif(upper(text), TEN)#4]
--> +- *(1) LocalTableScan [col1#1, col3#3]
--> == Rows ==
--> 2, 20
--> 3, NULL
--> 4, NULL
--> NULL, 10

SELECT CASE length(text) WHEN 2 THEN 'short' WHEN 3 THEN 'long' END FROM readings;
--> == Optimized Logical Plan ==
--> Project [let(value0 = length(col3#1), case((value0 = 2), short, (value0 = 3), long, NULL)) AS CASE WHEN (length(text) = 2) THEN short WHEN (length(text) =#2]
--> +- LocalTableScan [col3#1]
--> == Physical Plan ==
--> *(1) Project [let(value0 = length(col3#1), case((value0 = 2), short, (value0 = 3), long, NULL)) AS CASE WHEN (length(text) = 2) THEN short WHEN (length(text) =#2]
--> +- *(1) LocalTableScan [col3#1]
--> == Rows ==
--> NULL
--> long
--> short
--> short

-- The branch around it still guards it.
SELECT if(kind = 'number', int(trim(text)) BETWEEN 5 AND 15, NULL) FROM readings;
--> == Optimized Logical Plan ==
--> Project [case((col2#1 = number), let(value0 = cast(trim(col3#2) as int), ((value0 >= 5) AND (value0 <= 15))), NULL) AS (IF((kind = number), between(int(trim(text)), 5, 15), NULL))#3]
--> +- LocalTableScan [col2#1, col3#2]
--> == Physical Plan ==
--> *(1) Project [case((col2#1 = number), let(value0 = cast(trim(col3#2) as int), ((value0 >= 5) AND (value0 <= 15))), NULL) AS (IF((kind = number), between(int(trim(text)), 5, 15), NULL))#3]
--> +- *(1) LocalTableScan [col2#1, col3#2]
--> == Rows ==
--> NULL
--> NULL
--> false
--> true

SELECT nullif(int(trim(text)), 0) FROM readings;
--> == Optimized Logical Plan ==
--> Project [let(value0 = cast(trim(col3#1) as int), case((value0 = 0), NULL, value0)) AS nullif(int(trim(text)), 0)#2]
--> +- LocalTableScan [col3#1]
--> == Physical Plan ==
--> *(1) Project [let(value0 = cast(trim(col3#1) as int), case((value0 = 0), NULL, value0)) AS nullif(int(trim(text)), 0)#2]
--> +- *(1) LocalTableScan [col3#1]
--> == Rows ==
--> error CAST_INVALID_INPUT

-- Two copies of such an expression are the same key.
SELECT nullif(upper(kind), 'WORD'), count(*) FROM readings GROUP BY nullif(upper(kind), 'WORD');
--> == Optimized Logical Plan ==
--> Project [nullif(upper(kind), WORD)#1 AS nullif(upper(kind), WORD)#2, coalesce(aggregate#3, 0) AS count(1)#4]
--> +- Aggregate keys=[nullif(upper(kind), WORD)#1], functions=[Count[constant#5] AS aggregate#3]
-->    +- Project [let(value0 = upper(col2#6), case((value0 = WORD), NULL, value0)) AS nullif(upper(kind), WORD)#1, true AS constant#5]
-->       +- LocalTableScan [col2#6]
--> == Physical Plan ==
--> *(1) Project [nullif(upper(kind), WORD)#1 AS nullif(upper(kind), WORD)#2, coalesce(aggregate#3, 0) AS count(1)#4]
--> +- *(1) HashAggregate Final, keys=[nullif(upper(kind), WORD)#1], functions=[Count[constant#5] AS aggregate#3]
-->    +- *(1) ShuffleRead 1 partitions from 1
-->       +- Exchange hashpartitioning([nullif(upper(kind), WORD)#1], 1)
-->          +- *(2) HashAggregate Partial, keys=[nullif(upper(kind), WORD)#1], functions=[Count[constant#5] AS aggregate#3]
-->             +- *(2) Project [let(value0 = upper(col2#6), case((value0 = WORD), NULL, value0)) AS nullif(upper(kind), WORD)#1, true AS constant#5]
-->                +- *(2) LocalTableScan [col2#6]
--> == Rows ==
--> NULL, 2
--> NUMBER, 2

-- A lambda's parameter can be within the argument.
SELECT transform(array(kind, text), x -> nullif(upper(x), 'TEN')) FROM readings;
--> == Optimized Logical Plan ==
--> Project [transform(array(col2#1, col3#2), lambda(let(value0 = upper(x#3), case((value0 = TEN), NULL, value0)))) AS transform(array(kind, text), lambdafunction(nullif(upper(nam#4]
--> +- LocalTableScan [col2#1, col3#2]
--> == Physical Plan ==
--> *(1) Project [transform(array(col2#1, col3#2), lambda(let(value0 = upper(x#3), case((value0 = TEN), NULL, value0)))) AS transform(array(kind, text), lambdafunction(nullif(upper(nam#4]
--> +- *(1) LocalTableScan [col2#1, col3#2]
--> == Rows ==
--> [NUMBER, 10]
--> [NUMBER, 20]
--> [WORD, NULL]
--> [WORD, NULL]
