//! Lets a function be written for one row, and compiles it into a loop over arrays.
//!
//! A *kernel* computes one function for a whole batch. It gets a [`Call`], and most kernels hand
//! that a closure over one row's values:
//!
//! | Method | The closure | Example |
//! |---|---|---|
//! | [`map`](Call::map) | returns the row's result | `c.map(\|x: f64\| x.sqrt())` |
//! | [`write`](Call::write) | appends text or bytes | `c.write(\|out: &mut Vec<u8>, s: &str\| out.push_str(s.trim()))` |
//! | [`pick`](Call::pick) | chooses the elements of an array | `c.pick(values, \|out: &mut Picks, all: Elements\| out.extend(all.rev()))` |
//!
//! The types of its parameters say how the arguments are read; [`inputs`] lists them. A null
//! argument gives null without a call, unless its parameter is an `Option`. The closure may return
//! an `Option` to give null, or a `Result` to fail. ANSI mode and the `try_` functions decide
//! whether a failure is raised or becomes null, so a kernel need not ask.
//!
//! Arithmetic is too cheap to afford those checks on every row, and tries [`vectorized`] first.

mod inputs;
mod outputs;
mod vectorized;

use arrow::array::{ArrayRef, UInt32Array};
use firesteel_parser::ast::Mode;
use firesteel_types::{Error, ErrorKind, Result, Type, Value};

pub(crate) use self::inputs::{AppendingBody, Body, Elements, Input, Pieces, Reader};
use self::outputs::{Column, Growing};
pub(crate) use self::outputs::{
    Items, NULL_PICK, Native, Outcome, Output, Picks, Ragged, Texts, flags_of, take_picks,
};
use crate::calendar::Zone;
use crate::sizes::{self, is_too_large, too_large};
use crate::{Env, Expr, ExprKind, Frame, repeat, value_at};

/// A row of text or arrays can take long, so a loop over such rows is cancelled this finely.
const ROWS_BETWEEN_CHECKS: usize = 64;

