//! Points in a queue's progress, between which device time is measured.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::callback;
use crate::backend::{Marker, Meter};
use crate::error::{Result, bail, error};
use crate::threads::sync::{Deadline, Monitor};
use crate::threads::workers::scheduler;

/// The moment at which a queue finished the commands submitted before the timestamp. Cloning is
/// cheap.
#[derive(Clone)]
pub struct Timestamp(Arc<Point>);

struct Point {
    device: u64,
    /// `None` until the queue has processed the command.
    time: Monitor<Option<Result<Time>>>,
}

#[derive(Clone)]
pub(super) enum Time {
    /// The host's clock, and the device's own counters if it has any.
    Host(Instant, Meter),
    /// A marker, for which the driver records the time when its stream reaches it.
    Device(Arc<dyn Marker>),
}

impl Timestamp {
    pub(super) fn new(device: u64) -> Self {
        Self(Arc::new(Point { device, time: Monitor::new(None) }))
    }

    pub(super) fn record(&self, time: Result<Time>) {
        let mut recorded = self.0.time.lock();
        *recorded = Some(time);
        recorded.notify();
    }

    /// Waits for both timestamps, which must be of one device, and returns the nanoseconds from
    /// `start` to this one. The result is negative if this one came first.
    pub fn nanoseconds_since(&self, start: &Self, timeout: Option<Duration>) -> Result<i64> {
        match self.wait_for_both(start, timeout)? {
            (Time::Host(start, before), Time::Host(end, after)) => {
                Ok(difference(before.nanoseconds, after.nanoseconds).unwrap_or_else(|| {
                    (end - start).as_nanos() as i64 - (start - end).as_nanos() as i64
                }))
            }
            (Time::Device(start), Time::Device(end)) => end.nanoseconds_since(&*start),
            _ => bail!(
                Unsupported,
                "only one of the two queues has the device's clock; enable profiling on an adopted queue"
            ),
        }
    }

    /// As [`nanoseconds_since`](Self::nanoseconds_since), but the number of instructions that the
    /// device's kernels ran. Only `DSP:SIM` counts them.
    pub fn instructions_since(&self, start: &Self, timeout: Option<Duration>) -> Result<i64> {
        let counted = match self.wait_for_both(start, timeout)? {
            (Time::Host(_, before), Time::Host(_, after)) => {
                difference(before.instructions, after.instructions)
            }
            _ => None,
        };
        counted.ok_or_else(|| error!(Unsupported, "only DSP:SIM counts instructions"))
    }

    /// Waits for `start` and for this timestamp, and returns their times in that order.
    fn wait_for_both(&self, start: &Self, timeout: Option<Duration>) -> Result<(Time, Time)> {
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
        Ok((start.wait(deadline)?, self.wait(deadline)?))
    }

    fn wait(&self, deadline: Deadline) -> Result<Time> {
        loop {
            scheduler().hurry();
            let expired = deadline.has_passed();
            let recorded = self.0.time.lock();
            let Some(time) = recorded.clone().transpose()? else {
                if expired {
                    break;
                }
                recorded.wait(deadline);
                continue;
            };
            drop(recorded);
            match &time {
                Time::Device(marker) if deadline.is_never() => {
                    return marker.wait().map(|()| time.clone());
                }
                // No driver has a timed wait, so poll.
                Time::Device(marker) if !marker.is_reached()? && expired => break,
                Time::Device(marker) if !marker.is_reached()? => {
                    std::thread::sleep(Duration::from_micros(50))
                }
                _ => return Ok(time),
            }
        }
        bail!(Timeout, "timed out waiting for a queue to reach a timestamp")
    }
}

fn difference(before: Option<u64>, after: Option<u64>) -> Option<i64> {
    Some(after?.wrapping_sub(before?) as i64)
}

impl std::fmt::Debug for Timestamp {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Timestamp").finish_non_exhaustive()
    }
}
