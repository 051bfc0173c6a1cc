"""Random column expressions, as Python text.

An expression that can fail is only made behind a guard, so every program has one right answer.
"""

KINDS = ["int", "long", "string", "double", "decimal", "date", "boolean"]

LITERALS = {
    "int": ["0", "1", "2", "3", "-1", "10"],
    "long": ["0", "2", "5"],
    "string": ["'a'", "'b'", "''", "'12'", "'B'"],
    "double": ["0.0", "1.5", "-2.0"],
    "decimal": ["Decimal('1.50')", "Decimal('0')", "Decimal('-2.25')"],
    "date": ["date(2024, 2, 29)", "date(2023, 12, 31)"],
    "boolean": ["True", "False"],
}

# In a template, a kind's name in braces stands for an expression of that kind, and `same:KIND` for
# one expression that is used wherever it appears.
TEMPLATES = {
    "int": [
        "({int} + {int})", "({int} - {int})", "({int} % 3)", "F.length({string})", "F.abs({int})",
        "F.year({date})", "F.greatest({int}, {int})", "F.nullif({int}, {int})",
        "{string}.try_cast('int')", "{boolean}.cast('int')",
        "F.when({same:string}.rlike('^[0-9]{{1,4}}$'), {same:string}.cast('int'))",
        "F.when({same:int} != 0, F.lit(12) % {same:int}).otherwise(-1)",
        "F.size(F.array_distinct(F.array({int}, {int})))",
    ],
    "long": ["({long} + {int})", "{int}.cast('long')", "F.floor({double} % 100)"],
    "string": [
        "F.upper({string})", "F.concat({string}, {string})", "{int}.cast('string')",
        "F.concat_ws('-', {string}, {string})", "F.substring({string}, 1, 1)",
        "F.date_format({date}, 'yyyy-MM')", "F.trim({string})",
    ],
    "double": [
        "({double} + {double})", "({int} * 0.5)", "F.try_divide({int}, F.lit(2))",
        "F.when({same:int} > 0, F.lit(8) / {same:int})", "(-{double})",
    ],
    "decimal": ["({decimal} + {decimal})", "({decimal} * 2)", "F.round({decimal}, 1)"],
    "date": ["F.date_add({date}, 1)", "F.trunc({date}, 'month')", "F.least({date}, {date})"],
    "boolean": [
        "({int} < {int})", "({int} == {int})", "({int} != {int})", "({long} >= {int})",
        "({string} == {string})", "({string} > {string})", "({double} <= {double})",
        "({decimal} > {int})", "({date} >= {date})", "{int}.isNull()", "{string}.isNotNull()",
        "{int}.eqNullSafe({int})", "{int}.isin(1, 2, 5)", "(~{int}.isin(1, None))",
        "({boolean} & {boolean})", "({boolean} | {boolean})", "(~{boolean})",
        "{int}.between(1, 3)", "{string}.like('a%')",
        "F.when({same:int} != 0, F.lit(6) / {same:int} > 2).otherwise(False)",
        "F.exists(F.array({int}, {int}), lambda x: x > 1)",
    ],
}  # fmt: skip
FOR_ANY_KIND = [
    "F.coalesce({KIND}, {KIND})",
    "F.when({boolean}, {KIND}).otherwise({KIND})",
    "F.when({boolean}, {KIND})",
]

# Each with the kinds of its argument, and that of its result if it is another.
AGGREGATES = [
    ("F.count({})", KINDS, "long"),
    ("F.count_distinct({})", KINDS, "long"),
    ("F.count(F.lit(1))", KINDS, "long"),
    ("F.sum({})", ["int", "long"], "long"),
    ("F.sum_distinct({})", ["int", "long"], "long"),
    ("F.sum({})", ["decimal"], None),
    ("F.min({})", KINDS, None),
    ("F.max({})", KINDS, None),
    ("F.round(F.avg({}), 0)", ["int", "long"], "double"),
    ("F.count_if({})", ["boolean"], "long"),
    ("F.bool_and({})", ["boolean"], None),
    ("F.size(F.collect_set({}))", ["int", "string"], "int"),
    ("F.concat_ws(',', F.sort_array(F.collect_list({})))", ["string"], None),
]


class Filling(dict):
    """Makes each part of a template when `format_map` asks for it."""

    def __init__(self, make):
        self.make = make

    def __missing__(self, key):
        return Shared(self) if key == "same" else self.make(key)


class Shared:
    def __init__(self, filling):
        self.filling = filling

    def __format__(self, kind):
        key = f"the {kind}"
        if key not in self.filling:
            self.filling[key] = self.filling.make(kind)
        return self.filling[key]


def expression(random, kind, column, depth=2):
    """`column(kind)` gives a reference to a column of that kind, or None."""
    if depth == 0 or random.random() < 0.25:
        reference = column(kind) if random.random() < 0.85 else None
        if reference is None and kind == "boolean" and depth > -1:
            return f"({expression(random, 'int', column, 0)} > {random.choice(LITERALS['int'])})"
        literal = f"F.lit({random.choice(LITERALS[kind])})"
        return reference or (f"{literal}.cast('long')" if kind == "long" else literal)
    general = [template.replace("KIND", kind) for template in FOR_ANY_KIND]
    template = random.choice(general if random.random() < 0.2 else TEMPLATES[kind])
    return template.format_map(Filling(lambda part: expression(random, part, column, depth - 1)))


def aggregate(random, column, allows_distinct=True):
    """Also gives its kind."""
    choices = [it for it in AGGREGATES if allows_distinct or "distinct" not in it[0]]
    template, kinds, result = random.choice(choices)
    kind = random.choice(kinds)
    return template.format(expression(random, kind, column, 1)), result or kind
