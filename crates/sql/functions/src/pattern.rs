//! Java's date and time patterns, as Spark restricts them.

use std::fmt::Write;

use firesteel_types::interval::{DAY, HOUR, MINUTE, SECOND};
use firesteel_types::{Error, ErrorKind, Result, analysis};

use crate::calendar::{Date, MONTHS, WEEKDAYS, Zone, weekday};

#[derive(Clone)]
pub(crate) struct Pattern(Vec<Piece>);

#[derive(Clone)]
enum Piece {
    Text(String),
    /// A letter, and how often it is repeated.
    Field(char, usize),
    Optional(Pattern),
}

/// What has been read.
#[derive(Clone, Default)]
struct Fields {
    numbers: Vec<(char, i64)>,
    zone: Option<Zone>,
}

impl Pattern {
    pub(crate) fn new(text: &str) -> Result<Self> {
        let refuse = |class, why: &str| {
            Error::new(ErrorKind::Analysis, class, format_args!("The date pattern '{text}' {why}."))
        };
        let (mut outer, mut pieces, mut rest) = (Vec::new(), Vec::new(), text.chars().peekable());
        while let Some(letter) = rest.next() {
            match letter {
                '\'' => {
                    let mut quoted = String::new();
                    loop {
                        match rest.next().ok_or_else(|| {
                            refuse(
                                "INVALID_DATETIME_PATTERN.WITH_SUGGESTION",
                                "has an open quotation",
                            )
                        })? {
                            '\'' if rest.next_if_eq(&'\'').is_none() => break,
                            other => quoted.push(other),
                        }
                    }
                    pieces.push(Piece::Text(if quoted.is_empty() { "'".into() } else { quoted }));
                }
                '[' if outer.len() < 100 => outer.push(std::mem::take(&mut pieces)),
                ']' if !outer.is_empty() => close(&mut outer, &mut pieces),
                'Y' | 'W' | 'w' | 'u' | 'e' | 'c' => {
                    let why = format!(
                        "has '{letter}', but weeks are not allowed. Use 'y' for the year, or EXTRACT"
                    );
                    return Err(refuse(
                        "INCONSISTENT_BEHAVIOR_CROSS_VERSION.DATETIME_WEEK_BASED_PATTERN",
                        &why,
                    ));
                }
                _ if letter.is_ascii_alphabetic() || "[]{}#".contains(letter) => {
                    let count = 1 + std::iter::from_fn(|| rest.next_if_eq(&letter)).count();
                    let allowed = match letter {
                        'a' | 'F' => 1..=1,
                        'V' => 2..=2,
                        'd' | 'H' | 'h' | 'K' | 'k' | 'm' | 's' => 1..=2,
                        'D' => 1..=3,
                        'G' | 'M' | 'L' | 'E' | 'Q' | 'q' | 'z' | 'O' => 1..=4,
                        'X' | 'x' | 'Z' => 1..=5,
                        'y' => 1..=6,
                        'S' => 1..=9,
                        _ => {
                            return Err(refuse(
                                "INVALID_DATETIME_PATTERN.ILLEGAL_CHARACTER",
                                &format!("has '{letter}' outside quotes"),
                            ));
                        }
                    };
                    if !allowed.contains(&count) {
                        return Err(refuse(
                            "INVALID_DATETIME_PATTERN.LENGTH",
                            &format!("has the wrong number of '{letter}'"),
                        ));
                    }
                    if (letter, count) == ('z', 4) {
                        return Err(firesteel_types::unsupported!(
                            "full names of time zones in date patterns"
                        ));
                    }
                    pieces.push(Piece::Field(letter, count));
                }
                _ => pieces.push(Piece::Text(letter.into())),
            }
        }
        while !outer.is_empty() {
            close(&mut outer, &mut pieces);
        }
        Ok(Self(pieces))
    }

    /// Some letters can only be written.
    pub(crate) fn for_reading(text: &str) -> Result<Self> {
        let pattern = Self::new(text)?;
        pattern.check_readable().map(|()| pattern)
    }

    pub(crate) fn check_readable(&self) -> Result<()> {
        self.0.iter().try_for_each(|piece| match piece {
            Piece::Field(letter @ ('E' | 'F' | 'Q' | 'q'), _) => Err(analysis!(
                "INVALID_DATETIME_PATTERN.ILLEGAL_CHARACTER",
                "A date pattern with '{letter}' can write dates, but not read them."
            )),
            Piece::Optional(inner) => inner.check_readable(),
            _ => Ok(()),
        })
    }

    pub(crate) fn format(&self, instant: i64, zone: &Zone) -> String {
        let mut text = String::new();
        self.write(&mut text, instant, zone);
        text
    }

