//! The forms that a row's features may take.

use serde::{Deserialize, Serialize};

/// The features of one row: an array, a `Vec<f64>` or a [`SparseVector`].
pub trait Features {
    /// How many there are.
    fn width(&self) -> usize;

    /// All of them, or those at [`indices`](Self::indices).
    fn values(&self) -> &[f64];

    /// For a sparse row, where its values are. They rise, from 0. The other features are 0.
    fn indices(&self) -> Option<&[u32]> {
        None
    }
}

macro_rules! dense_features {
    ($([$($generics:tt)*] $Type:ty),*) => {$(
        impl<$($generics)*> Features for $Type {
            fn width(&self) -> usize {
                self.len()
            }

            fn values(&self) -> &[f64] {
                self
            }
        }
    )*};
}

dense_features!([] [f64], [] Vec<f64>, [const N: usize] [f64; N]);

/// Features of which most are 0.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SparseVector {
    pub(crate) width: usize,
    indices: Vec<u32>,
    values: Vec<f64>,
}

impl SparseVector {
    /// `width` features, with these values at these indices, which count from 0, in any order.
    ///
    /// An index that repeats or is too large is an error when the vector is used.
    pub fn new(width: usize, entries: impl IntoIterator<Item = (u32, f64)>) -> Self {
        let mut entries: Vec<_> = entries.into_iter().collect();
        entries.sort_by_key(|(index, _)| *index);
        let (indices, values) = entries.into_iter().unzip();
        Self { width, indices, values }
    }
}

impl Features for SparseVector {
    fn width(&self) -> usize {
        self.width
    }

    fn values(&self) -> &[f64] {
        &self.values
    }

    fn indices(&self) -> Option<&[u32]> {
        Some(&self.indices)
    }
}

/// Says what is wrong with a row that should have `width` features, if anything is.
#[inline]
pub(crate) fn check<F: Features + ?Sized>(row: &F, width: usize) -> Result<(), String> {
    let values = row.values();
    let is_whole = row.indices().map_or(width, <[u32]>::len) == values.len();
    if row.width() != width || !is_whole {
        return Err(format!("has {} features, where {width} are expected", row.width()));
    }
    if let Some(indices) = row.indices() {
        if let Some([_, index]) = indices.array_windows().find(|[a, b]| a >= b) {
            return Err(format!("has the index {index} twice, or out of order"));
        }
        if let Some(index) = indices.last().filter(|index| **index as usize >= width) {
            return Err(format!("has the index {index}, but only {width} features"));
        }
    }
    // Without an early exit, so that it is vectorised.
    if values.iter().fold(true, |all, value| all & is_usable(*value)) {
        return Ok(());
    }
    let at = values.iter().position(|value| !is_usable(*value)).unwrap_or_default();
    let index = row.indices().map_or(at, |indices| indices[at] as usize);
    Err(format!("has {:e} as feature {index}; {USABLE}", values[at]))
}

pub(crate) const USABLE: &str = "numbers must be finite, and below 1e100";

/// Sums of squares of such numbers cannot overflow.
#[inline]
pub(crate) fn is_usable(number: f64) -> bool {
    number.abs() < 1e100
}
