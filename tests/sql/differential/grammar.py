"""Seeded expressions over edge values. `{kind}` in a form stands for an expression of that kind."""

import random
import re


def _texts(*texts):
    return ["'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'" for text in texts]


VALUES = {
    "int": ["0", "1", "-1", "2", "7", "-13", "100", "2147483647", "-2147483648", "CAST(NULL AS INT)"],
    "small": ["0", "1", "2", "3", "5", "12", "-1", "-2", "-7", "CAST(NULL AS INT)"],
    "place": ["0", "1", "2", "5", "-1", "-2"],
    "long": ["0L", "3L", "-5L", "1711846800L", "4294967296L", "9223372036854775807L", "-9223372036854775808L", "CAST(NULL AS BIGINT)"],
    "short": ["127Y", "-128Y", "3Y", "32767S", "-40S"],
    "double": [
        *["0.0D", "-0.0D", "0.5D", "2.5D", "-2.5D", "0.1D", "1.0E7D", "1.0E-4D", "123456.789D", "1.7976931348623157E308D", "9.3E18D"],
        *["DOUBLE('NaN')", "DOUBLE('Infinity')", "DOUBLE('-Infinity')", "CAST(NULL AS DOUBLE)"],
    ],
    "float": ["0.1F", "-1.5F", "3.4028234E38F", "16777216F", "FLOAT('NaN')"],
    "decimal": [
        *["0.0", "1.5", "-2.5", "0.005", "123.456", "-999.99", "12345678901234567890.123456789", "0.000000000000000001", "10BD"],
        *["99999999999999999999999999999999999999BD", "CAST(1 AS DECIMAL(38,18))", "CAST(NULL AS DECIMAL(5,2))"],
    ],
    "string": [
        *_texts("", " ", "a", "abc", "Hello World", " pad ", "a,b,,c", "aXbxc", "ß", "İi", "héllo wörld", "日本語", "😀a😀", "a\tb\n", "100%_"),
        *_texts("12", " 42 ", "-1.50", "1e3", "NaN", "true", "9999999999", "2024-02-29", "2024-03-31 02:30:00", "2024-1-5T7:08:09.5Z", "1.", "0x1F"),
        "CAST(NULL AS STRING)",
    ],
    "bool": ["true", "false", "CAST(NULL AS BOOLEAN)"],
    "date": [
        *("DATE" + it for it in _texts("2024-02-29", "2023-12-31", "2024-03-31", "1970-01-01", "1969-12-31", "1900-03-01", "2021-01-03", "9999-12-31")),
        "CAST(NULL AS DATE)",
    ],
    "stamp": [
        *("TIMESTAMP" + it for it in _texts("2024-03-31 01:59:59.999999", "2024-03-31 02:30:00", "2024-10-27 02:30:00", "2024-03-10 02:30:00")),
        *("TIMESTAMP" + it for it in _texts("2024-11-03 01:30:00", "1969-12-31 23:59:59.5", "2000-01-31 12:00:00", "2024-02-29 00:00:00Z")),
        "CAST(NULL AS TIMESTAMP)",
    ],
    "local": ["TIMESTAMP_NTZ" + it for it in _texts("2024-03-31 02:30:00", "2024-11-03 01:30:00.25", "1960-06-15 23:00:00")],
    "span": ["INTERVAL '1' DAY", "INTERVAL '-25' HOUR", "INTERVAL '1 02:03:04.5' DAY TO SECOND", "INTERVAL '90' MINUTE"],
    "months": ["INTERVAL '1' MONTH", "INTERVAL '-1-6' YEAR TO MONTH", "INTERVAL '2' YEAR"],
    "binary": ["X''", "X'00FF'", "X'616263'", "X'C3A9'", "CAST(NULL AS BINARY)"],
    "ints": ["array(1, 2, 3)", "array(3, NULL, 1, 3)", "CAST(array() AS ARRAY<INT>)", "array(2147483647, -1)", "CAST(NULL AS ARRAY<INT>)"],
    "strings": ["array('b', 'a', 'b')", "array('é', NULL, '')", "CAST(array() AS ARRAY<STRING>)"],
    "map": ["map('a', 1, 'b', NULL)", "map('abc', 2)", "CAST(map() AS MAP<STRING,INT>)", "CAST(NULL AS MAP<STRING,INT>)"],
    "json": _texts('{"a": 1, "b": [1, 2, {"c": "é"}]}', '{"a": "x", "b": null}', "[1, 2.50, null]", '{"a": 1e2}', "{", "", "null"),
    "path": _texts("$", "$.a", "$.b[1]", "$.b[*]", "$[0]", "$['a']", "$.b[2].c", "a"),
    "regex": _texts("", "a", "[a-c]+", "\\s+", "\\w", "(\\d)(\\d)?", "^.", ".$", ",", "(?i)x", "\\p{L}+", "l*", "\\b"),
    "like": _texts("%", "_", "a%", "%o W%", "%\\%\\_", "___", ""),
    "format": _texts("yyyy-MM-dd", "yyyy-MM-dd HH:mm:ss", "d MMM yy", "EEEE, MMMM d", "hh:mm a", "D Q", "HH:mm:ss.SSS XXX", "yyyyMMdd'T'HHmmssZ"),
    "unit": _texts("year", "quarter", "month", "week", "day", "hour", "second", "nonsense"),
    "step": ["YEAR", "MONTH", "WEEK", "DAY", "HOUR", "SECOND"],
    "zone": _texts("UTC", "Europe/Berlin", "America/Los_Angeles", "+05:30", "Australia/Lord_Howe"),
}

