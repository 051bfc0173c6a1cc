//! Explains why inference made text of a column that a person would call numbers or dates.

use firesteel_types::Type;
use serde::{Deserialize, Serialize};

use super::{advice, spellings};

/// After this many strings that differ, a column is plainly text, and counting stops.
const ENOUGH_STRINGS: u64 = 200;
/// A column is taken for typed if it has this many typed values for each that is not.
const TYPED_PER_STRING: u64 = 4;

/// What one column's values looked like.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Evidence {
    /// Numbers, dates and Booleans.
    typed: u64,
    strings: u64,
    /// Strings that are dates or numbers in another spelling.
    dates: u64,
    numbers: u64,
    first_string: Option<String>,
    has_different_strings: bool,
    /// Whether the first string came before any typed value.
    starts_with_string: bool,
    has_stopped: bool,
    /// An integer such as a postcode, which loses a digit.
    leading_zero: Option<String>,
    /// Whether a typed value could not be a spreadsheet's number for a date.
    has_other_than_serials: bool,
}

impl Evidence {
    pub(crate) fn has_stopped(&self) -> bool {
        self.has_stopped
    }

    #[inline]
    pub(crate) fn add_typed(&mut self, text: &str) {
        self.typed += 1;
        // Five digits from 20000 to 59999 are the days from 1954 to 2064.
        self.has_other_than_serials |= !matches!(text.as_bytes(), [b'2'..=b'5', _, _, _, _]);
        if matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..]) && self.leading_zero.is_none() {
            self.leading_zero = Some(text.to_owned());
        }
    }

    /// Counts `text` as a string if it is the only one so far, and says whether it was. A column
    /// that is constant never stops being counted, so this saves looking at each of its values.
    pub(crate) fn add_if_repeated(&mut self, text: &str) -> bool {
        let is_repeated = !self.has_different_strings && self.first_string.as_deref() == Some(text);
        if is_repeated {
            self.strings += 1;
            self.dates += u64::from(self.dates > 0);
            self.numbers += u64::from(self.numbers > 0);
        }
        is_repeated
    }

    pub(crate) fn add_string(&mut self, text: &str) {
        self.strings += 1;
        self.dates += u64::from(spellings::is_date(text));
        self.numbers += u64::from(spellings::is_formatted_number(text));
        let excerpt = &text[..text.floor_char_boundary(60)];
        match &self.first_string {
            Some(first) => self.has_different_strings |= first != excerpt,
            None => {
                self.first_string = Some(excerpt.to_owned());
                self.starts_with_string = self.typed == 0;
            }
        }
        self.has_stopped = self.strings >= ENOUGH_STRINGS
            && self.strings > self.typed
            && self.has_different_strings;
    }

    /// `later` is from records that follow.
    pub(crate) fn merge(&mut self, later: Self) {
        if self.typed + self.strings == 0 {
            self.starts_with_string = later.starts_with_string;
        }
        self.typed += later.typed;
        self.strings += later.strings;
        self.dates += later.dates;
        self.numbers += later.numbers;
        let firsts = self.first_string.as_ref().zip(later.first_string.as_ref());
        self.has_different_strings |=
            later.has_different_strings || firsts.is_some_and(|(own, later)| own != later);
        self.has_stopped |= later.has_stopped;
        self.has_other_than_serials |= later.has_other_than_serials;
        self.first_string = self.first_string.take().or(later.first_string);
        self.leading_zero = self.leading_zero.take().or(later.leading_zero);
    }

    /// A string among values that are mostly typed.
    fn odd_string(&self) -> Option<&str> {
        let are_few = !self.has_stopped && self.strings * TYPED_PER_STRING <= self.typed;
        let is_one_word = !self.has_different_strings && self.typed >= 2;
        self.first_string.as_deref().filter(|_| are_few || is_one_word)
    }

    /// A sentence about a CSV column that was inferred to be `ty`.
    pub(crate) fn doubt(&self, name: &str, ty: &Type, has_header: bool) -> Option<String> {
        if ty.is_integral() && !self.has_other_than_serials && names_a_date(name) {
            return Some(format!(
                "`{name}` is a number, but looks like a spreadsheet's serial dates; no option reads those, so use date_add(DATE'1899-12-30', `{name}`)."
            ));
        }
        if ty.is_integral() || ty.is_decimal() {
            let example = self.leading_zero.as_ref()?;
            return Some(format!(
                "`{name}` loses the leading zeros of values such as '{example}'; to keep them, give a schema with string."
            ));
        }
        let example = self.first_string.as_ref().filter(|_| *ty == Type::String)?;
        // A row of totals may stand among them.
        let is_mostly =
            |count: u64| count > 0 && (self.strings - count) * TYPED_PER_STRING <= count;
        let cause = if is_mostly(self.dates) {
            format!("it has dates such as '{example}'; {}", advice::DATE_ADVICE)
        } else if is_mostly(self.numbers) {
            format!("it has numbers such as '{example}'; {}", advice::NUMBER_ADVICE)
        } else if self.odd_string().is_none() {
            return None;
        } else if self.starts_with_string && self.strings == 1 && !has_header {
            format!("it starts with '{example}'; if that is its name, set the option header=true")
        } else {
            format!(
                "it has '{example}' among other values; if that stands for null, set the option \
                 nullValue, and to leave out a row of totals or units, give a schema and set mode=DROPMALFORMED"
            )
        };
        Some(format!("`{name}` became text because {cause}."))
    }
}

/// Such as `date`, `order_date`, `Due Day` and `OrderDate`, but not `candidate`.
fn names_a_date(name: &str) -> bool {
    let mut words = name.split(|character: char| !character.is_alphabetic());
    let is_the_word =
        |word: &str| ["date", "day"].iter().any(|known| word.eq_ignore_ascii_case(known));
    name.contains("Date") || words.any(is_the_word)
}
