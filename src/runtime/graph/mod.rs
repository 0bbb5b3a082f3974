//! Graphs: launches and transfers that are checked once and replayed in one call.
//!
//! A graph is a launch list with *holes*: argument words that depend on the replay's parameters.
//! `bind` checks the parameters and computes a value for every hole. It runs on the caller's
//! thread, so a bad replay is refused and does not fail the queue. `run` then fills the holes in a
//! private copy of the list, and gives the backend each run of launches in one call.

mod op;
mod recorder;
mod role;
mod values;

use std::cell::Cell;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

pub use op::Op;
pub use recorder::Recorder;
use values::Values;

use super::block::Backing;
use super::launch_list::LaunchList;
use super::queue::Executor;
use super::transfer::{Source, Transfer};
use super::{Arg, Arguments, Buffer, DeviceCore, Grid, Kernel, Queue};
use crate::backend::{DriverStream, Launch, NativeGraph};
use crate::error::{Result, error};
use crate::threads::sync::Lock;

/// Recorded work, to be replayed with [`Queue::replay`]. It keeps alive what it uses, and may be
/// in flight several times at once, with different parameters. Cloning is cheap.
#[derive(Clone)]
pub struct Graph(Arc<Recording>);

struct Recording {
    /// Declared first, so that a driver's graphs are destroyed before the kernels that they use.
    steps: Vec<Step>,
    list: LaunchList,
    values: Values,
    /// Each hole: the position of a word in the list, and the index of the value that goes there.
    holes: Vec<(u32, u32)>,
    grids: Vec<VariableGrid>,
    /// Copies of the list that no replay is using.
    spare: Lock<Vec<FilledList>>,
    device: Arc<DeviceCore>,
}

enum Step {
    Launches(Range<usize>, NativeGraph),
    Transfer(Transfer),
}

/// The grid of a launch whose size depends on parameters.
struct VariableGrid {
    launch: usize,
    grid: Grid,
    max_groups: [u32; 3],
    kernel: Kernel,
}

/// A copy of a graph's launch list, with its holes filled for one replay.
struct FilledList {
    launches: Vec<Launch>,
    words: Vec<u64>,
}

impl Graph {
    /// The default queue of the graph's device.
    pub(crate) fn queue(&self) -> &Queue {
        &self.0.device.queue
    }

    /// Checks a replay's parameters, and calls `submit` with three things: the values for the
    /// holes, every buffer parameter, and the buffer parameters that transfers use, by index.
    ///
    /// If another thread frees a handle after the check, the second of those yields an error, and
    /// `submit` must refuse the replay.
    pub(super) fn bind<T>(
        &self,
        parameters: &(impl Arguments + ?Sized),
        submit: impl FnOnce(
            &[u64],
            &mut dyn Iterator<Item = Result<&Buffer>>,
            Vec<Option<Buffer>>,
        ) -> Result<T>,
    ) -> Result<T> {
        thread_local! {
            static SPARE: Cell<Vec<u64>> = const { Cell::new(Vec::new()) };
        }
        let graph = &*self.0;
        let mut values = SPARE.try_with(Cell::take).unwrap_or_default();
        graph
            .values
            .evaluate(parameters, graph.device.id, &mut values)
            .map_err(|error| error.context("cannot replay the graph"))?;
        for variable in &graph.grids {
            graph
                .resolve(variable, &values)
                .check(&variable.kernel.0.code.limits, variable.max_groups)
                .map_err(|error| {
                    variable.kernel.name_in(error).context("cannot replay the graph")
                })?;
        }
        let buffer = |index| match parameters.get(index) {
            Ok(Arg::Buffer(buffer, offset)) => Some(Ok((buffer, offset))),
            Ok(_) => None,
            Err(error) => Some(Err(error.context("cannot replay the graph"))),
        };
        let view = |index| {
            buffer(index)?.ok().and_then(|(buffer, offset)| {
                buffer.view(offset, buffer.size.checked_sub(offset)?).ok()
            })
        };
        let for_transfers = (0..graph.values.transfer_parameters()).map(view).collect();
        let submitted = submit(
            &values,
            &mut (0..parameters.count()).filter_map(buffer).map(|found| Ok(found?.0)),
            for_transfers,
        );
        let _ = SPARE.try_with(|spare| spare.set(values));
        submitted
    }

