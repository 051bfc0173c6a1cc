"""What each SQL function, operator and cast takes, in nanoseconds a row, with the slowest first.

    firesteel submit --master 'local[1]' sql_functions.py [PATTERN] [--rows N]

Each call reads a cached table and writes to the `noop` format. The time of a query that computes
nothing is subtracted. Any function in `SHOW FUNCTIONS` that could not be called is listed last.
"""

import argparse
import re
import time

from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

# Each column may use those before it.
COLUMNS = {
    "n": "int(pmod(hash(id), 1000000))",
    "small": "1 + n % 12",
    "big": "pmod(xxhash64(id), 1000000000000)",
    "x": "if(n % 20 = 0, null, n / 1000)",
    "unit": "n / 1000001",
    "flag": "n % 3 = 0",
    "amount": "cast(n / 100 as decimal(12, 2))",
    "wide": "cast(amount as decimal(38, 18))",
    "day": "date_add(DATE '2000-01-01', n % 10000)",
    "ts": "timestamp_seconds(1600000000 + n * 100)",
    "local": "cast(ts as timestamp_ntz)",
    "span": "make_dt_interval(small, small)",
    "word": "concat('w', n % 300)",
    "text": "concat('The ', word, ' of order ', n, ' was sent to Dock ', small)",
    "accented": "concat('Das Päckchen Nr. ', n, ' ging an Tor ', small, ' in Köln')",
    "url": "concat('https://shop', small, '.example.org/item/', n, '?ref=', n % 500)",
    "pairs": "concat('a:', n, ',b:', word, ',c:', small)",
    "digits": "string(n)",
    "number_text": "string(amount)",
    "day_text": "string(day)",
    "ts_text": "string(ts)",
    "bytes": "binary(text)",
    "hex_text": "hex(text)",
    "base32_text": "to_base32(text)",
    "base64_text": "base64(text)",
    "encrypted": "aes_encrypt(text, '0123456789abcdef')",
    "ints": "transform(sequence(0, n % 7), k -> pmod(hash(n, k), 20))",
    "words": "transform(ints, k -> concat('t', k))",
    "nested": "array(ints, ints)",
    "vector": "array(float(unit), float(small), 1F, 2F)",
    "entries": "array(struct('a', n), struct('b', small), struct(word, 0))",
    "dict": "map_from_entries(entries)",
    "record": "named_struct('id', n, 'name', word, 'price', x)",
    "period": "named_struct('start', ts, 'end', ts + span)",
    "json": "to_json(record)",
    "json_list": "to_json(ints)",
    "csv": "to_csv(record)",
    "xml": "concat('<ROW><id>', n, '</id><name>', word, '</name></ROW>')",
    "doc": "parse_json(json)",
    "doc_list": "parse_json(json_list)",
}
SCHEMA = "'id INT, name STRING, price DOUBLE'"

