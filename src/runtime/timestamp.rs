//! Points in a queue's progress, between which device time is measured.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::callback;
use crate::error::{Result, bail};
use crate::sync::{Deadline, Monitor};
use crate::workers;

/// The moment at which a queue finished the commands before it. Cloning is cheap.
#[derive(Clone)]
pub struct Timestamp(Arc<Point>);

struct Point {
    device: u64,
    time: Monitor<Option<Result<Instant>>>,
}

impl Timestamp {
    pub(super) fn new(device: u64) -> Self {
        Self(Arc::new(Point { device, time: Monitor::new(None) }))
    }

    pub(super) fn record(&self, time: Result<Instant>) {
        let mut recorded = self.0.time.lock();
        *recorded = Some(time);
        recorded.notify();
    }

    /// Waits for both timestamps, which must be of one device, and returns the nanoseconds from
    /// `start` to this one. The result is negative if this one came first.
    pub fn nanoseconds_since(&self, start: &Self, timeout: Option<Duration>) -> Result<i64> {
        if self.0.device != start.0.device {
            bail!(
                InvalidArgument,
                "the timestamps are of different devices, whose clocks are unrelated"
            );
        }
        if timeout != Some(Duration::ZERO) {
            callback::refuse_blocking("wait for a timestamp")?;
        }
        let deadline = Deadline::after(timeout);
        let (start, end) = (start.wait(deadline)?, self.wait(deadline)?);
        Ok(end.saturating_duration_since(start).as_nanos() as i64
            - start.saturating_duration_since(end).as_nanos() as i64)
    }

    fn wait(&self, deadline: Deadline) -> Result<Instant> {
        loop {
            workers::get().hurry();
            let expired = deadline.has_passed();
            let time = self.0.time.lock();
            match &*time {
                Some(time) => return time.clone(),
                None if expired => {
                    bail!(Timeout, "timed out waiting for a queue to reach a timestamp")
                }
                None => time.wait(deadline),
            }
        }
    }
}

impl std::fmt::Debug for Timestamp {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Timestamp").finish_non_exhaustive()
    }
}
