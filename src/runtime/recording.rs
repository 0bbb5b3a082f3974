//! A graph's commands, as a queue holds and runs them.
//!
//! A recording is a launch list with *holes*: argument words that depend on the replay's
//! parameters. `run` fills the holes in a private copy of the list, and gives the backend each run
//! of launches in one call.

use std::ops::Range;

use super::buffer::Backing;
use super::executor::Executor;
use super::launch_list::LaunchList;
use super::transfer::{Source, Transfer};
use super::{Buffer, Grid, Kernel};
use crate::backend::{DriverStream, Launch, NativeGraph};
use crate::error::{Result, error};
use crate::threads::sync::Lock;

/// The index of a graph's first derived value, such as an expression. Parameters are far below it.
pub const FIRST_DERIVED: u32 = 1 << 30;

/// The position of value `index` in a replay's values, for a graph of `parameters` parameters.
#[inline]
pub fn position(index: u32, parameters: usize) -> usize {
    index.checked_sub(FIRST_DERIVED).map_or(index as usize, |derived| parameters + derived as usize)
}

#[derive(Default)]
pub struct Recording {
    /// Declared first, so that a driver's graphs are destroyed before the kernels that they use.
    pub steps: Vec<Step>,
    pub list: LaunchList,
    /// The number of parameters. In a replay's values, the derived ones follow them.
    pub parameters: usize,
    /// Each hole: the position of a word in the list, and the index of the value that goes there.
    pub holes: Vec<(u32, u32)>,
    pub grids: Vec<VariableGrid>,
    /// Copies of the list that no replay is using.
    spare: Lock<Vec<FilledList>>,
}

pub enum Step {
    Launches(Range<usize>, NativeGraph),
    Transfer(Transfer),
}

/// The grid of a launch whose size depends on parameters.
pub struct VariableGrid {
    pub launch: usize,
    pub grid: Grid,
    pub max_groups: [u32; 3],
    pub kernel: Kernel,
}

/// A copy of a graph's launch list, with its holes filled for one replay.
struct FilledList {
    launches: Vec<Launch>,
    words: Vec<u64>,
}

impl Recording {
    /// Checks the grids that depend on a replay's `values`.
    #[inline]
    pub fn check_grids(&self, values: &[u64]) -> Result<()> {
        self.grids.iter().try_for_each(|variable| {
            let (grid, limits) = (self.resolve(variable, values), &variable.kernel.0.code.limits);
            if grid.is_plain(limits, variable.max_groups) {
                return Ok(());
            }
            grid.check(limits, variable.max_groups).map_err(|error| variable.kernel.name_in(error))
        })
    }

    /// Whether a driver can do all of a replay, with no step on the host.
    pub fn can_issue(&self, stream: &dyn DriverStream, buffers: &[Option<Buffer>]) -> bool {
        self.steps.iter().all(|step| match step {
            Step::Launches(..) => true,
            Step::Transfer(transfer) => {
                substitute(transfer, buffers).is_ok_and(|transfer| transfer.suits(stream))
            }
        })
    }

    /// Runs or starts the graph's commands.
    ///
    /// # Safety
    /// `values` and `buffers` have been checked against the graph's parameters. The recording and
    /// the parameters stay alive until the executor has done the work.
    pub unsafe fn run(
        &self,
        executor: &Executor,
        values: &[u64],
        buffers: &[Option<Buffer>],
    ) -> Result<()> {
        let filled =
            (!self.holes.is_empty() || !self.grids.is_empty()).then(|| self.fill_holes(values));
        let (launches, words) = match &filled {
            Some(filled) => (&filled.launches, &filled.words),
            None => (&self.list.launches, &self.list.words),
        };
        let outcome = self.steps.iter().try_for_each(|step| match step {
            // SAFETY: the launches were checked when recorded, and their values by the caller.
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
            self.spare.lock().push(filled);
        }
        outcome
    }

    fn resolve(&self, variable: &VariableGrid, values: &[u64]) -> Grid {
        variable.grid.resolved(|_, index| values[position(index, self.parameters)] as u32)
    }

    fn fill_holes(&self, values: &[u64]) -> FilledList {
        let spare = self.spare.lock().pop();
        let mut filled = spare.unwrap_or_else(|| FilledList {
            launches: self.list.launches.clone(),
            words: self.list.words.clone(),
        });
        for &(word, index) in &self.holes {
            filled.words[word as usize] = values[position(index, self.parameters)];
        }
        for variable in &self.grids {
            let (launch, grid) =
                (&mut filled.launches[variable.launch], self.resolve(variable, values));
            grid.apply(launch);
            if launch.has_offset {
                let end = (launch.first_word + u32::from(variable.kernel.0.code.words)) as usize;
                filled.words[end..end + 3].copy_from_slice(&grid.offsets());
            }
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
    let transfer = Transfer { destination: actual(&transfer.destination)?, source };
    // Only now is it known whether a parameter is an image.
    transfer.buffers().try_for_each(Buffer::check_whole_elements)?;
    Ok(transfer)
}
