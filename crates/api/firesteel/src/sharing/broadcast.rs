//! A read-only value that each executor fetches once.

use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use firesteel_engine::{BroadcastData, BroadcastReader, retain};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::stream::unwind;
use crate::{Context, Error, Result, Shared};

/// A handle on a value that each executor fetches once, from [`Context::broadcast`].
///
/// It dereferences to the value. Executors drop their copies when the last handle and the last
/// dataset that uses it have gone.
pub struct Broadcast<T> {
    id: u64,
    value: OnceLock<Arc<T>>,
    origin: Origin,
}

#[derive(Clone)]
enum Origin {
    Driver(Arc<BroadcastData>),
    Executor(Option<BroadcastReader>),
}

impl Context {
    /// Shares `value` with tasks. Pass the handle to a closure through [`with`](crate::Rdd::with).
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let names = cx.broadcast(vec!["zero".to_owned(), "one".to_owned()])?;
    /// let named = cx.range(0..2, 2).with(names).map(|names, n| names[n as usize].clone());
    /// assert_eq!(named.collect()?, ["zero", "one"]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    pub fn broadcast<T: Shared>(&self, value: T) -> Result<Broadcast<T>> {
        let data = self.driver().broadcast(&value)?;
        Ok(Broadcast { id: data.id(), value: Arc::new(value).into(), origin: Origin::Driver(data) })
    }
}

impl<T: Shared> Broadcast<T> {
    #[cold]
    fn fetch(&self) -> Result<Arc<T>> {
        match &self.origin {
            Origin::Executor(Some(reader)) => reader.get(self.id),
            _ => Err(Error::other("a broadcast handle that came back in a result cannot be read")),
        }
    }
}

impl<T: Shared> Deref for Broadcast<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.value.get_or_init(|| self.fetch().unwrap_or_else(|error| unwind(error)))
    }
}

impl<T> Clone for Broadcast<T> {
    fn clone(&self) -> Self {
        Self { id: self.id, value: self.value.clone(), origin: self.origin.clone() }
    }
}

impl<T> fmt::Debug for Broadcast<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Broadcast").field(&self.id).finish()
    }
}

/// Only its id travels.
impl<T> Serialize for Broadcast<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if let Origin::Driver(data) = &self.origin {
            retain(data.clone());
        }
        self.id.serialize(serializer)
    }
}

impl<'de, T> Deserialize<'de> for Broadcast<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let origin = Origin::Executor(BroadcastReader::current());
        Ok(Self { id: u64::deserialize(deserializer)?, value: OnceLock::new(), origin })
    }
}
