//! Records a graph. A call that is refused leaves the recording as it was.

use std::fmt;
use std::ops::RangeInclusive;
use std::sync::Arc;

use super::role::{BufferRole, Role, Width};
use super::values::{Constraint, Derived, Operand, Values, is_expression};
use super::{Graph, Op, Recorded};
use crate::compile::ParamKind;
use crate::compile::signature::Element;
use crate::error::{Result, bail, error};
use crate::runtime::buffer::{Backing, BlockRef, Origin, misplaced_parameter};
use crate::runtime::launch_check::Parameters;
use crate::runtime::parent_device::ParentDevice;
use crate::runtime::recording::{Recording, Step, VariableGrid};
use crate::runtime::slot::Slot;
use crate::runtime::transfer::Transfer;
use crate::runtime::{Arg, Arguments, Buffer, DeviceCore, Grid, Kernel, arguments};

const MAX_COMMANDS: usize = 10_000_000;

/// Takes launches, copies and fills as a [`Queue`](crate::Queue) does, and makes a [`Graph`] of
/// them.
///
/// Parameters are numbered from 0, and each replay gives one value for every index up to the
/// highest used. A scalar one is [`Arg::Param`]; a buffer comes from [`buffer`](Self::buffer).
pub struct Recorder {
    id: u64,
    commands: usize,
    graph: Recording,
    values: Values,
    device: Arc<DeviceCore>,
}

impl Recorder {
    pub(crate) fn new(device: Arc<DeviceCore>) -> Self {
        Self {
            id: crate::runtime::unique_ids(1),
            commands: 0,
            graph: Recording::default(),
            values: Values::default(),
            device,
        }
    }

    /// A buffer that stands for parameter `index`, which must have at least `size` bytes.
    pub fn buffer(&mut self, index: u32, size: usize) -> Result<Buffer> {
        self.buffer_between(index, size, size)
    }

    /// Like [`buffer`](Self::buffer), but a replay may give as few as `least` bytes. Only launches
    /// may use the bytes past those.
    pub(crate) fn buffer_between(
        &mut self,
        index: u32,
        least: usize,
        size: usize,
    ) -> Result<Buffer> {
        self.values.constrain(vec![Constraint::Role(
            index,
            Role::Buffer(BufferRole { size: least, ..BufferRole::default() }),
        )])?;
        let backing = Backing::Parameter { recorder: self.id, index };
        Ok(Buffer {
            block: BlockRef::new(self.device.clone(), backing, size, Origin::Other, false),
            offset: 0,
            size,
        })
    }

    /// Refuses any replay in which the integer parameter or expression `index` is outside `range`.
    pub fn range(&mut self, index: u32, range: RangeInclusive<i64>) -> Result<()> {
        if range.is_empty() {
            bail!(InvalidArgument, "the range {} to {} is empty", range.start(), range.end());
        }
        self.values.constrain(vec![Constraint::Within(index, range, "its declaration".into())])
    }

    /// Defines an integer that is computed at each replay, and returns an index that can be used
    /// wherever a parameter's can. Each operand is an integer or an [`Arg::Param`].
    pub fn expression(&mut self, op: Op, a: Arg<'_>, b: Arg<'_>) -> Result<u32> {
        let operand = |arg| match arg {
            Arg::I32(value) => Ok(Operand::Constant(value.into())),
            Arg::I64(value) => Ok(Operand::Constant(value)),
            Arg::Param(index) => Ok(Operand::Value(index)),
            other => Err(error!(
                InvalidArgument,
                "an operand is an integer or a PARAM, but {} was passed",
                other.describe()
            )),
        };
        self.values.expression(op, operand(a)?, operand(b)?)
    }

