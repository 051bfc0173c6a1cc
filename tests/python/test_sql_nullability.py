"""A schema allows null wherever a query can give one. Arrow and pandas clients insist on that."""

import pytest
from pyspark.sql import SparkSession
from pyspark.sql.types import ArrayType, MapType, StructType

A, B = "range(2) a", "range(1, 3) b"
QUERIES = [
    "SELECT id + 1, array(id), struct(id), map(1, id) FROM range(2) GROUP BY ROLLUP (id)",
    "SELECT (id + 1) * 2, array(id + 1), 'x' FROM range(2) GROUP BY CUBE (id + 1, 'x')",
    "SELECT * FROM range(2) GROUP BY GROUPING SETS ((id), ())",
    "SELECT id + 1 AS k, k + 1, max(id + 1) OVER () FROM range(2) GROUP BY ROLLUP (id + 1)",
    "SELECT s.x, s.* FROM (SELECT struct(id AS x) s FROM range(2)) GROUP BY ROLLUP (s)",
    "SELECT s.* FROM (SELECT struct(id AS x) s FROM range(2)) GROUP BY ROLLUP (s.x)",
    f"SELECT a.*, b.*, struct(b.id) FROM {A} FULL JOIN {B} ON a.id = b.id",
    f"SELECT *, a.id, b.id FROM {A} FULL JOIN {B} USING (id)",
    f"SELECT *, a.id + 1 FROM {A} NATURAL RIGHT JOIN {B}",
    f"SELECT * FROM {A} LEFT JOIN LATERAL (SELECT 1 FROM {B} WHERE a.id = b.id)",
    f"SELECT (SELECT 1 FROM {B} WHERE a.id = b.id), id IN (SELECT nullif(id, 1) FROM {B}) FROM {A}",
    "SELECT 1, array(1), struct(1 AS x) UNION ALL SELECT NULL, array(NULL), struct(NULL AS x)",
    "SELECT * FROM VALUES (1, array(1), map(1, 1)), (NULL, array(NULL), map(1, NULL))",
    "SELECT NULL INTERSECT SELECT NULL",
    "SELECT lag(id) OVER w, lead(1) OVER w, nth_value(id, 2) OVER w, lag(id, 1, NULL) OVER w,"
    " lag(array(1), 1, array(NULL)) OVER w FROM range(2) WINDOW w AS (ORDER BY id)",
    "SELECT sum(id) OVER w, first(id) OVER w, count(*) OVER w FROM range(2)"
    " WINDOW w AS (ORDER BY id ROWS BETWEEN 1 FOLLOWING AND 1 FOLLOWING)",
    "SELECT posexplode_outer(slice(array(1), 1, 0))",
    "SELECT * FROM range(1) LATERAL VIEW OUTER explode(slice(array(1), 1, 0)) t AS x",
    "SELECT inline(array(struct(1), NULL))",
    "SELECT stack(2, 1, 2, 3)",
    "SELECT * FROM (SELECT 1 k, 'a' p) PIVOT (count(*) FOR p IN ('b'))",
    "SELECT * FROM (SELECT 1 a, int(NULL) b) UNPIVOT INCLUDE NULLS (v FOR k IN (a, b))",
    "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT NULL FROM r WHERE n = 1) SELECT * FROM r",
    "WITH RECURSIVE r(n, a) AS (SELECT 1, array(1)"
    " UNION ALL SELECT 2, array(nullif(n, 1)) FROM r WHERE n = 1) SELECT * FROM r",
    "SELECT zip_with(array(1), array(1, 2), (x, y) -> x), transform(array(1, NULL), x -> x + 1)",
    "SELECT aggregate(array(1), array(1), (all, x) -> array(nullif(x, 1)))",
    "SELECT array(struct(1 AS x), NULL).x, CASE WHEN false THEN 1 END, map(1, 1)[2]",
]


def forbidden_nulls(value, kind, nullable):
    if value is None:
        return not nullable
    if isinstance(kind, ArrayType):
        return any(forbidden_nulls(it, kind.elementType, kind.containsNull) for it in value)
    if isinstance(kind, MapType):
        values = value.values()
        return any(forbidden_nulls(it, kind.valueType, kind.valueContainsNull) for it in values)
    if isinstance(kind, StructType):
        return any(
            forbidden_nulls(it, field.dataType, field.nullable)
            for it, field in zip(value, kind, strict=True)
        )
    return False


@pytest.mark.parametrize("ansi", ["true", "false"])
def test_no_query_gives_a_null_that_its_schema_forbids(start, ansi):
    spark = SparkSession(start())
    spark.conf.set("spark.sql.ansi.enabled", ansi)
    broken = []
    for query in QUERIES:
        frame = spark.sql(query)
        if any(forbidden_nulls(row, frame.schema, False) for row in frame.collect()):
            broken.append(query)
    assert not broken, "\n".join(broken)
