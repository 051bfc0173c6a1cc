//! Short text keys, the commonest kind, packed into a number that hashes and compares in place.

use std::any::{Any, TypeId};

/// Equal for two texts of up to 15 bytes only if they are. All longer texts are [`Self::LONG`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ShortText(pub u128);

impl ShortText {
    /// Stands for any key that is not a short text.
    pub const LONG: Self = Self(u128::MAX);

    /// Whether keys of this type are text.
    #[inline]
    pub fn suits<K: Any>() -> bool {
        TypeId::of::<K>() == TypeId::of::<String>()
    }

    /// [`Self::LONG`] unless the key is a short `String`.
    #[inline]
    pub fn of<K: Any>(key: &K) -> Self {
        let text = (key as &dyn Any).downcast_ref::<String>();
        text.map_or(Self::LONG, |text| Self::new(text.as_bytes()))
    }

    /// Reads overlapping words, because copying a few bytes of unknown number is slow.
    #[inline]
    pub fn new(text: &[u8]) -> Self {
        let len = text.len();
        let word = |at: usize| {
            let at = at.min(len - 4);
            u128::from(u32::from_le_bytes(text[at..at + 4].try_into().expect("it has four bytes")))
        };
        let bytes = match *text {
            _ if len > 15 => return Self::LONG,
            [] => 0,
            [a] | [a, _] | [a, _, _] => {
                u32::from_le_bytes([a, text[len / 2], text[len - 1], 0]).into()
            }
            _ => word(0) | word(4) << 32 | word(8) << 64 | (word(12) >> 8) << 96,
        };
        Self(bytes | (len as u128) << 120)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn short_texts_that_differ_in_one_byte_or_in_length_stay_apart() {
        let mut seen = HashSet::from([ShortText::LONG]);
        for len in 0..=15 {
            assert!(seen.insert(ShortText::of(&"\0".repeat(len))));
            for at in 0..len {
                let text = "\0".repeat(at) + "a" + &"\0".repeat(len - at - 1);
                assert!(seen.insert(ShortText::of(&text)), "{text:?}");
            }
        }
        assert!(ShortText::of(&"a".repeat(16)) == ShortText::LONG);
    }
}
