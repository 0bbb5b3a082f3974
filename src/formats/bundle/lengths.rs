//! Computes the actual shape of an input or output whose lengths depend on variables.

use super::manifest::{BundleTensor, Expression, Integer};
use super::{Bundle, Contents};
use crate::error::{Result, bail, error};
use crate::runtime::size_in_bytes;

/// The integers of one function, for one set of values of its variables.
pub struct Lengths<'a, F> {
    contents: &'a Contents,
    /// Returns the value of the variable with a tensor index, if it has one.
    variable: F,
    /// A failed expression matters only to the lengths that use it.
    expressions: Vec<Result<i64>>,
}

impl<'a, F: Fn(usize) -> Option<i64>> Lengths<'a, F> {
    pub fn new(bundle: &'a Bundle, function: usize, variable: F) -> Self {
        let contents = &*bundle.0;
        let all = &contents.manifest.functions[function].expressions;
        let mut this = Self { contents, variable, expressions: Vec::with_capacity(all.len()) };
        for &Expression(op, a, b) in all {
            let value = this.integer(a).and_then(|a| op.apply(a, this.integer(b)?));
            this.expressions.push(value);
        }
        this
    }

    fn integer(&self, integer: Integer) -> Result<i64> {
        match integer {
            Integer::Constant(value) => Ok(value),
            Integer::Expression(index) => self.expressions[index].clone(),
            Integer::Variable(index) => (self.variable)(index).ok_or_else(|| {
                let name = &self.contents.tensors[index].name;
                error!(InvalidArgument, "the variable {name:?} has no value")
            }),
        }
    }

    /// Returns the shape of one of the function's tensors.
    pub fn shape(&self, tensor: usize) -> Result<Vec<u64>> {
        let BundleTensor { name, shape, .. } = &self.contents.tensors[tensor];
        let Some(terms) = &self.contents.manifest.tensors[tensor].lengths else {
            return Ok(shape.clone());
        };
        let length = |(axis, (&term, &most)): (usize, (&Integer, &u64))| {
            let value = self.integer(term).map_err(|error| {
                error.context(format_args!("cannot compute axis {axis} of {name:?}"))
            })?;
            u64::try_from(value).ok().filter(|&length| length <= most).ok_or_else(|| {
                error!(
                    InvalidArgument,
                    "the variables give axis {axis} of {name:?} the length {value}, outside its range, 0 to {most}"
                )
            })
        };
        terms.iter().zip(shape).enumerate().map(length).collect()
    }
}

impl BundleTensor {
    /// Returns whether the tensor's shape depends on its function's variables.
    pub fn is_dynamic(&self) -> bool {
        !self.axes.is_empty()
    }

    /// Returns the size in bytes that the tensor has at `shape`.
    pub fn size_at(&self, shape: &[u64]) -> Result<usize> {
        let Self { name, dtype, .. } = self;
        match size_in_bytes(dtype.bits().into(), shape) {
            Some(size) if size <= self.size as u64 => Ok(size as usize),
            _ => bail!(
                InvalidArgument,
                "{name:?} cannot be {dtype:?} {shape:?}: that is too large, or ends inside a byte"
            ),
        }
    }
}

impl Bundle {
    /// Returns the shape of tensor `index` for these variables, each a tensor's index and a value.
    /// Only the variables that the shape depends on are needed.
    pub fn shape(&self, index: usize, variables: &[(usize, i64)]) -> Result<Vec<u64>> {
        let Some(tensor) = self.tensors().get(index) else {
            bail!(InvalidArgument, "there is no tensor {index}");
        };
        let value = |variable| variables.iter().find(|it| it.0 == variable).map(|it| it.1);
        match tensor.function.filter(|_| tensor.is_dynamic()) {
            Some(function) => Lengths::new(self, function, value).shape(index),
            None => Ok(tensor.shape.clone()),
        }
    }
}
