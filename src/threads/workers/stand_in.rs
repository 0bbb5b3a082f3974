//! The pool that queues use under loom: a list of ready tasks, and one worker.
//!
//! The real pool decides by the clock when to run a task, and loom cannot replay that.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use loom::sync::{Condvar, Mutex};

use super::{Next, Task};
use crate::error::Result;

#[derive(Default)]
pub struct Pool {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    ready: VecDeque<Arc<dyn Task>>,
    pauses: u32,
    /// Whether the model's own thread has finished.
    is_ending: bool,
}

/// Enough for a poller to run from its start to its exit.
const INSTANT_PAUSES: u32 = 3;

loom::lazy_static! {
    static ref POOL: Pool = Pool::default();
}

pub fn scheduler() -> &'static Pool {
    &POOL
}

impl Pool {
    /// Runs `model` beside a worker, and then waits until the worker has run every task.
    pub fn serve(&'static self, model: impl FnOnce()) {
        let worker = loom::thread::spawn(|| while self.run_one() {});
        model();
        self.state.lock().unwrap().is_ending = true;
        self.changed.notify_all();
        worker.join().unwrap();
    }

    /// Waits for a task and runs it. Returns false if there will be no more.
    fn run_one(&self) -> bool {
        let mut state = self.state.lock().unwrap();
        while state.ready.is_empty() && !state.is_ending {
            state = self.changed.wait(state).unwrap();
        }
        let Some(task) = state.ready.pop_front() else { return false };
        drop(state);
        let mut next = task.run();
        while let Next::Again(task) | Next::Woken(task) = next {
            next = task.run();
        }
        true
    }

    /// The first few pauses take no time. Later ones last until another task has run, since loom
    /// cannot explore a loop that polls without limit.
    pub fn pause(&self, _duration: Duration) {
        let mut state = self.state.lock().unwrap();
        state.pauses += 1;
        if state.pauses > INSTANT_PAUSES {
            drop(state);
            self.run_one();
        }
    }

    pub fn start(&self) -> Result<()> {
        Ok(())
    }

    pub fn schedule(&self, task: Arc<dyn Task>) {
        self.state.lock().unwrap().ready.push_back(task);
        self.changed.notify_one();
    }

    pub fn schedule_any(&self, task: Option<Arc<dyn Task>>) {
        task.into_iter().for_each(|task| self.schedule(task));
    }

    pub fn hurry(&self) {}

    pub fn hurry_repeatedly(&self) -> impl FnMut() -> bool {
        || false
    }

    pub fn join_as_guest(&self, _tag: u64) -> impl FnMut() -> bool {
        || false
    }
}
