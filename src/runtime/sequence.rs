//! Orders work that shares memory, whichever queues it is submitted to.

use std::sync::{Arc, Mutex};

use super::signal::Timeline;
use super::transfer::Transfer;
use super::{Arg, Buffer, Graph, Queue};
use crate::error::Result;
use crate::threads::sync::locked;

/// Replays that run one at a time, in the order in which they were submitted.
///
/// A failed queue skips its waits, so waiting for the latest replay alone would not be enough.
/// Each replay waits for every other queue that has unfinished replays of the sequence.
#[derive(Default)]
pub struct Sequence(Mutex<Vec<Progress>>);

/// How far one queue is with the replays that it was given.
struct Progress {
    queue: u64,
    submitted: u64,
    /// Counts the replays that have run or been skipped.
    finished: Arc<Timeline>,
}

impl Sequence {
    /// Queues `copies`, each a destination and a source, and then a replay of `graph`, as one step.
    pub fn replay(
        &self,
        queue: &Queue,
        copies: &[(Buffer, Buffer)],
        graph: &Graph,
        parameters: &[Arg<'_>],
    ) -> Result<()> {
        let mut queues = locked(&self.0);
        queues.retain(|it| it.queue == queue.tag() || it.finished.value() < it.submitted);
        // Waiting for a backlog may call the application, so only the last backlog is waited for,
        // unlocked.
        for other in queues.iter().filter(|it| it.queue != queue.tag()) {
            let _ = queue.submit_timeline_wait(&other.finished, other.submitted)?;
        }
        let own = queues.iter().position(|it| it.queue == queue.tag()).unwrap_or_else(|| {
            queues.push(Progress { queue: queue.tag(), submitted: 0, finished: Arc::default() });
            queues.len() - 1
        });
        let mut has_started = false;
        let outcome = copies.iter().try_for_each(|(destination, source)| {
            let _ = queue.submit_transfer(Transfer::copy(destination, source)?)?;
            has_started = true;
            Ok(())
        });
        let outcome = outcome.and_then(|()| queue.submit_replay(graph, parameters).map(drop));
        if has_started || outcome.is_ok() {
            let own = &mut queues[own];
            own.submitted += 1;
            let backlog = queue.submit_done(&own.finished, own.submitted);
            drop(queues);
            backlog.wait();
        }
        outcome
    }
}
