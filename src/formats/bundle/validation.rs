//! Validates a manifest, which is untrusted. Afterwards every index in it is in range, and every
//! offset is inside its tensor, so loading and recording need no checks of their own.

use std::collections::HashSet;

use super::manifest::{
    Argument, BundleAxis, BundleTensor, Command, Expression, Function, Integer, Launch, Manifest,
    Module, Role, TensorDeclaration, TensorOffset, each,
};
use crate::error::{Result, bail, error};
use crate::runtime::{DType, size_in_bytes};

/// The size limit of a binary or a source, which is read into memory whole.
const MAX_CODE: usize = 1 << 30;

/// Parses a manifest, and checks everything that needs no device. `blobs` has each blob's size.
pub fn parse(json: &[u8], blobs: &[usize]) -> Result<(Manifest, Vec<BundleTensor>)> {
    let manifest: Manifest = serde_json::from_slice(json)
        .map_err(|cause| error!(InvalidArgument, "its manifest is malformed: {cause}"))?;
    let tensors =
        each("tensor", &manifest.tensors, |tensor| check_tensor(&manifest, tensor, blobs))?;
    each("module", &manifest.modules, |module| check_module(module, blobs))?;
    let named = tensors.iter().filter(|tensor| !tensor.name.is_empty());
    check_names("tensors", named.map(|tensor| (tensor.function, &*tensor.name)))?;
    check_names("functions", manifest.functions.iter().map(|function| (None, &*function.name)))?;
    each("tensor", &manifest.tensors, |tensor| {
        let (Some(lengths), Some(function)) = (&tensor.lengths, tensor.function) else {
            return Ok(());
        };
        let scope = Scope { manifest: &manifest, tensors: &tensors, function };
        let expressions = manifest.functions[function].expressions.len();
        lengths.iter().try_for_each(|&length| scope.integer(length, expressions))
    })?;
    for (index, function) in manifest.functions.iter().enumerate() {
        Scope { manifest: &manifest, tensors: &tensors, function: index }
            .check(function)
            .map_err(|error| error.context(format_args!("function {:?}", function.name)))?;
    }
    Ok((manifest, tensors))
}

fn check_tensor(
    manifest: &Manifest,
    tensor: &TensorDeclaration,
    blobs: &[usize],
) -> Result<BundleTensor> {
    let TensorDeclaration { name, role, function, shape, range, data, .. } = tensor;
    let dtype = DType::from_name(&tensor.dtype).ok_or_else(|| {
        error!(Unsupported, "its dtype is {:?}, which libtgrt does not support", tensor.dtype)
    })?;
    let size = size_in_bytes(dtype.bits().into(), shape).filter(|&size| size <= i64::MAX as u64);
    let Some(size) = size.map(|size| size as usize) else {
        bail!(
            InvalidArgument,
            "the shape {shape:?} of {dtype:?} has no size in bytes: it is too large, or ends inside a byte"
        );
    };
    let is_port = matches!(role, Role::Input | Role::Output | Role::Variable);
    if function.is_some() != is_port || (is_port && name.is_empty()) {
        bail!(
            InvalidArgument,
            "inputs, outputs and variables have a name and a function; other tensors have no function"
        );
    }
    function.map(|function| item("function", &manifest.functions, function)).transpose()?;
    if range.is_some_and(|(min, max)| min <= max) != (*role == Role::Variable) {
        bail!(
            InvalidArgument,
            "a variable has a range, [minimum, maximum], and other tensors have none"
        );
    }
    match (role, data.map(|blob| item("blob", blobs, blob)).transpose()?) {
        (Role::Weight | Role::State, Some(&stored)) if stored != size => {
            bail!(InvalidArgument, "it has {size} bytes, but its data has {stored}")
        }
        (Role::Weight, None) => bail!(InvalidArgument, "a weight needs data"),
        (Role::Weight | Role::State, _) | (_, None) => {}
        _ => bail!(InvalidArgument, "only weights and state have data"),
    }
    let axes = check_axes(tensor)?;
    let (name, shape, range) = (name.clone(), shape.clone(), range.unwrap_or_default());
    Ok(BundleTensor { name, role: *role, function: *function, dtype, shape, axes, size, range })
}

