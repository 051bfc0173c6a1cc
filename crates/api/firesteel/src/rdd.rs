//! [`Rdd`], and how an operator becomes a node of the engine's graph.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use bytes::Bytes;
use firesteel_engine::{Code, Computed, Node, NodeBuilder, Operator, Scope, Shipped, Site};
use firesteel_store::OutputWriter;

use crate::partitioner::{Layout, Wish};
use crate::stream::Stream;
use crate::{Context, Error, ErrorKind, Record, Result, Shared};

/// A resilient distributed dataset: records in partitions, and the lineage that computes them.
///
/// A handle is cheap to clone and may be used from any thread. Its cached partitions and shuffle
/// output are freed when the last dataset that could need them is dropped.
#[must_use = "nothing runs until an action such as `collect` is called"]
pub struct Rdd<T> {
    pub(crate) cx: Context,
    pub(crate) node: Arc<Node>,
    /// How its keys are placed, if that is known.
    pub(crate) layout: Option<Arc<Layout>>,
    /// How the next operator that shuffles it should place them.
    pub(crate) wish: Option<Wish>,
    records: PhantomData<fn() -> T>,
}

/// A dataset together with a value for a closure, from [`Rdd::with`].
///
/// Its operators are those of [`Rdd`], with the value as the closure's first argument.
#[must_use = "call an operator such as `map` on it"]
pub struct With<T, S> {
    pub(crate) rdd: Rdd<T>,
    pub(crate) state: Arc<S>,
}

impl<T: Record> Rdd<T> {
    /// Makes `value` available to the closure of the next operator.
    ///
    /// The value travels with each stage that needs it, once per executor. For a large value that
    /// several jobs use, pass a [`Broadcast`](crate::Broadcast).
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let (scale, offset) = (10, 1);
    /// let scaled = cx.range(0..3, 2).with((scale, offset)).map(|(a, b), n| a * n + b);
    /// assert_eq!(scaled.collect()?, [1, 11, 21]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    pub fn with<S: Shared>(&self, value: S) -> With<T, S> {
        With { rdd: self.clone(), state: Arc::new(value) }
    }

    /// The context that it belongs to.
    pub fn context(&self) -> &Context {
        &self.cx
    }

    /// Its id, as events and pictures of the lineage give it.
    pub fn id(&self) -> u64 {
        self.node.id()
    }

    /// How many partitions it has, which is how many tasks compute it.
    pub fn num_partitions(&self) -> usize {
        self.node.partitions()
    }

    /// Names it in pictures of the lineage.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// assert!(cx.range(0..3, 2).named("ids").to_debug_string().contains("\"ids\""));
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    pub fn named(&self, name: impl Into<String>) -> Self {
        self.node.set_name(name.into());
        self.clone()
    }

    /// Its lineage, a line for each dataset, with a `+-` at each shuffle. Runs nothing.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let sums = cx.range(0..9, 3).map(|n| (n % 2, n)).reduce_by_key(|a, b| a + b);
    /// let text = sums.to_debug_string();
    /// let operators: Vec<_> = text.lines().filter_map(|line| line.split('[').next()).collect();
    /// assert_eq!(operators, ["(3) reduce_by_key", "+- (3) map", "   (3) range"]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    pub fn to_debug_string(&self) -> String {
        self.node.to_debug_string()
    }

    /// Its lineage as the UI draws it, in a web page that needs nothing else. Runs nothing.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// assert!(cx.range(0..9, 3).map(|n| (n % 2, n)).group_by_key().to_html().contains("group_by_key"));
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    pub fn to_html(&self) -> String {
        self.context().driver().monitor().dag_page(self.id())
    }

    /// Its lineage as a Graphviz graph, with a box around each stage. Runs nothing.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let dot = cx.range(0..9, 3).distinct().to_dot();
    /// assert_eq!(dot.matches("subgraph").count(), 2);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    pub fn to_dot(&self) -> String {
        self.node.to_dot()
    }

    pub(crate) fn from_node(cx: &Context, node: Arc<Node>) -> Self {
        Self { cx: cx.clone(), node, layout: None, wish: None, records: PhantomData }
    }

    pub(crate) fn define(cx: &Context, builder: NodeBuilder) -> Self {
        Self::from_node(cx, cx.driver().define(builder))
    }

    /// A dataset whose partitions each come from the same partition of this one.
    pub(crate) fn derive<S: Shared, U: Record>(
        &self,
        step: Step,
        state: S,
        open: fn(&Arc<S>, &Scope) -> Result<Stream<U>>,
    ) -> Rdd<U> {
        let builder = NodeBuilder::after(&self.node, step.site, ship(state, open));
        let derived = Rdd::define(&self.cx, NodeBuilder { hidden: step.hidden, ..builder });
        derived.laid_out(self.layout.as_ref().filter(|_| step.keeps_keys))
    }

    pub(crate) fn laid_out(self, layout: Option<&Arc<Layout>>) -> Self {
        Self { layout: layout.cloned(), ..self }
    }

    /// Stands in for an operator that was given a bad argument. Every action on it says so.
    pub(crate) fn refused(cx: &Context, site: Site, why: impl fmt::Display) -> Self {
        let error = invalid(&site, why);
        Self::define(cx, NodeBuilder::source(site, 1, Err(error)))
    }
}

