"""Generates CSV and JSON files with options to read them by, and rows with options to write them by.

A case is a dictionary. `data` has a file's bytes as Latin-1 text, and `rows` has a query to write and read back.
"""

import json
import random
import re

# fmt: off
CELLS = {
    "int": ["0", "1", "-7", "42", "+5", "007", "127", "200", "40000", "2147483647", "-0"],
    "bigint": ["3", "2147483648", "-9223372036854775808", "9223372036854775807", "12345678901"],
    "decimal(22,2)": ["1.50", "0.125", "-2.675", "1,234.5", "9223372036854775808", "1e3", "1E0", "5.", ".5", "1" + "0" * 39],
    "double": ["1.5", "-0.0", "2e-3", "1e400", "NaN", "Inf", "-Inf", "Infinity", "inf", "nan", "1.5d", "2f", "3", "1_0"],
    "boolean": ["true", "false", "TRUE", "False", "yes", "t", "1"],
    "date": ["2024-02-29", "1999-12-31", "0001-01-01", "2023-02-29", "2024-1-5", "2024-03", "2024", "05/03/2024", "2024-01-05 x"],
    "timestamp": ["2024-03-10 02:30:00", "2024-01-05T06:07:08.123456789", "2024-01-05T06:07:08Z", "2024-01-05 06:07+02:00",
                  "2024-01-05 06:07:08 UTC", "2024-01-05", "05/03/2024 14:30", "2024-01-05 25:00:00", "1500-06-01 12:00:00"],
    "string": ["a", "Oak tree", "é", "日本", "😀", "NA", "null", "#x", "x;y", "it's", "-", "a|b", "x\ty"],
}
AWKWARD = ["a,b", 'say "hi"', '12"', '"', "back\\slash", "dir\\", '\\"', "two\nlines", "cr\rlf\r\nend", " ", " pad ", "", '"\\n"']
OTHER_TYPES = {"int": ["tinyint", "smallint"], "double": ["float"], "timestamp": ["timestamp_ntz"], "string": ["binary"],
               "decimal(22,2)": ["decimal(4,1)"]}
NOISE = ['"', '"', '"', '""', "\\", ",", " ", "\t", "\n", "\r\n", "x", "'", "#"]
COMMON_OPTIONS = {
    "mode": ["PERMISSIVE", "DROPMALFORMED", "DROPMALFORMED", "FAILFAST"], "dateFormat": ["dd/MM/yyyy", "yyyy-M-d"],
    "timestampFormat": ["dd/MM/yyyy HH:mm", "yyyy-MM-dd'T'HH:mm:ss[.SSSSSS][XXX]"], "timestampNTZFormat": ["dd/MM/yyyy HH:mm"],
    "timeZone": ["America/New_York", "+05:30"],
}
CSV_OPTIONS = COMMON_OPTIONS | {
    "nullValue": ["NA", "null", "-"], "emptyValue": ["EMPTY", ""], "comment": ["#"], "ignoreLeadingWhiteSpace": ["true", "false"],
    "ignoreTrailingWhiteSpace": ["true", "false"], "escape": ['"', '"', "", "~"], "quote": ["'", ""],
    "charToEscapeQuoteEscaping": ["~"],
}
CSV_READ_OPTIONS = CSV_OPTIONS | {
    "nanValue": ["nan"], "positiveInf": ["inf"], "preferDate": ["false"], "enableDateTimeParsingFallback": ["true", "false"],
    "unescapedQuoteHandling": ["STOP_AT_CLOSING_QUOTE", "BACK_TO_DELIMITER", "SKIP_VALUE", "RAISE_ERROR"],
    "samplingRatio": ["0.5"], "columnPruning": ["false"], "enforceSchema": ["false"],
}
JSON_READ_OPTIONS = COMMON_OPTIONS | {"samplingRatio": ["0.5"], "encoding": ["UTF-8"], "enableDateTimeParsingFallback": ["true"]} | {
    name: ["true"] for name in ["primitivesAsString", "prefersDecimal", "inferTimestamp", "dropFieldIfAllNull", "allowComments",
                                "allowUnquotedFieldNames", "allowNumericLeadingZeros", "allowBackslashEscapingAnyCharacter",
                                "allowUnquotedControlChars"]
} | {"allowSingleQuotes": ["false"], "allowNonNumericNumbers": ["false"]}
JSON_VALUES = {
    "int": ["0", "1", "-7", "200", "40000", "-0", "2147483648"],
    "bigint": ["3", "9223372036854775807", "-12345678901"],
    "decimal(22,2)": ["1.50", "0.125", "0.001", "9223372036854775808", '"1,234.5"', '"12"', "1" + "0" * 39],
    "double": ["1.5", "-0.0", "2e-3", "1.0E10", "3", '"NaN"', '"-Infinity"', '"1.5"', '"inf"'],
    "boolean": ["true", "false"],
    "date": [json.dumps(it) for it in CELLS["date"]] + ['"19000"'],
    "timestamp": [json.dumps(it) for it in CELLS["timestamp"]] + ["1700000000"],
    "string": [json.dumps(it, ensure_ascii=False) for it in CELLS["string"] + AWKWARD] + ['"\\u00e9\\ud83d\\ude00"', '"YWJj"', '"\\/"'],
}
LOOSE_JSON = ["'one'", "NaN", "-Infinity", "+INF", "007", "1.", ".5", "+1", "1.e3", "tru", '"\\q"', '"a\tb"', "/* c */ 1", '"\\\'"']
WRITTEN = {
    "int": ["1", "-2147483648"], "bigint": ["9223372036854775807"], "boolean": ["true", "false"],
    "double": ["1.5", "1e21", "1e-5", "'NaN'", "'-Infinity'", "100"], "float": ["0.1", "1e10"],
    "decimal(20,10)": ["1.5", "0", "0.0000000001"], "date": ["'2024-02-29'", "'0001-01-01'"],
    "timestamp": ["'2024-01-05 06:07:08.123456'", "'1969-12-31 23:59:59'"], "timestamp_ntz": ["'2024-01-05 06:07:08.5'"],
}
WRITTEN_JSON = {
    "array<int>": ["array(1, NULL)", "array()"], "map<string,double>": ["map('k', 1.5, 'n', NULL)", "map()"], "binary": ["X'00ff41'"],
    "struct<x:int,y:string>": ["struct(1, NULL)", "struct(NULL, 'é')"],
}
# fmt: on


