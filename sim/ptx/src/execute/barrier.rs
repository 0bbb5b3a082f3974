//! A block's barriers. As on hardware they count whole warps, and do not wait for exited threads.

use super::WARP_SIZE;
use super::block::ThreadSlot;
use super::thread::{State, Thread};
use crate::program::{Barrier, BarrierOp};

pub const BARRIER_COUNT: usize = 16;

#[derive(Default)]
pub struct Barriers {
    /// How many warps have passed each barrier with `bar.arrive` since it last completed.
    passed: [usize; BARRIER_COUNT],
}

fn awaited_barrier<'a>(thread: &Thread<'a>) -> Option<(usize, &'a Barrier)> {
    let State::Barrier(barrier) = thread.state else { return None };
    Some((thread.get(barrier.id) as u32 as usize, barrier))
}

/// If a whole warp is at one barrier, returns the barrier's number, its operation and the number of
/// threads that it expects.
fn arrival(warp: &[ThreadSlot]) -> Option<(usize, BarrierOp, usize)> {
    let first = warp.iter().flatten().next()?;
    let (id, barrier) = awaited_barrier(first)?;
    let agrees = |(other, at): (usize, &Barrier)| other == id && at.op == barrier.op;
    let whole = warp.iter().flatten().all(|thread| awaited_barrier(thread).is_some_and(agrees));
    whole.then(|| (id, barrier.op, first.get(barrier.threads) as u32 as usize))
}

impl Barriers {
    /// Resumes the warps of every barrier that enough warps have reached.
    pub fn release(&mut self, slots: &mut [ThreadSlot]) {
        let live = slots.chunks(WARP_SIZE).filter(|warp| warp.iter().any(Option::is_some)).count();
        // The set of warps that wait at each barrier.
        let mut waiting = [0u32; BARRIER_COUNT];
        for warp in 0..slots.len().div_ceil(WARP_SIZE) {
            let Some((id, op, threads)) = slots.chunks(WARP_SIZE).nth(warp).and_then(arrival)
            else {
                continue;
            };
            if op == BarrierOp::Arrive {
                self.passed[id] += 1;
                resume(slots, 1 << warp);
            } else {
                waiting[id] |= 1 << warp;
            }
            let expected = if threads == 0 { live } else { threads.div_ceil(WARP_SIZE) };
            if self.passed[id] + waiting[id].count_ones() as usize >= expected {
                resume(slots, waiting[id]);
                (self.passed[id], waiting[id]) = (0, 0);
            }
        }
    }
}

/// Resumes a set of warps, with the result of their reduction.
fn resume(slots: &mut [ThreadSlot], warps: u32) {
    let member = |thread: &Thread| warps >> (thread.index / WARP_SIZE) & 1 != 0;
    let (mut threads, mut votes) = (0, 0);
    for thread in slots.iter().flatten().filter(|thread| member(thread)) {
        threads += 1;
        votes +=
            awaited_barrier(thread).map_or(0, |(_, barrier)| thread.get(barrier.predicate) & 1);
    }
    for thread in slots.iter_mut().flatten().filter(|thread| member(thread)) {
        let Some((_, barrier)) = awaited_barrier(thread) else { continue };
        let result = match barrier.op {
            BarrierOp::All => (votes == threads).into(),
            BarrierOp::Any => (votes != 0).into(),
            _ => votes,
        };
        thread.set(barrier.dst, result);
        thread.state = State::Ready;
    }
}
