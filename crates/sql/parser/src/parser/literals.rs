//! Literals: strings, numbers, intervals, and strings with a type before them.

use firesteel_types::interval::{Units, parse_span};
use firesteel_types::{MAX_PRECISION, Result, Type, Value};

use super::Parser;
use crate::ast::Expr;
use crate::lexer::Token;

const DATETIME_TYPES: &[&str] = &["date", "timestamp", "timestamp_ltz", "timestamp_ntz", "time"];
const SIGNS: &[&str] = &["+", "-"];

/// One term of an interval, such as `-3 days`.
struct IntervalTerm {
    /// The number or string, with the sign that came before it applied.
    amount: String,
    unit: String,
}

impl Parser<'_> {
    /// A literal, if one comes next.
    pub(super) fn literal(&mut self) -> Result<Option<Expr>> {
        let literal = if self.sees_string_at(0) {
            Expr::text(self.string_literal()?)
        } else if self.sees_number_at(0) || (self.sees("-") && self.sees_number_at(1)) {
            self.number_literal()?
        } else if self.sees_interval_literal() {
            self.interval_literal()?
        } else if self.sees("x") && self.sees_string_at(1) {
            self.binary_literal()?
        } else if self.sees_any_at(0, DATETIME_TYPES) && self.sees_string_at(1) {
            Expr::Typed(self.data_type()?, self.string_literal()?)
        } else if let Some(truth) = self.eat_choice(&[("true", true), ("false", false)]) {
            Expr::boolean(truth)
        } else if self.eat("null") {
            Expr::null()
        } else {
            return Ok(None);
        };
        Ok(Some(literal))
    }

    fn sees_number_at(&self, ahead: usize) -> bool {
        matches!(self.peek(ahead), Token::Number(..))
    }

    fn number_literal(&mut self) -> Result<Expr> {
        let sign = if self.eat("-") { "-" } else { "" };
        let Token::Number(digits, suffix) = self.peek(0) else {
            return Err(self.expected("a number"));
        };
        let text = format!("{sign}{digits}");
        let Some(literal) = typed_number(&text, suffix) else {
            let message = format!("The number {text:.60}{suffix} does not fit its type.");
            return Err(self.error("INVALID_NUMERIC_LITERAL_RANGE", &message));
        };
        self.advance();
        Ok(literal)
    }

    /// `X'0F1A'`. With an odd number of digits, the first is a byte by itself.
    fn binary_literal(&mut self) -> Result<Expr> {
        self.expect("x")?;
        let text = self.string_literal()?;
        let digits: Option<Vec<u32>> = text.chars().map(|digit| digit.to_digit(16)).collect();
        let Some(digits) = digits else {
            return Err(
                self.error("INVALID_TYPED_LITERAL", "Only hexadecimal digits may follow X.")
            );
        };
        let byte_of = |pair: &[u32]| pair.iter().fold(0, |high, low| high * 16 + *low as u8);
        let bytes = digits.rchunks(2).rev().map(byte_of).collect();
        Ok(Expr::Literal(Value::Bytes(bytes), Type::Binary))
    }

    /// Whether `INTERVAL` comes next as a keyword. In `interval - 1` it names a column.
    fn sees_interval_literal(&self) -> bool {
        let sees_amount_at = |ahead| self.sees_string_at(ahead) || self.sees_number_at(ahead);
        let has_signed_term =
            self.sees_any_at(1, SIGNS) && sees_amount_at(2) && self.sees_identifier_at(3);
        self.sees("interval") && (sees_amount_at(1) || has_signed_term)
    }

    fn interval_literal(&mut self) -> Result<Expr> {
        self.expect("interval")?;
        let Some((value, ty)) = self.interval_value()? else {
            let message = "This interval is malformed or too long, or mixes years or months with smaller units.";
            return Err(self.error("INVALID_INTERVAL_FORMAT", message));
        };
        Ok(Expr::Literal(value, ty))
    }

    /// Reads `'1 day 2 hours'`, `'1 2:03' DAY TO MINUTE` or `1 DAY 2 HOURS`. It gives `None` if
    /// the amounts make no interval.
    fn interval_value(&mut self) -> Result<Option<(Value, Type)>> {
        let Some(first) = self.eat_interval_amount() else {
            // No unit follows, so the units are inside the string.
            self.eat_any(SIGNS);
            let (Token::String(text) | Token::Number(text, _)) = self.peek(0).clone() else {
                return Ok(None);
            };
            self.advance();
            return Ok(Units::parse(&text).and_then(|units| units.literal()));
        };
        if self.sees_at(1, "to") {
            let ty = self.interval_fields()?;
            return Ok(parse_span(&first.amount, &ty).map(|span| (span.into(), ty)));
        }
        let mut units = Units::default();
        let mut is_valid = true;
        let mut next = Some(first);
        while let Some(term) = next {
            is_valid = is_valid && units.add(&term.amount, &term.unit).is_some();
            self.advance();
            next = self.eat_interval_amount();
        }
        Ok(if is_valid { units.literal() } else { None })
    }

    /// If an amount and a unit come next, it eats the amount and leaves the cursor at the unit.
    fn eat_interval_amount(&mut self) -> Option<IntervalTerm> {
        let amount_at = usize::from(self.sees_any_at(0, SIGNS));
        let (Token::String(amount) | Token::Number(amount, _)) = self.peek(amount_at) else {
            return None;
        };
        let unit = match self.peek(amount_at + 1) {
            Token::Word(unit) if Units::is_unit(unit) => unit.clone(),
            _ => return None,
        };
        let amount = match (self.sees("-"), amount.strip_prefix('-')) {
            (true, Some(positive)) => positive.to_owned(),
            (true, None) => format!("-{amount}"),
            (false, _) => amount.clone(),
        };
        self.cursor += amount_at + 1;
        Some(IntervalTerm { amount, unit })
    }
}

