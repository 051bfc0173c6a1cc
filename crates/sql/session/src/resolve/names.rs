//! The names that Spark gives columns without an alias.

use firesteel_functions::Env;
use firesteel_functions::cast::Printer;
pub(super) use firesteel_plan::direction_text;
use firesteel_types::{Result, Type, Value};

const CAPITALISED: &str = "acos acosh asin asinh atan atan2 atanh cbrt ceil cos cosh cot csc degrees e exp expm1 floor hypot log10 \
    log1p log2 pi power radians regexp regexp_like rlike sec signum sin sinh spark_partition_id sqrt tan tanh rank dense_rank percent_rank";

pub(super) fn literal(value: &Value, ty: &Type, env: &Env) -> Result<String> {
    let all = |items: &[Value], ty: &Type| {
        Ok::<_, firesteel_types::Error>(
            items.iter().map(|it| literal(it, ty, env)).collect::<Result<Vec<_>>>()?.join(", "),
        )
    };
    Ok(match (value, ty) {
        (Value::Text(text), _) => text.clone(),
        (Value::Bytes(bytes), _) => {
            format!("X'{}'", String::from_iter(bytes.iter().map(|byte| format!("{byte:02X}"))))
        }
        (Value::List(items), Type::Array(element, _)) => format!("ARRAY({})", all(items, element)?),
        (Value::Int(_), _) if ty.is_datetime() => {
            format!("{} '{}'", ty.sql(), Printer::new(env.zone()?).shown(value, ty))
        }
        _ => Printer::new(firesteel_functions::calendar::Zone::UTC).shown(value, ty),
    })
}

/// Without a value, the field is dropped. A chain of updates shows as one.
pub(super) fn field_update(
    whole: &str,
    is_chained: bool,
    path: &[String],
    value: Option<&str>,
) -> String {
    let own = value.map_or("dropfield()".into(), |it| format!("WithField({it})"));
    let change = (1..path.len()).rev().fold(own, |inner, end| {
        format!("WithField(update_fields({whole}.{}, {inner}))", path[..end].join("."))
    });
    whole.strip_suffix(')').filter(|_| is_chained).map_or_else(
        || format!("update_fields({whole}, {change})"),
        |open| format!("{open}, {change})"),
    )
}

/// Spark writes `CASE subject WHEN key` with the subject in each test. A very long subject is
/// written only in the first, or nested cases would give a name that doubles at each level.
pub(super) fn simple_case(parts: &[String]) -> String {
    const LONGEST_REPEATED: usize = 10_000;
    let mut subject = parts[0].as_str();
    let mut branches = Vec::new();
    for branch in parts[1..].chunks(2) {
        if let [key, _] = branch {
            branches.push(format!("({subject} = {key})"));
        }
        branches.extend(branch.last().cloned());
        if subject.len() > LONGEST_REPEATED {
            subject = "...";
        }
    }
    call("when", &branches, false)
}

/// `name` is in lower case, and `args` has the defaults that show.
pub(super) fn call(name: &str, args: &[String], is_distinct: bool) -> String {
    let plain = |name: &str, args: &[String]| {
        format!("{name}({}{})", if is_distinct { "DISTINCT " } else { "" }, args.join(", "))
    };
    match (name, args) {
        ("and" | "or", [a, b]) => format!("({a} {} {b})", name.to_uppercase()),
        ("not" | "!", [a]) => format!("(NOT {a})"),
        ("-" | "+", [a]) => format!("({name} {a})"),
        ("positive", [a]) => format!("(+ {a})"),
        ("~", [a]) => format!("~{a}"),
        ("==", [a, b]) => format!("({a} = {b})"),
        ("!=", [a, b]) => format!("(NOT ({a} = {b}))"),
        (_, [a, b]) if name == "div" || !name.starts_with(char::is_alphabetic) => {
            format!("({a} {name} {b})")
        }
        ("isnull", [a]) => format!("({a} IS NULL)"),
        ("isnotnull", [a]) => format!("({a} IS NOT NULL)"),
        ("in", [a, list @ ..]) => format!("({a} IN ({}))", list.join(", ")),
        ("if", _) => format!("({})", plain("IF", args)),
        ("like", [a, b]) => format!("{a} LIKE {b}"),
        ("like" | "ilike", [a, b, _]) => call(name, &[a.clone(), b.clone()], false),
        ("when", _) => {
            let branch = |branch: &[String]| {
                if let [test, value] = branch {
                    format!(" WHEN {test} THEN {value}")
                } else {
                    format!(" ELSE {}", branch[0])
                }
            };
            format!("CASE{} END", String::from_iter(args.chunks(2).map(branch)))
        }
        ("extract" | "datepart", [field, source]) => format!("{name}({field} FROM {source})"),
        ("trim" | "ltrim" | "rtrim", [set, text]) => {
            format!(
                "TRIM({} {set} FROM {text})",
                if name == "trim" {
                    "BOTH"
                } else if name == "ltrim" {
                    "LEADING"
                } else {
                    "TRAILING"
                }
            )
        }
        ("mode", [a, is_deterministic]) if is_deterministic == "true" => {
            format!("mode() WITHIN GROUP (ORDER BY {a} DESC)")
        }
        (
            "first"
            | "last"
            | "first_value"
            | "last_value"
            | "any_value"
            | "approx_count_distinct"
            | "mode",
            [a, _],
        ) => plain(name, std::slice::from_ref(a)),
        (
            "from_json" | "from_csv" | "from_xml" | "to_json" | "to_csv" | "to_xml"
            | "schema_of_json" | "schema_of_csv" | "schema_of_xml",
            [_, ..],
        ) => plain(name, &args[..1]),
        ("variant_get" | "try_variant_get" | "nth_value", [_, _, _]) => plain(name, &args[..2]),
        ("lag" | "lead", [_, _, _, _]) => plain(name, &args[..3]),
        ("shuffle" | "likeany" | "likeall" | "notlikeany" | "notlikeall", [_, _, ..]) => {
            plain(name, &args[..1])
        }
        ("uuid", _) => "uuid()".into(),
        ("raise_error", [a]) => {
            format!("raise_error(USER_RAISED_EXCEPTION, map(errorMessage, {a}))")
        }
        ("assert_true", [a]) => format!("assert_true({a}, '{a}' is not true!)"),
        ("unix_timestamp", []) => "unix_timestamp(current_timestamp(), yyyy-MM-dd HH:mm:ss)".into(),
        ("convert_timezone", [to, time]) => {
            format!("convert_timezone(current_timezone(), {to}, {time})")
        }
        ("array_agg", _) => plain("collect_list", args),
        ("dateadd", _) => plain("date_add", args),
        ("curdate", _) => plain("current_date", args),
        ("current_database", _) => plain("current_schema", args),
        ("random", _) => plain("rand", args),
        ("to_varchar", _) => plain("to_char", args),
        ("log", [_, _]) => plain("LOG", args),
        ("log", [a]) => format!("LOG(E(), {a})"),
        ("ceil" | "floor", [_, _]) => plain(name, args),
        _ if CAPITALISED.split(' ').any(|it| it == name) => plain(&name.to_uppercase(), args),
        _ => plain(name, args),
    }
}
