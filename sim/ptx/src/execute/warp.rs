//! Shuffles, votes and the other instructions that exchange values within a warp.

use std::ptr;

use super::WARP_SIZE;
use super::block::ThreadSlot;
use super::thread::{State, Thread};
use crate::program::{Collective, WarpOp};
use crate::{Fault, FaultKind, POISON};

/// The first operand of each lane that takes part.
type Values = [Option<u64>; WARP_SIZE];

fn awaited_instruction<'a>(thread: &Thread<'a>) -> Option<(&'a Collective, Option<u32>)> {
    let State::Collective(at) = thread.state else { return None };
    Some((at, at.mask.map(|mask| thread.get(mask) as u32)))
}

/// Completes every instruction for which all the lanes have arrived.
pub fn release(warp: &mut [ThreadSlot]) -> Result<(), Fault> {
    for lane in 0..warp.len() {
        let Some(thread) = &warp[lane] else { continue };
        let Some((at, mask)) = awaited_instruction(thread) else { continue };
        if let Some(mask) = mask.filter(|mask| mask >> lane & 1 == 0) {
            let message = format!("lane {lane} is not in its own member mask {mask:#x}");
            return Err(Fault::new(FaultKind::Unsupported, message).context(thread.location()));
        }
        let Some(values) = gather(warp, at, mask) else { continue };
        for (lane, slot) in warp.iter_mut().enumerate().filter(|&(lane, _)| values[lane].is_some())
        {
            if let Some(thread) = slot {
                complete(thread, lane, &values);
            }
        }
    }
    Ok(())
}

/// Collects the operands if every lane has arrived. Lanes with the same operation and mask
/// synchronise even if they are at different instructions.
fn gather(warp: &[ThreadSlot], at: &Collective, mask: Option<u32>) -> Option<Values> {
    let mut values = [None; WARP_SIZE];
    for (lane, slot) in warp.iter().enumerate() {
        let is_in_mask = mask.is_none_or(|mask| mask >> lane & 1 != 0);
        let Some(thread) = slot.as_ref().filter(|_| is_in_mask) else { continue };
        let meets = |&(other, other_mask): &(&Collective, _)| match mask {
            Some(_) => other.op == at.op && other_mask == mask,
            None => ptr::eq(other, at),
        };
        match awaited_instruction(thread).filter(meets) {
            Some((own, _)) => values[lane] = Some(own.ty.extend(thread.get(own.src[0]))),
            None if mask.is_some() => return None,
            None => {}
        }
    }
    Some(values)
}

/// Gives one lane its result, computed from all the lanes' `values`, and makes it ready.
fn complete(thread: &mut Thread, lane: usize, values: &Values) {
    let Some((at, _)) = awaited_instruction(thread) else { return };
    let all = || values.iter().flatten().copied();
    let lanes = |test: &dyn Fn(u64) -> bool| {
        (0..WARP_SIZE).filter(|&i| values[i].is_some_and(test)).fold(0, |set, i| set | 1 << i)
    };
    let uniform = || all().all(|value| Some(value) == values[lane]);
    let mut flag = false;
    let result = match at.op {
        WarpOp::Sync => 0,
        WarpOp::ActiveMask => lanes(&|_| true),
        WarpOp::Up | WarpOp::Down | WarpOp::Butterfly | WarpOp::Index => {
            let source = source_lane(at.op, lane, thread.get(at.src[1]), thread.get(at.src[2]));
            flag = source.is_some();
            values[source.unwrap_or(lane)].unwrap_or(u64::from_le_bytes([POISON; 8]))
        }
        WarpOp::All => all().all(|value| value & 1 != 0).into(),
        WarpOp::Any => all().any(|value| value & 1 != 0).into(),
        WarpOp::Uniform => uniform().into(),
        WarpOp::Ballot => lanes(&|value| value & 1 != 0),
        WarpOp::MatchAny => lanes(&|value| Some(value) == values[lane]),
        WarpOp::MatchAll => {
            flag = uniform();
            lanes(&|_| flag)
        }
        WarpOp::Sum => all().fold(0, u64::wrapping_add),
        WarpOp::Min => all().min_by_key(|&value| at.ty.number(value)).unwrap_or(0),
        WarpOp::Max => all().max_by_key(|&value| at.ty.number(value)).unwrap_or(0),
        WarpOp::And => all().fold(u64::MAX, |a, b| a & b),
        WarpOp::Or => all().fold(0, |a, b| a | b),
        WarpOp::Xor => all().fold(0, |a, b| a ^ b),
    };
    thread.set(at.dst[0], result);
    thread.set(at.dst[1], flag.into());
    thread.state = State::Ready;
}

/// The lane that a shuffle reads, unless that is outside the reader's segment.
fn source_lane(op: WarpOp, lane: usize, operand: u64, control: u64) -> Option<usize> {
    let [operand, clamp, segment] =
        [operand, control, control >> 8].map(|x| x as usize % WARP_SIZE);
    let bound = lane & segment | clamp & !segment;
    let source = match op {
        WarpOp::Up => return lane.checked_sub(operand).filter(|&source| source >= bound),
        WarpOp::Down => lane + operand,
        WarpOp::Butterfly => lane ^ operand,
        _ => lane & segment | operand & !segment,
    };
    (source <= bound).then_some(source)
}
