//! Expressions, and the names that they give their columns.

use std::sync::Arc;

use firesteel_functions::{Attribute, Expr, compile_regex};
use firesteel_parser::ast::{self, Mode, PlanId};
use firesteel_plan::SortKey;
use firesteel_types::{Result, Type, Value, analysis, nearest, quote_all, unsupported, with_stack};

use super::grouping::Aggregation;
use super::hoist::Hoisted;
use super::scope::find;
use super::{Column, Resolver, Scope, names};

/// Words that are calls where no column has their name.
const BARE_FUNCTIONS: [&str; 6] =
    ["current_date", "current_timestamp", "current_user", "session_user", "user", "grouping__id"];

/// Where an expression stands, and what it has asked for besides its value.
pub(super) struct Context<'a> {
    pub(super) scope: &'a Scope,
    /// The items of the `SELECT` so far.
    pub(super) aliases: Vec<Column>,
    /// After the items, an alias comes before a column of its name.
    pub(super) prefers_aliases: bool,
    pub(super) sees_dropped: bool,
    pub(super) is_join_condition: bool,
    /// Whether a column that is on both sides of a self-join means the left side's.
    pub(super) takes_the_left_side: bool,
    pub(super) lambda_parameters: Vec<(String, Expr)>,
    pub(super) windows: &'a [(String, ast::Window)],
    pub(super) hoisted: Hoisted,
    /// None where there may be no aggregate.
    pub(super) aggregation: Option<Aggregation>,
    /// Whether this is a key or an aggregate's argument, and so is computed from the input's rows.
    pub(super) is_below: bool,
}

pub(super) struct Resolved {
    pub(super) expr: Expr,
    /// How it appears within the name of a larger expression.
    pub(super) text: String,
    /// Its name alone, if that is another.
    pub(super) name: Option<String>,
    /// The column that it only names.
    pub(super) column: Option<Column>,
    pub(super) metadata: Option<Arc<str>>,
}

impl Resolved {
    pub(super) fn new(expr: Expr, text: String) -> Self {
        Self { expr, text, name: None, column: None, metadata: None }
    }

    pub(super) fn of(column: &Column, spelling: &str) -> Self {
        Self {
            name: Some(spelling.into()),
            column: Some(column.clone()),
            metadata: column.metadata.clone(),
            ..Self::new(column.expr(), spelling.into())
        }
    }

    pub(super) fn name(&self) -> &str {
        self.name.as_deref().unwrap_or(&self.text)
    }
}

impl<'a> Context<'a> {
    pub(super) fn new(scope: &'a Scope) -> Self {
        let (aliases, lambda_parameters, hoisted) = Default::default();
        Self {
            scope,
            aliases,
            prefers_aliases: false,
            sees_dropped: false,
            is_join_condition: false,
            takes_the_left_side: false,
            lambda_parameters,
            windows: &[],
            hoisted,
            aggregation: None,
            is_below: false,
        }
    }

    pub(super) fn steps(&mut self) -> &mut Hoisted {
        match &mut self.aggregation {
            Some(aggregation) if self.is_below => &mut aggregation.below,
            _ => &mut self.hoisted,
        }
    }

    pub(super) fn column(&mut self, resolved: Resolved) -> Column {
        let (name, nullable): (Arc<str>, _) = (resolved.name().into(), resolved.expr.nullable);
        let column = resolved.column.unwrap_or_else(|| {
            Column::new(&name, self.steps().column(&name, resolved.expr), nullable)
        });
        Column { name, metadata: resolved.metadata, ..column }
    }

    pub(super) fn check_outside_lambda(&self, what: &str) -> Result<()> {
        self.lambda_parameters
            .is_empty()
            .then_some(())
            .ok_or_else(|| unsupported!("{what} inside a lambda"))
    }
}