    fn write(&self, text: &mut String, instant: i64, zone: &Zone) {
        let local = zone.local(instant);
        let (days, time) = (local.div_euclid(DAY), local.rem_euclid(DAY));
        let (date, hour) = (Date::of(days), time / HOUR);
        let quarter = (date.month + 2) / 3;
        for piece in &self.0 {
            let (letter, count) = match piece {
                Piece::Field(letter, count) => (*letter, *count),
                Piece::Text(literal) => {
                    *text += literal;
                    continue;
                }
                Piece::Optional(inner) => {
                    inner.write(text, instant, zone);
                    continue;
                }
            };
            let name = |full: &'static str| if count == 4 { full } else { &full[..3] };
            let _ = match (letter, count) {
                ('G', _) => write!(
                    text,
                    "{}",
                    [["BC", "Before Christ"], ["AD", "Anno Domini"]][usize::from(date.year > 0)]
                        [count / 4]
                ),
                ('y', 2) => write!(text, "{:02}", date.year.abs() % 100),
                ('y', _) => {
                    let year = if date.year <= 0
                        && self.0.iter().any(|it| matches!(it, Piece::Field('G', _)))
                    {
                        1 - date.year
                    } else {
                        date.year
                    };
                    let sign = if year < 0 {
                        "-"
                    } else if count >= 4 && year >= 10_i64.pow(count as u32) {
                        "+"
                    } else {
                        ""
                    };
                    write!(text, "{sign}{:0count$}", year.abs())
                }
                ('M' | 'L', 3..) => write!(text, "{}", name(MONTHS[date.month as usize - 1])),
                ('E', _) => write!(text, "{}", name(WEEKDAYS[weekday(days) as usize])),
                ('Q' | 'q', 3) => write!(text, "Q{quarter}"),
                ('Q' | 'q', 4) => {
                    write!(text, "{} quarter", ["1st", "2nd", "3rd", "4th"][quarter as usize - 1])
                }
                ('a', _) => write!(text, "{}", if hour < 12 { "AM" } else { "PM" }),
                ('S', _) => write!(text, "{:.count$}", format!("{:06}000", time % SECOND)),
                ('V' | 'z' | 'O' | 'X' | 'x' | 'Z', _) => {
                    write!(text, "{}", zone_text(letter, count, instant, zone))
                }
                _ => {
                    let number = match letter {
                        'M' | 'L' => date.month,
                        'd' => date.day,
                        'D' => date.day_of_year(),
                        'F' => (date.day - 1) % 7 + 1,
                        'Q' | 'q' => quarter,
                        'H' => hour,
                        'k' => (hour + 23) % 24 + 1,
                        'K' => hour % 12,
                        'h' => (hour + 11) % 12 + 1,
                        'm' => time / MINUTE % 60,
                        _ => time / SECOND % 60,
                    };
                    write!(text, "{number:0count$}")
                }
            };
        }
    }

    /// The local time, and the zone if the text has one.
    pub(crate) fn parse(&self, text: &str) -> Option<(i64, Option<Zone>)> {
        let mut fields = Fields::default();
        self.read(text, &mut fields)?.is_empty().then_some(())?;
        let get = |letters: &str| {
            fields
                .numbers
                .iter()
                .find(|(letter, _)| letters.contains(*letter))
                .map(|(_, number)| *number)
        };
        let within = |letter, range: std::ops::RangeInclusive<i64>| {
            get(letter).map_or(Some(None), |it| range.contains(&it).then_some(Some(it)))
        };
        let year = get("y").map_or(1970, |year| if get("G") == Some(0) { 1 - year } else { year });
        let days = match get("D") {
            Some(day) => Some(Date::checked(year, 1, 1)? + day - 1)
                .filter(|days| Date::of(*days).year == year)?,
            None => Date::checked(year, get("ML").unwrap_or(1), get("d").unwrap_or(1))?,
        };
        let whole_day = within("H", 0..=23)?.or(within("k", 1..=24)?.map(|hour| hour % 24));
        let half_day = within("K", 0..=11)?.or(within("h", 1..=12)?).unwrap_or(0) % 12;
        let hour = whole_day.unwrap_or(half_day + 12 * get("a").unwrap_or(0));
        get("a").is_none_or(|half| half == hour / 12).then_some(())?;
        let time = hour * HOUR
            + within("m", 0..=59)?.unwrap_or(0) * MINUTE
            + within("s", 0..=59)?.unwrap_or(0) * SECOND;
        Some((days.checked_mul(DAY)?.checked_add(time + get("S").unwrap_or(0))?, fields.zone))
    }

