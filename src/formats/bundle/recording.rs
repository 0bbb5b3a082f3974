//! Records one function of a bundle as a graph. Its inputs, outputs and variables become the
//! graph's parameters. The instance's other tensors are recorded as fixed buffers.

use std::collections::HashMap;

use super::loading::Loaded;
use super::manifest::{
    self, Argument, BundleTensor, Command, Expression, Function, Integer, Launch, Role,
    TensorOffset,
};
use crate::error::{Result, error};
use crate::{Arg, Buffer, Graph, Grid, Op, Recorder};

/// `ports` are the tensors that become parameters, in order, and `fixed` has the other buffers.
/// The manifest has been checked, so every index is in range.
pub fn record(
    function: &Function,
    ports: &[usize],
    tensors: &[BundleTensor],
    fixed: &[Option<Buffer>],
    loaded: &Loaded,
) -> Result<Graph> {
    let mut recorder = Recorder::new(loaded.device.clone());
    let mut operands = Operands {
        fixed,
        buffers: HashMap::new(),
        variables: HashMap::new(),
        expressions: Vec::new(),
    };
    for (&port, parameter) in ports.iter().zip(0..) {
        let BundleTensor { role, size, range: (min, max), .. } = tensors[port];
        if role == Role::Variable {
            recorder.range(parameter, min..=max)?;
            // Adding 0 makes an expression, which can be passed to an integer argument of any width.
            let value = recorder.expression(Op::Add, Arg::Param(parameter), Arg::I64(0))?;
            operands.variables.insert(port, value);
        } else {
            // The instance checks the size of a dynamic tensor's buffer at each run.
            let least = if tensors[port].is_dynamic() { 0 } else { size };
            operands.buffers.insert(port, recorder.buffer_between(parameter, least, size)?);
        }
    }
    for &Expression(op, a, b) in &function.expressions {
        let index = recorder.expression(op, operands.integer(a), operands.integer(b))?;
        operands.expressions.push(index);
    }
    manifest::each("command", &function.commands, |command| match *command {
        Command::Launch(ref launch) => {
            let args = launch.args.iter().map(|argument| operands.argument(argument));
            let kernel = &loaded.kernels[launch.module][&launch.entry];
            recorder.launch(kernel, &operands.grid(launch)?, &args.collect::<Result<Vec<_>>>()?)
        }
        Command::Copy { to, from, size } => {
            recorder.copy(&operands.view(to, size)?, &operands.view(from, size)?)
        }
    })?;
    Ok(recorder.finish())
}

/// Translates the manifest's indices into the recorder's buffers and expressions.
struct Operands<'a> {
    fixed: &'a [Option<Buffer>],
    buffers: HashMap<usize, Buffer>,
    variables: HashMap<usize, u32>,
    expressions: Vec<u32>,
}

impl Operands<'_> {
    fn buffer(&self, tensor: usize) -> &Buffer {
        self.fixed[tensor].as_ref().unwrap_or_else(|| &self.buffers[&tensor])
    }

    fn view(&self, (tensor, offset): TensorOffset, size: usize) -> Result<Buffer> {
        self.buffer(tensor).view(offset, size)
    }

    /// Returns the recorder's index for an integer, or `Err` with the value of a constant.
    fn index(&self, integer: Integer) -> Result<u32, i64> {
        match integer {
            Integer::Constant(value) => Err(value),
            Integer::Variable(tensor) => Ok(self.variables[&tensor]),
            Integer::Expression(index) => Ok(self.expressions[index]),
        }
    }

    fn integer(&self, integer: Integer) -> Arg<'static> {
        self.index(integer).map_or_else(Arg::I64, Arg::Param)
    }

    fn argument<'a>(&'a self, argument: &'a Argument) -> Result<Arg<'a>> {
        Ok(match *argument {
            Argument::Tensor((tensor, offset)) => Arg::Buffer(self.buffer(tensor), offset),
            Argument::I32(Integer::Constant(value)) => {
                Arg::I32(i32::try_from(value).or_else(|_| to_u32(value).map(u32::cast_signed))?)
            }
            Argument::I32(value) | Argument::I64(value) => self.integer(value),
            Argument::Bytes(ref bytes) => Arg::Bytes(bytes),
            Argument::Local(size) => Arg::Local(size),
            Argument::GroupId(axis) => Arg::GroupId(axis),
        })
    }

    fn grid(&self, launch: &Launch) -> Result<Grid> {
        let mut sizes = [[0; 3]; 3];
        let mut flags = (u32::from(launch.counts_items) * Grid::ITEMS)
            | (u32::from(launch.nd_range) * Grid::ND_RANGE);
        for (row, given) in [&launch.groups, &launch.local, &launch.offset].into_iter().enumerate()
        {
            for (axis, &size) in given.iter().enumerate() {
                flags |= self.index(size).map_or(0, |_| Grid::PARAMETER << (3 * row + axis));
                sizes[row][axis] = self.index(size).or_else(to_u32)?;
            }
        }
        Grid::from_parts(launch.groups.len() as u32, sizes, flags, launch.shared_bytes)
    }
}

fn to_u32(value: i64) -> Result<u32> {
    value.try_into().map_err(|_| error!(InvalidArgument, "{value} does not fit in 32 bits"))
}
