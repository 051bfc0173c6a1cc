//! Which partition a key belongs in, and which partitioner a shuffle uses.

use std::any::Any;
use std::fmt;
use std::hash::BuildHasher;
use std::marker::PhantomData;
use std::sync::Arc;

use firesteel_engine::{Code, Shipped, Site};
use foldhash::quality::FixedState;
use parking_lot::Mutex;

use crate::closure::closure;
use crate::rdd::invalid;
use crate::{Key, Rdd, Record, Result, Shared, SortKey, range_bounds};

/// Fixed, so that every process and every rerun places a key alike.
const HASH_SEED: u64 = 0x6669_7265_7374_6565;

/// Places keys in partitions.
///
/// A dataset remembers the partitioner that placed it. Operators on datasets with equal
/// partitioners need no shuffle, and [`Rdd::lookup`] reads one partition.
pub struct Partitioner<K> {
    pub(crate) layout: Arc<Layout>,
    keys: PhantomData<fn(&K)>,
}

/// A partitioner without its key type.
pub(crate) struct Layout {
    pub(crate) partitions: usize,
    kind: Kind,
    router: Mutex<Routing>,
}

#[derive(PartialEq)]
enum Kind {
    Hash,
    /// The encoded function and state.
    Custom(Vec<u8>),
    /// Equal only to itself.
    Unique,
}

pub(crate) type ShippedRouter = Shipped<dyn Any + Send + Sync>;

enum Routing {
    Known(Result<ShippedRouter>),
    /// Takes a job to find out.
    Unknown(Box<dyn Fn() -> Result<ShippedRouter> + Send>),
}

/// The function from a key to its partition.
pub(crate) struct Router<K>(Box<dyn Fn(&K) -> usize + Send + Sync>);

impl<K: 'static> Router<K> {
    pub(crate) fn ship<S: Shared>(state: S, route: fn(&S, &K) -> usize) -> Result<ShippedRouter> {
        ShippedRouter::new((state, Code(route)), |(state, Code(route))| {
            Arc::new(Self(Box::new(move |key| route(&state, key))))
        })
    }

    pub(crate) fn open(shipped: &ShippedRouter) -> Result<Arc<Self>> {
        Ok(shipped.open()?.downcast().expect("a partitioner's type fixes its router's"))
    }

    #[inline]
    pub(crate) fn route(&self, key: &K) -> usize {
        self.0(key)
    }
}

impl Layout {
    /// Runs the job that finds the router, if need be.
    pub(crate) fn router(&self) -> Result<ShippedRouter> {
        let mut routing = self.router.lock();
        let router = match &*routing {
            Routing::Known(router) => return router.clone(),
            Routing::Unknown(find) => find()?,
        };
        *routing = Routing::Known(Ok(router.clone()));
        Ok(router)
    }

    pub(crate) fn is_known(&self) -> bool {
        self.router.try_lock().is_some_and(|routing| matches!(*routing, Routing::Known(_)))
    }
}

impl PartialEq for Layout {
    fn eq(&self, other: &Self) -> bool {
        let alike = self.partitions == other.partitions && self.kind == other.kind;
        std::ptr::eq(self, other) || (alike && self.kind != Kind::Unique)
    }
}

impl<K: Record> Partitioner<K> {
    /// Spreads keys evenly by their hash.
    ///
    /// ```
    /// use firesteel::Partitioner;
    ///
    /// assert_eq!(Partitioner::<u32>::hash(8), Partitioner::hash(8));
    /// assert!(Partitioner::hash(8).partition_of(&404)? < 8);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn hash(partitions: usize) -> Self
    where
        K: Key,
    {
        let router = Router::<K>::ship(partitions, |&partitions, key| {
            let hash = FixedState::with_seed(HASH_SEED).hash_one(key);
            ((u128::from(hash) * partitions as u128) >> 64) as usize
        });
        Self::new(Site::here("Partitioner::hash"), partitions, Kind::Hash, Routing::Known(router))
    }

    /// Gives each partition a range of keys, with about as many of the records of `sample` in each.
    ///
    /// The bounds are found by a job over `sample` when they are first needed, and never change.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let pairs = cx.range(0..100, 4).map(|n| (n as f64, ()));
    /// let halves = firesteel::Partitioner::range(&pairs, 2);
    /// assert_eq!((halves.partition_of(&7.0)?, halves.partition_of(&93.0)?), (0, 1));
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn range<V: Record>(sample: &Rdd<(K, V)>, partitions: usize) -> Self
    where
        K: SortKey,
    {
        Self::ordered(Site::here("Partitioner::range"), sample, partitions, false)
    }