/// Computes a function for every row of a batch.
pub(crate) type Kernel = fn(&Call<'_>) -> Result<ArrayRef>;

/// One use of a function on one batch.
pub(crate) struct Call<'a> {
    /// The arguments. Each has `rows` rows, or one if it is constant.
    pub(crate) args: Vec<ArrayRef>,
    /// The arguments' types.
    pub(crate) types: Vec<&'a Type>,
    /// The result's type.
    pub(crate) ty: &'a Type,
    /// How many rows the result must have.
    pub(crate) rows: usize,
    pub(crate) env: &'a Env,
    /// The expression that makes the call, and the columns in its scope. A cast has neither.
    pub(crate) site: Option<(&'a Expr, &'a Frame<'a>)>,
}

impl Call<'_> {
    /// Makes a column of what `body` returns for each row's arguments.
    #[inline]
    pub(crate) fn map<'s, A>(&'s self, body: impl Body<'s, A>) -> Result<ArrayRef> {
        body.run(self)
    }

    /// Makes a column of what `body` returns for each row's number.
    #[inline]
    pub(crate) fn fill<R: Output>(
        &self,
        mut body: impl FnMut(usize) -> Option<R>,
    ) -> Result<ArrayRef> {
        let mut column = R::Column::new(self.rows);
        self.each_row(&mut column, |row, column| body(row).push_to(column))?;
        column.finish(self.ty)
    }

    /// Makes a column of the text or bytes that `body` appends for each row's arguments.
    #[inline]
    pub(crate) fn write<'s, A>(
        &'s self,
        body: impl AppendingBody<'s, Vec<u8>, A>,
    ) -> Result<ArrayRef> {
        body.run(self)?.finish(self.ty)
    }

    /// Makes a column of the text or bytes that `body` appends for each row's number.
    #[inline]
    pub(crate) fn write_rows<R: Outcome>(
        &self,
        body: impl FnMut(usize, &mut Vec<u8>) -> R,
    ) -> Result<ArrayRef> {
        self.append_rows(body)?.finish(self.ty)
    }

    /// Makes a column of arrays. For each row, `body` appends the positions in `values` of the
    /// elements that it wants.
    #[inline]
    pub(crate) fn pick<'s, A>(
        &'s self,
        values: &ArrayRef,
        body: impl AppendingBody<'s, Picks, A>,
    ) -> Result<ArrayRef> {
        body.run(self)?.into_lists(|picks| take_picks(values, picks, self.rows))
    }

    /// Collects whatever items `body` appends for each row's arguments.
    #[inline]
    pub(crate) fn append<'s, B: Items, A>(
        &'s self,
        body: impl AppendingBody<'s, B, A>,
    ) -> Result<Ragged<B>> {
        body.run(self)
    }

    /// Collects whatever items `body` appends for each row's number.
    #[inline]
    pub(crate) fn append_rows<B: Items, R: Outcome>(
        &self,
        mut body: impl FnMut(usize, &mut B) -> R,
    ) -> Result<Ragged<B>> {
        let mut column = Ragged::<B>::for_rows(self.rows);
        self.each_row(&mut column, |row, column| {
            if body(row, &mut column.items).into_presence()? {
                column.end_row();
            } else {
                column.push_null();
            }
            Ok(())
        })?;
        Ok(column)
    }

    /// For any number of arguments of any type, nulls included. It allocates for every row.
    pub(crate) fn map_all(
        &self,
        mut body: impl FnMut(Vec<Value>) -> Result<Value>,
    ) -> Result<ArrayRef> {
        self.fill(|row| {
            Some(body(self.args.iter().map(|arg| value_at(arg, row.min(arg.len() - 1))).collect()))
        })
    }

    /// The same, but a null argument gives null.
    pub(crate) fn map_present(
        &self,
        mut body: impl FnMut(Vec<Value>) -> Result<Value>,
    ) -> Result<ArrayRef> {
        self.map_all(
            |values| if values.iter().any(Value::is_null) { Ok(Value::Null) } else { body(values) },
        )
    }

    /// The loop behind all the others. It watches for cancellation, for a column that grows too
    /// large, and for errors that should become nulls.
    #[inline]
    fn each_row<C: Growing>(
        &self,
        column: &mut C,
        mut push_row: impl FnMut(usize, &mut C) -> Result<()>,
    ) -> Result<()> {
        // Only an expression's caller knows to try again with fewer rows.
        let most_bytes = self.site.map_or(usize::MAX, |_| sizes::most_bytes_for(self.rows));
        let stride = self.rows_between_checks();
        for start in (0..self.rows).step_by(stride) {
            self.check_cancelled()?;
            for row in start..self.rows.min(start + stride) {
                if column.bytes() > most_bytes {
                    return Err(too_large());
                }
                if let Err(error) = push_row(row, column) {
                    self.forgive(error)?;
                    column.push_null();
                }
            }
        }
        Ok(())
    }

    fn rows_between_checks(&self) -> usize {
        let may_be_slow =
            self.ty.is_nested() || self.args.iter().any(|arg| sizes::is_variable(arg.data_type()));
        if may_be_slow { ROWS_BETWEEN_CHECKS } else { self.rows.max(1) }
    }

    /// Fails if the query has been cancelled.
    pub(crate) fn check_cancelled(&self) -> Result<()> {
        self.site.map_or(Ok(()), |(_, frame)| frame.place.check_cancelled())
    }

    /// Succeeds if the call's mode turns this error into a null.
    #[cold]
    fn forgive(&self, error: Error) -> Result<()> {
        match (self.env.mode, error.kind()) {
            // A null must come from the data, and not from a limit of ours.
            _ if is_too_large(&error) => Err(error),
            (Mode::Try, ErrorKind::Runtime | ErrorKind::Invalid)
            | (Mode::Legacy, ErrorKind::Invalid) => Ok(()),
            _ => Err(with_ansi_setting(error)),
        }
    }

    /// The result for a value that may be invalid, which is an error only in ANSI mode.
    ///
    /// Returning the error would give the same. This saves writing a message that nobody reads,
    /// which matters where `try_cast` meets dirty data.
    #[inline]
    pub(crate) fn valid_or<T>(
        &self,
        value: Option<T>,
        error: impl FnOnce() -> Error,
    ) -> Result<Option<T>> {
        if value.is_none() && self.env.mode == Mode::Ansi { Err(error()) } else { Ok(value) }
    }

    /// Whether ANSI mode is off, so that integers wrap around.
    pub(crate) fn is_legacy(&self) -> bool {
        self.env.mode == Mode::Legacy
    }

    /// An argument with a row for each of the result's, even if it is constant.
    pub(crate) fn full(&self, at: usize) -> Result<ArrayRef> {
        if self.args[at].len() != self.rows {
            sizes::check_merged(&self.args[at..=at], self.rows)?;
        }
        repeat(&self.args[at], self.rows)
    }

    /// The value of an argument that the function demands be constant.
    pub(crate) fn constant(&self, at: usize) -> Value {
        value_at(&self.args[at], 0)
    }

    /// An argument's text, if that is the same for every row and is not null.
    pub(crate) fn constant_text(&self, at: usize) -> Option<&str> {
        let arg = &self.args[at];
        if arg.len() == 1 { Reader::new(arg).get(0) } else { None }
    }

    /// The same call on other arguments, for a kernel that works in steps.
    pub(crate) fn with_args(&self, args: Vec<ArrayRef>) -> Self {
        Self { args, types: self.types.clone(), ..*self }
    }

    /// The zone in which a value of `ty` has its fields.
    pub(crate) fn zone_for(&self, ty: &Type) -> Result<Zone> {
        if *ty == Type::TimestampNtz { Ok(Zone::UTC) } else { self.env.zone() }
    }

    /// The expression that makes the call, and the columns in its scope.
    pub(crate) fn site(&self) -> (&Expr, &Frame<'_>) {
        self.site.expect("only casts are called outside an expression")
    }

    /// Evaluates the lambda that is argument `at`, once for each row of `parameters`.
    ///
    /// The lambda may also read the batch's columns, so `rows` has the row of the batch that each
    /// set of parameters belongs to.
    pub(crate) fn apply(
        &self,
        at: usize,
        parameters: &[ArrayRef],
        rows: &UInt32Array,
    ) -> Result<ArrayRef> {
        match self.apply_at_once(at, parameters, rows) {
            // Each element gets a copy of the columns that the lambda reads.
            Err(error) if is_too_large(&error) && rows.len() > 1 => {
                let apply_to = |start: usize, count: usize| {
                    let some = Vec::from_iter(parameters.iter().map(|it| it.slice(start, count)));
                    self.apply(at, &some, &rows.slice(start, count))
                };
                let half = rows.len() / 2;
                sizes::concat(&[apply_to(0, half)?, apply_to(half, rows.len() - half)?], self.rows)
            }
            results => results,
        }
    }

    fn apply_at_once(
        &self,
        at: usize,
        parameters: &[ArrayRef],
        rows: &UInt32Array,
    ) -> Result<ArrayRef> {
        self.check_cancelled()?;
        let (expr, frame) = self.site();
        let lambda = &expr.args[at];
        let ExprKind::Lambda(variables) = &lambda.kind else {
            unreachable!("the signature demands a lambda")
        };
        let mut scope = frame.select(rows, lambda)?;
        for (variable, column) in variables.iter().zip(parameters) {
            scope.insert(variable, column.clone());
        }
        scope.column(&lambda.args[0])
    }
}

