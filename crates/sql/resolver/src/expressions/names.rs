//! The names that Spark gives columns without an alias.
//!
//! Programs select and write columns by these names, so they must match to the character.

use firesteel_functions::Env;
use firesteel_functions::calendar::Zone;
use firesteel_functions::cast::Printer;
use firesteel_types::{Result, Type, Value};

/// The functions whose names Spark writes in capitals.
const CAPITALISED: &str = "acos acosh asin asinh atan atan2 atanh cbrt ceil cos cosh cot csc \
    degrees e exp expm1 floor hypot log10 log1p log2 pi power radians regexp regexp_like rlike sec \
    signum sin sinh spark_partition_id sqrt tan tanh rank dense_rank percent_rank";

pub(super) fn literal(value: &Value, ty: &Type, env: &Env) -> Result<String> {
    Ok(match (value, ty) {
        (Value::Text(text), _) => text.clone(),
        (Value::Bytes(bytes), _) => {
            let digits: String = bytes.iter().map(|byte| format!("{byte:02X}")).collect();
            format!("X'{digits}'")
        }
        (Value::List(items), Type::Array(element, _)) => {
            let items = items.iter().map(|item| literal(item, element, env));
            format!("ARRAY({})", items.collect::<Result<Vec<_>>>()?.join(", "))
        }
        (Value::Int(_), _) if ty.is_datetime() => {
            format!("{} '{}'", ty.sql(), Printer::new(env.zone()?).shown(value, ty))
        }
        _ => Printer::new(Zone::UTC).shown(value, ty),
    })
}

/// Without a value, the field is dropped. A chain of updates shows as one.
pub(super) fn field_update(
    whole: &str,
    is_chained: bool,
    path: &[String],
    value: Option<&str>,
) -> String {
    let mut change = value.map_or("dropfield()".into(), |value| format!("WithField({value})"));
    for depth in (1..path.len()).rev() {
        change = format!("WithField(update_fields({whole}.{}, {change}))", path[..depth].join("."));
    }
    match whole.strip_suffix(')') {
        Some(earlier_updates) if is_chained => format!("{earlier_updates}, {change})"),
        _ => format!("update_fields({whole}, {change})"),
    }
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
    searched_case(&branches)
}

/// `parts` has tests and values in turn, and perhaps a last value for the other rows.
fn searched_case(parts: &[String]) -> String {
    let branches = parts.chunks(2).map(|branch| match branch {
        [test, value] => format!(" WHEN {test} THEN {value}"),
        otherwise => format!(" ELSE {}", otherwise[0]),
    });
    format!("CASE{} END", branches.collect::<String>())
}

/// `name` is in lower case, and `args` has the defaults that show.
pub(crate) fn call(name: &str, args: &[String], is_distinct: bool) -> String {
    if let Some(text) = with_own_syntax(name, args) {
        return text;
    }
    let distinct = if is_distinct { "DISTINCT " } else { "" };
    let shown_args = &args[..shown_argument_count(name, args.len())];
    format!("{}({distinct}{})", shown_name(name, args.len()), shown_args.join(", "))
}

/// Operators, and the other calls that are not written as a name and its arguments.
fn with_own_syntax(name: &str, args: &[String]) -> Option<String> {
    Some(match (name, args) {
        ("and" | "or", [left, right]) => format!("({left} {} {right})", name.to_uppercase()),
        ("not" | "!", [operand]) => format!("(NOT {operand})"),
        ("-" | "+", [operand]) => format!("({name} {operand})"),
        ("positive", [operand]) => format!("(+ {operand})"),
        ("~", [operand]) => format!("~{operand}"),
        ("==", [left, right]) => format!("({left} = {right})"),
        ("!=", [left, right]) => format!("(NOT ({left} = {right}))"),
        (_, [left, right]) if name == "div" || !name.starts_with(char::is_alphabetic) => {
            format!("({left} {name} {right})")
        }
        ("isnull", [operand]) => format!("({operand} IS NULL)"),
        ("isnotnull", [operand]) => format!("({operand} IS NOT NULL)"),
        ("in", [value, list @ ..]) => format!("({value} IN ({}))", list.join(", ")),
        ("if", _) => format!("(IF({}))", args.join(", ")),
        ("like", [text, pattern] | [text, pattern, _]) => format!("{text} LIKE {pattern}"),
        ("when", _) => searched_case(args),
        ("extract" | "datepart", [field, source]) => format!("{name}({field} FROM {source})"),
        ("trim", [characters, text]) => format!("TRIM(BOTH {characters} FROM {text})"),
        ("ltrim", [characters, text]) => format!("TRIM(LEADING {characters} FROM {text})"),
        ("rtrim", [characters, text]) => format!("TRIM(TRAILING {characters} FROM {text})"),
        ("mode", [value, is_deterministic]) if is_deterministic == "true" => {
            format!("mode() WITHIN GROUP (ORDER BY {value} DESC)")
        }
        ("raise_error", [message]) => {
            format!("raise_error(USER_RAISED_EXCEPTION, map(errorMessage, {message}))")
        }
        ("assert_true", [test]) => format!("assert_true({test}, '{test}' is not true!)"),
        ("unix_timestamp", []) => "unix_timestamp(current_timestamp(), yyyy-MM-dd HH:mm:ss)".into(),
        ("convert_timezone", [zone, time]) => {
            format!("convert_timezone(current_timezone(), {zone}, {time})")
        }
        ("log", [value]) => format!("LOG(E(), {value})"),
        _ => return None,
    })
}

/// Spark leaves options, flags and seeds out of a name.
fn shown_argument_count(name: &str, count: usize) -> usize {
    match (name, count) {
        ("uuid", _) => 0,
        ("first" | "last" | "first_value" | "last_value" | "any_value", 2) => 1,
        ("approx_count_distinct" | "mode", 2) => 1,
        ("from_json" | "from_csv" | "from_xml" | "to_json" | "to_csv" | "to_xml", 1..) => 1,
        ("schema_of_json" | "schema_of_csv" | "schema_of_xml", 1..) => 1,
        ("shuffle" | "likeany" | "likeall" | "notlikeany" | "notlikeall", 2..) => 1,
        ("ilike" | "variant_get" | "try_variant_get" | "nth_value", 3) => 2,
        ("lag" | "lead", 4) => 3,
        _ => count,
    }
}

fn shown_name(name: &str, argument_count: usize) -> String {
    let shown = match (name, argument_count) {
        ("array_agg", _) => "collect_list",
        ("dateadd", _) => "date_add",
        ("curdate", _) => "current_date",
        ("current_database", _) => "current_schema",
        ("random", _) => "rand",
        ("to_varchar", _) => "to_char",
        ("log", 2) => "LOG",
        ("ceil" | "floor", 2) => name,
        _ if CAPITALISED.split(' ').any(|capitalised| capitalised == name) => {
            return name.to_uppercase();
        }
        _ => name,
    };
    shown.to_owned()
}