class Generator(random.Random):
    def chance(self, probability):
        return self.random() < probability

    def options(self, choices, probability):
        return {name: self.choice(values) for name, values in choices.items() if self.chance(probability)}

    def declared_type(self, kind):
        if self.chance(0.1):
            return self.choice(list(CELLS))
        return self.choice([kind, kind, *OTHER_TYPES.get(kind, [])])

    def encoded(self, text):
        """The text as Windows or an old program might save it."""
        if self.chance(0.04):
            return text.encode("latin-1", "replace").decode("latin-1")
        mark = "\ufeff" if self.chance(0.05) else ""
        return (mark + text).encode().decode("latin-1")

    def damaged(self, text, noise):
        for _ in range(self.randint(1, 3)):
            at = self.randrange(len(text) + 1)
            text = text[:at] + self.choice([*noise, ""]) + text[at + self.chance(0.3) :]
        return text

    def csv_cell(self, kind, separator, quote, escape):
        if self.chance(0.1):
            return self.choice(["", "", quote * 2])
        if self.chance(0.06):
            kind = self.choice(list(CELLS))
        values = CELLS[kind][: self.choice([2, 99])]
        text = self.choice(AWKWARD if kind == "string" and self.chance(0.5) else values)
        needs_quotes = any(it in text for it in (separator, quote, "\n", "\r"))
        if self.chance(0.9 if needs_quotes else 0.15):
            text = quote + text.replace(quote, escape + quote) + quote
        return self.choice([f" {text}", f"{text} "]) if self.chance(0.06) else text

    def csv_file(self):
        options = self.options(CSV_READ_OPTIONS, 0.11)
        options |= self.options({"sep": [";", "\t", "|", " "], "multiLine": ["true"]}, 0.35)
        options |= self.options({"header": ["true"], "inferSchema": ["true"]}, 0.65)
        separator, quote = options.get("sep", ","), options.get("quote") or '"'
        escape = self.choice([options.get("escape", "\\"), quote])
        kinds = self.choices([*CELLS, "string", "string"], k=self.randint(1, 4))
        names = [f"c{at}" for at in range(len(kinds))]
        lines = []
        if "header" in options:
            lines.append(separator.join(self.choice(["", "C0", "a b", "NA"]) if self.chance(0.07) else it for it in names))
        for _ in range(self.randint(1, 6)):
            cells = [self.csv_cell(kind, separator, quote, escape) for kind in kinds]
            if self.chance(0.1):
                cells = self.choice([cells[:-1], [*cells, ""], [*cells, "extra"]])
            lines.append(separator.join(cells))
            if self.chance(0.08):
                lines.append(self.choice(["", "  ", "# remark", separator * (len(kinds) - 1), lines[0]]))
        end = self.choice(["\n", "\n", "\n", "\r\n", "\r\n", "\r"])
        if self.chance(0.08):
            options["lineSep"] = end
        text = end.join(lines) + self.choice([end, end, ""])
        if self.chance(0.25):
            text = self.damaged(text, [*NOISE, separator])
        # Spark crashes when it trims the end of a first cell that is all white space.
        if re.search(rf"(^|[\r\n])[ \t]+[\r\n{re.escape(separator)}]", text):
            options.pop("ignoreTrailingWhiteSpace", None)
        case = {"format": "csv", "options": options, "data": self.encoded(text)}
        if self.chance(0.5):
            columns = [f"{name} {self.declared_type(kind)}" for name, kind in zip(names, kinds, strict=True)]
            case["schema"] = ", ".join(columns + ["_corrupt_record string"] * self.chance(0.5))
            # Spark finds the end of a quoted cell by other rules if its column is not selected.
            if quote not in text and self.chance(0.4):
                case["select"] = self.sample(names, self.randint(1, len(names)))
        return case

    def json_shape(self, depth):
        """The name of a type, a list of one shape for an array, or a dictionary of shapes for an object."""
        if depth < 2 and self.chance(0.15):
            return [self.json_shape(depth + 1)]
        if depth < 2 and self.chance(0.15):
            return self.json_fields(depth + 1)
        return self.choice(list(JSON_VALUES))

    def json_fields(self, depth):
        return {name: self.json_shape(depth) for name in self.sample(["a", "b", "c", "Zed", "é", "x y"], self.randint(1, 3))}

    def json_text(self, shape, space):
        if self.chance(0.07):
            return self.choice(["null", "null", '""', "[]", "{}"])
        if self.chance(0.015):
            return self.choice(LOOSE_JSON)
        if self.chance(0.06):
            shape = self.json_shape(1)
        if isinstance(shape, list):
            return "[" + f",{space}".join(self.json_text(shape[0], space) for _ in range(self.randint(0, 3))) + "]"
        if isinstance(shape, dict):
            fields = []
            for name in self.sample(list(shape), len(shape) - self.chance(0.2)):
                spelled = self.choice([name, f"'{name}'"]) if self.chance(0.02) else f'"{name}"'
                fields.append(f"{spelled}:{space}{self.json_text(shape[name], space)}")
            return "{" + f",{space}".join(fields) + "}"
        return self.choice(JSON_VALUES[shape])

    def json_type(self, shape):
        if self.chance(0.07):
            return "string"
        if isinstance(shape, list):
            return f"array<{self.json_type(shape[0])}>"
        if isinstance(shape, dict) and self.chance(0.3):
            return f"map<string,{self.json_type(next(iter(shape.values())))}>"
        if isinstance(shape, dict):
            return "struct<" + ",".join(f"`{name}`:{self.json_type(it)}" for name, it in shape.items()) + ">"
        return self.declared_type(shape)

    def json_file(self):
        options = self.options(JSON_READ_OPTIONS, 0.08) | self.options({"multiLine": ["true"]}, 0.25)
        shape, space = self.json_fields(0), self.choice(["", " ", "  "])
        records = [self.json_text([shape] if self.chance(0.08) else shape, space) for _ in range(self.randint(1, 5))]
        end = self.choice(["\n", "\n", "\r\n"])
        if self.chance(0.85 if "multiLine" in options else 0.04):
            text = f"[{end}" + f",{end}".join(records) + f"{end}]"
        else:
            text = self.choice([end, end, end, end * 2, "," + end]).join(records) + self.choice([end, ""])
        if self.chance(0.15):
            text = self.damaged(text, ['"', ",", "}", "]", "{", "\n", " ", ":"])
        case = {"format": "json", "options": options, "data": self.encoded(text)}
        # Spark takes a byte-order mark for a syntax error if it is told the encoding. Firesteel drops it.
        if case["data"].startswith("\xef\xbb\xbf") and "multiLine" in options:
            options.pop("encoding", None)
        if self.chance(0.5):
            columns = [f"`{name}` {self.json_type(it)}" for name, it in shape.items()]
            case["schema"] = ", ".join(columns + ["_corrupt_record string"] * self.chance(0.5))
            if self.chance(0.2):
                case["select"] = self.sample(list(shape), 1)
        return case

    def rows_to_write(self):
        form = self.choice(["csv", "csv", "json"])
        texts = [f"X'{it.encode().hex()}'" for it in [*CELLS["string"], *AWKWARD, "\x01\x1f\x7f", "~"]]
        values = WRITTEN | {"string": texts} | (WRITTEN_JSON if form == "json" else {})
        kinds = self.choices([*values, *["string"] * 8], k=self.randint(1, 4))
        rows = []
        for _ in range(self.randint(1, 4)):
            cells = [f"CAST({'NULL' if self.chance(0.15) else self.choice(values[it])} AS {it})" for it in kinds]
            rows.append(f"({', '.join(cells)})")
        names = ", ".join(f"c{at}" for at in range(len(kinds)))
        if form == "csv":
            layout = {"sep": [";", "\t", "||"], "header": ["true"], "quoteAll": ["true"], "escapeQuotes": ["false"]}
            options = self.options(CSV_OPTIONS, 0.12) | self.options(layout | {"multiLine": ["true"]}, 0.25)
        else:
            options = self.options(COMMON_OPTIONS | {"ignoreNullFields": ["false"]}, 0.2)
        options |= self.options({"lineSep": ["\r\n"], "compression": ["gzip", "bzip2", "deflate", "snappy", "lz4"]}, 0.1)
        return {"format": form, "options": options, "rows": f"SELECT * FROM VALUES {', '.join(rows)} AS t({names})"}


def cases(seed, count):
    generator = Generator(seed)
    makers = [generator.csv_file] * 5 + [generator.json_file] * 4 + [generator.rows_to_write]
    return [generator.choice(makers)() for _ in range(count)]
