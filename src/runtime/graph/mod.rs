//! Graphs: launches and transfers that are checked once and replayed in one call.
//!
//! A graph is a `recording` and the `values` that its holes take. A replay checks the parameters and
//! computes the values on the caller's thread, so a bad replay is refused and does not fail the
//! queue.

mod op;
mod recorder;
mod role;
mod values;

use std::cell::Cell;
use std::fmt;
use std::sync::Arc;

pub use op::Op;
pub use recorder::Recorder;
use values::Values;

use super::parent_device::ParentDevice;
use super::recording::Recording;
use super::{Arg, Arguments, Backlog, DeviceCore, Queue};
use crate::error::{Error, Result};

/// Recorded work, to be replayed with [`Queue::replay`]. It keeps alive what it uses, and may be
/// in flight several times at once, with different parameters. Cloning is cheap.
#[derive(Clone)]
pub struct Graph(Arc<Recorded>);

/// The state that the clones of a [`Graph`] share. A queue holds only the recording.
struct Recorded {
    recording: Arc<Recording>,
    values: Values,
    device: Arc<DeviceCore>,
}

impl Graph {
    /// The default queue of the graph's device.
    pub(crate) fn queue(&self) -> &Queue {
        &self.0.device.queue
    }
}

impl Queue {
    /// Replays `graph` with these parameters, which are checked and copied.
    ///
    /// # Safety
    /// Each of its commands meets the conditions of [`launch`](Self::launch), [`copy`](Self::copy)
    /// or [`fill`](Self::fill).
    pub unsafe fn replay(&self, graph: &Graph, parameters: &[Arg<'_>]) -> Result<()> {
        self.submit_replay(graph, parameters).map(Backlog::wait)
    }

    /// The thread may be pinned only if the queue [has no driver](Self::has_driver).
    pub(crate) fn submit_replay(
        &self,
        graph: &Graph,
        parameters: &(impl Arguments + ?Sized),
    ) -> Result<Backlog> {
        thread_local! {
            static SPARE: Cell<Vec<u64>> = const { Cell::new(Vec::new()) };
        }
        let refused = |error: Error| error.context("cannot replay the graph");
        let graph = &*graph.0;
        let recording = &graph.recording;
        self.check_device(graph.device.id).map_err(refused)?;
        let mut values = SPARE.try_with(Cell::take).unwrap_or_default();
        graph.values.evaluate(parameters, graph.device.id, &mut values).map_err(refused)?;
        recording.check_grids(&values).map_err(refused)?;
        // Getting a parameter again fails if another thread has freed its handle since the check.
        let buffer = |index| match parameters.get(index) {
            Ok(Arg::Buffer(buffer, offset)) => Some(Ok((buffer, offset))),
            Ok(_) => None,
            Err(error) => Some(Err(refused(error))),
        };
        let view = |index| {
            buffer(index)?.ok().and_then(|(buffer, offset)| {
                buffer.view(offset, buffer.size.checked_sub(offset)?).ok()
            })
        };
        let for_transfers = (0..graph.values.transfer_parameters()).map(view).collect();
        let buffers = (0..parameters.count()).filter_map(buffer).map(|found| Ok(found?.0));
        // SAFETY: the values and the buffers have just been checked.
        let submitted = unsafe { self.push_replay(recording, &values, buffers, for_transfers) };
        let _ = SPARE.try_with(|spare| spare.set(values));
        submitted
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Graph({} launches on {})",
            self.0.recording.list.launches.len(),
            self.0.device.name()
        )
    }
}
