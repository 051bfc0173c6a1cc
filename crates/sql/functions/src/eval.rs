//! Evaluates an expression over a batch of rows.
//!
//! Evaluation goes up the tree, and each node makes a whole column. A column has a row for each of
//! the batch's, or just one row if it is a *constant*, which is the same for all.
//!
//! Spark goes row by row instead, and skips whatever a row does not need: the other branches of a
//! `CASE`, or the right side of a false `AND`. So an error on such a row must not count. Most of
//! this file follows one plan for that: compute everything for all rows, which is quickest, and
//! only if that fails work out which rows needed it.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, UInt32Array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{and_kleene, or_kleene};
use firesteel_types::{Error, Result, Value, with_stack};
use foldhash::HashMap;

use crate::kernel::{Call, NULL_PICK, take_picks};
use crate::layouts::{Dictionary, as_dictionary, is_standard, to_standard, with_null_as_a_value};
use crate::random::XorShift;
use crate::{
    Attribute, ColumnId, Expr, ExprKind, build, cast, nulls, physical, repeat, sizes, value_at,
};

/// Copying a failed column into its readers could double an expression at each step of a chain.
const LARGEST_RECOMPUTED: usize = 10_000;
/// Copies of an expression have new addresses, so their literals could otherwise pile up.
const MOST_KEPT_LITERALS: usize = 1024;

/// The partition that is being evaluated, and what expressions keep between its batches.
#[derive(Default)]
pub struct Place {
    pub(crate) partition: usize,
    /// For each volatile call, by its address: its generator, and how many rows it has seen.
    pub(crate) progress: RefCell<HashMap<usize, (XorShift, i64)>>,
    /// The array of each nested literal, by the literal's address. The literal is kept too, since
    /// another expression may later have that address.
    literals: RefCell<HashMap<usize, (Expr, ArrayRef)>>,
    /// Fails once the work has been cancelled.
    check: Option<fn() -> Result<()>>,
}

impl Place {
    /// The start of a partition. Long loops call `check` as they go, and stop when it fails.
    pub fn new(partition: usize, check: fn() -> Result<()>) -> Self {
        Self { partition, check: Some(check), ..Self::default() }
    }

    pub(crate) fn check_cancelled(&self) -> Result<()> {
        self.check.map_or(Ok(()), |check| check())
    }

    /// A literal as an array of one row. That of a map or an array is built once for a partition.
    fn literal(&self, literal: &Expr, value: &Value) -> Result<ArrayRef> {
        if !literal.ty.is_nested() {
            return build(&literal.ty, vec![value.clone()]);
        }
        let address = std::ptr::from_ref(literal).addr();
        let mut literals = self.literals.borrow_mut();
        if let Some((_, array)) = literals.get(&address).filter(|(known, _)| known == literal) {
            return Ok(array.clone());
        }
        let array = build(&literal.ty, vec![value.clone()])?;
        if literals.len() >= MOST_KEPT_LITERALS {
            literals.clear();
        }
        literals.insert(address, (literal.clone(), array.clone()));
        Ok(array)
    }
}

/// The columns of one batch, by their ids, over which expressions are evaluated.
pub struct Frame<'a> {
    /// They may have any of the [layouts](crate::layouts). A result always has the standard one.
    columns: HashMap<ColumnId, ArrayRef>,
    /// Those that have been put in the standard layout, in case they are read again.
    decoded: RefCell<HashMap<ColumnId, ArrayRef>>,
    /// Whether one of the columns is a dictionary.
    has_dictionary: bool,
    pub(crate) rows: usize,
    pub(crate) place: &'a Place,
}

impl Expr {
    /// The value of an expression that reads no column.
    pub fn evaluate_once(&self) -> Result<Value> {
        Ok(value_at(&self.evaluate_to_array()?, 0))
    }

    /// The same, as an array of one row.
    pub fn evaluate_to_array(&self) -> Result<ArrayRef> {
        Frame::new(&[], &[], 1, &Place::default()).evaluate(self)
    }
}

