"""What `getMessageParameters` says of bad values and names."""


def _parameters(spark, expression):
    try:
        spark.sql(f"SELECT {expression} FROM range(1)").collect()
    except Exception as error:
        return [error.getCondition(), dict(sorted(error.getMessageParameters().items()))]


def of_bad_values(spark, tmp):
    for expression in [
        "1 / id",
        "1 % id",
        "CAST(concat('x', id) AS INT)",
        "CAST(id + 300 AS TINYINT)",
        "CAST(1e30 + id AS INT)",
        "CAST(id + 3000000000.5 AS INT)",
        "array(1)[id + 3]",
        "element_at(array(1), int(id + 3))",
        "raise_error('boo')",
    ]:
        yield _parameters(spark, expression)


def of_an_overflow(spark, tmp):
    condition, parameters = _parameters(spark, "2147483647 + int(id + 1)")
    return [condition, parameters["message"], parameters["config"], "try_add" in parameters["alternative"]]


def of_unknown_names(spark, tmp):
    yield _parameters(spark, "nosuch(1)")
    yield _parameters(spark, "named_struct('a', 1, 'c', 2).b")
