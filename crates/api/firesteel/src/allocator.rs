//! Makes mimalloc the allocator: records are allocated and freed by the million, and it gets fresh
//! memory in huge pages.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A virtual machine can take milliseconds to find a huge page, which is longer than a small
/// program runs. So the first few megabytes come in ordinary pages.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
mod first_pages {
    use std::ptr;

    use libmimalloc_sys as mi;
    use rustix::mm::{Advice, madvise};

    const ARENA_BYTES: usize = 64 << 20;
    const ORDINARY_BYTES: usize = 8 << 20;

    ctor::declarative::ctor! {
        #[ctor(unsafe)]
        fn before_main() {
            reserve_arena();
        }
    }

    fn reserve_arena() {
        // SAFETY: no other thread runs before `main` to read the option. The advice is for memory
        // of the new arena, and changes none of its bytes.
        unsafe {
            // It would turn huge pages off for good if it started while the option is off.
            mi::mi_process_init();
            let huge_pages = mi::mi_option_get(mi::mi_option_allow_thp);
            if huge_pages == 0 {
                return;
            }
            let (mut arena, mut len) = (ptr::null_mut(), 0);
            mi::mi_option_set(mi::mi_option_allow_thp, 0);
            let status = mi::mi_reserve_os_memory_ex(ARENA_BYTES, true, false, false, &mut arena);
            mi::mi_option_set(mi::mi_option_allow_thp, huge_pages);
            if status == 0 {
                let rest = mi::mi_arena_area(arena, &mut len).wrapping_byte_add(ORDINARY_BYTES);
                // A kernel without huge pages refuses, which costs only speed.
                let _ = madvise(rest, len.saturating_sub(ORDINARY_BYTES), Advice::LinuxHugepage);
            }
        }
    }
}
