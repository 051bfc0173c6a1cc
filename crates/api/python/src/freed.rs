//! Has a process keep some of the memory that it frees. Each task frees all that it took, and the
//! next would otherwise have the kernel clear every page again.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::ptr;
use std::sync::OnceLock;

use parking_lot::Mutex;
use pyo3::ffi;

/// Of Python's objects, and as much again of `malloc`'s.
const KEPT_BYTES: usize = 64 << 20;

/// For a worker, which fills Python's heap as well as `malloc`'s.
pub(crate) fn keep_for_a_worker() {
    keep_arenas();
    keep();
}

/// For a process that runs tasks.
pub(crate) fn keep() {
    // SAFETY: these only tune the allocator. They are the most that glibc would reach by itself.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::mallopt(libc::M_TRIM_THRESHOLD, KEPT_BYTES as i32);
        libc::mallopt(libc::M_MMAP_THRESHOLD, KEPT_BYTES as i32 / 2);
    }
}

struct Original(ffi::PyObjectArenaAllocator);

// SAFETY: Python's arena allocator may be called from any thread.
unsafe impl Send for Original {}
// SAFETY: as above.
unsafe impl Sync for Original {}

static ORIGINAL: OnceLock<Original> = OnceLock::new();
/// The address and size of each spare arena.
static SPARE: Mutex<Vec<(usize, usize)>> = Mutex::new(Vec::new());

fn original() -> &'static ffi::PyObjectArenaAllocator {
    let read = || {
        let mut allocator =
            ffi::PyObjectArenaAllocator { ctx: ptr::null_mut(), alloc: None, free: None };
        // SAFETY: it only fills in the struct.
        unsafe { ffi::PyObject_GetArenaAllocator(&raw mut allocator) };
        Original(allocator)
    };
    &ORIGINAL.get_or_init(read).0
}

fn keep_arenas() {
    let mut keeping =
        ffi::PyObjectArenaAllocator { alloc: Some(take), free: Some(give), ..*original() };
    // SAFETY: every arena still comes from the original allocator and goes back to it, so those
    // that exist already can be freed through this one.
    unsafe { ffi::PyObject_SetArenaAllocator(&raw mut keeping) };
}

extern "C" fn take(context: *mut c_void, size: usize) -> *mut c_void {
    match SPARE.lock().pop_if(|(_, spare_size)| *spare_size == size) {
        Some((address, _)) => address as *mut c_void,
        None => original().alloc.expect("Python has an allocator")(context, size),
    }
}

extern "C" fn give(context: *mut c_void, arena: *mut c_void, size: usize) {
    let mut spare = SPARE.lock();
    match (spare.len() + 1) * size <= KEPT_BYTES {
        true => spare.push((arena as usize, size)),
        false => original().free.expect("Python has an allocator")(context, arena, size),
    }
}