    /// Records a launch.
    pub fn launch(&mut self, kernel: &Kernel, grid: &Grid, args: &[Arg<'_>]) -> Result<()> {
        self.record_launch(kernel, grid, args)
    }

    pub(crate) fn record_launch(
        &mut self,
        kernel: &Kernel,
        grid: &Grid,
        args: &(impl Arguments + ?Sized),
    ) -> Result<()> {
        self.check_room()?;
        if kernel.0.device_id != self.device.id {
            return Err(kernel.name_in(error!(
                InvalidArgument,
                "it belongs to another device than the recorder"
            )));
        }
        kernel.with_signature(args, |kernel| {
            let Self { graph: Recording { steps, list, holes, grids, .. }, values, .. } = self;
            let mut uses = Uses {
                recorder: self.id,
                kernel,
                constraints: Vec::new(),
                holes: Vec::new(),
                grid: None,
            };
            let (launch, before) = (list.launches.len(), list.checkpoint());
            if !list.push(kernel, grid, args, &mut uses)? {
                // A launch of no groups is not stored, but replays must still give its parameters.
                return values.constrain(uses.constraints).map_err(|error| kernel.name_in(error));
            }
            values.constrain(uses.constraints).map_err(|error| {
                list.undo(before);
                kernel.name_in(error)
            })?;
            holes.extend(uses.holes.into_iter().map(|(word, hole)| {
                (
                    word as u32,
                    match hole {
                        Hole::Value(index) => index,
                        Hole::Derived(derived) => values.derive(derived),
                    },
                )
            }));
            grids.extend(uses.grid.map(|(grid, max_groups)| VariableGrid {
                launch,
                grid,
                max_groups,
                kernel: kernel.clone(),
            }));
            match steps.last_mut() {
                Some(Step::Launches(range, _)) => range.end = launch + 1,
                _ => steps.push(Step::Launches(launch..launch + 1, Default::default())),
            }
            self.commands += 1;
            Ok(())
        })
    }

    /// Records a copy between buffers of one size.
    pub fn copy(&mut self, destination: &Buffer, source: &Buffer) -> Result<()> {
        self.transfer(Transfer::copy(destination, source)?)
    }

    /// Records a fill with a pattern of 1, 2, 4, 8 or 16 bytes.
    pub fn fill(&mut self, destination: &Buffer, pattern: &[u8]) -> Result<()> {
        self.transfer(Transfer::fill(destination, pattern)?)
    }

    fn transfer(&mut self, transfer: Transfer) -> Result<()> {
        self.check_room()?;
        let mut constraints = Vec::new();
        for (buffer, written) in transfer.buffers().zip([true, false]) {
            let role = Role::Buffer(BufferRole { size: 0, transferred: true, written });
            constraints
                .extend(parameter_of(buffer, self.id)?.map(|index| Constraint::Role(index, role)));
        }
        self.graph
            .steps
            .try_reserve(1)
            .map_err(|_| error!(OutOfMemory, "there is no memory for a larger graph"))?;
        self.values.constrain(constraints)?;
        self.graph.steps.push(Step::Transfer(transfer));
        self.commands += 1;
        Ok(())
    }

    fn check_room(&self) -> Result<()> {
        if self.commands >= MAX_COMMANDS {
            bail!(InvalidArgument, "the graph has reached the limit of {MAX_COMMANDS} commands");
        }
        Ok(())
    }

    /// Ends the recording.
    pub fn finish(mut self) -> Graph {
        self.graph.parameters = self.values.parameters();
        let Self { graph, values, device, .. } = self;
        Graph(Arc::new(Recorded { recording: Arc::new(graph), values, device }))
    }
}

/// The parameter that `buffer` stands for, if it is one.
fn parameter_of(buffer: &Buffer, own_recorder: u64) -> Result<Option<u32>> {
    match buffer.block.backing {
        Backing::Parameter { recorder, index } if recorder == own_recorder => Ok(Some(index)),
        Backing::Parameter { index, .. } => Err(misplaced_parameter(index)),
        _ => Ok(None),
    }
}

/// How one launch uses parameters. It is added to the graph only if the whole launch is valid.
struct Uses<'a> {
    recorder: u64,
    kernel: &'a Kernel,
    constraints: Vec<Constraint>,
    holes: Vec<(usize, Hole)>,
    grid: Option<(Grid, [u32; 3])>,
}

/// What fills a hole: an existing value, by its index, or a derived value that has no index yet.
enum Hole {
    Value(u32),
    Derived(Derived),
}

impl Parameters for Uses<'_> {
    fn scalar(&mut self, index: u32, slot: Slot, word: usize, argument: usize) -> Result<()> {
        if matches!(slot.kind, ParamKind::Buffer | ParamKind::Image) {
            return Err(slot.mismatch("a PARAM (a buffer parameter comes from tg_graph_buffer)"));
        }
        if !slot.is_value() || slot.size > 8 {
            return Err(slot.mismatch("a PARAM, which is a value of up to 8 bytes,"));
        }
        if slot.is_integer() || (slot.kind == ParamKind::Untyped && is_expression(index)) {
            self.constraints
                .push(Constraint::Role(index, Role::Integer(Width::Of(slot.kind, slot.size))));
            self.constraints.push(Constraint::Within(
                index,
                slot.range(),
                self.kernel.describe_argument(argument),
            ));
        } else {
            self.constraints.push(Constraint::Role(index, Role::Other(slot)));
        }
        self.holes.push((word, Hole::Value(index)));
        Ok(())
    }

    fn buffer(
        &mut self,
        buffer: &Buffer,
        offset: usize,
        dtype: u32,
        slot: Slot,
        word: usize,
        argument: usize,
    ) -> Result<bool> {
        let parameter = parameter_of(buffer, self.recorder)
            .map_err(|error| error.context("cannot be passed"))?;
        let Some(parameter) = parameter else { return Ok(false) };
        arguments::check_offset(buffer, offset)?;
        if slot.kind == ParamKind::Image {
            let (offset, may_write) = (buffer.offset + offset, self.kernel.may_write(argument));
            let slot = Slot { word: 0, ..slot };
            self.holes.extend((0..slot.words()).map(|part| {
                let derived =
                    Derived::Image { parameter, offset, slot, may_write, part: part as u8 };
                (word + part, Hole::Derived(derived))
            }));
            return Ok(true);
        }
        // If the kernel takes elements of any type, replays must give the type that was recorded.
        let element = if slot.element.is_known() { slot.element } else { Element(dtype as u16) };
        let (offset, slot) = (buffer.offset + offset, Slot { word: 0, element, ..slot });
        arguments::check_alignment(offset as u64, slot.alignment)?;
        self.holes.push((
            word,
            Hole::Derived(Derived::Address {
                parameter,
                offset,
                slot,
                may_write: self.kernel.may_write(argument),
            }),
        ));
        Ok(true)
    }

    fn grid(&mut self, grid: Grid, max_groups: [u32; 3]) -> Result<Grid> {
        let reason = || format!("a size in the grid of kernel {:?}", self.kernel.entry().name);
        self.constraints.extend(
            grid.parameter_indices()
                .map(|index| Constraint::Within(index, 0..=u32::MAX.into(), reason())),
        );
        self.grid = Some((grid, max_groups));
        Ok(grid.with_placeholders(&self.kernel.0.code.limits))
    }
}

impl fmt::Debug for Recorder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Recorder({} commands on {})", self.commands, self.device.name())
    }
}
