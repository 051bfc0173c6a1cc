//! What the standard library's containers and the allocator spend on a value.
//!
//! Serde hides boxes and tells no collection from another, so they are recognised by type name. The names are
//! constants, which lets the compiler settle each test. A name that is not recognised only coarsens the estimate.

/// The bytes that a value takes, in place and on the heap.
#[derive(Clone, Copy)]
pub(super) struct Footprint {
    pub inline: usize,
    pub align: usize,
    pub heap: usize,
}

const WORD: usize = size_of::<usize>();

impl Footprint {
    pub const NOTHING: Self = Self::of::<()>();

    /// An enum variant without contents. Its siblings cannot be seen, so two words are a guess.
    pub const EMPTY_VARIANT: Self = Self::handle(2, 0);

    #[inline]
    pub const fn of<T>() -> Self {
        Self { inline: size_of::<T>(), align: align_of::<T>(), heap: 0 }
    }

    #[inline]
    const fn handle(words: usize, heap: usize) -> Self {
        Self { inline: words * WORD, align: WORD, heap }
    }

    /// A string or vector of `bytes`.
    #[inline]
    pub fn buffer(bytes: usize) -> Self {
        Self::handle(3, allocation(bytes))
    }

    /// Two fields of one struct.
    #[inline]
    pub fn beside(self, other: Self) -> Self {
        Self {
            inline: self.inline + other.inline,
            align: self.align.max(other.align),
            heap: self.heap + other.heap,
        }
    }

    /// Two elements of one collection, whose slots must each fit the larger.
    #[inline]
    pub fn among(self, other: Self) -> Self {
        Self { inline: self.inline.max(other.inline), ..self.beside(other) }
    }

    /// This value as the contents of an enum variant.
    #[inline]
    pub fn with_tag(self) -> Self {
        self.beside(Self::of::<u8>())
    }

    #[inline]
    fn padded(self) -> usize {
        (self.inline + self.align - 1) & !(self.align - 1)
    }

    /// Corrects a footprint that was worked out from serde's view of a value, given the name of its real type.
    #[inline(always)]
    pub fn as_type(self, name: &str) -> Self {
        let name = name.strip_prefix('&').unwrap_or(name);
        let counts = if name.starts_with("alloc::boxed::Box<") {
            0
        } else if name.starts_with("alloc::sync::Arc<") || name.starts_with("alloc::rc::Rc<") {
            2 * WORD
        } else if name == "serde_json::value::Value" {
            return Self::handle(4, self.heap);
        } else {
            return self;
        };
        if name.ends_with("<str>") {
            return Self::handle(2, self.heap + counts);
        }
        Self::handle(1, self.heap + allocation(self.padded() + counts))
    }
}

#[derive(Clone, Copy)]
pub(super) enum Container {
    Vector,
    HashTable,
    Tree,
    List,
}

impl Container {
    /// The container that a reference of this type name points to, if it is one of the scattered kinds.
    #[inline(always)]
    pub fn named(name: &str) -> Option<Self> {
        if name.starts_with("&std::collections::hash::") || name.starts_with("&hashbrown::") {
            Some(Self::HashTable)
        } else if name.starts_with("&alloc::collections::btree::") {
            Some(Self::Tree)
        } else if name.starts_with("&alloc::collections::linked_list::") {
            Some(Self::List)
        } else {
            None
        }
    }

    /// The footprint of this container with `count` elements, combined by [`Footprint::among`].
    #[inline]
    pub fn holding(self, count: usize, elements: Footprint) -> Footprint {
        let slot = elements.padded();
        let (words, own) = match self {
            Self::Vector => (3, allocation(count * slot)),
            Self::HashTable => (6, hash_table(count, slot)),
            Self::Tree => (3, tree(count, slot)),
            Self::List => (3, count * allocation(slot + 2 * WORD)),
        };
        Footprint::handle(words, own + elements.heap)
    }
}

/// A power of two of slots, at most seven eighths full, each with a control byte.
#[inline]
fn hash_table(count: usize, slot: usize) -> usize {
    if count == 0 {
        return 0;
    }
    let slots = (count * 8).div_ceil(7).next_power_of_two().max(4);
    allocation(slots * (slot + 1) + 16)
}

/// Nodes of eleven slots, of which insertion in order fills six. One node in seven also has twelve child pointers.
#[inline]
fn tree(count: usize, slot: usize) -> usize {
    let nodes = if count <= 11 { count.min(1) } else { count / 6 + 1 };
    nodes * allocation(11 * slot + 2 * WORD) + nodes / 7 * 12 * WORD
}

/// As glibc's allocator: a word of header, steps of 16, and at least 32.
#[inline]
fn allocation(bytes: usize) -> usize {
    if bytes == 0 { 0 } else { ((bytes + WORD + 15) & !15).max(32) }
}