impl<'a> Frame<'a> {
    /// A frame in which each of `attrs` names the column at the same position.
    pub fn new(attrs: &[Attribute], columns: &[ArrayRef], rows: usize, place: &'a Place) -> Self {
        Self {
            columns: attrs.iter().map(|attr| attr.id).zip(columns.iter().cloned()).collect(),
            decoded: RefCell::default(),
            has_dictionary: columns.iter().any(|column| as_dictionary(column).is_some()),
            rows,
            place,
        }
    }

    /// Adds a column, which later expressions may read.
    pub fn insert(&mut self, attr: &Attribute, column: ArrayRef) {
        self.decoded.get_mut().remove(&attr.id);
        self.columns.insert(attr.id, column);
    }

    /// Computes columns, each of which may read those before it.
    ///
    /// One that fails is forgiven if it is not among the `results`, and is then computed again
    /// wherever it is read. So `CASE WHEN is_number THEN n END` guards a column `n` that is a cast,
    /// as it does once Spark has merged the two projections.
    pub fn extend(&mut self, columns: &[(Attribute, Expr)], results: &[Attribute]) -> Result<()> {
        let mut failed = HashMap::<ColumnId, (Expr, Error)>::default();
        for (attr, written) in columns {
            let mut expr = Cow::Borrowed(written);
            if !failed.is_empty() && written.reads(|it| failed.contains_key(&it.id)) {
                let mut cause = None;
                expr.to_mut().replace(&mut |part| {
                    let (definition, error) = failed.get(&part.attr()?.id)?;
                    cause = Some(error.clone());
                    Some(definition.clone())
                });
                // A random function's state goes by its address, which a copy does not share.
                if expr.is_volatile() || expr.size() > LARGEST_RECOMPUTED {
                    return Err(cause.expect("it reads a column that failed"));
                }
            }
            match self.column(&expr) {
                Ok(column) => self.insert(attr, column),
                Err(error) if results.contains(attr) || sizes::is_too_large(&error) => {
                    return Err(error);
                }
                Err(error) => _ = failed.insert(attr.id, (expr.into_owned(), error)),
            }
        }
        Ok(())
    }

    /// A column as it was given, in any layout. It panics if the frame has none with that id.
    pub fn get(&self, attr: &Attribute) -> &ArrayRef {
        self.columns.get(&attr.id).unwrap_or_else(|| panic!("the plan has lost its column {attr}"))
    }

    /// Evaluates an expression, to a column with a row for each of the frame's.
    pub fn column(&self, expr: &Expr) -> Result<ArrayRef> {
        self.expanded(&self.evaluate(expr)?)
    }

    /// Gives a constant a row for each of the frame's.
    fn expanded(&self, column: &ArrayRef) -> Result<ArrayRef> {
        if column.len() != self.rows {
            sizes::check_merged(std::slice::from_ref(column), self.rows)?;
        }
        repeat(column, self.rows)
    }

    /// The rows for which a condition is true.
    pub fn matches(&self, condition: &Expr) -> Result<BooleanBuffer> {
        match self.column(condition) {
            Err(error) if sizes::is_too_large(&error) && self.rows > 1 => {
                let half = self.rows / 2;
                let first = self.slice(0, half).matches(condition)?;
                let second = self.slice(half, self.rows - half).matches(condition)?;
                Ok(first.iter().chain(&second).collect())
            }
            verdicts => Ok(rows_with(verdicts?.as_boolean(), true)),
        }
    }

    fn slice(&self, start: usize, rows: usize) -> Self {
        let columns = self.columns.iter().map(|(id, column)| (*id, column.slice(start, rows)));
        self.with_columns(columns.collect(), rows)
    }

    fn with_columns(&self, columns: HashMap<ColumnId, ArrayRef>, rows: usize) -> Self {
        Self { columns, decoded: RefCell::default(), rows, ..*self }
    }

