//! Sends code to an executor without sending any.
//!
//! Executors run the driver's own binary, so a function is named by its distance from a fixed
//! function, which is the same in every process wherever the binary is loaded.
//!
//! Invariant: a [`Code`] is decoded only from what this application encoded, and only after the
//! peer has proved the secret and the same build id. It is never written to a file that outlives
//! the application.

#![allow(unsafe_code)]

use std::any::Any;
use std::cell::RefCell;
use std::mem;
use std::sync::Arc;

use bytes::Bytes;
use firesteel_codec::Value;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::Result;

/// A function pointer that can be serialised. `P` must be a `fn` type.
#[derive(Clone, Copy)]
pub struct Code<P>(pub P);

#[inline(never)]
fn anchor() -> usize {
    // A static has one address, whereas a function may be copied into several codegen units.
    static ANCHOR: u8 = 0;
    (&raw const ANCHOR).addr()
}

impl<P: Copy> Serialize for Code<P> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        const { assert!(size_of::<P>() == size_of::<*const ()>()) };
        // SAFETY: `P` is a function pointer, which has the layout of a raw one.
        let function: *const () = unsafe { mem::transmute_copy(&self.0) };
        function.expose_provenance().wrapping_sub(anchor()).serialize(serializer)
    }
}

impl<'de, P: Copy> Deserialize<'de> for Code<P> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        const { assert!(size_of::<P>() == size_of::<*const ()>()) };
        let address = usize::deserialize(deserializer)?.wrapping_add(anchor());
        let function = std::ptr::with_exposed_provenance::<()>(address);
        // SAFETY: by the module's invariant this is the address of a function of type `P`.
        Ok(Self(unsafe { mem::transmute_copy(&function) }))
    }
}

/// A value on its way to becoming a `B`, usually a trait object, in an executor.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Shipped<B: ?Sized> {
    decode: Code<Decode<B>>,
    state: Bytes,
    /// What the state refers to by id, such as broadcasts. It stays in the driver.
    #[serde(skip)]
    retained: Vec<Arc<dyn Any + Send + Sync>>,
}

type Decode<B> = fn(&[u8]) -> Result<Arc<B>>;
type Rebuild<S, B> = fn(S) -> Arc<B>;

thread_local! {
    static RETAINED: RefCell<Option<Vec<Arc<dyn Any + Send + Sync>>>> =
        const { RefCell::new(None) };
}

/// Called while a handle is serialised: keeps what it names alive as long as the [`Shipped`] value.
pub fn retain(resource: Arc<dyn Any + Send + Sync>) {
    RETAINED.with_borrow_mut(|retained| retained.iter_mut().for_each(|r| r.push(resource.clone())));
}

/// Encodes `value`, and returns what it [`retain`]s.
pub(crate) fn encode_retaining<T: Value>(
    value: &T,
) -> Result<(Bytes, Vec<Arc<dyn Any + Send + Sync>>)> {
    let outer = RETAINED.replace(Some(Vec::new()));
    let encoded = firesteel_codec::encode(value);
    let retained = RETAINED.replace(outer).unwrap_or_default();
    Ok((encoded?.into(), retained))
}

impl<B: ?Sized + 'static> Shipped<B> {
    /// Encodes `state` now. An executor decodes it and passes it to `rebuild`.
    pub fn new<S: Value>(state: S, rebuild: Rebuild<S, B>) -> Result<Self> {
        let (state, retained) = encode_retaining(&(state, Code(rebuild)))?;
        let decode: Decode<B> = |bytes| {
            let (state, Code(rebuild)): (S, Code<Rebuild<S, B>>) = firesteel_codec::decode(bytes)?;
            Ok(rebuild(state))
        };
        Ok(Self { decode: Code(decode), state, retained })
    }

    /// Keeps `resource`, which the state names, alive as long as this is.
    #[must_use]
    pub fn retaining(mut self, resource: Arc<dyn Any + Send + Sync>) -> Self {
        self.retained.push(resource);
        self
    }

    /// Builds the value.
    pub fn open(&self) -> Result<Arc<B>> {
        (self.decode.0)(&self.state)
    }
}

impl<B: ?Sized> Clone for Shipped<B> {
    fn clone(&self) -> Self {
        Self { decode: self.decode, state: self.state.clone(), retained: self.retained.clone() }
    }
}

// An executor takes over before `main`, so a program's own start-up does not run in it, and a test
// binary can be its own executor.
ctor::declarative::ctor! {
    #[ctor(unsafe)]
    fn become_executor() {
        crate::executor::serve_if_started_as_this_program();
    }
}
