//! Finds the cells of a CSV record, 64 bytes at a time. RDDs and SQL both split with this.
//!
//! Dialects of CSV agree on a *regular* cell: plain text, or text in quotes with nothing to
//! unescape. They disagree on the rest, such as stray quotes and padding. So the splitter stops at
//! an irregular cell. Its caller reads that one by its own rules, and then starts it again.

use std::ops::Range;

use wide::u8x16;

const BLOCK_BYTES: usize = 64;

/// The bytes that have a meaning in a dialect of CSV.
#[derive(Clone, Copy, Debug)]
pub struct CellSplitter {
    /// What comes between cells. It must differ from the other bytes here, and from line ends.
    pub separator: u8,
    /// What encloses a regular quoted cell, if anything can.
    pub quote: Option<u8>,
    /// A cell with one of these is irregular, as is one with a line break or a misplaced quote.
    pub escapes: [Option<u8>; 2],
    /// Whether an unquoted cell that starts or ends with white space is irregular.
    pub stops_at_padding: bool,
}

/// Where [`CellSplitter::split`] has stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SplitStop {
    /// The record is finished, and the next starts here.
    RecordEnd(usize),
    /// The cell that starts here is irregular.
    IrregularCell(usize),
}

impl CellSplitter {
    /// Gives `found` the content of each regular cell from `start` on, and whether it was quoted.
    ///
    /// The record ends with `text`, or at `line_end` if that is not empty.
    #[inline]
    pub fn split(
        &self,
        text: &[u8],
        mut start: usize,
        line_end: &[u8],
        mut found: impl FnMut(Range<usize>, bool),
    ) -> SplitStop {
        let [escape, other_escape] = self.escapes;
        let others = [self.quote, escape, other_escape, line_end.first().copied(), Some(b'\n')];
        let others = others.map(|mark| mark.unwrap_or(self.separator));
        let mut marks = Marks::new(text, start, self.separator, others);
        let is_separator = |position: usize| text.get(position) == Some(&self.separator);
        let is_quote = |position: usize| text.get(position).is_some_and(|b| Some(*b) == self.quote);
        loop {
            let mut end = marks.next_position();
            let mut content = start..end;
            let is_quoted = is_quote(start);
            if is_quoted {
                let mut closing = marks.next_position();
                while is_separator(closing) {
                    closing = marks.next_position();
                }
                end = marks.next_position();
                if !is_quote(closing) || end != closing + 1 {
                    return SplitStop::IrregularCell(start);
                }
                content = start + 1..closing;
            } else if self.stops_at_padding && is_padded(&text[start..end]) {
                return SplitStop::IrregularCell(start);
            }

            if is_separator(end) {
                found(content, is_quoted);
                start = end + 1;
                continue;
            }
            let record_end = match &text[end..] {
                [] => end,
                rest if !line_end.is_empty() && rest.starts_with(line_end) => end + line_end.len(),
                _ => return SplitStop::IrregularCell(start),
            };
            found(content, is_quoted);
            return SplitStop::RecordEnd(record_end);
        }
    }
}

#[inline]
fn is_padded(cell: &[u8]) -> bool {
    let is_blank = |byte: &u8| *byte <= b' ';
    cell.first().is_some_and(is_blank) || cell.last().is_some_and(is_blank)
}

/// A block that ends with `bytes`.
#[inline]
fn padded(bytes: &[u8]) -> [u8; BLOCK_BYTES] {
    let mut block = [0; BLOCK_BYTES];
    block[BLOCK_BYTES - bytes.len()..].copy_from_slice(bytes);
    block
}

/// The positions of the bytes that have a meaning, in order.
struct Marks<'a> {
    text: &'a [u8],
    separator: u8x16,
    others: [u8x16; 5],
    block_start: usize,
    /// A bit for each mark in the block that has not been given yet.
    pending: u64,
}

impl<'a> Marks<'a> {
    #[inline]
    fn new(text: &'a [u8], start: usize, separator: u8, others: [u8; 5]) -> Self {
        let separator = u8x16::splat(separator);
        let others = others.map(u8x16::splat);
        let mut marks = Self { text, separator, others, block_start: start, pending: 0 };
        marks.pending = marks.in_block();
        marks
    }

    /// After the last mark, it is the length of the text.
    #[inline(always)]
    fn next_position(&mut self) -> usize {
        while self.pending == 0 {
            if self.block_start + BLOCK_BYTES >= self.text.len() {
                return self.text.len();
            }
            self.block_start += BLOCK_BYTES;
            self.pending = self.in_block();
        }
        let position = self.block_start + self.pending.trailing_zeros() as usize;
        self.pending &= self.pending - 1;
        position
    }

    #[inline(always)]
    fn in_block(&self) -> u64 {
        let rest = &self.text[self.block_start..];
        if let Some(block) = rest.first_chunk() {
            return self.matches(block);
        }
        // The last block ends with the text, and so overlaps the one before it.
        let overlap = (BLOCK_BYTES - rest.len()) as u32;
        let matches = match self.text.last_chunk() {
            Some(block) => self.matches(block),
            None => self.matches(&padded(rest)),
        };
        matches.unbounded_shr(overlap)
    }

    #[inline(always)]
    fn matches(&self, block: &[u8; BLOCK_BYTES]) -> u64 {
        let [a, b, c, d, e] = self.others;
        let mut matches = 0;
        // Any processor has vectors of 16 bytes. The compiler splits wider ones badly.
        for (number, lane) in block.as_chunks().0.iter().enumerate() {
            let lane = u8x16::from_array(*lane);
            let differences = (lane ^ self.separator).min(lane ^ a).min(lane ^ b);
            let differences = differences.min((lane ^ c).min(lane ^ d).min(lane ^ e));
            matches |= u64::from(differences.simd_eq(0).to_bitmask()) << (16 * number);
        }
        matches
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SPLITTER: CellSplitter = CellSplitter {
        separator: b',',
        quote: Some(b'"'),
        escapes: [Some(b'\\'), None],
        stops_at_padding: true,
    };
    const IRREGULAR: [&str; 7] = ["a\"b", "\"a\"b", "\"a\"\"b\"", "a\\b", " a", "a ", "\"a\nb\""];

    #[test]
    fn cells_of_any_length_are_found_up_to_an_irregular_one() {
        for seed in 0..3000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut text = "#".repeat(random.usize(..70));
            let start = text.len();
            let mut expected = Vec::new();
            for _ in 0..random.usize(1..12) {
                let is_quoted = random.bool();
                let letters: &[char] =
                    if is_quoted { &['a', 'é', ',', ' '] } else { &['a', 'é'] };
                let length = random.usize(..[3, 150][seed as usize % 2]);
                let cell: String = (0..length).map(|_| random.choice(letters).unwrap()).collect();
                text += &if is_quoted { format!("\"{cell}\",") } else { format!("{cell},") };
                expected.push((cell, is_quoted));
            }
            let stop = if random.bool() {
                let stop = SplitStop::IrregularCell(text.len());
                text += random.choice(IRREGULAR).unwrap();
                stop
            } else {
                text.pop();
                let line_end = random.choice(["", "\r\n"]).unwrap();
                let stop = SplitStop::RecordEnd(text.len() + line_end.len());
                text += &format!("{line_end}x,").repeat(usize::from(!line_end.is_empty()));
                stop
            };

            let mut found = Vec::new();
            let stopped = SPLITTER.split(text.as_bytes(), start, b"\r\n", |content, is_quoted| {
                found.push((text[content].to_owned(), is_quoted));
            });
            assert_eq!((found, stopped), (expected, stop), "seed {seed}: {text:?}");
        }
    }
}
