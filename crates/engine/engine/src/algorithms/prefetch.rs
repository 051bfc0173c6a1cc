//! A hint to the processor, which stable Rust has no safe name for.

#![allow(unsafe_code)]

/// How many records ahead it pays to prefetch.
pub const LOOKAHEAD: usize = 12;

/// Starts loading the cache line at `address`, which need not be valid.
#[inline]
pub fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has the instruction, and it never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    let _ = address;
}

/// Starts loading the first, middle and last bytes of a value, which are all of a small one.
#[inline]
pub fn prefetch_whole<T: ?Sized>(value: &T) {
    let (start, last) =
        (std::ptr::from_ref(value).cast::<u8>(), size_of_val(value).saturating_sub(1));
    [0, last / 2, last].into_iter().for_each(|offset| prefetch(start.wrapping_add(offset)));
}
