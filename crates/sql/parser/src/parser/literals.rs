//! Numbers, intervals, and text with a type before it.

use firesteel_types::interval::{Units, parse_span};
use firesteel_types::{MAX_PRECISION, Result, Type, Value};

use super::Parser;
use crate::ast::Expr;
use crate::lexer::Token;

impl Parser<'_> {
    pub(super) fn literal(&mut self) -> Result<Option<Expr>> {
        let is_text = |ahead| matches!(self.peek(ahead), Token::Text(_));
        let is_number = |ahead| matches!(self.peek(ahead), Token::Number(..));
        let is_amount = |ahead| is_text(ahead) || is_number(ahead);
        Ok(Some(if is_text(0) {
            Expr::text(self.text()?)
        } else if is_number(0) || (self.sees("-") && is_number(1)) {
            self.number()?
        } else if self.sees("interval")
            && (is_amount(1)
                || (self.sees_one_of(1, "+ -") && is_amount(2) && self.is_identifier(3)))
        {
            self.interval()?
        } else if self.sees("x") && is_text(1) {
            self.binary()?
        } else if self.sees_one_of(0, "date timestamp timestamp_ltz timestamp_ntz time")
            && is_text(1)
        {
            Expr::Typed(self.data_type()?, self.text()?)
        } else if let Some(word) = self.eat_one_of("true false null") {
            word.parse().map_or(Expr::null(), Expr::boolean)
        } else {
            return Ok(None);
        }))
    }

    fn number(&mut self) -> Result<Expr> {
        let sign = if self.eat("-") { "-" } else { "" };
        let Token::Number(digits, suffix) = self.peek(0) else {
            return Err(self.expected("a number"));
        };
        let text = format!("{sign}{digits}");
        let whole = |ty: Type| {
            let number = text.parse::<i64>().ok()?;
            ty.fits(number).then(|| Expr::Literal(number.into(), ty))
        };
        let finite = |number: Option<f64>, ty| {
            number.filter(|it| it.is_finite()).map(|it| Expr::Literal(it.into(), ty))
        };
        let literal = match &**suffix {
            "Y" => whole(Type::Byte),
            "S" => whole(Type::Short),
            "L" => whole(Type::Long),
            "F" => {
                let fits = text.parse::<f64>().is_ok_and(|it| it.abs() <= f32::MAX.into());
                finite(text.parse::<f32>().ok().filter(|_| fits).map(f64::from), Type::Float)
            }
            "BD" => Expr::decimal(&text),
            other if other == "D" || text.contains(['e', 'E']) => {
                finite(text.parse().ok(), Type::Double)
            }
            _ => whole(Type::Int).or_else(|| whole(Type::Long)).or_else(|| Expr::decimal(&text)),
        };
        let message = format!("The number {text:.60}{suffix} does not fit its type.");
        let literal =
            literal.ok_or_else(|| self.error("INVALID_NUMERIC_LITERAL_RANGE", &message))?;
        self.at += 1;
        Ok(literal)
    }

    fn binary(&mut self) -> Result<Expr> {
        self.expect("x")?;
        let text = self.text()?;
        let digits: Option<Vec<u32>> = text.chars().map(|digit| digit.to_digit(16)).collect();
        let digits = digits.ok_or_else(|| {
            self.error("INVALID_TYPED_LITERAL", "Only hexadecimal digits may follow X.")
        })?;
        let byte = |pair: &[u32]| pair.iter().fold(0, |high, low| high * 16 + *low as u8);
        Ok(Expr::Literal(Value::Bytes(digits.rchunks(2).rev().map(byte).collect()), Type::Binary))
    }

    fn interval(&mut self) -> Result<Expr> {
        self.expect("interval")?;
        let (mut units, mut is_first) = (Some(Units::default()), true);
        let literal = loop {
            let signs = usize::from(self.sees_one_of(0, "+ -"));
            let (Token::Text(amount) | Token::Number(amount, _)) = self.peek(signs).clone() else {
                break units.and_then(|it| it.literal());
            };
            let unit = match self.peek(signs + 1) {
                Token::Word(unit) if Units::is_unit(unit) => unit.clone(),
                _ if is_first => {
                    self.at += signs + 1;
                    break Units::parse(&amount).and_then(|it| it.literal());
                }
                _ => break units.and_then(|it| it.literal()),
            };
            let amount = match (self.sees("-"), amount.strip_prefix('-')) {
                (true, Some(positive)) => positive.to_owned(),
                (true, None) => format!("-{amount}"),
                (false, _) => amount,
            };
            self.at += signs + 1;
            if is_first && self.is_at(1, "to") {
                let ty = self.span_units()?;
                break parse_span(&amount, &ty).map(|span| (span.into(), ty));
            }
            units = units.and_then(|mut units| units.add(&amount, &unit).map(|()| units));
            (self.at, is_first) = (self.at + 1, false);
        };
        let message =
            "This interval is malformed or too long, or mixes years or months with smaller units.";
        literal
            .map(|(value, ty)| Expr::Literal(value, ty))
            .ok_or_else(|| self.error("INVALID_INTERVAL_FORMAT", message))
    }
}

impl Expr {
    /// The literal with just the digits of `text`. None if there are more than 38.
    pub fn decimal(text: &str) -> Option<Self> {
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let scale = (fraction.len() as i64).checked_sub(exponent.parse().ok()?)?;
        let zeros = 10_i128.checked_pow(u32::try_from(scale.min(0).unsigned_abs()).ok()?)?;
        let unscaled = format!("{whole}{fraction}").parse::<i128>().ok()?.checked_mul(zeros)?;
        let scale = u8::try_from(scale.max(0)).ok()?;
        let precision =
            scale.max(unscaled.unsigned_abs().checked_ilog10().map_or(1, |log| log as u8 + 1));
        (precision <= MAX_PRECISION)
            .then(|| Self::Literal(unscaled.into(), Type::Decimal(precision, scale)))
    }
}
