//! Random damage that tends to leave the rest of an input readable.

use std::ops::Range;

/// A xorshift generator.
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        (self.0 >> 16) as usize % limit
    }

    /// A copy that is cut short, or has a few bits, bytes, numbers, words or stretches changed.
    pub fn damage(&mut self, original: &[u8]) -> Vec<u8> {
        const EDGES: [u64; 7] = [0, 1, 0xfff1, 1 << 29, 1 << 31, i64::MAX as u64, u64::MAX];
        let mut bytes = original.to_vec();
        // Text stays well-formed only if its words and numbers change whole.
        let kinds = if original.is_ascii() && self.below(2) == 0 { 4 } else { 24 };
        while !bytes.is_empty() && (bytes == original || self.below(2) == 0) {
            let (at, from) = (self.below(bytes.len()), self.below(original.len()));
            let (edge, length) = (EDGES[self.below(EDGES.len())], 1 + self.below(32));
            match self.below(kinds) {
                0..3 => {
                    let digit = bytes[at..].iter().position(u8::is_ascii_digit).unwrap_or(0);
                    let number = [edge, length as u64 % 8][self.below(2)].to_string();
                    drop(bytes.splice(word(&bytes, at + digit), number.into_bytes()));
                }
                3 => drop(bytes.splice(word(&bytes, at), original[word(original, from)].to_vec())),
                4 => bytes.truncate(at),
                5 => drop(bytes.drain(at..bytes.len().min(at + length))),
                6 => drop(bytes.splice(at..at, original[from..].iter().take(length).copied())),
                // What repeats may ask again and again for something large.
                7 => {
                    let next = bytes[at + 1..].iter().position(|&byte| byte == bytes[at]);
                    let stretch = bytes[at..=at + next.unwrap_or(0)].to_vec();
                    let times = (1 << self.below(10)).min(4096 / stretch.len());
                    drop(bytes.splice(at..at, stretch.repeat(times)));
                }
                8..14 => bytes[at] ^= 1 << self.below(8),
                14..19 => bytes[at] = original[from],
                _ => {
                    let width = 2 << self.below(3);
                    let field = bytes[at - at % width..].iter_mut().take(width);
                    field.zip(edge.to_le_bytes()).for_each(|(byte, new)| *byte = new);
                }
            }
        }
        bytes
    }
}

/// The run of letters and digits that is at `at` or comes next.
fn word(bytes: &[u8], at: usize) -> Range<usize> {
    let is_inside = |at: &usize| bytes[*at].is_ascii_alphanumeric() || bytes[*at] == b'_';
    let at = (at..bytes.len()).find(is_inside).unwrap_or(at);
    let start = (0..at).rev().take_while(is_inside).last().unwrap_or(at);
    start..at + (at..bytes.len()).take_while(is_inside).count()
}