/// Returns no axes for a tensor whose shape never changes.
fn check_axes(tensor: &TensorDeclaration) -> Result<Vec<BundleAxis>> {
    let TensorDeclaration { role, shape, lengths: Some(lengths), .. } = tensor else {
        return Ok(Vec::new());
    };
    if !matches!(role, Role::Input | Role::Output) || lengths.len() != shape.len() {
        bail!(
            InvalidArgument,
            "only inputs and outputs have lengths, one for each axis of the shape"
        );
    }
    let axis = |(axis, (&length, &most))| match length {
        Integer::Variable(index) => Ok(BundleAxis::Variable(index)),
        Integer::Expression(_) => Ok(BundleAxis::Computed),
        Integer::Constant(value) => match u64::try_from(value) {
            Ok(length) if length == most => Ok(BundleAxis::Fixed),
            Ok(length) if length < most => Ok(BundleAxis::Computed),
            _ => bail!(
                InvalidArgument,
                "axis {axis} has the length {value}, outside its range, 0 to {most}"
            ),
        },
    };
    let axes: Vec<_> = lengths.iter().zip(shape).enumerate().map(axis).collect::<Result<_>>()?;
    Ok(if axes.iter().all(|&axis| axis == BundleAxis::Fixed) { Vec::new() } else { axes })
}

fn check_module(module: &Module, blobs: &[usize]) -> Result<()> {
    if module.binaries.is_empty() && module.source.is_none() {
        bail!(InvalidArgument, "it has neither a binary nor source");
    }
    for &blob in module.binaries.iter().chain(&module.source) {
        let size = *item("blob", blobs, blob)?;
        if size > MAX_CODE {
            bail!(InvalidArgument, "blob {blob} has {size} bytes, but code is limited to 1 GiB");
        }
    }
    Ok(())
}

fn check_names<'a>(
    nouns: &str,
    names: impl Iterator<Item = (Option<usize>, &'a str)>,
) -> Result<()> {
    let mut seen = HashSet::new();
    for (owner, name) in names {
        if name.contains('\0') {
            bail!(
                InvalidArgument,
                "the name {name:?} has a NUL, so the C API could not refer to it"
            );
        }
        if !seen.insert((owner, name)) {
            bail!(InvalidArgument, "two {nouns} are called {name:?}");
        }
    }
    Ok(())
}

fn item<'a, T>(noun: &str, items: &'a [T], index: usize) -> Result<&'a T> {
    items.get(index).ok_or_else(|| error!(InvalidArgument, "there is no {noun} {index}"))
}

/// Checks that one function refers only to its own and to shared tensors.
struct Scope<'a> {
    manifest: &'a Manifest,
    tensors: &'a [BundleTensor],
    function: usize,
}

impl Scope<'_> {
    fn check(&self, function: &Function) -> Result<()> {
        for (index, Expression(_, a, b)) in function.expressions.iter().enumerate() {
            self.integer(*a, index).and(self.integer(*b, index))?;
        }
        let check = |command: &Command| match *command {
            Command::Launch(ref launch) => self.launch(launch, function.expressions.len()),
            Command::Copy { to, from, size } => self.copy(to, from, size),
        };
        each("command", &function.commands, check).map(drop)
    }

    fn copy(&self, to: TensorOffset, from: TensorOffset, size: usize) -> Result<()> {
        if self.tensor(to.0, false)?.role == Role::Weight {
            bail!(InvalidArgument, "tensor {} is a weight, which never changes; use state", to.0);
        }
        for (index, _) in [to, from] {
            if self.tensor(index, false)?.is_dynamic() {
                bail!(
                    InvalidArgument,
                    "tensor {index} has lengths, but a copy has one size; launch a kernel instead"
                );
            }
        }
        self.place(to, size).and(self.place(from, size))
    }

    fn launch(&self, launch: &Launch, expressions: usize) -> Result<()> {
        item("module", &self.manifest.modules, launch.module)?;
        if !(1..=3).contains(&launch.groups.len())
            || launch.local.len().max(launch.offset.len()) > launch.groups.len()
        {
            bail!(
                InvalidArgument,
                "a grid has 1 to 3 counts of groups, and at most as many local sizes and offsets"
            );
        }
        launch
            .groups
            .iter()
            .chain(&launch.local)
            .chain(&launch.offset)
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

    fn place(&self, (index, offset): TensorOffset, size: usize) -> Result<()> {
        let room = self.tensor(index, false)?.size;
        if offset.checked_add(size).is_none_or(|end| end > room) {
            bail!(
                InvalidArgument,
                "{size} bytes at offset {offset} do not fit in tensor {index}, of {room} bytes"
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