# Arguments, and the functions that are called with them.
SCALARS = {
    "": "curdate current_date current_timestamp current_timezone e localtimestamp now pi rand randn"
    " monotonically_increasing_id random spark_partition_id uuid version",
    "x": "acosh asinh atan bround cbrt ceil ceiling cos cosh cot csc degrees exp expm1 floor isnan"
    " ln log log10 log1p log2 radians rint sec sign signum sin sinh sqrt tan tanh abs negative"
    " positive isnull isnotnull nullifzero zeroifnull typeof int bigint float decimal string",
    "unit": "acos asin atanh",
    "x, unit": "atan2 hypot pow power nanvl greatest least coalesce ifnull nvl nullif equal_null",
    "x, 2": "round bround format_number",
    "amount, 1": "round floor format_number",
    "x, 0, 1000, 10": "width_bucket",
    "small": "char chr factorial space tinyint smallint boolean double randstr make_dt_interval"
    " make_interval make_ym_interval try_make_interval date_from_unix_date",
    "big": "bin hex bit_count bitmap_bit_position bitmap_bucket_number timestamp_micros"
    " timestamp_millis hash xxhash64",
    "n": "from_unixtime timestamp_seconds",
    "n, small": "bit_get getbit shiftleft shiftright shiftrightunsigned div mod pmod try_add"
    " try_divide try_mod try_multiply try_subtract array",
    "1, 100": "uniform",
    "small > 0": "assert_true",
    "flag, word, text": "if nvl2",
    "small, 1, 'one', 2, 'two', 'many'": "decode",
    "text": "ascii binary bit_length btrim char_length character_length crc32 hash initcap lcase"
    " len length lower ltrim mask md5 octet_length quote reverse rtrim sentences sha sha1 soundex"
    " trim ucase upper url_encode xxhash64",
    "accented": "initcap length lower reverse upper",
    "text, 10": "left right substr substring",
    "accented, 5, 10": "substring",
    "text, 50, '*'": "lpad rpad",
    "word, small": "repeat array_repeat",
    "text, word": "concat contains endswith startswith instr find_in_set jaro_winkler_similarity"
    " levenshtein hmac greatest",
    "text, 'order 12'": "contains instr startswith",
    "'Dock', text": "locate position",
    "'-', word, text, digits": "concat_ws",
    "1 + n % 2, word, text": "elt",
    "text, 'X', 5": "overlay",
    "text, 'order', 'parcel'": "replace",
    "text, 'aeo', 'AEO'": "translate",
    "text, ' ', 3": "split_part substring_index",
    "text, ' '": "split",
    r"text, '\\s+'": "split",
    "text, '%order%12%'": "like ilike",
    "text, 'The w1_ %'": "like",
    "text, '%order 1%', '%Dock 2'": "likeall likeany notlikeall notlikeany",
    "text, 'order ([0-9]+) was'": "regexp regexp_like rlike regexp_extract regexp_instr"
    " regexp_substr",
    "text, '^The w[0-9]+ .*1$'": "rlike",
    "text, '([0-9]+)'": "regexp_count regexp_extract_all",
    "text, '[0-9]+', '#'": "regexp_replace",
    "text, '(w|Dock )([0-9]+)', '$2$1'": "regexp_replace",
    "'%s costs %8.2f, or %05d', word, x, small": "format_string printf",
    "amount, '99,999.99'": "to_char to_varchar",
    "number_text, '99999.99'": "to_number try_to_number",
    "digits": "luhn_check",
    "digits, 10, 16": "conv",
    "url": "url_decode try_url_decode",
    "url, 'HOST'": "parse_url try_parse_url",
    "url, 'QUERY', 'ref'": "parse_url",
    "pairs": "str_to_map",
    "bytes": "base64 bitmap_count hex is_valid_utf8 make_valid_utf8 to_base32 try_validate_utf8"
    " validate_utf8",
    "text, 256": "sha2",
    "text, 'UTF-8'": "encode",
    "bytes, 'UTF-8'": "decode",
    "hex_text": "unhex to_binary try_to_binary",
    "base32_text": "from_base32",
    "base64_text": "unbase64",
    "text, '0123456789abcdef'": "aes_encrypt",
    "encrypted, '0123456789abcdef'": "aes_decrypt try_aes_decrypt",
    "day": "day dayname dayofmonth dayofweek dayofyear last_day month monthname quarter unix_date"
    " weekday weekofyear year timestamp",
    "day, small": "add_months date_add date_sub dateadd",
    "day, DATE '2020-02-29'": "date_diff datediff months_between",
    "day, 'Mon'": "next_day",
    "day, 'quarter'": "trunc",
    "ts": "date hour minute second unix_micros unix_millis unix_seconds year",
    "'hour', ts": "date_part date_trunc datepart",
    "year FROM ts": "extract",
    "'month', ts": "date_trunc",
    "ts, 'yyyy-MM-dd HH:mm:ss'": "date_format",
    "ts, 'EEE, d MMM yyyy'": "date_format",
    "ts, 'Europe/Paris'": "from_utc_timestamp to_utc_timestamp",
    "'Asia/Tokyo', 'Europe/Paris', local": "convert_timezone",
    "hour, small, ts": "timestampadd",
    "month, day, ts": "timestampdiff",
    "INTERVAL 15 MINUTES, ts": "time_bucket",
    "period": "window_time",
    "2020, small, small": "make_date",
    "2020, small, small, small, 30, 15": "make_timestamp make_timestamp_ltz make_timestamp_ntz"
    " try_make_timestamp try_make_timestamp_ltz try_make_timestamp_ntz",
    "day_text, 'yyyy-MM-dd'": "to_date try_to_date",
    "ts_text, 'yyyy-MM-dd HH:mm:ss'": "to_timestamp to_timestamp_ltz to_timestamp_ntz"
    " to_unix_timestamp try_to_timestamp unix_timestamp",
    "1, small": "sequence",
    "ints": "array_compact array_distinct array_max array_min array_size array_sort cardinality"
    " hash reverse shuffle size sort_array string",
    "words": "array_distinct array_max sort_array explode explode_outer posexplode"
    " posexplode_outer",
    "ints, small": "array_append array_contains array_position array_prepend array_remove get"
    " try_element_at",
    "words, 't7'": "array_contains",
    "words, 1": "element_at",
    "words, ','": "array_join",
    "ints, 2, small": "array_insert slice",
    "ints, array(small, 3)": "array_except array_intersect array_union arrays_overlap arrays_zip"
    " concat",
    "nested": "flatten",
    "vector": "vector_norm vector_normalize",
    "vector, vector": "vector_cosine_similarity vector_inner_product vector_l2_distance",
    "ints, k -> k + small": "transform",
    "ints, k -> k > 10": "exists filter forall",
    "ints, 0, (total, k) -> total + k": "aggregate reduce",
    "ints, (a, b) -> b - a": "array_sort",
    "ints, ints, (a, b) -> a * b": "zip_with",
    "'a', n, word, small": "map",
    "'id', n, 'name', word": "named_struct struct",
    "array('a', word), array(n, small)": "map_from_arrays",
    "entries": "map_from_entries inline inline_outer",
    "dict": "map_entries map_keys map_values",
    "dict, 'b'": "element_at map_contains_key",
    "dict, map('z', 1)": "map_concat",
    "dict, (k, v) -> v > 5": "map_filter transform_values",
    "dict, (k, v) -> upper(k)": "transform_keys",
    "dict, dict, (k, a, b) -> a + b": "map_zip_with",
    "2, n, small": "stack",
    "record": "to_csv to_json to_xml to_variant_object string",
    "json": "json_object_keys parse_json try_parse_json",
    "json_list": "json_array_length",
    "json, '$.name'": "get_json_object",
    "json, 'id', 'name'": "json_tuple",
    f"json, {SCHEMA}": "from_json",
    f"csv, {SCHEMA}": "from_csv",
    f"xml, {SCHEMA}": "from_xml",
    "'1'": "schema_of_csv schema_of_json",
    "'<a>1</a>'": "schema_of_xml",
    "xml, 'ROW/id/text()'": "xpath xpath_boolean xpath_double xpath_float xpath_int xpath_long"
    " xpath_number xpath_string",
    "xml, 'count(ROW/id)'": "xpath_short",
    "doc": "is_valid_variant is_variant_null schema_of_variant variant_strip_nulls",
    "doc, '$.id', 'int'": "try_variant_get variant_get",
    "doc, '$.id'": "variant_delete",
    "doc, '$.more', small": "try_variant_insert try_variant_set variant_insert variant_set",
    "doc_list, '$', small": "try_variant_array_append variant_array_append",
}
AGGREGATES = {
    "x": "any_value array_agg avg collect_list count first first_value kurtosis last last_value max"
    " mean median min product skewness std stddev stddev_pop stddev_samp sum try_avg try_sum"
    " var_pop var_samp variance",
    "x, 0.5": "approx_percentile percentile percentile_approx",
    "x, unit": "corr covar_pop covar_samp max_by min_by regr_avgx regr_avgy regr_count"
    " regr_intercept regr_r2 regr_slope regr_sxx regr_sxy regr_syy",
    "flag": "any bool_and bool_or count_if every some",
    "n": "approx_count_distinct bit_and bit_or bit_xor",
    "n % 32768": "bitmap_construct_agg",
    "bytes": "bitmap_and_agg bitmap_or_agg",
    "word": "collect_set listagg mode string_agg",
    "ints": "collect_union",
    "vector": "vector_avg vector_sum",
    "doc": "schema_of_variant_agg",
}
WINDOWS = {
    "": "cume_dist dense_rank percent_rank rank row_number",
    "x": "lag lead",
    "x, 2": "nth_value",
    "4": "ntile",
}
# Calls that have a syntax of their own, by the functions that they stand for.
EXPRESSIONS = {
    "and or not": ["flag AND n > 5", "flag OR n > 5", "NOT flag"],
    "between": ["x BETWEEN 10 AND 500"],
    "in": ["small IN (1, 5, 7)", "word IN ('w1', 'w20', 'w250')"],
    "when": [
        "CASE WHEN small < 3 THEN x WHEN flag THEN x * 2 ELSE unit / small END",
        "CASE small WHEN 1 THEN 'one' WHEN 2 THEN 'two' ELSE word END",
    ],
    "percentile_cont": ["percentile_cont(0.5) WITHIN GROUP (ORDER BY x)"],
    "percentile_disc": ["percentile_disc(0.5) WITHIN GROUP (ORDER BY x)"],
    "window": ["window(ts, '1 hour')"],
    "variant_explode": ["variant_explode(doc)"],
    "variant_explode_outer": ["variant_explode_outer(doc)"],
    "": [
        *(
            f"{left} {operator} small"
            for left in ("n", "x", "amount", "wide")
            for operator in "+*/%<"
        ),
        "wide * wide",
        "wide / amount",
        "word = 'w7'",
        "ints = array(small)",
        "ts + span",
        "ts - local",
        "span * small",
        *(
            f"cast({name} AS STRING)"
            for name in ("big", "amount", "day", "ts", "flag", "span", "dict")
        ),
        *(f"cast(number_text AS {name})" for name in ("DOUBLE", "DECIMAL(12, 2)")),
        *(f"cast(amount AS {name})" for name in ("INT", "DOUBLE", "DECIMAL(9, 1)")),
        "cast(digits AS INT)",
        "try_cast(word AS INT)",
        "cast(day_text AS DATE)",
        "cast(ts_text AS TIMESTAMP)",
        "cast(x AS DECIMAL(12, 2))",
        "cast(wide AS DOUBLE)",
    ],
}


