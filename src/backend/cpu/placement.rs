//! Decides where a calling convention puts each argument of a C function.
//!
//! A place is a byte offset in the block that [`Convention::call`] takes. Arguments come from a
//! launch's block, where they follow one another and each starts on a word.

use std::mem::MaybeUninit;
use std::ops::Range;

use crate::compile::{Param, ParamKind, Passing};
use crate::os::call::Convention;

pub const MAX_ARGUMENTS: usize = 1024;
/// The maximum size of a call's block, in words.
pub const MAX_WORDS: usize = Convention::HOST.registers() + MAX_ARGUMENTS;

/// Room for a call's block and the copies of structs after it, which Windows wants 16-byte aligned.
#[repr(C, align(16))]
pub struct CallBlock([u64; MAX_WORDS]);

/// How to build a call's block from a launch's block.
pub struct Placement {
    convention: Convention,
    /// Each is a byte range of the launch's block, and the place that it is copied to.
    moves: Vec<(Range<usize>, usize)>,
    /// Each is a place, and the place whose address is stored there.
    pointers: Vec<(usize, usize)>,
    has_struct: bool,
    /// The size of the call's block. Copies of structs follow it, up to the word `end`.
    words: usize,
    end: usize,
}

/// The registers (as words of the block) and the stack (as a place) that no argument has taken yet.
struct Free {
    convention: Convention,
    integers: Range<usize>,
    floats: Range<usize>,
    stack: usize,
}

impl Free {
    /// Takes an integer or a float register for each piece. `None` if there are too few for all
    /// pieces.
    fn registers(&mut self, is_float: impl Iterator<Item = bool>) -> Option<Vec<usize>> {
        let (mut integers, mut floats) = (self.integers.clone(), self.floats.clone());
        let has_floats = self.convention != Convention::Windows;
        let next = |is_float| if is_float && has_floats { floats.next() } else { integers.next() };
        let taken: Option<Vec<_>> = is_float.map(next).map(|word| Some(8 * word?)).collect();
        // On aarch64, registers that were too few for a struct stay unused by later arguments.
        if taken.is_some() || self.convention != Convention::SystemV {
            (self.integers, self.floats) = (integers, floats);
        }
        taken
    }

    fn stack(&mut self, size: usize, alignment: usize) -> usize {
        let place = self.stack.next_multiple_of(alignment);
        self.stack = place + size.next_multiple_of(alignment);
        place
    }
}

impl Placement {
    pub fn new(convention: Convention, params: &[Param]) -> Self {
        let (integers, registers) = (convention.integers(), convention.registers());
        let (floats, stack) = (integers..registers, 8 * registers);
        let mut free = Free { convention, integers: 0..integers, floats, stack };
        let (mut moves, mut copies, mut start) = (Vec::new(), Vec::new(), 0);
        for param in params {
            let (size, is_struct) = (param.size as usize, param.passing.is_some());
            // A narrow scalar has been extended to its word, as a register must hold it.
            let bytes = start..start + if is_struct { size } else { 8 };
            start = bytes.end.next_multiple_of(8);
            let (width, first_is_float, rest_are_float) = match param.passing {
                Some(Passing::Stack) => {
                    moves.push((bytes, free.stack(size, 8)));
                    continue;
                }
                Some(Passing::Reference) => {
                    let register = free.integers.next().map(|word| 8 * word);
                    copies.push((bytes, register.unwrap_or_else(|| free.stack(8, 8))));
                    continue;
                }
                Some(Passing::Integers) => (8, false, false),
                Some(Passing::IntegerThenFloat) => (8, false, true),
                Some(Passing::FloatThenInteger) => (8, true, false),
                Some(Passing::Doubles) => (8, true, true),
                Some(Passing::Singles) => (4, true, true),
                None => (8, param.kind == ParamKind::Float, false),
            };
            let pieces = bytes.clone().step_by(width).map(|at| at..bytes.end.min(at + width));
            let is_float = (0..pieces.len())
                .map(|index| if index == 0 { first_is_float } else { rest_are_float });
            match free.registers(is_float) {
                Some(places) => moves.extend(pieces.zip(places)),
                // Apple aligns a scalar to its size, and a struct to the size of its pieces.
                None if convention == Convention::Apple => {
                    let place = free.stack(size, if is_struct { width } else { size });
                    moves.push((bytes.start..bytes.start + size, place));
                }
                None => moves.push((bytes, free.stack(size, 8))),
            }
        }
        let (words, mut pointers) = (free.stack.div_ceil(8), Vec::new());
        for (bytes, place) in copies {
            let alignment = if convention == Convention::Windows { 16 } else { 8 };
            let copy = free.stack(bytes.len(), alignment);
            moves.push((bytes, copy));
            pointers.push((place, copy));
        }
        let has_struct = params.iter().any(|param| param.passing.is_some());
        Self { convention, moves, pointers, has_struct, words, end: free.stack.div_ceil(8) }
    }

    /// If each argument has a word to itself, returns those words and the size of the block. A
    /// launch can then write the call's block directly.
    pub fn as_whole_words(&self) -> Option<(Vec<u16>, u16)> {
        let places = || self.moves.iter().map(|&(_, place)| place);
        if self.has_struct || !places().all(|place| place.is_multiple_of(8)) {
            return None;
        }
        let integers = self.convention.integers();
        let words = if places().all(|place| place / 8 < integers) { integers } else { self.words };
        Some((places().map(|place| (place / 8) as u16).collect(), words as u16))
    }

    /// Whether everything fits in a [`CallBlock`].
    pub fn fits(&self) -> bool {
        self.end <= MAX_WORDS
    }

    /// Builds the call's block, and returns its size in words. `replace` gives the value, if there
    /// is one, that takes the place of a word of `arguments`.
    ///
    /// # Safety
    /// The placement [`fits`](Self::fits).
    #[inline]
    pub unsafe fn fill(
        &self,
        block: &mut MaybeUninit<CallBlock>,
        arguments: &[u64],
        replace: impl Fn(usize) -> Option<u64>,
    ) -> usize {
        let block = block.as_mut_ptr().cast::<u8>();
        let arguments = object::pod::bytes_of_slice(arguments);
        // SAFETY: every place lies within `end` words, and the block has that many.
        unsafe {
            block.write_bytes(0, 8 * self.words);
            for (bytes, place) in &self.moves {
                let replaced = replace(bytes.start / 8).map(u64::to_le_bytes);
                let value = replaced
                    .as_ref()
                    .map_or(&arguments[bytes.clone()], |word| &word[..bytes.len()]);
                block.add(*place).copy_from_nonoverlapping(value.as_ptr(), value.len());
            }
            for &(place, copy) in &self.pointers {
                block.add(place).cast::<u64>().write(block.add(copy) as u64);
            }
        }
        self.words
    }
}