impl<T> Clone for Rdd<T> {
    fn clone(&self) -> Self {
        let Self { cx, node, layout, wish, records } = self;
        let (layout, wish) = (layout.clone(), wish.clone());
        Self { cx: cx.clone(), node: node.clone(), layout, wish, records: *records }
    }
}

impl<T> fmt::Debug for Rdd<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut debug = formatter.debug_struct("Rdd");
        debug.field("id", &self.node.id()).field("partitions", &self.node.partitions()).finish()
    }
}

/// A node's part in a public operator.
#[derive(Clone)]
pub(crate) struct Step {
    pub(crate) site: Site,
    /// Whether it is an inner step, which pictures of the lineage leave out.
    pub(crate) hidden: bool,
    /// Whether each record stays under its key, so that the partitioner still holds.
    pub(crate) keeps_keys: bool,
}

impl Step {
    #[track_caller]
    pub(crate) fn here(operator: &'static str) -> Self {
        Self::at(Site::here(operator))
    }

    pub(crate) fn at(site: Site) -> Self {
        Self { site, hidden: false, keeps_keys: false }
    }

    pub(crate) fn inner(&self) -> Self {
        Self { hidden: true, keeps_keys: false, site: self.site.clone() }
    }

    pub(crate) fn keeping_keys(self) -> Self {
        Self { keeps_keys: true, ..self }
    }
}

pub(crate) fn invalid(site: &Site, why: impl fmt::Display) -> Error {
    Error::new(ErrorKind::InvalidArgument, format_args!("{site}: {why}"))
}

/// The operator of a node that `Driver::define_lazily` will give its real one.
pub(crate) fn not_yet_made() -> Result<Shipped<dyn Operator>> {
    Err(Error::other("a job ran before its lineage was prepared"))
}

/// What an operator may give the engine.
pub(crate) trait Output: 'static {
    fn into_computed(self) -> Computed;
}

impl<T: 'static> Output for Stream<T> {
    fn into_computed(self) -> Computed {
        Computed::Records(Box::new(self))
    }
}

impl Output for OutputWriter {
    fn into_computed(self) -> Computed {
        Computed::Shuffle(self)
    }
}

impl Output for Bytes {
    fn into_computed(self) -> Computed {
        Computed::Result(self)
    }
}

struct Typed<S, R> {
    state: Arc<S>,
    run: fn(&Arc<S>, &Scope) -> Result<R>,
}

impl<S: Shared, R: Output> Operator for Typed<S, R> {
    fn compute(&self, scope: &Scope) -> Result<Computed> {
        (self.run)(&self.state, scope).map(R::into_computed)
    }
}

/// An operator that calls `run` with the executor's copy of `state`.
pub(crate) fn ship<S: Shared, R: Output>(
    state: S,
    run: fn(&Arc<S>, &Scope) -> Result<R>,
) -> Result<Shipped<dyn Operator>> {
    Shipped::<dyn Operator>::new((state, Code(run)), |(state, Code(run))| {
        Arc::new(Typed { state: Arc::new(state), run })
    })
}