/// Names the setting that turns an error into a null, in the parameter that Spark has for that.
/// It is added only to errors that are raised, since a forgiven one should cost little.
fn with_ansi_setting(error: Error) -> Error {
    const SETTING: &str = "\"spark.sql.ansi.enabled\"";
    match error.class() {
        "DIVIDE_BY_ZERO" | "REMAINDER_BY_ZERO" | "ARITHMETIC_OVERFLOW" => {
            error.with("config", SETTING)
        }
        "CAST_INVALID_INPUT" | "CAST_OVERFLOW" => error.with("ansiConfig", SETTING),
        _ => error,
    }
}

/// Keeps what was prepared from the last row's text, such as a compiled pattern.
///
/// Such an argument is nearly always constant, so it is prepared once for a batch.
pub(crate) struct Memo<T> {
    prepare: fn(&str) -> Result<T>,
    text: String,
    prepared: Option<T>,
}

impl<T> Memo<T> {
    pub(crate) fn new(prepare: fn(&str) -> Result<T>) -> Self {
        Self { prepare, text: String::new(), prepared: None }
    }

    /// What `prepare` gives for this text.
    #[inline]
    pub(crate) fn get(&mut self, text: &str) -> Result<&T> {
        if self.prepared.is_none() || self.text != text {
            self.prepared = Some((self.prepare)(text)?);
            text.clone_into(&mut self.text);
        }
        Ok(self.prepared.as_ref().expect("it has just been prepared"))
    }
}
