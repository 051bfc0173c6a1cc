"""Random PySpark programs: chains of DataFrame steps, each of which may use any earlier frame."""

from dataclasses import dataclass
from random import Random

from expressions import KINDS, LITERALS, aggregate, expression

TABLES = {
    "staff": {"id": "int", "boss": "int", "name": "string", "pay": "decimal", "day": "date"},
    "sales": {"id": "int", "name": "string", "n": "long", "x": "double", "ok": "boolean"},
    "codes": {"boss": "int", "code": "string"},
}
JOINS = ["inner", "inner", "left", "left", "right", "full", "left_semi", "left_anti"]


@dataclass
class Frame:
    variable: str
    # Each column's name and kind. A join may repeat a name.
    columns: list
    ancestors: list

    @property
    def names(self):
        return [name for name, _ in self.columns]

    def unique(self, kinds=KINDS):
        return [it for it in self.columns if self.names.count(it[0]) == 1 and it[1] in kinds]


class Program:
    def __init__(self, seed):
        self.random, self.lines, self.frames, self.count = Random(seed), [], [], 0

    def text(self):
        frame = self.table()
        for _ in range(self.random.randint(2, 7)):
            if len(frame.unique()) < len(frame.columns):
                frame = self.untangle(frame)
            if self.random.random() < 0.15:
                frame = self.random.choice([it for it in self.frames if it.unique() == it.columns])
            (step,) = self.random.choices(list(STEPS), list(STEPS.values()))
            frame = step(self, frame)
        return "\n".join([*self.lines, f"result = {frame.variable}"])

    def fresh(self, prefix):
        self.count += 1
        return f"{prefix}{self.count}"

    def add(self, code, columns, *parents):
        ancestors = [it for parent in parents for it in [parent, *parent.ancestors]]
        frame = Frame(self.fresh("f"), list(columns), ancestors)
        self.lines.append(f"{frame.variable} = {code}")
        self.frames.append(frame)
        return frame

    def then(self, frame, method, columns=None):
        return self.add(f"{frame.variable}.{method}", columns or frame.columns, frame)

    def table(self):
        name = self.random.choice(["staff", "staff", "sales", "sales", "codes"])
        return self.add(f"table('{name}')", TABLES[name].items())

    def some(self, items, least=1, most=3):
        return self.random.sample(items, min(len(items), self.random.randint(least, most)))

    def reference(self, frame, name):
        """By name, through the frame, or through an earlier frame whose column may be stale."""
        earlier = [it for it in frame.ancestors if (name, dict(frame.columns)[name]) in it.unique()]
        luck = self.random.random()
        if luck < 0.15 and earlier:
            return f"{self.random.choice(earlier).variable}['{name}']"
        return f"{frame.variable}['{name}']" if luck < 0.5 else f"F.col('{name}')"

    def chooser(self, frame, reaches_back=False):
        def column(kind):
            source = frame
            if reaches_back and frame.ancestors and self.random.random() < 0.08:
                source = self.random.choice(frame.ancestors)
            columns = source.unique([kind])
            return self.reference(source, self.random.choice(columns)[0]) if columns else None

        return column

    def value(self, frame, kind=None, reaches_back=False):
        kind = kind or self.random.choice([kind for _, kind in frame.columns] + ["int"])
        return expression(self.random, kind, self.chooser(frame, reaches_back)), kind

    def order(self, frame):
        """All the columns, so that rows which tie are equal."""
        directions = ["asc", "desc", "asc_nulls_last", "desc_nulls_first"]
        names = self.random.sample(frame.names, len(frame.names))
        return ", ".join(f"F.col('{it}').{self.random.choice(directions)}()" for it in names)

    def untangle(self, frame):
        """Leaves one column of each name, after a join."""
        sides = [it for it in frame.ancestors if it.unique()]
        if self.random.random() < 0.5:
            names = [f"{name[0]}_{at}" for at, name in enumerate(frame.names)]
            kinds = [kind for _, kind in frame.columns]
            return self.then(frame, f"toDF(*{names})", list(zip(names, kinds, strict=True)))
        items, columns = [], []
        for side in [sides[0], self.random.choice(sides)]:
            if not items and self.random.random() < 0.3:
                items, columns = [f"{side.variable}['*']"], list(side.columns)
                continue
            for name, kind in self.some(side.unique(), 1, 2):
                columns.append((self.fresh("c"), kind))
                items.append(f"{side.variable}['{name}'].alias('{columns[-1][0]}')")
        return self.then(frame, f"select({', '.join(items)})", columns)

    def select(self, frame):
        columns = self.some(frame.columns, 1, 4)
        items = [self.reference(frame, name) for name, _ in columns]
        for _ in range(self.random.randint(0, 2)):
            code, kind = self.value(frame)
            columns.append((self.fresh("c"), kind))
            items.append(f"{code}.alias('{columns[-1][0]}')")
        return self.then(frame, f"select({', '.join(items)})", columns)

    def with_column(self, frame, made=None):
        code, kind = made or self.value(frame)
        name = self.random.choice(frame.names) if self.random.random() < 0.4 else self.fresh("c")
        columns = list((dict(frame.columns) | {name: kind}).items())
        return self.then(frame, f"withColumn('{name}', {code})", columns)

    def where(self, frame):
        return self.then(frame, f"where({self.value(frame, 'boolean', reaches_back=True)[0]})")

    def guard(self, frame):
        """A filter, and then a step that would fail for the rows which it removed."""
        if not frame.unique(["int"]):
            return self.where(frame)
        name, _ = self.random.choice(frame.unique(["int"]))
        safe = self.then(frame, f"where(F.col('{name}') != 0)")
        if self.random.random() < 0.5:
            return self.then(safe, f"where(F.lit(12) % F.col('{name}') < 2)")
        return self.with_column(safe, (f"(F.lit(12) % F.col('{name}'))", "int"))

    def rename(self, frame):
        old, new = self.random.choice(frame.names), self.fresh("c")
        columns = [(new if name == old else name, kind) for name, kind in frame.columns]
        return self.then(frame, f"withColumnRenamed('{old}', '{new}')", columns)

    def drop(self, frame):
        if len(frame.columns) == 1:
            return frame
        gone = self.random.choice(frame.names)
        kept = [it for it in frame.columns if it[0] != gone]
        dropped = self.then(frame, f"drop({self.reference(frame, gone)})", kept)
        # A stale reference drops nothing, so the names are read again.
        self.lines.append(f"notes.append({dropped.variable}.columns)")
        return self.then(dropped, f"select(*{dropped.names})")

    def missing(self, frame):
        names = [name for name, _ in self.some(frame.columns)]
        value = self.random.choice(LITERALS[self.random.choice(["int", "string", "boolean"])])
        methods = [f"fillna({value})", f"fillna({value}, {names})", f"dropna(subset={names})"]
        methods += ["dropna('all')", "dropna(thresh=2)", "replace(1, 9)", "replace('a', None)"]
        return self.then(frame, self.random.choice(methods))

    def distinct(self, frame):
        keys = self.some(frame.columns)
        names = [name for name, _ in keys]
        methods = [f"select(*{names}).distinct()", f"dropDuplicates({names}).select(*{names})"]
        # The alias keeps a later filter from the other columns, whose values would be arbitrary.
        return self.then(frame, f"{self.random.choice(methods)}.alias('d')", keys)

    def top(self, frame):
        offset = self.random.choice(["", "", ".offset(1)"])
        limit = self.random.randint(0, 6)
        return self.then(frame, f"orderBy({self.order(frame)}){offset}.limit({limit})")

    def layout(self, frame):
        name = self.random.choice(frame.names)
        methods = ["repartition(3)", f"repartition('{name}')", "coalesce(1)", "cache()"]
        methods += [f"sort('{name}')", "hint('broadcast')", "alias('z')", "localCheckpoint()"]
        return self.then(frame, self.random.choice(methods))

    def combine(self, frame):
        other = self.random.choice([self.where, self.missing, self.top])(frame)
        operators = ["union", "unionByName", "intersect", "intersectAll", "subtract", "exceptAll"]
        left, right = self.random.sample([frame, other], 2)
        code = f"{left.variable}.{self.random.choice(operators)}({right.variable})"
        return self.add(code, frame.columns, left, right)

    def join(self, left):
        candidates = [it for it in self.frames if it.unique() == it.columns]
        right = self.table() if self.random.random() < 0.45 else self.random.choice(candidates)
        how = self.random.choice(JOINS)
        keeps_right = how not in ("left_semi", "left_anti")
        shared = [it for it in left.columns if it in right.columns]
        luck = self.random.random()
        if shared and luck < 0.35:
            keys = self.some(shared, 1, 2)
            others = left.columns + right.columns * keeps_right
            columns = keys + [it for it in others if it not in keys]
            on = [name for name, _ in keys]
            code = f"{left.variable}.join({right.variable}, {on}, '{how}')"
            return self.add(code, columns, left, right)
        if luck < 0.7:
            return self.join_by_aliases(left, right, how, keeps_right)
        condition = self.join_condition(left, right, lambda it, name: f"{it.variable}['{name}']")
        code = f"{left.variable}.join({right.variable}, {condition}, '{how}')"
        return self.add(code, left.columns + right.columns * keeps_right, left, right)

    def join_by_aliases(self, left, right, how, keeps_right):
        left, right = self.then(left, "alias('l')"), self.then(right, "alias('r')")

        def spell(side, name):
            return f"F.col('{'l' if side is left else 'r'}.{name}')"

        condition = self.join_condition(left, right, spell)
        items, columns = [], []
        for side in [left, right][: 1 + keeps_right]:
            for name, kind in self.some(side.columns):
                columns.append((self.fresh("c"), kind))
                items.append(f"{spell(side, name)}.alias('{columns[-1][0]}')")
        code = f"{left.variable}.join({right.variable}, {condition}, '{how}')"
        return self.add(f"{code}.select({', '.join(items)})", columns, left, right)

    def join_condition(self, left, right, spell):
        def column(kind):
            side = self.random.choice([left, right])
            columns = side.unique([kind])
            return spell(side, self.random.choice(columns)[0]) if columns else None

        pairs = [(a, b) for a, x in left.columns for b, y in right.columns if x == y]
        parts = []
        for a, b in self.some(pairs, 1, self.random.choice([1, 1, 2])):
            shape = self.random.choice(["({} == {})"] * 4 + ["{}.eqNullSafe({})", "({} < {})"])
            parts.append(shape.format(spell(left, a), spell(right, b)))
        if not parts or self.random.random() < 0.35:
            parts.append(expression(self.random, "boolean", column, 1))
        return self.random.choice([" & ", " & ", " & ", " | "]).join(parts)

    def group(self, frame):
        keys = self.some(frame.columns, 0, 2)
        method = self.random.choice(["groupBy", "groupBy", "groupBy", "rollup", "cube"])
        # After any join, Spark mistakes `df.c` among a rollup's keys for an ambiguous column.
        is_plain = method == "groupBy"
        items = [self.reference(frame, name) if is_plain else f"'{name}'" for name, _ in keys]
        if self.random.random() < 0.25:
            code, kind = self.value(frame, "int")
            keys.append((self.fresh("k"), kind))
            items.append(f"{code}.alias('{keys[-1][0]}')")
        columns, calls = list(keys), []
        for _ in range(self.random.randint(1, 3)):
            code, kind = aggregate(self.random, self.chooser(frame))
            columns.append((self.fresh("a"), kind))
            calls.append(f"{code}.alias('{columns[-1][0]}')")
        if method != "groupBy" and keys and self.random.random() < 0.4:
            columns.append((self.fresh("g"), "long"))
            calls.append(f"F.grouping_id().alias('{columns[-1][0]}')")
        method = method if keys else "groupBy"
        return self.then(frame, f"{method}({', '.join(items)}).agg({', '.join(calls)})", columns)

    def pivot(self, frame):
        if len(frame.columns) < 2 or not frame.unique(["int"]):
            return self.group(frame)
        column = self.random.choice(frame.unique(["int"]))
        key = self.random.choice([it for it in frame.columns if it != column])
        code, kind = aggregate(self.random, self.chooser(frame))
        names = [self.fresh("p"), self.fresh("p")]
        method = f"groupBy('{key[0]}').pivot('{column[0]}', [1, 2]).agg({code})"
        method += f".toDF('{key[0]}', *{names})"
        return self.then(frame, method, [key, *((name, kind) for name in names)])

    def window(self, frame):
        keys = [name for name, _ in self.some(frame.columns, 0, 2)]
        base = f"Window.partitionBy(*{keys})"
        total = f"{base}.orderBy({self.order(frame)})"
        name, kind = self.random.choice(frame.columns)
        call, result = self.random.choice([
            (f"F.count('{name}')", "long"), (f"F.min('{name}')", kind), (f"F.max('{name}')", kind),
        ])  # fmt: skip
        bounds = self.random.choice(["-1, 1", "Window.unboundedPreceding, 0", "1, 2", "-2, -1"])
        choices = [
            (f"F.row_number().over({total})", "int"),
            (f"F.rank().over({base}.orderBy('{name}'))", "int"),
            (f"F.dense_rank().over({base}.orderBy(F.desc('{name}')))", "int"),
            (f"F.lag('{name}').over({total})", kind),
            (f"F.last('{name}', True).over({total})", kind),
            (f"{call}.over({base})", result),
            (f"{call}.over({base}.orderBy('{name}'))", result),
            (f"{call}.over({total}.rowsBetween({bounds}))", result),
        ]
        for key, _ in frame.unique(["int", "long"])[:1]:
            choices.append((f"{call}.over({base}.orderBy('{key}').rangeBetween({bounds}))", result))
        return self.with_column(frame, self.random.choice(choices))

    def explode(self, frame):
        (a, kind), function = self.value(frame), self.random.choice(["explode", "explode_outer"])
        values = f"F.array_compact(F.array({a}, {self.value(frame, kind)[0]}))"
        return self.with_column(frame, (f"F.{function}({values})", kind))

    def nest(self, frame):
        """Packs columns into a struct, an array or a map, and takes one out again later."""
        (name, kind), packed = self.random.choice(frame.columns), self.fresh("n")
        reference = self.reference(frame, name)
        pack, unpack = self.random.choice([
            (f"F.struct({reference}.alias('v'), F.lit(1).alias('w'))", "['v']"),
            (f"F.when({reference}.isNotNull(), F.array({reference}))", "[0]"),
            (f"F.create_map(F.lit('k'), {reference})", "['k']"),
        ])  # fmt: skip
        nested = self.then(frame, f"withColumn('{packed}', {pack})")
        moved = self.random.choice([self.where, self.top, self.missing])(nested)
        self.frames = self.frames[: self.frames.index(nested)]
        method = f"withColumn('{packed}', F.col('{packed}'){unpack})"
        return self.add(f"{moved.variable}.{method}", [*frame.columns, (packed, kind)], frame)

    def unpivot(self, frame):
        key, kind = self.random.choice(frame.columns), self.random.choice(frame.columns)[1]
        values = [it[0] for it in frame.unique([kind]) if it != key]
        label, value = self.fresh("u"), self.fresh("u")
        method = f"unpivot('{key[0]}', {values}, '{label}', '{value}')"
        columns = [key, (label, "string"), (value, kind)]
        return self.then(frame, method, columns) if values else frame

    def table_of_the_catalog(self, frame):
        """Saves the rows as a table, inserts some again, and reads it."""
        name = self.fresh("t")
        keys = self.some(frame.unique(["int"]), 0, 1) if len(frame.columns) > 1 else []
        columns = [it for it in frame.columns if it not in keys] + keys
        writer = f"write.partitionBy(*{[key for key, _ in keys]}).option('path', tmp + '/{name}')"
        self.lines.append(f"{frame.variable}.{writer}.saveAsTable('{name}')")
        more = f"{self.where(frame).variable}.select(*{[column for column, _ in columns]})"
        self.lines.append(f"{more}.write.insertInto('{name}', {self.random.random() < 0.5})")
        return self.add(f"spark.table('{name}')", columns)

    def udf(self, frame):
        """Its variable changes once it has been applied."""
        argument, _ = self.value(frame, "int")
        self.lines.append(f"step = {self.random.randint(1, 5)}")
        arrow = self.random.choice([None, None, False])
        function = self.random.choice([
            f"F.udf(lambda v: None if v is None else v + step, 'int', useArrow={arrow})",
            f"F.udf(lambda v: step if v is None else -v, 'int', useArrow={arrow})",
            "F.pandas_udf(lambda v: v.fillna(0) + step, 'int')",
        ])  # fmt: skip
        result = self.with_column(frame, (f"{function}({argument})", "int"))
        self.lines.append("step = 100")
        return result

    def sql(self, frame):
        view = self.fresh("v")
        self.lines.append(f"{frame.variable}.createOrReplaceTempView('{view}')")
        if self.random.random() < 0.2:
            return self.add(f"spark.table('{view}')", frame.columns, frame)
        query, columns = self.query(frame, view)
        if self.random.random() < 0.7:
            return self.add(f'spark.sql("{query}")', columns, frame)
        # A view of SQL text sees what its views have become since.
        outer = self.fresh("v")
        self.lines.append(f'spark.sql("CREATE OR REPLACE TEMP VIEW {outer} AS {query}")')
        self.lines.append(f"{self.where(frame).variable}.createOrReplaceTempView('{view}')")
        return self.add(f"spark.table('{outer}')", columns)

    def query(self, frame, view):
        (a, a_kind), (b, b_kind) = (self.random.choice(frame.columns) for _ in range(2))
        test = self.random.choice(["=", "=", "<", "<=>", "<>"])
        negation = self.random.choice(["", "NOT "])
        inner = f"FROM {view} i WHERE i.{a} {test} o.{a}"
        new, other = self.fresh("s"), self.fresh("s")
        counted = [(a, a_kind), (new, "long")]
        both = [(new, a_kind), (other, b_kind)]
        return self.random.choice([
            (f"SELECT * FROM {view} o WHERE {negation}EXISTS (SELECT 1 {inner} AND i.{b} > o.{b})", frame.columns),
            (f"SELECT * FROM {view} WHERE {a} {negation}IN (SELECT {a} FROM {view} WHERE {b} IS NOT NULL)", frame.columns),
            (f"SELECT * FROM {view} o WHERE {b} {negation}IN (SELECT {b} {inner})", frame.columns),
            (f"SELECT {a}, (SELECT count({b}) {inner}) {new} FROM {view} o", counted),
            (f"SELECT * FROM {view} o WHERE {b} = (SELECT max({b}) {inner})", frame.columns),
            (f"SELECT {a}, count(*) {new} FROM {view} GROUP BY {a} HAVING count({b}) > 1 OR {a} IS NULL", counted),
            (f"SELECT {a}, count(DISTINCT {b}) {new} FROM {view} GROUP BY GROUPING SETS (({a}), (), ({a}, {b}))", counted),
            (f"SELECT {a}, count(*) FILTER (WHERE {b} IS NULL) {new} FROM {view} GROUP BY ALL", counted),
            (f"WITH c AS (SELECT DISTINCT * FROM {view}) SELECT x.{a} {new}, y.{b} {other} FROM c x LEFT JOIN c y ON x.{a} {test} y.{a}", both),
            (f"SELECT o.{a} {new}, {other} FROM {view} o, LATERAL (SELECT min({b}) {other} {inner})", both),
        ])  # fmt: skip

    def save(self, frame):
        """Writes the rows, perhaps twice, and reads them back."""
        path, format = self.fresh("out"), self.random.choice(["parquet", "parquet", "json", "csv"])
        keys = self.some(frame.unique(["int", "date"]), 0, 1) if len(frame.columns) > 1 else []
        writer = f"write.format('{format}').partitionBy(*{[name for name, _ in keys]})"
        self.lines.append(f"{frame.variable}.{writer}.save(tmp + '/{path}')")
        if self.random.random() < 0.4:
            mode = self.random.choice(["append", "overwrite"])
            how = self.random.choice(["static", "dynamic"])
            writer += f".mode('{mode}').option('partitionOverwriteMode', '{how}')"
            self.lines.append(f"{self.where(frame).variable}.{writer}.save(tmp + '/{path}')")
        columns = [it for it in frame.columns if it not in keys] + keys
        schema = f"{frame.variable}.select(*{[name for name, _ in columns]}).schema"
        code = f"spark.read.format('{format}').schema({schema}).load(tmp + '/{path}')"
        return self.add(code, columns)

    def observe(self, frame):
        metrics = [aggregate(self.random, self.chooser(frame), False)[0] for _ in range(2)]
        named = ", ".join(f"{code}.alias('m{at}')" for at, code in enumerate(metrics))
        self.lines.append("seen = Observation()")
        self.lines.append(f"{frame.variable}.observe(seen, {named}).collect()")
        self.lines.append("notes.append(seen.get)")
        return frame


STEPS = {
    Program.select: 8, Program.with_column: 8, Program.where: 10, Program.guard: 3,
    Program.rename: 2, Program.drop: 3, Program.missing: 4, Program.distinct: 3, Program.top: 3,
    Program.layout: 4, Program.combine: 4, Program.join: 14, Program.group: 8, Program.pivot: 1,
    Program.window: 6, Program.explode: 2, Program.udf: 2, Program.sql: 8, Program.save: 2,
    Program.observe: 1, Program.nest: 2, Program.unpivot: 1, Program.table_of_the_catalog: 1,
}  # fmt: skip


def programs(seed, count):
    return [Program(f"{seed}/{number}").text() for number in range(count)]