    /// Whether a driver can do all of a replay, with no step on the host.
    pub(super) fn can_issue(&self, stream: &dyn DriverStream, buffers: &[Option<Buffer>]) -> bool {
        self.0.steps.iter().all(|step| match step {
            Step::Launches(..) => true,
            Step::Transfer(transfer) => {
                substitute(transfer, buffers).is_ok_and(|transfer| transfer.suits(stream))
            }
        })
    }

    /// Runs or starts the graph's commands.
    ///
    /// # Safety
    /// `values` and `buffers` came from [`bind`](Self::bind). The graph and the parameters stay
    /// alive until the executor has done the work.
    pub(super) unsafe fn run(
        &self,
        executor: &Executor,
        values: &[u64],
        buffers: &[Option<Buffer>],
    ) -> Result<()> {
        let graph = &*self.0;
        let filled =
            (!graph.holes.is_empty() || !graph.grids.is_empty()).then(|| graph.fill_holes(values));
        let (launches, words) = match &filled {
            Some(filled) => (&filled.launches, &filled.words),
            None => (&graph.list.launches, &graph.list.words),
        };
        let outcome = graph.steps.iter().try_for_each(|step| match step {
            // SAFETY: the launches were checked when recorded, and their values when bound.
            Step::Launches(range, native) => unsafe {
                executor.replay(native, &launches[range.clone()], words)
            },
            // SAFETY: the graph holds its own buffers, and the caller holds the parameters.
            Step::Transfer(transfer) if buffers.is_empty() => unsafe {
                executor.transfer(transfer)
            },
            // SAFETY: as above.
            Step::Transfer(transfer) => unsafe {
                executor.transfer(&substitute(transfer, buffers)?)
            },
        });
        if let Some(filled) = filled {
            graph.spare.lock().push(filled);
        }
        outcome
    }
}

impl Recording {
    fn resolve(&self, variable: &VariableGrid, values: &[u64]) -> Grid {
        variable.grid.resolved(|_, index| values[self.values.position(index)] as u32)
    }

    fn fill_holes(&self, values: &[u64]) -> FilledList {
        let spare = self.spare.lock().pop();
        let mut filled = spare.unwrap_or_else(|| FilledList {
            launches: self.list.launches.clone(),
            words: self.list.words.clone(),
        });
        for &(word, index) in &self.holes {
            filled.words[word as usize] = values[self.values.position(index)];
        }
        for variable in &self.grids {
            let (launch, grid) =
                (&mut filled.launches[variable.launch], self.resolve(variable, values));
            (launch.groups, launch.local) = (grid.groups(), grid.local_sizes());
        }
        filled
    }
}

/// A transfer with each parameter replaced by the same range of the buffer that was given for it.
fn substitute(transfer: &Transfer, buffers: &[Option<Buffer>]) -> Result<Transfer> {
    let actual = |buffer: &Buffer| match buffer.block.backing {
        Backing::Parameter { index, .. } => {
            let given = buffers.get(index as usize).and_then(Option::as_ref);
            given
                .ok_or_else(|| error!(Internal, "parameter {index} was not bound"))?
                .view(buffer.offset, buffer.size)
        }
        _ => Ok(buffer.clone()),
    };
    let source = match &transfer.source {
        Source::Buffer(buffer) => Source::Buffer(actual(buffer)?),
        pattern => pattern.clone(),
    };
    Ok(Transfer { destination: actual(&transfer.destination)?, source })
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Graph({} launches on {})", self.0.list.launches.len(), self.0.device.name())
    }
}
