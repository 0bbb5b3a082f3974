//! The pool that queues use under loom: a list of ready tasks, and threads that the model starts.
//!
//! The real pool decides by the clock when to run a task, and loom cannot replay that.

use std::collections::VecDeque;
use std::sync::Arc;

use loom::sync::{Condvar, Mutex};

use super::{Next, Task};
use crate::error::Result;

#[derive(Default)]
pub struct Pool {
    /// The ready tasks, and whether idle workers are to exit.
    state: Mutex<(VecDeque<Arc<dyn Task>>, bool)>,
    changed: Condvar,
}

loom::lazy_static! {
    static ref POOL: Pool = Pool::default();
}

pub fn scheduler() -> &'static Pool {
    &POOL
}

impl Pool {
    /// Runs `model` with this many workers, and then waits until they have run every task.
    pub fn with_workers(&'static self, count: usize, model: impl FnOnce()) {
        let workers: Vec<_> = (0..count).map(|_| loom::thread::spawn(|| self.serve())).collect();
        model();
        self.state.lock().unwrap().1 = true;
        self.changed.notify_all();
        workers.into_iter().for_each(|worker| worker.join().unwrap());
        self.serve();
    }

    fn serve(&self) {
        let mut state = self.state.lock().unwrap();
        loop {
            if let Some(task) = state.0.pop_front() {
                drop(state);
                let mut next = task.run();
                while let Next::Again(task) | Next::Woken(task) = next {
                    next = task.run();
                }
                state = self.state.lock().unwrap();
            } else if state.1 {
                return;
            } else {
                state = self.changed.wait(state).unwrap();
            }
        }
    }

    pub fn start(&self) -> Result<()> {
        Ok(())
    }

    pub fn schedule(&self, task: Arc<dyn Task>) {
        self.state.lock().unwrap().0.push_back(task);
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
