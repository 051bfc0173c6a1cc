//! Every function by name. The resolver and the manual's table both read it.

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

/// The same in every process, since all run one build.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FunctionId(u16);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Scalar,
    /// It depends on where a row is. Any seed is its last argument.
    Volatile,
    Aggregate,
    Window,
    /// It gives an array of structs, which become rows.
    Generator,
}

pub(crate) type Typing = fn(&Builder, &mut Vec<Expr>) -> Result<Type>;
pub(crate) type Rule = fn(&Builder, Vec<Expr>) -> Result<Expr>;

#[derive(Clone, Copy)]
pub(crate) enum Body {
    Kernel(Kernel, Option<Typing>),
    /// SQL in which `a`, `b`, … are the arguments.
    Template(&'static str),
    Rule(Rule),
    /// Another function, which gives null where it would fail.
    Try(&'static str),
}

pub(crate) struct Overload {
    pub(crate) name: &'static str,
    pub(crate) signature: Signature,
    pub(crate) body: Body,
    pub(crate) role: Role,
    /// Those of a kernel. The other bodies become calls of kernels, which have their own.
    pub(crate) properties: Properties,
}

#[derive(Default)]
pub(crate) struct Registry {
    overloads: Vec<Overload>,
    by_name: BTreeMap<&'static str, Vec<FunctionId>>,
    /// Of the functions being added.
    pub(crate) role: Role,
    pub(crate) family: &'static str,
    families: BTreeMap<&'static str, &'static str>,
}

/// `names` holds a function's aliases. One that starts with `__` is for other functions to use.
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

    /// `typing` gives the result's type, and may change the arguments.
    pub(crate) fn typed(
        &mut self,
        names: &'static str,
        signature: &'static str,
        typing: Typing,
        kernel: Kernel,
    ) -> &mut Properties {
        self.insert(names, signature, Body::Kernel(kernel, Some(typing)))
    }

    pub(crate) fn define(
        &mut self,
        names: &'static str,
        signature: &'static str,
        template: &'static str,
    ) {
        self.insert(names, signature, Body::Template(template));
    }

    pub(crate) fn rule(&mut self, names: &'static str, signature: &'static str, rule: Rule) {
        self.insert(names, signature, Body::Rule(rule));
    }

    /// Each of `names` is another function's, after `try_`.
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

pub(crate) fn overloads(name: &str) -> &'static [FunctionId] {
    REGISTRY.by_name.get(name).map_or(&[], Vec::as_slice)
}

/// None if there is no such function. Names are in lower case.
pub fn role(name: &str) -> Option<Role> {
    overloads(name).first().filter(|_| !name.starts_with("__")).map(|id| id.overload().role)
}

/// The defaults that the name of a call with `given` arguments shows.
pub fn shown_defaults(name: &str, given: usize) -> Vec<&'static ast::Expr> {
    let mut all = overloads(name).iter().map(|id| id.overload());
    match all.find_map(|it| Some((it, it.signature.missing(given)?))) {
        Some((Overload { body: Body::Try(other), .. }, _)) => shown_defaults(other, given),
        Some((_, missing)) => {
            missing.iter().filter(|(_, is_shown)| *is_shown).map(|(default, _)| default).collect()
        }
        None => Vec::new(),
    }
}

/// Each function's name and family, in the order of names.
pub fn functions() -> impl Iterator<Item = (&'static str, &'static str)> {
    REGISTRY
        .families
        .iter()
        .map(|(name, family)| (*name, *family))
        .filter(|(name, _)| !name.starts_with("__"))
}
