//! Trait objects that travel to executors.

use std::hash::{Hash, Hasher};
use std::sync::{Arc, OnceLock};

use firesteel_codec::Value;
use firesteel_engine::Shipped;
use firesteel_types::{OrFail, Result, with_stack};
use serde::{Deserialize, Serialize};

/// A reader, writer or parser that can be sent to executors.
///
/// They run the driver's own binary, so the code is named by its address, and no list of the kinds
/// of reader is needed. Each process decodes the value once.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Portable<T: ?Sized> {
    shipped: Shipped<T>,
    #[serde(skip)]
    opened: Arc<OnceLock<Arc<T>>>,
}

impl<T: ?Sized + 'static> Portable<T> {
    /// Encodes `state` now. `rebuild` is usually `|state| Arc::new(state)`.
    pub fn new<S: Value>(state: S, rebuild: fn(S) -> Arc<T>) -> Result<Self> {
        let shipped = Shipped::new(state, rebuild).or_fail()?;
        Ok(Self { shipped, opened: Arc::default() })
    }

    /// The value itself.
    pub fn get(&self) -> Result<Arc<T>> {
        if let Some(value) = self.opened.get() {
            return Ok(value.clone());
        }
        let value = with_stack(|| self.shipped.open()).or_fail()?;
        Ok(self.opened.get_or_init(|| value).clone())
    }
}

impl<T: ?Sized> Clone for Portable<T> {
    fn clone(&self) -> Self {
        Self { shipped: self.shipped.clone(), opened: self.opened.clone() }
    }
}

impl<T: ?Sized + Send + Sync + 'static> Portable<T> {
    /// Its code's address and its state.
    fn encoded(&self) -> Vec<u8> {
        firesteel_codec::encode(&self.shipped).expect("an address and bytes can be encoded")
    }
}

impl<T: ?Sized + Send + Sync + 'static> PartialEq for Portable<T> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.opened, &other.opened) || self.encoded() == other.encoded()
    }
}

impl<T: ?Sized + Send + Sync + 'static> Hash for Portable<T> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.encoded().hash(hasher);
    }
}
