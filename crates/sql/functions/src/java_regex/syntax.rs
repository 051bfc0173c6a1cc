//! Rewrites a regular expression where Java's syntax or meaning differs from Rust's.

/// Since Java 19 a word's edges go by ASCII, as `\w` does.
const WORD_START: &str = "(?<![0-9A-Za-z_])(?=[0-9A-Za-z_])";
const WORD_END: &str = "(?<=[0-9A-Za-z_])(?![0-9A-Za-z_])";
/// In Java these are ASCII only.
const POSIX_CLASSES: [&str; 13] = [
    "Lower", "Upper", "ASCII", "Alpha", "Digit", "Alnum", "Punct", "Graph", "Print", "Blank",
    "Cntrl", "XDigit", "Space",
];

/// The engine that a translation is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    /// It has no look-around, so its `$` is right only for text that does not end in a line break.
    Automaton,
    Backtracking,
}

/// A pattern in Rust's syntax.
pub(super) struct Translation {
    pub(super) text: String,
    /// Whether it has a `$` for the end of the whole text.
    pub(super) has_dollar: bool,
    /// Whether it has a possessive repeat such as `a++`, which automata would read as two repeats.
    pub(super) needs_backtracking: bool,
}

pub(super) fn translate(pattern: &str, dialect: Dialect) -> Translation {
    let is_for_automata = dialect == Dialect::Automaton;
    let (mut has_dollar, mut needs_backtracking) = (false, false);
    // The depth is that of nested character classes.
    let (mut out, mut rest, mut depth) = (String::new(), pattern, 0);
    let has_flag = |flag: char| {
        pattern
            .split("(?")
            .skip(1)
            .any(|it| it.chars().take_while(char::is_ascii_alphabetic).any(|it| it == flag))
    };
    let (is_unicode, is_multiline, is_dotall) = (has_flag('U'), has_flag('m'), has_flag('s'));
    let next = |rest: &mut &str| rest.chars().next().inspect(|it| *rest = &rest[it.len_utf8()..]);
    while let Some(character) = next(&mut rest) {
        match character {
            '\\' => match next(&mut rest) {
                Some('Q') => {
                    let (quoted, after) = rest.split_once("\\E").unwrap_or((rest, ""));
                    out += &fancy_regex::escape(quoted);
                    rest = after;
                }
                Some(class @ ('d' | 'w' | 's' | 'D' | 'W' | 'S')) if !is_unicode => {
                    let members = match class.to_ascii_lowercase() {
                        'd' => "0-9",
                        'w' => "0-9A-Za-z_",
                        _ => r"\t-\r\x20",
                    };
                    out += &format!("[{}{members}]", if class.is_uppercase() { "^" } else { "" });
                }
                Some('b') if !is_unicode && is_for_automata => out += r"(?-u:\b)",
                Some('b') if !is_unicode => out += &format!("(?:{WORD_START}|{WORD_END})"),
                Some('B') if !is_unicode => out += &format!("(?!{WORD_START}|{WORD_END})"),
                Some('h') => out += r"[\t\p{Zs}]",
                Some('H') => out += r"[^\t\p{Zs}]",
                Some('R') => out += r"(?:\r\n|[\n-\r\x85\x{2028}\x{2029}])",
                Some('Z') => out += r"(?=\r?\n?\z)",
                Some(sign @ ('p' | 'P')) if rest.starts_with('{') => {
                    let (name, after) = rest[1..].split_once('}').unwrap_or((rest, ""));
                    out += &match POSIX_CLASSES.contains(&name) {
                        true => format!(
                            "[{}[:{}:]]",
                            if sign == 'P' { "^" } else { "" },
                            name.to_lowercase()
                        ),
                        false => format!("\\{sign}{{{}}}", name.strip_prefix("Is").unwrap_or(name)),
                    };
                    rest = after;
                }
                Some(other) if !other.is_ascii_alphanumeric() => {
                    out += &format!("\\x{{{:x}}}", u32::from(other))
                }
                other => out.extend(['\\'].into_iter().chain(other)),
            },
            '[' => {
                depth += 1;
                out.push('[');
            }
            ']' if depth > 0 && !out.ends_with('[') && !out.ends_with("[^") => {
                depth -= 1;
                out.push(']');
            }
            '~' | ']' | ':' if depth > 0 => out += &format!("\\x{{{:x}}}", u32::from(character)),
            '-' if depth > 0 && (out.ends_with([']', '-']) || rest.starts_with('-')) => {
                out += r"\x2d"
            }
            '$' if depth == 0 && !is_multiline => {
                has_dollar = true;
                out += if is_for_automata { r"\z" } else { r"(?=(?:\r\n|\n|\r)?\z)" };
            }
            '*' | '+' | '?' | '}' if depth == 0 && rest.starts_with('+') => {
                needs_backtracking = true;
                out.push(character);
            }
            '.' if depth == 0 && !is_dotall => out += r"[^\n\r\x85\x{2028}\x{2029}]",
            'U' if is_unicode && out.ends_with("(?") => out.push('u'),
            other => out.push(other),
        }
    }
    Translation { text: out, has_dollar, needs_backtracking }
}
