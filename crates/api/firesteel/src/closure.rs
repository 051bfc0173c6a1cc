//! Lets a closure that captures nothing be called from its type alone.
//!
//! An operator wraps the user's closure in a function that works on a whole batch, and ships that
//! function's address. The closure is inlined there, and its type goes no further, so it needs no
//! `'static` bound and a capture by reference gets the same message as any other.

#![allow(unsafe_code)]

use std::mem;
use std::ptr::NonNull;

/// Refuses, at build time, closures that capture anything. It expands in the public method, so
/// that the compiler's note points at the user's call.
macro_rules! no_captures {
    ($($closure:ident: $Type:ty),+) => {$(
        const {
            assert!(
                $crate::closure::captures_nothing::<$Type>(),
                "this closure captures a variable, but it runs in executors, which cannot see the \
                 driver's variables.\n\
                 Pass the value with `.with(...)`, and take it as the closure's first argument:\n\
                 \n    lines.with(host).filter(|host, line| line.contains(host.as_str()))\n\n\
                 Use a tuple for several values, and `Context::broadcast` for a large one.",
            );
        }
        let _ = $closure;
    )+};
}

pub(crate) const fn captures_nothing<F>() -> bool {
    size_of::<F>() == 0 && !mem::needs_drop::<F>()
}

/// The closure of type `F`, which must have been given to `no_captures!`.
#[inline(always)]
pub(crate) fn closure<'a, F: Sync>() -> &'a F {
    assert!(captures_nothing::<F>());
    // SAFETY: `F` has no bytes, so any aligned pointer refers to one. It is inhabited, because the
    // user passed a value of it, and `Sync`, so that value may be called from any thread.
    unsafe { NonNull::dangling().as_ref() }
}