impl Resolver<'_> {
    pub(super) fn value(&mut self, cx: &mut Context<'_>, expr: &ast::Expr) -> Result<Expr> {
        Ok(self.expr(cx, expr)?.expr)
    }

    pub(super) fn condition(&mut self, cx: &mut Context<'_>, expr: &ast::Expr) -> Result<Expr> {
        let Resolved { expr, text, .. } = self.expr(cx, expr)?;
        if !matches!(expr.ty, Type::Boolean | Type::Null) {
            return Err(analysis!(
                "DATATYPE_MISMATCH.FILTER_NOT_BOOLEAN",
                "The condition {text} is {}, not BOOLEAN.",
                expr.ty.sql()
            ));
        }
        self.b.cast(expr, &Type::Boolean)
    }

    /// An expression that reads no column.
    pub(crate) fn constant(&mut self, expr: &ast::Expr) -> Result<Expr> {
        let expr = self.value(&mut Context::new(&Scope::default()), expr)?;
        Ok(Expr::literal(self.b.constant("This value", &expr)?, expr.ty))
    }

    pub(super) fn count(&mut self, what: &str, expr: &ast::Expr) -> Result<usize> {
        let count = self.constant(expr)?;
        let number = count
            .value()
            .and_then(Value::int)
            .filter(|_| count.ty.is_integral())
            .and_then(|it| it.try_into().ok());
        number.ok_or_else(|| {
            analysis!(
                "INVALID_LIMIT_LIKE_EXPRESSION.IS_NEGATIVE",
                "{what} must be a whole number of 0 or more, not {count}."
            )
        })
    }

    /// A column to group, join or partition by.
    pub(super) fn key(&self, cx: &mut Context<'_>, resolved: Resolved) -> Result<Attribute> {
        if !resolved.expr.ty.is_orderable() {
            let (text, ty) = (resolved.text, resolved.expr.ty.sql());
            return Err(analysis!(
                "DATATYPE_MISMATCH.INVALID_ORDERING_TYPE",
                "{text} is {ty}, which cannot be sorted or grouped."
            ));
        }
        let name = resolved.name().to_owned();
        Ok(cx.steps().column(&name, self.b.key(resolved.expr)?))
    }

    pub(super) fn keys(
        &mut self,
        cx: &mut Context<'_>,
        keys: &[ast::Expr],
    ) -> Result<Vec<Attribute>> {
        self.items(cx, keys)?.into_iter().map(|key| self.key(cx, key)).collect()
    }

    pub(super) fn sort_key(&mut self, cx: &mut Context<'_>, order: &ast::Order) -> Result<SortKey> {
        let resolved = self.expr(cx, &order.expr)?;
        self.directed(cx, resolved, order.direction)
    }

    pub(super) fn directed(
        &mut self,
        cx: &mut Context<'_>,
        mut key: Resolved,
        direction: ast::Direction,
    ) -> Result<SortKey> {
        // Where nulls go says nothing of those inside a value, which are always its least.
        if key.expr.ty.is_nested()
            && key.expr.ty.is_orderable()
            && direction.nulls_first == direction.descending
        {
            key.expr = self.b.call("__ordered_bytes", [self.b.key(key.expr)?])?;
        }
        Ok(SortKey { attr: self.key(cx, key)?, direction })
    }

    pub(super) fn items(
        &mut self,
        cx: &mut Context<'_>,
        items: &[ast::Expr],
    ) -> Result<Vec<Resolved>> {
        items.iter().try_fold(Vec::new(), |mut all, item| {
            all.extend(self.item(cx, item)?);
            Ok(all)
        })
    }

    /// A star or a generator may give several columns.
    pub(super) fn item(&mut self, cx: &mut Context<'_>, item: &ast::Expr) -> Result<Vec<Resolved>> {
        let whole = |columns: Vec<&Column>| {
            Vec::from_iter(columns.into_iter().map(|it| Resolved::of(it, &it.name)))
        };
        match item {
            ast::Expr::Star { plan: Some(id), .. } => match self.session.frame(*id) {
                Some(frame) => Ok(whole(self.columns_of_frame(cx, &frame)?.iter().collect())),
                None => Ok(whole(cx.scope.of_frame(*id, None, false, self.settings())?)),
            },
            ast::Expr::Star { target, except, .. } => self.star(cx, target, except),
            ast::Expr::Regex(pattern) => {
                let regex = compile_regex(&format!(
                    "{}^(?:{pattern})$",
                    if self.settings().is_case_sensitive { "" } else { "(?i)" }
                ))?;
                Ok(whole(
                    cx.scope
                        .columns
                        .iter()
                        .filter(|it| regex.is_match(&*it.name).unwrap_or(false))
                        .collect(),
                ))
            }
            ast::Expr::Call(call) if self.is_generator(call) => self.generate(cx, call),
            ast::Expr::Alias(inner, names, metadata)
                if names.len() > 1
                    || matches!(&**inner, ast::Expr::Call(call) if self.is_generator(call)) =>
            {
                let columns = self.item(cx, inner)?;
                if columns.len() != names.len() {
                    return Err(analysis!(
                        "UDTF_ALIAS_NUMBER_MISMATCH",
                        "{} names were given for {} columns.",
                        names.len(),
                        columns.len()
                    ));
                }
                Ok(columns
                    .into_iter()
                    .zip(names)
                    .map(|(column, name)| aliased(column, name, metadata))
                    .collect())
            }
            single => Ok(vec![self.expr(cx, single)?]),
        }
    }

    fn star(
        &mut self,
        cx: &mut Context<'_>,
        target: &[String],
        except: &[ast::Name],
    ) -> Result<Vec<Resolved>> {
        let hidden =
            cx.scope.hidden.iter().filter(|it| !target.is_empty() && &*it.name != "_metadata");
        let (mut seen, within) = (
            foldhash::HashSet::default(),
            hidden.chain(&cx.scope.columns).filter(|it| it.is_in(target, self.settings())),
        );
        let mut all = Vec::from_iter(
            within
                .filter(|it| target.is_empty() || seen.insert(it.identity))
                .map(|it| Resolved::of(it, &it.name)),
        );
        if all.is_empty() && !target.is_empty() {
            let whole = self.column(cx, target, None)?.expr;
            let Type::Struct(fields) = &whole.ty else {
                return Err(analysis!(
                    "CANNOT_RESOLVE_STAR_EXPAND",
                    "{} is neither a table nor a struct.",
                    quote_all(target)
                ));
            };
            let field = |at: usize| {
                Ok(Resolved {
                    name: Some(fields[at].name.clone()),
                    ..Resolved::new(self.b.field(whole.clone(), at)?, fields[at].name.clone())
                })
            };
            all = (0..fields.len()).map(field).collect::<Result<_>>()?;
        }
        for name in except {
            let used = if target.is_empty() {
                cx.scope.find(name, self.settings())?.map_or(1, |(_, used)| used)
            } else {
                1
            };
            let at = all
                .iter()
                .position(|it| self.settings().same_name(it.name(), &name[used - 1]))
                .ok_or_else(|| self.unknown_column(cx, name))?;
            if used == name.len() {
                all.remove(at);
            } else {
                (all[at].expr, all[at].column) =
                    (self.b.with_field(all[at].expr.clone(), &name[used..], None)?, None);
            }
        }
        Ok(all)
    }

    pub(super) fn expr(&mut self, cx: &mut Context<'_>, expr: &ast::Expr) -> Result<Resolved> {
        with_stack(|| match expr {
            ast::Expr::Literal(value, ty) => self.literal(Expr::literal(value.clone(), ty.clone())),
            ast::Expr::Typed(ty, text) => self.literal(self.b.typed_literal(ty, text)?),
            ast::Expr::Column(parts, frame) => self.column(cx, parts, *frame),
            ast::Expr::Position(at) => {
                let column = cx.scope.columns.get(*at).ok_or_else(|| {
                    analysis!("ORDER_BY_POS_OUT_OF_RANGE", "There is no column number {}.", at + 1)
                })?;
                Ok(Resolved::of(column, &column.name))
            }
            ast::Expr::Call(call) if !self.is_generator(call) => self.call(cx, call),
            ast::Expr::Alias(inner, names, metadata) if names.len() == 1 => {
                Ok(aliased(self.expr(cx, inner)?, &names[0], metadata))
            }
            ast::Expr::Cast(inner, ty, mode) => {
                let inner = self.expr(cx, inner)?;
                let prefix = if *mode == Some(Mode::Try) { "TRY_" } else { "" };
                let text = match ty.is_nested() {
                    true => inner.text,
                    false => format!("{prefix}CAST({} AS {})", inner.text, ty.sql()),
                };
                let ty = if inner.expr.ty == *ty { ty.clone() } else { ty.relaxed() };
                Ok(Resolved {
                    name: inner.name,
                    ..Resolved::new(
                        self.b.with_mode(mode.unwrap_or(self.b.env.mode)).cast(inner.expr, &ty)?,
                        text,
                    )
                })
            }
            ast::Expr::Extract(whole, key) => {
                let (whole, key) = (self.expr(cx, whole)?, self.expr(cx, key)?);
                self.extract(whole, key)
            }
            ast::Expr::UpdateField(whole, path, value) => {
                let is_chained = matches!(**whole, ast::Expr::UpdateField(..));
                let (whole, value) = (
                    self.expr(cx, whole)?,
                    value.as_ref().map(|it| self.expr(cx, it)).transpose()?,
                );
                let text = names::field_update(
                    &whole.text,
                    is_chained,
                    path,
                    value.as_ref().map(|it| &*it.text),
                );
                Ok(Resolved::new(
                    self.b.with_field(whole.expr, path, value.map(|it| it.expr))?,
                    text,
                ))
            }
            ast::Expr::Subquery(kind, query) => self.subquery(cx, kind, query),
            ast::Expr::Parameter(name) => {
                match self.parameters.iter().find(|(known, _)| known == name).cloned() {
                    Some((_, value)) => self.expr(&mut Context::new(&Scope::default()), &value),
                    None => Err(analysis!(
                        "UNBOUND_SQL_PARAMETER",
                        "The parameter {name} has no value. Pass one in `args`."
                    )),
                }
            }
            ast::Expr::Ordered(order) => self.expr(cx, &order.expr),
            ast::Expr::Named(name, _) => Err(analysis!(
                "NAMED_PARAMETERS_NOT_SUPPORTED",
                "Pass the argument `{name}` by its position."
            )),
            ast::Expr::Lambda(..) => Err(analysis!(
                "INVALID_LAMBDA_FUNCTION_CALL.NON_HIGHER_ORDER_FUNCTION",
                "A lambda must be an argument of a function such as transform."
            )),
            several => <[Resolved; 1]>::try_from(self.item(cx, several)?)
                .map(|[only]| only)
                .map_err(|all| {
                    analysis!(
                        "INVALID_USAGE_OF_STAR_OR_REGEX",
                        "One value is needed here, and this gives {}.",
                        all.len()
                    )
                }),
        })
        .map(|resolved| cx.nullable_if_rolled_up(resolved))
    }

    fn literal(&self, literal: Expr) -> Result<Resolved> {
        let text =
            names::literal(literal.value().unwrap_or(&Value::Null), &literal.ty, &self.b.env)?;
        Ok(Resolved::new(literal, text))
    }

    fn extract(&self, whole: Resolved, key: Resolved) -> Result<Resolved> {
        let is_a_field = key.expr.ty == Type::String && !matches!(whole.expr.ty, Type::Map(..));
        let text = if is_a_field {
            format!("{}.{}", whole.text, key.text)
        } else {
            format!("{}[{}]", whole.text, key.text)
        };
        Ok(Resolved::new(self.b.extract(whole.expr, key.expr)?, text))
    }

    fn column(
        &mut self,
        cx: &mut Context<'_>,
        parts: &[String],
        frame: Option<PlanId>,
    ) -> Result<Resolved> {
        let Some((start, used)) = self.look_up(cx, parts, frame)? else {
            return match parts {
                [word] if BARE_FUNCTIONS.contains(&&*word.to_lowercase()) => {
                    self.call(cx, &ast::Call::new(&word.replace("__", "_"), []))
                }
                _ => Err(self.unknown_column(cx, parts)),
            };
        };
        parts[used..].iter().try_fold(start, |whole, field| {
            Ok(Resolved {
                name: Some(field.clone()),
                ..self.extract(whole, Resolved::new(Expr::text(field), field.clone()))?
            })
        })
    }

    /// Also says how many parts of the name it took.
    fn look_up(
        &self,
        cx: &Context<'_>,
        parts: &[String],
        frame: Option<PlanId>,
    ) -> Result<Option<(Resolved, usize)>> {
        let settings = self.settings();
        let spelled =
            |(column, used): (&Column, usize)| (Resolved::of(column, &parts[used - 1]), used);
        let scopes = || [cx.scope].into_iter().chain(self.outer.iter().rev());
        if let Some(id) = frame.filter(|id| Some(*id) != self.reopened) {
            if let Some(frame) = self.session.frame(id) {
                let (column, used) = self.column_of_frame(cx, &frame, parts)?;
                return Ok(Some(spelled((&column, used))));
            }
            for scope in scopes() {
                let columns = scope.of_frame(id, Some(&parts[0]), cx.sees_dropped, settings)?;
                if let Some(found) = find(columns.into_iter(), parts, settings)? {
                    return Ok(Some(spelled(found)));
                }
            }
            // The name may go through an alias of the DataFrame, as in df["a.id"].
            let is_qualified = parts.len() > 1 && scopes().any(|scope| scope.has_frame(id));
            if !is_qualified {
                return Err(analysis!(
                    "CANNOT_RESOLVE_DATAFRAME_COLUMN",
                    "{} was taken from another DataFrame, and this one does not have that column.",
                    quote_all(parts)
                ));
            }
        }
        if let Some((_, parameter)) =
            cx.lambda_parameters.iter().rev().find(|(name, _)| settings.same_name(name, &parts[0]))
        {
            return Ok(Some((Resolved::new(parameter.clone(), "namedlambdavariable()".into()), 1)));
        }
        let alias =
            || if cx.is_below { Ok(None) } else { find(cx.aliases.iter(), parts, settings) };
        let mut found = if cx.prefers_aliases { alias()? } else { None };
        if found.is_none() {
            found = cx.scope.find(parts, settings)?;
        }
        if found.is_none() {
            found = alias()?
                .or_else(|| cx.scope.find_dropped(parts, settings).filter(|_| cx.sees_dropped));
        }
        for scope in self.outer.iter().rev() {
            found = if found.is_none() { scope.find(parts, settings)? } else { found };
        }
        Ok(found.map(spelled))
    }

    pub(super) fn unknown_column(
        &self,
        cx: &Context<'_>,
        parts: &[String],
    ) -> firesteel_types::Error {
        let suggestion = nearest(
            &parts[parts.len() - 1],
            cx.scope.columns.iter().chain(&cx.aliases).map(|it| &it.name),
        );
        let class = if suggestion.is_empty() {
            "UNRESOLVED_COLUMN.WITHOUT_SUGGESTION"
        } else {
            "UNRESOLVED_COLUMN.WITH_SUGGESTION"
        };
        let proposal =
            suggestion.trim_start_matches(" The nearest names are ").trim_end_matches('.');
        analysis!(class, "There is no column called {}.{suggestion}", quote_all(parts))
            .with("objectName", quote_all(parts))
            .with("proposal", proposal)
    }
}

fn aliased(inner: Resolved, name: &str, metadata: &Option<String>) -> Resolved {
    let metadata = metadata.as_deref().map(Arc::from).or(inner.metadata);
    Resolved {
        name: Some(name.into()),
        metadata,
        ..Resolved::new(inner.expr, format!("{} AS {name}", inner.text))
    }
}
