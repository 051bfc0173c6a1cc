//! Recognises dates and numbers as people write them, in order to explain why they were read as text.

const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const UNITS: [char; 6] = ['$', '€', '£', '¥', '%', '−'];
const GROUP_MARKS: [char; 6] = [',', '.', '\'', ' ', '\u{a0}', '\u{202f}'];
/// No date with its time is longer.
const LONGEST_DATE: usize = 40;

fn are_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Such as `31/12/2024`, `2024.12.31` or `Dec 31, 2024`, with or without a time. ISO dates are not.
pub(crate) fn is_date(text: &str) -> bool {
    if text.len() > LONGEST_DATE {
        return false;
    }
    let mut words = text.split(['/', '.', '-', ' ', ',']).filter(|word| !word.is_empty());
    let (Some(first), Some(second), Some(third)) = (words.next(), words.next(), words.next())
    else {
        return false;
    };
    if words.next().is_some_and(|time| !time.contains(':')) {
        return false;
    }
    let is_day =
        |word: &str| word.len() <= 2 && word.parse().is_ok_and(|day: u8| (1..=31).contains(&day));
    let is_month = |word: &str| {
        let start = word.get(..3).unwrap_or("");
        MONTHS.iter().any(|month| month.eq_ignore_ascii_case(start))
    };
    let is_year = |word: &str| word.len() == 4 && are_digits(word);
    if is_year(first) {
        return is_day(second) && is_day(third) && !text.contains('-');
    }
    let has_name = (is_day(first) && is_month(second)) || (is_month(first) && is_day(second));
    // A version such as 1.2.10 is no date.
    let may_be_short = has_name || text.contains('/') || (first.len() == 2 && second.len() == 2);
    let ends_in_year = is_year(third) || (may_be_short && third.len() == 2 && are_digits(third));
    ends_in_year && (has_name || (is_day(first) && is_day(second)))
}

/// Such as `1,234.50`, `1.234,5`, `3,5`, `$12`, `45%` or `(7.00)`.
pub(crate) fn is_formatted_number(text: &str) -> bool {
    let is_decoration = |mark: char| UNITS.contains(&mark) || "()+- \u{a0}".contains(mark);
    let bare = text.trim_matches(is_decoration);
    let has_unit = text.contains(UNITS) || (text.starts_with('(') && text.ends_with(')'));
    let is_grouped = |whole: &str| {
        let Some(mark) = whole.chars().find(|mark| GROUP_MARKS.contains(mark)) else {
            return false;
        };
        let mut groups = whole.split(mark);
        groups.next().is_some_and(|group| group.len() <= 3 && are_digits(group))
            && groups.all(|group| group.len() == 3 && are_digits(group))
    };
    match bare.rsplit_once([',', '.']) {
        _ if is_grouped(bare) => true,
        Some((whole, fraction)) if are_digits(fraction) => {
            let point = &bare[whole.len()..=whole.len()];
            let is_plain = are_digits(whole) && (has_unit || point == ",");
            is_plain || (is_grouped(whole) && !whole.contains(point))
        }
        _ => has_unit && are_digits(bare),
    }
}