/// The literal for a number with this type suffix, or `None` if it is out of the type's range.
fn typed_number(text: &str, suffix: &str) -> Option<Expr> {
    let integer = |ty: Type| {
        let number: i64 = text.parse().ok()?;
        ty.fits(number).then(|| Expr::Literal(number.into(), ty))
    };
    let double = || text.parse::<f64>().ok().filter(|number| number.is_finite());
    match suffix {
        "Y" => integer(Type::Byte),
        "S" => integer(Type::Short),
        "L" => integer(Type::Long),
        "F" if double()?.abs() > f32::MAX.into() => None,
        "F" => Some(Expr::Literal(f64::from(text.parse::<f32>().ok()?).into(), Type::Float)),
        "BD" => Expr::decimal(text),
        _ if suffix == "D" || text.contains(['e', 'E']) => double().map(Expr::double),
        // Without a suffix it takes the first of these types that holds it.
        _ => integer(Type::Int).or_else(|| integer(Type::Long)).or_else(|| Expr::decimal(text)),
    }
}

impl Expr {
    /// A `DECIMAL` literal with just the precision and scale that `text` needs. It is `None` if
    /// `text` is not a number, or needs more than 38 digits.
    pub fn decimal(text: &str) -> Option<Self> {
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let mut unscaled: i128 = format!("{whole}{fraction}").parse().ok()?;
        let scale = (fraction.len() as i64).checked_sub(exponent.parse().ok()?)?;
        // A scale cannot be negative, so `1e3` becomes 1000.
        if scale < 0 {
            let zeros = u32::try_from(scale.unsigned_abs()).ok()?;
            unscaled = unscaled.checked_mul(10_i128.checked_pow(zeros)?)?;
        }
        let scale = u8::try_from(scale.max(0)).ok()?;
        let digits = unscaled.unsigned_abs().checked_ilog10().map_or(1, |log| log as u8 + 1);
        let precision = digits.max(scale);
        (precision <= MAX_PRECISION)
            .then(|| Self::Literal(unscaled.into(), Type::Decimal(precision, scale)))
    }
}