    /// Gives the rest of the text.
    fn read<'a>(&self, mut text: &'a str, fields: &mut Fields) -> Option<&'a str> {
        for (at, piece) in self.0.iter().enumerate() {
            let (letter, count) = match piece {
                Piece::Field(letter, count) => (*letter, *count),
                Piece::Text(literal) => {
                    text = without_prefix(text, literal)?;
                    continue;
                }
                Piece::Optional(inner) => {
                    let mut attempt = fields.clone();
                    if let Some(rest) = inner.read(text, &mut attempt) {
                        (text, *fields) = (rest, attempt);
                    }
                    continue;
                }
            };
            let names: Vec<&str> = match (letter, count) {
                ('M' | 'L', 3..) => {
                    MONTHS.iter().map(|name| if count == 4 { name } else { &name[..3] }).collect()
                }
                ('a', _) => vec!["AM", "PM"],
                ('G', _) => vec!["BC", "AD"],
                ('E' | 'F' | 'Q' | 'q', _) => return None,
                ('V' | 'z' | 'O' | 'X' | 'x' | 'Z', _) => {
                    let (name, rest) = text.split_at(
                        text.find(|it: char| !it.is_alphanumeric() && !"+-:/_".contains(it))
                            .unwrap_or(text.len()),
                    );
                    let has_colon = name.contains(':');
                    let fits = match (letter, count) {
                        ('X', _) if name == "Z" => true,
                        ('X' | 'x', 3 | 5) | ('Z', 5) => has_colon || name == "Z",
                        ('X' | 'x', _) | ('Z', ..=3) => name.starts_with(['+', '-']) && !has_colon,
                        _ => true,
                    };
                    (text, fields.zone) = (rest, Some(Zone::new(name).ok().filter(|_| fits)?));
                    continue;
                }
                _ => Vec::new(),
            };
            let number = if names.is_empty() {
                // Fields of a fixed width that follow with no separator keep their digits.
                let width = |piece: &Piece| match piece {
                    Piece::Field('M' | 'L', 3..) => None,
                    Piece::Field(letter, count @ 2..) if "yMLdDHhKkmsS".contains(*letter) => {
                        Some(*count)
                    }
                    _ => None,
                };
                let reserved: usize = self.0[at + 1..].iter().map_while(width).sum();
                let is_negative = letter == 'y' && count != 2 && text.starts_with('-');
                text = &text[usize::from(is_negative)..];
                let (least, most) = match (letter, count) {
                    ('S', _) => (1, count),
                    (_, 1) | ('y', 3) | ('D', 2) => (count, 10),
                    _ => (count, count),
                };
                let available = text.bytes().take_while(u8::is_ascii_digit).count();
                let length = available.saturating_sub(reserved).clamp(least, most);
                let digits = text.get(..length).filter(|_| length <= available)?;
                text = &text[length..];
                match (letter, count) {
                    ('S', _) => format!("{digits:0<6.6}").parse().ok()?,
                    ('y', 2) => 2000 + digits.parse::<i64>().ok()?,
                    _ => digits.parse::<i64>().ok()? * if is_negative { -1 } else { 1 },
                }
            } else {
                let (index, rest) = names
                    .iter()
                    .zip(0..)
                    .find_map(|(name, index)| Some((index, without_prefix(text, name)?)))?;
                text = rest;
                index + i64::from(names.len() == 12)
            };
            fields.numbers.push((letter, number));
        }
        Some(text)
    }
}

fn close(outer: &mut Vec<Vec<Piece>>, pieces: &mut Vec<Piece>) {
    let inner = std::mem::replace(pieces, outer.pop().unwrap_or_default());
    pieces.push(Piece::Optional(Pattern(inner)));
}

fn without_prefix<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    text.split_at_checked(prefix.len())
        .filter(|(start, _)| start.eq_ignore_ascii_case(prefix))
        .map(|(_, rest)| rest)
}

fn zone_text(letter: char, count: usize, instant: i64, zone: &Zone) -> String {
    let offset = zone.offset_at(instant);
    let (sign, hours, minutes, seconds) = (
        if offset < 0 { '-' } else { '+' },
        offset.abs() / 3600,
        offset.abs() / 60 % 60,
        offset.abs() % 60,
    );
    let with = |colon: &str, shows_seconds: bool| match shows_seconds && seconds > 0 {
        true => format!("{sign}{hours:02}{colon}{minutes:02}{colon}{seconds:02}"),
        false => format!("{sign}{hours:02}{colon}{minutes:02}"),
    };
    match (letter, count, zone) {
        ('V', _, Zone::Named(named)) => named.iana_name().unwrap_or_default().to_owned(),
        ('V' | 'z', ..) => zone.abbreviation_at(instant).unwrap_or_else(|| with(":", true)),
        ('O', ..) | ('Z', 4, _) if offset == 0 => "GMT".into(),
        ('O', 1, _) if minutes == 0 => format!("GMT{sign}{hours}"),
        ('O', 1, _) => format!("GMT{sign}{hours}:{minutes:02}"),
        ('O', ..) | ('Z', 4, _) => format!("GMT{}", with(":", true)),
        ('X', ..) | ('Z', 5, _) if offset == 0 => "Z".into(),
        ('X' | 'x', 1, _) if minutes == 0 => format!("{sign}{hours:02}"),
        ('X' | 'x', 3, _) | (_, 5, _) => with(":", count == 5),
        _ => with("", count == 4),
    }
}