    /// Puts a key in partition `place(key) % partitions`.
    ///
    /// ```
    /// let by_length = firesteel::Partitioner::custom(4, |word: &String| word.len());
    /// assert_eq!(by_length.partition_of(&"spark".into())?, 1);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn custom<F: Fn(&K) -> usize + Sync>(partitions: usize, place: F) -> Self {
        no_captures!(place: F);
        Self::custom_with(partitions, (), |(), key| closure::<F>()(key))
    }

    /// [`custom`](Self::custom), with a value for the closure.
    ///
    /// ```
    /// let by_band = firesteel::Partitioner::custom_with(3, [18, 65], |bands, age: &u8| {
    ///     bands.partition_point(|band| band <= age)
    /// });
    /// assert_eq!(by_band.partition_of(&40)?, 1);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn custom_with<S, F>(partitions: usize, value: S, place: F) -> Self
    where
        S: Shared,
        F: Fn(&S, &K) -> usize + Sync,
    {
        no_captures!(place: F);
        let router = Router::ship((value, partitions), |(value, partitions), key| {
            closure::<F>()(value, key) % partitions
        });
        let encoded = router.as_ref().ok().and_then(|r| firesteel_codec::encode(r).ok());
        let kind = encoded.map_or(Kind::Unique, Kind::Custom);
        Self::new(Site::here("Partitioner::custom"), partitions, kind, Routing::Known(router))
    }

    /// How many partitions it places keys in.
    pub fn num_partitions(&self) -> usize {
        self.layout.partitions
    }

    /// The partition of one key.
    pub fn partition_of(&self, key: &K) -> Result<usize> {
        Ok(Router::open(&self.layout.router()?)?.route(key))
    }

    pub(crate) fn ordered<V: Record>(
        site: Site,
        sample: &Rdd<(K, V)>,
        partitions: usize,
        descending: bool,
    ) -> Self
    where
        K: SortKey,
    {
        let (sample, job) = (sample.clone(), site.clone());
        let find = move || range_bounds::router(&job, &sample, partitions, descending);
        Self::new(site, partitions, Kind::Unique, Routing::Unknown(Box::new(find)))
    }

    fn new(site: Site, partitions: usize, mut kind: Kind, mut routing: Routing) -> Self {
        if let Err(why) = check_partitions(partitions) {
            (kind, routing) = (Kind::Unique, Routing::Known(Err(invalid(&site, why))));
        }
        let partitions = check_partitions(partitions).unwrap_or(1);
        Self::from_layout(Arc::new(Layout { partitions, kind, router: Mutex::new(routing) }))
    }

    pub(crate) fn from_layout(layout: Arc<Layout>) -> Self {
        Self { layout, keys: PhantomData }
    }
}

/// The driver keeps a few words for each partition, so a mistyped count must not exhaust it.
pub(crate) const MOST_PARTITIONS: usize = 1 << 24;

pub(crate) fn check_partitions(partitions: usize) -> Result<usize, String> {
    if (1..=MOST_PARTITIONS).contains(&partitions) {
        return Ok(partitions);
    }
    Err(format!("the number of partitions must be from 1 to {MOST_PARTITIONS}, not {partitions}"))
}

impl<K> Clone for Partitioner<K> {
    fn clone(&self) -> Self {
        Self { layout: self.layout.clone(), keys: PhantomData }
    }
}

impl<K> PartialEq for Partitioner<K> {
    fn eq(&self, other: &Self) -> bool {
        self.layout == other.layout
    }
}

impl<K> fmt::Debug for Partitioner<K> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self.layout.kind {
            Kind::Hash => "hash",
            Kind::Custom(_) => "custom",
            Kind::Unique => "range",
        };
        write!(formatter, "Partitioner::{kind}({})", self.layout.partitions)
    }
}

/// What the program asked of the next shuffle.
#[derive(Clone)]
pub(crate) enum Wish {
    Partitions(usize),
    Layout(Arc<Layout>),
}

impl Wish {
    pub(crate) fn partitions(&self) -> usize {
        match self {
            Self::Partitions(partitions) => *partitions,
            Self::Layout(layout) => layout.partitions,
        }
    }
}

impl<K: Key, V: Record> Rdd<(K, V)> {
    /// The partitioner for grouping this dataset with `other`, which may be itself.
    ///
    /// A wish comes first. Then an input's own partitioner, which saves shuffling it, unless it
    /// would squeeze the data into a tenth of the partitions.
    #[track_caller]
    pub(crate) fn grouping<W: Record>(&self, other: &Rdd<(K, W)>) -> Partitioner<K> {
        match self.wish.as_ref().or(other.wish.as_ref()) {
            Some(Wish::Layout(layout)) => return Partitioner::from_layout(layout.clone()),
            Some(Wish::Partitions(partitions)) => return Partitioner::hash(*partitions),
            None => {}
        }
        let widest = self.num_partitions().max(other.num_partitions()).max(1);
        let default = self.cx.driver().configured_parallelism().unwrap_or(widest);
        let own = other.layout.iter().chain(&self.layout).max_by_key(|layout| layout.partitions);
        match own.filter(|own| own.partitions * 10 > widest || own.partitions >= default) {
            Some(own) => Partitioner::from_layout(own.clone()),
            None => Partitioner::hash(default),
        }
    }
}
