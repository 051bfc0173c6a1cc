//! The few aggregates and window functions that operators compute.
//!
//! Each of Spark's is an expression over these. For example, `avg` is a sum divided by a count.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

/// What all aggregates are made of. Each skips nulls unless it says otherwise, and what it gives for
/// no rows means the same as null.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Primitive {
    /// How many values there are.
    Count,
    /// The sum of doubles, or of longs that wrap around.
    Sum,
    /// The sum of stored integers or unscaled decimals, in 128 bits. After an overflow it stays at
    /// `i128::MAX`.
    ExactSum,
    /// The product of doubles.
    Product,
    /// The least stored integer, double, text or binary value. Of 0.0 and -0.0, it is the first.
    Min,
    /// The greatest stored integer, double, text or binary value, where NaN is above every number.
    Max,
    /// The first argument of the row whose second, which is binary, is the best.
    Best(Preference),
    /// The value of the first row.
    First {
        /// Whether rows that have no value are passed over.
        skips_nulls: bool,
    },
    /// The value of the last row.
    Last {
        /// Whether rows that have no value are passed over.
        skips_nulls: bool,
    },
    /// An array of all the values.
    Collect,
    /// The bits that every value has.
    BitAnd,
    /// The bits that some value has.
    BitOr,
    /// The bits that an odd number of values have.
    BitXor,
    /// The variance of doubles.
    Variance {
        /// Whether the rows are a sample, and not the whole population.
        of_sample: bool,
    },
    /// The skewness of doubles.
    Skewness,
    /// The excess kurtosis of doubles.
    Kurtosis,
    /// The covariance of two columns of doubles.
    Covariance {
        /// Whether the rows are a sample, and not the whole population.
        of_sample: bool,
    },
    /// Pearson's correlation of two columns of doubles.
    Correlation,
    /// The encoded [`Registers`](crate::sketches::Registers) of some hashes.
    Registers {
        /// How many bits of a hash choose its register.
        precision: u8,
    },
    /// The encoded [`Quantiles`](crate::sketches::Quantiles) of some longs.
    Quantiles {
        /// A quantile's rank is off by at most the count divided by this.
        accuracy: u32,
    },
}

/// Which of two rows an aggregate keeps, by the bytes of their keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Preference {
    /// The one with the lesser key, or else the earlier.
    FirstLeast,
    /// The one with the lesser key, or else the later.
    LastLeast,
    /// The one with the greater key, or else the earlier.
    FirstGreatest,
    /// The one with the greater key, or else the later.
    LastGreatest,
}

impl Preference {
    /// Whether the later of two rows wins, if its key compares so with the earlier one's.
    #[inline]
    pub fn prefers_later(self, ordering: Ordering) -> bool {
        match self {
            Self::FirstLeast => ordering.is_lt(),
            Self::LastLeast => ordering.is_le(),
            Self::FirstGreatest => ordering.is_gt(),
            Self::LastGreatest => ordering.is_ge(),
        }
    }
}

impl Primitive {
    /// How it chooses a row, if it keeps the one whose last argument is the best.
    pub fn preference(self) -> Option<Preference> {
        match self {
            Self::Min => Some(Preference::FirstLeast),
            Self::Max => Some(Preference::FirstGreatest),
            Self::Best(preference) => Some(preference),
            _ => None,
        }
    }

    /// What makes one result of its results for several groups, if anything does. A sum is enough to
    /// go on from, and a variance is not.
    pub fn combiner(self) -> Option<Self> {
        match self {
            Self::Count => Some(Self::Sum),
            Self::Sum
            | Self::ExactSum
            | Self::Product
            | Self::Min
            | Self::Max
            | Self::BitAnd
            | Self::BitOr
            | Self::BitXor => Some(self),
            _ => None,
        }
    }

    /// Whether its result is a list or a sketch, from which a function then computes its own.
    pub fn has_large_result(self) -> bool {
        matches!(self, Self::Collect | Self::Registers { .. } | Self::Quantiles { .. })
    }

    /// Whether it gives an equal value for its rows in any order.
    pub fn ignores_order(self) -> bool {
        self.ignores_copies() || matches!(self, Self::Count | Self::ExactSum | Self::BitXor)
    }

    /// Whether it gives the same for its distinct values as for all of them.
    pub fn ignores_copies(self) -> bool {
        matches!(self, Self::Min | Self::Max | Self::BitAnd | Self::BitOr | Self::Registers { .. })
    }
}

/// A function of a row's place in its window.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Ranking {
    /// `row_number`.
    RowNumber,
    /// `rank`.
    Rank,
    /// `dense_rank`.
    DenseRank,
    /// `percent_rank`.
    PercentRank,
    /// `cume_dist`.
    CumeDist,
    /// `ntile`, with this many tiles.
    Ntile(i64),
    /// `lead` or `lag`. Its arguments are the value and a default.
    Shift {
        /// How many rows later the value is, or earlier if this is negative.
        by: i64,
        /// Whether only rows that have a value are counted.
        skips_nulls: bool,
    },
    /// `nth_value`.
    Nth {
        /// The row's place in the frame, from 1.
        at: i64,
        /// Whether only rows that have a value are counted.
        skips_nulls: bool,
    },
}

/// Turns a double's bits into a long with its order, NaN included, and such a long back again.
#[inline]
pub fn sortable_double(bits: i64) -> i64 {
    bits ^ ((bits >> 63) as u64 >> 1) as i64
}
