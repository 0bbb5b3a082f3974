//! Runs C kernels that take a struct by value.
//!
//! A struct may be split between registers, or passed as a pointer to a copy that the kernel may
//! change. So the launch's argument block holds the arguments one after another, and before each
//! call they are copied into a second block in the order of the calling convention.

use std::mem::MaybeUninit;
use std::ops::Range;

use super::grid::each_group;
use super::scalars::MAX_WORDS;
use crate::backend::{GroupId, Kernel, Launch, Limits, work_groups};
use crate::compile::{Param, ParamKind, Passing};
use crate::error::{Result, bail};
use crate::os::call::{FLOATS, INTEGERS, REGISTERS, SKIPS_LEFTOVER_REGISTERS, call};

/// How to build the call's block from the launch's block.
#[derive(Default)]
pub struct Plan {
    /// Each is a byte range of the launch's block, and the word of the call's block that it is
    /// copied to.
    moves: Vec<(Range<usize>, usize)>,
    /// Each is a word of the call's block, and the word whose address is stored there.
    pointers: Vec<(usize, usize)>,
    /// The size of the call's block. Copies of structs follow it, up to the word `end`.
    words: usize,
    end: usize,
}

/// The registers and stack words that no argument has taken yet.
struct FreeSlots {
    integers: Range<usize>,
    floats: Range<usize>,
    stack: usize,
}

impl FreeSlots {
    /// Takes an integer or a float register for each piece. `None` if there are too few for all
    /// pieces.
    fn registers(&mut self, is_float: &[bool]) -> Option<Vec<usize>> {
        let (mut integers, mut floats) = (self.integers.clone(), self.floats.clone());
        let next = |&is_float| if is_float { floats.next() } else { integers.next() };
        let taken: Option<Vec<_>> = is_float.iter().map(next).collect();
        if taken.is_some() || SKIPS_LEFTOVER_REGISTERS {
            (self.integers, self.floats) = (integers, floats);
        }
        taken
    }

    fn stack(&mut self, size: usize) -> usize {
        let first = self.stack;
        self.stack += size.div_ceil(8);
        first
    }
}

impl Plan {
    fn new(params: &[Param], slots: &[u16]) -> Self {
        let (mut plan, mut copies) = (Self::default(), Vec::new());
        let mut free = FreeSlots {
            integers: 0..INTEGERS,
            floats: INTEGERS..INTEGERS + FLOATS,
            stack: REGISTERS,
        };
        for (param, &slot) in params.iter().zip(slots) {
            // A narrow scalar has been extended to its word.
            let size = if param.kind == ParamKind::Bytes { param.size as usize } else { 8 };
            let bytes = 8 * usize::from(slot)..8 * usize::from(slot) + size;
            let (width, first_is_float, rest_are_float) = match param.passing {
                Some(Passing::Stack) => {
                    plan.moves.push((bytes, free.stack(size)));
                    continue;
                }
                Some(Passing::Reference) => {
                    let word = free.integers.next().unwrap_or_else(|| free.stack(8));
                    copies.push((bytes, word));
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
            match free.registers(&Vec::from_iter(is_float)) {
                Some(registers) => plan.moves.extend(pieces.zip(registers)),
                None => plan.moves.push((bytes, free.stack(size))),
            }
        }
        plan.words = free.stack;
        for (bytes, word) in copies {
            let copy = free.stack(bytes.len());
            plan.moves.push((bytes, copy));
            plan.pointers.push((word, copy));
        }
        Self { end: free.stack, ..plan }
    }
}

pub fn kernel(name: &str, native: usize, params: &[Param]) -> Result<Kernel> {
    let (slots, words) = work_groups::layout(name, params)?;
    let plan = Plan::new(params, &slots);
    if plan.end > MAX_WORDS {
        let most = 8 * (MAX_WORDS - REGISTERS);
        bail!(Unsupported, "kernel {name:?} has over {most} bytes of parameters; pass a pointer");
    }
    Ok(Kernel {
        name: name.into(),
        native,
        slots,
        words,
        state: Some(Box::new(plan)),
        limits: Limits::PLAIN_FUNCTION,
        takes_group_ids: true,
        run_here: Some(run_range),
    })
}

unsafe fn run_range(launch: &Launch, words: &[u64], range: Range<u64>) {
    // SAFETY: the caller makes the same promises.
    unsafe { run_groups(launch, words, std::iter::once(range)) };
}

/// # Safety
/// The kernel is a live one that [`kernel`] made, `words` holds checked arguments for it, and the
/// ranges lie within the grid.
pub unsafe fn run_groups(launch: &Launch, words: &[u64], ranges: impl Iterator<Item = Range<u64>>) {
    // SAFETY: the caller promises that the kernel is alive.
    let kernel = unsafe { launch.kernel.as_ref() };
    let Some(plan) = kernel.state.as_ref().and_then(|state| state.downcast_ref::<Plan>()) else {
        return;
    };
    let (arguments, ids) = words[launch.first_word as usize..].split_at(kernel.words.into());
    let (arguments, ids) =
        (object::pod::bytes_of_slice(arguments), &ids[..launch.group_ids.into()]);
    let mut block = MaybeUninit::<[u64; MAX_WORDS]>::uninit();
    let block = block.as_mut_ptr().cast::<u64>();
    // SAFETY: a plan stays within `end` words, which is no more than `MAX_WORDS`.
    unsafe { block.write_bytes(0, plan.end) };
    // SAFETY: as above, and the block is then what the kernel's calling convention wants.
    each_group(launch.groups.map(u64::from), ranges, |group| unsafe {
        for (bytes, word) in &plan.moves {
            let id = ids.iter().copied().map(GroupId).find(|id| 8 * id.slot() == bytes.start);
            let index = id.map(|id| group[id.axis()].to_le_bytes());
            let value = index.as_ref().map_or(&arguments[bytes.clone()], |index| index);
            block.add(*word).cast::<u8>().copy_from_nonoverlapping(value.as_ptr(), value.len());
        }
        for &(word, copy) in &plan.pointers {
            block.add(word).write(block.add(copy) as u64);
        }
        call(kernel.native, block, plan.words);
    });
}
