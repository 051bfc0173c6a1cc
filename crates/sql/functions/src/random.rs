//! The generator behind Spark's `rand` and `sample`, so that a seed gives the same draws.

use crate::functions::murmur3;

/// A xorshift generator with Spark's shifts, and Java's ways of making numbers from its bits.
#[derive(Clone, Default)]
pub struct XorShift {
    state: u64,
    spare_gaussian: Option<f64>,
}

impl XorShift {
    /// The generator that Spark makes from this seed.
    pub fn new(seed: i64) -> Self {
        let low = murmur3(&seed.to_be_bytes(), 0x3c07_4a61);
        let high = murmur3(&seed.to_be_bytes(), low);
        Self { state: u64::from(high) << 32 | u64::from(low), spare_gaussian: None }
    }

    /// A draw of this many bits, which is fewer than 64.
    pub(crate) fn bits(&mut self, count: u32) -> u64 {
        self.state ^= self.state << 21;
        self.state ^= self.state >> 35;
        self.state ^= self.state << 4;
        self.state & ((1 << count) - 1)
    }

    /// A uniform draw that is at least 0 and below 1.
    pub fn double(&mut self) -> f64 {
        ((self.bits(26) << 27) + self.bits(27)) as f64 / (1_u64 << 53) as f64
    }

    /// A draw from the standard normal distribution. They are made in pairs.
    pub(crate) fn gaussian(&mut self) -> f64 {
        self.spare_gaussian.take().unwrap_or_else(|| {
            loop {
                let (x, y) = (2.0 * self.double() - 1.0, 2.0 * self.double() - 1.0);
                let square = x * x + y * y;
                if square < 1.0 && square != 0.0 {
                    let factor = (-2.0 * square.ln() / square).sqrt();
                    self.spare_gaussian = Some(y * factor);
                    return x * factor;
                }
            }
        })
    }

    /// A draw from the Poisson distribution.
    pub fn poisson(&mut self, mean: f64) -> usize {
        let mut time = 0.0;
        std::iter::repeat_with(|| {
            time -= (1.0 - self.double()).ln();
            time
        })
        .take_while(|time| *time < mean)
        .count()
    }
}