def calls() -> list[tuple[str, str, str]]:
    """The functions that each query calls, a label for it, and its text."""
    found = []
    tables = [
        (SCALARS, "SELECT {} FROM t"),
        (AGGREGATES, "SELECT {} FROM t GROUP BY small"),
        (WINDOWS, "SELECT {} OVER (PARTITION BY small ORDER BY id) FROM t"),
    ]
    for table, query in tables:
        for arguments, names in table.items():
            for name in names.split():
                call = f"{name}({arguments})"
                found.append((name, call, query.format(call)))
    for names, expressions in EXPRESSIONS.items():
        found += [(names, text, f"SELECT {text} FROM t") for text in expressions]
    for size in (50, 500):
        entries = ", ".join(f"'w{key}', {key}" for key in range(size))
        found.append(("", f"map(… {size} entries)[word]", f"SELECT map({entries})[word] FROM t"))
    return found


def best_seconds(spark: SparkSession, query: str) -> float:
    """The best of up to three runs. A slow query runs once, since its noise matters little."""
    writer = spark.sql(query).write.format("noop").mode("overwrite")
    times: list[float] = []
    while len(times) < 3 and sum(times) < 0.1:
        start = time.perf_counter()
        writer.save()
        times.append(time.perf_counter() - start)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="times only the calls that match")
    parser.add_argument("--rows", type=int, default=200_000)
    options = parser.parse_args()

    spark = SparkSession.builder.config("spark.sql.session.timeZone", "UTC").getOrCreate()
    table = spark.range(0, options.rows, 1, 1)
    for name, definition in COLUMNS.items():
        table = table.selectExpr("*", f"{definition} AS {name}")
    table.cache().createTempView("t")
    table.count()
    overhead = min(best_seconds(spark, "SELECT id FROM t") for _ in range(5))

    nanoseconds, failures = {}, {}
    for _, label, query in calls():
        if re.search(options.pattern, label):
            try:
                seconds = best_seconds(spark, query) - overhead
                nanoseconds[label] = max(seconds, 0) * 1e9 / options.rows
            except PySparkException as error:
                failures[label] = str(error).splitlines()[0]
    for label in sorted(nanoseconds, key=nanoseconds.__getitem__, reverse=True):
        print(f"{nanoseconds[label]:9.1f}  {label}")
    for label, message in failures.items():
        print(f"Could not call {label}: {message}")

    known = {row[0] for row in spark.sql("SHOW FUNCTIONS").collect() if row[0][0].isalpha()}
    called = {name for names, _, _ in calls() for name in names.split()}
    print("No call is written for:", " ".join(sorted(known - called)))


main()