ALIASES = {
    "whole": "int long short",
    "number": "int long short double float decimal decimal",
    "instant": "date stamp stamp local",
    "atom": "int long short double float decimal string string bool date stamp local",
    "any": "int long double float decimal string bool date stamp local binary ints strings span months",
}

# By the kind that they give. Nothing is built on `last`, whose type varies.
FORMS = {
    "int": """{int} + {int}; {int} - {short}; {int} * {int}; {int} % {int}; - {int}; abs({int}); pmod({int}, {int}); {int} & {int}; ~ {int};
        shiftleft({int}, {small}); shiftrightunsigned({int}, {small}); bit_count({whole}); CAST({atom} AS INT); try_cast({atom} AS INT);
        length({string}); octet_length({string}); ascii({string}); instr({string}, {string}); locate({string}, {string}, {small});
        levenshtein({string}, {string}); find_in_set({string}, {string}); regexp_count({string}, {regex}); regexp_instr({string}, {regex});
        year({instant}); quarter({date}); dayofweek({instant}); dayofyear({date}); weekofyear({date}); hour({stamp}); second({stamp});
        datediff({instant}, {date}); size({ints}); element_at({ints}, {small}); try_element_at({map}, {string}); get({ints}, {small});
        array_max({ints}); aggregate({ints}, 0, (a, x) -> a + x); hash({any}, {any}); coalesce({int}, {int}); nullif({int}, {int});
        if({bool}, {int}, {int}); round({int}, {place}); json_array_length({json}); unix_date({date})""",
    "long": """{long} + {whole}; {long} * {whole}; {whole} div {whole}; {decimal} div {decimal}; CAST({atom} AS BIGINT); floor({double});
        ceil({double}); xxhash64({any}); crc32({binary}); unix_timestamp({stamp}); unix_micros({stamp}); factorial({small});
        timestampdiff({step}, {stamp}, {stamp}); array_position({ints}, {int}); shiftright({long}, {small}); try_add({long}, {long})""",
    "double": """{double} + {number}; {double} * {number}; {whole} / {whole}; {double} / {double}; {double} % {double}; sqrt({number});
        CAST({atom} AS DOUBLE); round({double}, {place}); bround({double}, {place}); rint({double}); signum({number}); nanvl({double}, {double});
        greatest({double}, {number}); least({double}, {double}); months_between({stamp}, {stamp}); try_divide({double}, {number})""",
    "float": "{float} + {float}; {float} * {float}; CAST({atom} AS FLOAT); - {float}",
    "decimal": """{decimal} + {decimal}; {decimal} - {whole}; {decimal} * {decimal}; {decimal} * {int}; {decimal} / {decimal}; {decimal} % {decimal};
        round({decimal}, {place}); bround({decimal}, {place}); floor({decimal}); ceil({decimal}, {place}); abs({decimal});
        CAST({atom} AS DECIMAL(10,2)); try_cast({atom} AS DECIMAL(38,10)); coalesce({decimal}, {decimal}); try_multiply({decimal}, {decimal})""",
    "string": """CAST({any} AS STRING); CAST({any} AS STRING); upper({string}); lower({string}); initcap({string}); trim({string}); reverse({string});
        ltrim({string}, {string}); substring({string}, {small}, {small}); left({string}, {small}); right({string}, {small});
        lpad({string}, {small}, {string}); rpad({string}, {small}, {string}); repeat({string}, {small}); concat({string}, {atom});
        concat_ws({string}, {strings}, {string}); replace({string}, {string}, {string}); translate({string}, {string}, {string});
        substring_index({string}, {string}, {small}); split_part({string}, {string}, {small}); overlay({string}, {string}, {small});
        regexp_replace({string}, {regex}, '<$0>'); regexp_extract({string}, {regex}, 0); regexp_substr({string}, {regex}); hex({whole}); hex({string});
        bin({long}); conv({string}, 10, 16); base64({binary}); md5({string}); sha2({binary}, 256); url_encode({string}); soundex({string});
        format_number({number}, {small}); format_string('%5s|%d', {string}, {int}); format_string('%.2f', {double}); chr({int}); mask({string});
        date_format({stamp}, {format}); from_unixtime({int}); dayname({date}); array_join({strings}, {string}); get_json_object({json}, {path});
        to_json(named_struct('a', {atom})); to_csv(named_struct('a', {atom}, 'b', {string})); elt({small}, {string}, {string})""",
    "bool": """{number} = {number}; {number} < {number}; {string} < {string}; {string} = {atom}; {instant} <= {instant}; {double} <=> {double};
        {bool} AND {bool}; {bool} OR {bool}; NOT {bool}; {int} IN ({int}, {number}); {string} LIKE {like}; {string} ILIKE {like};
        {string} RLIKE {regex}; contains({string}, {string}); startswith({string}, {string}); isnan({double}); CAST({string} AS BOOLEAN);
        CAST({number} AS BOOLEAN); {number} BETWEEN {int} AND {number}; array_contains({ints}, {int}); arrays_overlap({ints}, {ints});
        exists({ints}, x -> x > {int}); {ints} < {ints}; map_contains_key({map}, {string})""",
    "date": """date_add({date}, {small}); add_months({date}, {small}); last_day({date}); next_day({date}, 'Mon'); trunc({date}, {unit});
        CAST({string} AS DATE); CAST({stamp} AS DATE); make_date(2023, {small}, {small}); {date} + {months}; try_to_date({string}, {format})""",
    "stamp": """{stamp} + {span}; {stamp} - {months}; date_trunc({unit}, {stamp}); CAST({string} AS TIMESTAMP); CAST({instant} AS TIMESTAMP);
        from_utc_timestamp({stamp}, {zone}); to_utc_timestamp({stamp}, {zone}); timestamp_seconds({int}); timestampadd({step}, {small}, {stamp});
        try_to_timestamp({string}, {format}); make_timestamp(2024, 3, 31, {small}, 30, {small})""",
    "local": "CAST({instant} AS TIMESTAMP_NTZ); {local} + {span}; convert_timezone({zone}, {zone}, {local})",
    "span": "{stamp} - {stamp}; {date} - {date}; {span} * {small}; {span} / {small}; {span} + {span}",
    "months": "{months} * {small}; {months} - {months}",
    "binary": "CAST({string} AS BINARY); encode({string}, 'UTF-16BE'); unhex({string}); substring({binary}, {small})",
    "ints": """array({int}, {int}); sort_array({ints}, false); array_sort({ints}); array_distinct({ints}); array_union({ints}, {ints});
        array_intersect({ints}, {ints}); array_except({ints}, {ints}); array_remove({ints}, {int}); slice({ints}, {small}, {small});
        array_insert({ints}, {small}, {int}); array_append({ints}, {int}); array_repeat({int}, {small}); sequence({small}, {small});
        concat({ints}, {ints}); transform({ints}, (x, i) -> x * i); filter({ints}, x -> x > {int}); zip_with({ints}, {ints}, (a, b) -> a - b);
        map_values({map}); from_json({json}, 'array<int>')""",
    "strings": "split({string}, {regex}); split({string}, {regex}, {small}); regexp_extract_all({string}, {regex}, 0); map_keys({map}); json_object_keys({json})",
    "map": "map({string}, {int}); map_concat({map}, {map}); map_from_arrays({strings}, {ints}); map_filter({map}, (k, v) -> v > {int})",
    "last": """{number} + {number}; {number} * {number}; {number} / {number}; {number} % {number}; {string} + {number}; coalesce({atom}, {atom});
        CASE WHEN {bool} THEN {number} ELSE {number} END; array({number}, {number}); greatest({number}, {number}); CAST({atom} AS TINYINT);
        from_json({json}, 'a int, b array<string>'); try_variant_get(try_parse_json({json}), '$.a', 'int'); str_to_map({string})""",
}
FORMS = {kind: [" ".join(form.split()) for form in forms.split(";")] for kind, forms in FORMS.items()}
ZONES = ["UTC", "Europe/Berlin", "America/Los_Angeles"]


def _expression(draw, kind, depth):
    kind = draw.choice(ALIASES[kind].split()) if kind in ALIASES else kind
    if depth == 0 or kind not in FORMS:
        return "(" + value + ")" if (value := draw.choice(VALUES[kind])).startswith("-") else value
    return "(" + _filled(draw, draw.choice(FORMS[kind]), depth) + ")"


def _filled(draw, form, depth):
    return re.sub(r"\{(\w+)\}", lambda hole: _expression(draw, hole[1], depth - 1 if draw.random() < 0.25 else 0), form)


def cases(seed, count):
    """Different ones, each as `[ANSI mode, time zone, expression]`."""
    draw, found = random.Random(seed), set()
    # Answers travel as text, which would hide a difference between two invalid bytes.
    forms = [f"hex({form})" if kind == "binary" else form for kind, forms in FORMS.items() for form in forms]
    while len(found) < count:
        found.add((draw.random() < 0.6, draw.choice(ZONES), _filled(draw, draw.choice(forms), 2)))
    return [list(case) for case in sorted(found)]
