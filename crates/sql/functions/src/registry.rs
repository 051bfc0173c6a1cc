//! Every function by name. The resolver and the manual's table both read it.
//!
//! A name has one or more *overloads*. Each has a signature, which says what it takes and gives,
//! and a body, which says how it is computed. The files in `functions` add them:
//!
//! | Method | The body is | Example |
//! |---|---|---|
//! | `add` | A kernel | `sqrt` |
//! | `typed` | A kernel, and code that works out the result's type | `round` |
//! | `define` | SQL over other functions | `nvl2` |
//! | `rule` | Code that builds an expression | `coalesce` |
//! | `tries` | Another function, with null for its errors | `try_mod` |

use std::collections::BTreeMap;
use std::sync::LazyLock;

use firesteel_parser::ast;
use firesteel_types::{Result, Type};
use serde::{Deserialize, Serialize};

use crate::kernel::Kernel;
use crate::properties::Properties;
use crate::signature::Signature;
use crate::{Builder, Expr};

static REGISTRY: LazyLock<Registry> = LazyLock::new(crate::functions::all);

/// Identifies one overload. It is the same in every process, since all run one build.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FunctionId(u16);

/// What kind of function it is, which decides where a query may call it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    /// It gives one value from one row's values.
    #[default]
    Scalar,
    /// It depends on where a row is. Any seed is its last argument.
    Volatile,
    /// It gives one value for a group of rows.
    Aggregate,
    /// It gives a value from the rows around each row, and needs an `OVER` clause.
    Window,
    /// It gives an array of structs, which become rows.
    Generator,
}

/// Gives a call's type from its arguments, which it may also cast or replace.
pub(crate) type Typing = fn(&Builder, &mut Vec<Expr>) -> Result<Type>;
/// Builds the expression that a call stands for.
pub(crate) type Rule = fn(&Builder, Vec<Expr>) -> Result<Expr>;

/// How an overload is computed.
#[derive(Clone, Copy)]
pub(crate) enum Body {
    /// A kernel, and how to find its result's type if the signature does not say.
    Kernel(Kernel, Option<Typing>),
    /// SQL in which `a`, `b`, … are the arguments.
    Template(&'static str),
    /// Code that builds an expression of other functions.
    Rule(Rule),
    /// Another function, which gives null where it would fail.
    Try(&'static str),
}

/// One form of a function.
pub(crate) struct Overload {
    /// The first of its names.
    pub(crate) name: &'static str,
    pub(crate) signature: Signature,
    pub(crate) body: Body,
    pub(crate) role: Role,
    /// Those of a kernel. The other bodies become calls of kernels, which have their own.
    pub(crate) properties: Properties,
}

/// All the overloads, and the ways to find them.
#[derive(Default)]
pub(crate) struct Registry {
    overloads: Vec<Overload>,
    by_name: BTreeMap<&'static str, Vec<FunctionId>>,
    /// The role of the functions that are added next.
    pub(crate) role: Role,
    /// The heading under which the manual lists the functions that are added next.
    pub(crate) family: &'static str,
    /// The family of each name.
    families: BTreeMap<&'static str, &'static str>,
}

/// In each method, `names` holds a function's aliases, with spaces between them. A name that starts
/// with `__` is only for other functions to use.
impl Registry {
    /// Adds a kernel. The result lets the entry declare more, as in `.strict().infallible()`.
    pub(crate) fn add(
        &mut self,
        names: &'static str,
        signature: &'static str,
        kernel: Kernel,
    ) -> &mut Properties {
        self.insert(names, signature, Body::Kernel(kernel, None))
    }

    /// Adds a kernel whose result's type is given by `typing`.
    pub(crate) fn typed(
        &mut self,
        names: &'static str,
        signature: &'static str,
        typing: Typing,
        kernel: Kernel,
    ) -> &mut Properties {
        self.insert(names, signature, Body::Kernel(kernel, Some(typing)))
    }

    /// Adds a function that stands for `template`, in which `a`, `b`, … are the arguments.
    pub(crate) fn define(
        &mut self,
        names: &'static str,
        signature: &'static str,
        template: &'static str,
    ) {
        self.insert(names, signature, Body::Template(template));
    }

    /// Adds a function that stands for whatever expression `rule` builds.
    pub(crate) fn rule(&mut self, names: &'static str, signature: &'static str, rule: Rule) {
        self.insert(names, signature, Body::Rule(rule));
    }

    /// Adds `try_` functions. Each is the function with the rest of its name, with null for errors.
    pub(crate) fn tries(&mut self, names: &'static str) {
        for name in names.split(' ') {
            self.insert(name, "any...", Body::Try(&name["try_".len()..]));
        }
    }

    fn insert(
        &mut self,
        names: &'static str,
        signature: &'static str,
        body: Body,
    ) -> &mut Properties {
        let id = FunctionId(self.overloads.len() as u16);
        let name = names.split(' ').next().unwrap_or(names);
        self.overloads.push(Overload {
            name,
            signature: Signature::new(signature),
            body,
            role: self.role,
            properties: Properties::default(),
        });
        for name in names.split(' ') {
            self.by_name.entry(name).or_default().push(id);
            self.families.entry(name).or_insert(self.family);
        }
        &mut self.overloads[usize::from(id.0)].properties
    }
}

impl FunctionId {
    pub(crate) fn overload(self) -> &'static Overload {
        &REGISTRY.overloads[usize::from(self.0)]
    }

    /// The function's first name, whichever alias was written.
    pub fn name(self) -> &'static str {
        self.overload().name
    }

    pub(crate) fn is_volatile(self) -> bool {
        self.overload().role == Role::Volatile
    }

    pub(crate) fn is_variadic(self) -> bool {
        self.overload().signature.repeats
    }

    pub(crate) fn kernel(self) -> Kernel {
        let Body::Kernel(kernel, _) = self.overload().body else {
            unreachable!("only kernels are called")
        };
        kernel
    }
}

/// The overloads of a name, in the order in which they are tried.
pub(crate) fn overloads(name: &str) -> &'static [FunctionId] {
    REGISTRY.by_name.get(name).map_or(&[], Vec::as_slice)
}

/// The role of the function with this lower-case name. None if a query cannot call one.
pub fn role(name: &str) -> Option<Role> {
    overloads(name).first().filter(|_| !name.starts_with("__")).map(|id| id.overload().role)
}

/// The default arguments that appear in the column's name, for a call with `given` arguments.
///
/// For example, Spark names `round(x)` as `round(x, 0)`.
pub fn shown_defaults(name: &str, given: usize) -> Vec<&'static ast::Expr> {
    for overload in overloads(name).iter().map(|id| id.overload()) {
        let Some(defaults) = overload.signature.missing(given) else { continue };
        if let Body::Try(other) = overload.body {
            return shown_defaults(other, given);
        }
        return defaults.iter().filter(|it| it.is_shown).map(|it| &it.value).collect();
    }
    Vec::new()
}

/// Each function's name and family, in the order of names.
pub fn functions() -> impl Iterator<Item = (&'static str, &'static str)> {
    REGISTRY
        .families
        .iter()
        .map(|(name, family)| (*name, *family))
        .filter(|(name, _)| !name.starts_with("__"))
}
