//! Schedules the threads of a block.
//!
//! In each round every ready thread runs until it waits, and then the threads whose barrier or warp
//! instruction is complete are released. A thread that exits passes its storage to the next thread
//! to start, so a kernel that never waits runs its whole grid in one frame.

use super::barrier::Barriers;
use super::thread::{State, Thread};
use super::{Context, WARP_SIZE, warp};
use crate::{Fault, FaultKind};

/// A thread's place in its block, empty once it has exited.
pub type ThreadSlot<'a> = Option<Box<Thread<'a>>>;

pub struct Block<'a> {
    order: Vec<usize>,
    slots: Vec<ThreadSlot<'a>>,
    /// Exited threads, whose storage is reused.
    spare: Vec<ThreadSlot<'a>>,
    live: usize,
}

impl<'a> Block<'a> {
    /// `order` lists every thread, in the order that they take turns.
    pub fn new(order: Vec<usize>) -> Self {
        Self { slots: order.iter().map(|_| None).collect(), order, spare: Vec::new(), live: 0 }
    }

    pub fn run(&mut self, context: &mut Context<'a>) -> Result<(), Fault> {
        self.live = self.order.len();
        for turn in 0..self.order.len() {
            let index = self.order[turn];
            let mut thread =
                self.spare.pop().flatten().unwrap_or_else(|| Box::new(Thread::new(context)));
            thread.start(index, context);
            self.slots[index] = Some(thread);
            self.advance(index, context)?;
        }
        let mut barriers = Barriers::default();
        while self.live > 0 {
            self.slots.chunks_mut(WARP_SIZE).try_for_each(warp::release)?;
            barriers.release(&mut self.slots);
            let mut progressed = false;
            for turn in 0..self.order.len() {
                progressed |= self.advance(self.order[turn], context)?;
            }
            if !progressed {
                return Err(self.deadlock());
            }
        }
        Ok(())
    }

    /// Runs a thread if it is ready, and returns whether it ran.
    fn advance(&mut self, index: usize, context: &mut Context<'a>) -> Result<bool, Fault> {
        let slot = &mut self.slots[index];
        let Some(thread) = slot.as_mut().filter(|t| matches!(t.state, State::Ready)) else {
            return Ok(false);
        };
        thread.state = thread.run(context).map_err(|fault| fault.context(thread.location()))?;
        if matches!(thread.state, State::Exited) {
            self.spare.push(slot.take());
            self.live -= 1;
        }
        Ok(true)
    }

    fn deadlock(&self) -> Fault {
        let mut waiting: Vec<_> = self.slots.iter().flatten().collect();
        waiting.sort_by_key(|thread| thread.line());
        waiting.dedup_by_key(|thread| thread.line());
        let places: Vec<_> = waiting.iter().map(|thread| thread.location()).collect();
        let message =
            format!("threads wait for others that can never arrive: {}", places.join("; "));
        Fault::new(FaultKind::Deadlock, message)
    }
}
