//! Checks that a function's expressions and commands refer only to what it may, and stay inside it.

use super::manifest::{
    Argument, Command, Expression, Function, Integer, Launch, Manifest, Place, each, item,
};
use super::{BundleTensor, Role};
use crate::error::{Result, bail};

/// What one function may refer to.
pub struct Scope<'a> {
    pub manifest: &'a Manifest,
    pub tensors: &'a [BundleTensor],
    pub function: usize,
}

impl Scope<'_> {
    pub fn check(&self, function: &Function) -> Result<()> {
        for (index, Expression(_, a, b)) in function.expressions.iter().enumerate() {
            self.integer(*a, index).and(self.integer(*b, index))?;
        }
        let check = |command: &Command| match *command {
            Command::Launch(ref launch) => self.launch(launch, function.expressions.len()),
            Command::Copy { to, from, size } => self.copy(to, from, size),
        };
        each("command", &function.commands, check).map(drop)
    }

    fn copy(&self, to: Place, from: Place, size: usize) -> Result<()> {
        if self.tensor(to.0, false)?.role == Role::Weight {
            bail!(InvalidArgument, "tensor {} is a weight, which never changes; use state", to.0);
        }
        self.place(to, size).and(self.place(from, size))
    }

    fn launch(&self, launch: &Launch, expressions: usize) -> Result<()> {
        item("module", &self.manifest.modules, launch.module)?;
        if !(1..=3).contains(&launch.groups.len()) || launch.local.len() > launch.groups.len() {
            bail!(InvalidArgument, "a grid has 1 to 3 counts of groups, and no more local sizes");
        }
        launch
            .groups
            .iter()
            .chain(&launch.local)
            .try_for_each(|&size| self.integer(size, expressions))?;
        launch.args.iter().try_for_each(|argument| match *argument {
            Argument::Tensor(place) => self.place(place, 0),
            Argument::I32(value) | Argument::I64(value) => self.integer(value, expressions),
            Argument::Bytes(_) | Argument::Local(_) | Argument::GroupId(_) => Ok(()),
        })
    }

    fn tensor(&self, index: usize, is_variable: bool) -> Result<&BundleTensor> {
        let tensor = item("tensor", self.tensors, index)?;
        if tensor.function.is_some_and(|function| function != self.function) {
            bail!(InvalidArgument, "tensor {index} belongs to another function");
        }
        if (tensor.role == Role::Variable) != is_variable {
            bail!(
                InvalidArgument,
                "tensor {index} is {} variable",
                if is_variable { "no" } else { "a" }
            );
        }
        Ok(tensor)
    }

    fn place(&self, (index, offset): Place, size: usize) -> Result<()> {
        let room = self.tensor(index, false)?.size;
        if offset.checked_add(size).is_none_or(|end| end > room) {
            bail!(
                InvalidArgument,
                "{size} bytes at offset {offset} do not fit in tensor {index}, of {room}"
            );
        }
        Ok(())
    }

    fn integer(&self, integer: Integer, expressions: usize) -> Result<()> {
        match integer {
            Integer::Variable(index) => self.tensor(index, true).map(drop),
            Integer::Expression(index) if index >= expressions => {
                bail!(InvalidArgument, "expression {index} is used before it is defined")
            }
            _ => Ok(()),
        }
    }
}