    fn standard_column(&self, attr: &Attribute) -> Result<ArrayRef> {
        let column = self.get(attr);
        if is_standard(column.data_type()) {
            return Ok(column.clone());
        }
        Ok(match self.decoded.borrow_mut().entry(attr.id) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(unknown) => unknown.insert(to_standard(column)?).clone(),
        })
    }

    /// Some of its rows, with the columns that `expr` reads.
    pub(crate) fn select(&self, rows: &UInt32Array, expr: &Expr) -> Result<Self> {
        let column = |attr: &Attribute| {
            let all = self.columns.get(&attr.id)?;
            Some(sizes::take(all, rows, rows.len()).map(|some| (attr.id, some)))
        };
        let columns = expr.attrs().iter().filter_map(column).collect::<Result<_>>()?;
        Ok(self.with_columns(columns, rows.len()))
    }

    /// Evaluates an expression, to a column that may be a constant.
    pub(crate) fn evaluate(&self, expr: &Expr) -> Result<ArrayRef> {
        if self.rows == 0 {
            return Ok(nulls(&expr.ty, 0));
        }
        if let Some(results) = self.evaluate_on_dictionary(expr)? {
            return Ok(results);
        }
        let results = with_stack(|| self.evaluate_each_row(expr))?;
        debug_assert!(
            *results.data_type() == physical(&expr.ty) || matches!(expr.kind, ExprKind::Lambda(_)),
            "{expr} has the layout {}",
            results.data_type()
        );
        Ok(results)
    }

    /// Computes a function of one dictionary column for its values, and not for every row.
    ///
    /// It gives `None` if that would save little, or if a value fails. No row may have that value.
    fn evaluate_on_dictionary(&self, expr: &Expr) -> Result<Option<ArrayRef>> {
        if !self.has_dictionary || expr.args.is_empty() {
            return Ok(None);
        }
        let Some((column, dictionary)) = self.only_dictionary_in(expr) else { return Ok(None) };
        let (keys, values) = with_null_as_a_value(dictionary)?;
        let frame = Self::new(&[column], std::slice::from_ref(&values), values.len(), self.place);
        match frame.evaluate(expr) {
            Ok(constant) if constant.len() == 1 => Ok(Some(constant)),
            Ok(results) => sizes::take(&results, &keys, self.rows).map(Some),
            Err(_) => Ok(None),
        }
    }

    /// The one column that `expr` depends on, if that is a dictionary with few values.
    fn only_dictionary_in(&self, expr: &Expr) -> Option<(Attribute, &Dictionary)> {
        let mut only: Option<(Attribute, &Dictionary)> = None;
        let depends_on_more = expr.has(&mut |part| match &part.kind {
            ExprKind::Call(function, _) => function.is_volatile(),
            ExprKind::Column(column) if only.is_none() => {
                let dictionary = self.find(column).and_then(|array| as_dictionary(array));
                let is_small =
                    |dictionary: &&Dictionary| dictionary.values().len() * 2 <= self.rows;
                only = dictionary.filter(is_small).map(|dictionary| (column.clone(), dictionary));
                only.is_none()
            }
            ExprKind::Column(column) => only.as_ref().is_some_and(|(known, _)| known != column),
            _ => false,
        });
        only.filter(|_| !depends_on_more)
    }

    /// Evaluates an expression's outermost step in the ordinary way.
    fn evaluate_each_row(&self, expr: &Expr) -> Result<ArrayRef> {
        match &expr.kind {
            ExprKind::Column(attr) => self.standard_column(attr),
            ExprKind::Literal(value) => self.place.literal(expr, value),
            ExprKind::Call(_, env) => {
                let mut args = Vec::with_capacity(expr.args.len());
                for arg in &expr.args {
                    match self.evaluate(arg) {
                        Ok(column) => args.push(column),
                        Err(error) if sizes::is_too_large(&error) && self.rows > 1 => {
                            return Err(error);
                        }
                        Err(error) => return self.call_where_undecided(expr, args, error),
                    }
                }
                self.call(expr, args).map_err(|error| error.raised_by(&env.origin))
            }
            ExprKind::Cast(env) => {
                cast::cast(&self.evaluate(&expr.args[0])?, &expr.args[0].ty, &expr.ty, env)
                    .map_err(|error| error.raised_by(&env.origin))
            }
            ExprKind::And | ExprKind::Or => self.logic(&expr.args, expr.kind == ExprKind::Or),
            ExprKind::Case | ExprKind::Coalesce => self.choose(expr),
            ExprKind::In(keys) => match self.evaluate(&expr.args[0]) {
                Ok(values) => Ok(Arc::new(keys.test(&values)?) as ArrayRef),
                Err(_) if keys.is_optional => Ok(all_true()),
                Err(error) => Err(error),
            },
            ExprKind::Advisory => Ok(self.evaluate(&expr.args[0]).unwrap_or_else(|_| all_true())),
            ExprKind::Lambda(_) => Ok(nulls(&expr.ty, 1)),
            ExprKind::Let(variable) => self.with_variable(variable, &expr.args[0], &expr.args[1]),
            ExprKind::Aggregate { .. } | ExprKind::Window(_) => {
                unreachable!("{expr} should have become an operator")
            }
            // A table's estimate may try these on its partitions before they have been found.
            ExprKind::RuntimeFilter(_) => Ok(all_true()),
            ExprKind::RuntimeValue(_) => {
                Err(firesteel_types::runtime!("INTERNAL_ERROR", "{expr} is not known yet."))
            }
        }
    }

    /// Evaluates `body`, in which `variable` stands for `value`.
    fn with_variable(&self, variable: &Attribute, value: &Expr, body: &Expr) -> Result<ArrayRef> {
        let error = match self.column(value) {
            Ok(column) => {
                let mut inner = self.with_columns(HashMap::default(), self.rows);
                body.each_attr(&mut |attr| {
                    let known = if attr == variable { Some(&column) } else { self.find(attr) };
                    inner.columns.extend(known.map(|known| (attr.id, known.clone())));
                });
                return inner.evaluate(body);
            }
            Err(error) => error,
        };
        if sizes::is_too_large(&error) || starts_by_reading(body, variable) || value.is_volatile() {
            return Err(error);
        }
        // The body may guard its reads, so the value is computed again for the rows that reach them.
        let mut unshared = body.clone();
        unshared.replace(&mut |part| (part.attr() == Some(variable)).then(|| value.clone()));
        self.evaluate(&unshared)
    }

    fn find(&self, attr: &Attribute) -> Option<&ArrayRef> {
        self.columns.get(&attr.id)
    }

    /// Runs a function's kernel on arguments that have been evaluated.
    fn call(&self, expr: &Expr, args: Vec<ArrayRef>) -> Result<ArrayRef> {
        let ExprKind::Call(function, env) = &expr.kind else { unreachable!("{expr} is no call") };
        let has_lambda = expr.args.iter().any(|arg| matches!(arg.kind, ExprKind::Lambda(_)));
        let varies = has_lambda || function.is_volatile() || args.iter().any(|arg| arg.len() > 1);
        let types = expr.args.iter().map(|arg| &arg.ty).collect();
        let rows = if varies { self.rows } else { 1 };
        if function.is_variadic() {
            // The likes of `concat` and `array` copy all their arguments into one column.
            sizes::check_merged(&args, rows)?;
        }
        function.kernel()(&Call { args, types, ty: &expr.ty, rows, env, site: Some((expr, self)) })
    }

    /// The argument after `args` has failed with `error`. Spark does not compute an argument for a
    /// row whose result an earlier null has decided, so the error may not count.
    #[cold]
    fn call_where_undecided(
        &self,
        expr: &Expr,
        mut args: Vec<ArrayRef>,
        error: Error,
    ) -> Result<ArrayRef> {
        let deciding = match expr.function() {
            // Only the field that is taken from a new struct matters.
            "__field" if expr.args[0].function() == "named_struct" => {
                let at = expr.args[1].value().and_then(Value::int).ok_or(error)?;
                return self.evaluate(&expr.args[0].args[at as usize]);
            }
            _ if is_division(expr) && args.is_empty() => vec![self.evaluate(&expr.args[1])?],
            _ if is_division(expr) => return Err(error),
            // A null decides nothing for these, or Spark computes all their arguments anyway.
            "greatest" | "least" | "elt" | "map_concat" | "concat" => return Err(error),
            _ => args.clone(),
        };
        let is_present = |column: &ArrayRef, row: usize| column.is_valid(row.min(column.len() - 1));
        let undecided = BooleanBuffer::collect_bool(self.rows, |row| {
            deciding.iter().all(|it| is_present(it, row))
        });
        if undecided.count_set_bits() == self.rows {
            return Err(error);
        }
        for arg in &expr.args[args.len()..] {
            args.push(self.evaluate(arg).or_else(|_| self.evaluate_only(&undecided, arg))?);
        }
        let result = self.call(expr, args)?;
        // If the function gave a value in spite of a null, then it did need the argument.
        let is_decided = (!&undecided).set_indices().all(|row| !is_present(&result, row));
        if is_decided { Ok(result) } else { Err(error) }
    }

    /// Evaluates an expression for the `wanted` rows, and gives null for the others.
    fn evaluate_only(&self, wanted: &BooleanBuffer, expr: &Expr) -> Result<ArrayRef> {
        if wanted.count_set_bits() == self.rows {
            return self.column(expr);
        }
        let rows = UInt32Array::from_iter_values(wanted.set_indices_u32());
        let values = self.select(&rows, expr)?.column(expr)?;
        let mut picks = vec![NULL_PICK; self.rows];
        wanted.set_indices().zip(0..).for_each(|(row, position)| picks[row] = position);
        take_picks(&values, picks, self.rows)
    }

    /// `AND` or `OR`. A row is decided once a condition has the `decisive` value for it.
    ///
    /// A condition runs on all rows, which is quicker. Only if that fails does it skip the rows
    /// that are decided already.
    fn logic(&self, conditions: &[Expr], decisive: bool) -> Result<ArrayRef> {
        if conditions.iter().any(|it| it.value() == Some(&Value::Bool(decisive))) {
            return Ok(Arc::new(BooleanArray::from(vec![decisive])));
        }
        let mut outcome = self.column(&conditions[0])?.as_boolean().clone();
        for condition in &conditions[1..] {
            let undecided = !&rows_with(&outcome, decisive);
            if undecided.count_set_bits() == 0 {
                break;
            }
            let next = match (!condition.is_volatile()).then(|| self.column(condition)) {
                Some(Ok(flags)) => flags,
                Some(Err(error)) if undecided.count_set_bits() == self.rows => return Err(error),
                _ => self.evaluate_only(&undecided, condition)?,
            };
            outcome = if decisive { or_kleene } else { and_kleene }(&outcome, next.as_boolean())?;
        }
        Ok(Arc::new(outcome))
    }
}

/// Whether every row reads `variable` before anything could guard that read.
fn starts_by_reading(expr: &Expr, variable: &Attribute) -> bool {
    let mut first = expr;
    loop {
        first = match (&first.kind, &first.args[..]) {
            (ExprKind::Column(attr), _) => return attr == variable,
            (_, [_, divisor]) if is_division(first) => divisor,
            (ExprKind::Advisory | ExprKind::Lambda(_), _) | (_, []) => return false,
            (_, [arg, ..]) => arg,
        };
    }
}

/// Spark computes a divisor first, and skips the dividend where that is null.
fn is_division(expr: &Expr) -> bool {
    matches!(expr.function(), "__/" | "__%" | "__div" | "__pmod")
}

fn all_true() -> ArrayRef {
    Arc::new(BooleanArray::from(vec![true]))
}

/// The rows whose flag is `wanted`, and so not null.
pub(crate) fn rows_with(flags: &BooleanArray, wanted: bool) -> BooleanBuffer {
    let rows = if wanted { flags.values().clone() } else { !flags.values() };
    flags.nulls().map_or_else(|| rows.clone(), |nulls| &rows & nulls.inner())
}
