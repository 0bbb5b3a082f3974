//! A runnable instance of a bundle: its state, arenas and bindings, and a graph for each function.
//!
//! A port is an input, output or variable of a function. The caller binds a value to each port.

use std::fmt;
use std::sync::Mutex;

use once_cell::sync::OnceCell;

use super::lengths::Lengths;
use super::{Bundle, BundleTensor, Role, recording};
use crate::error::{Result, bail, error};
use crate::runtime::{Extents, Sequence};
use crate::threads::sync::locked;
use crate::{AllocOptions, Arg, Buffer, Graph, Queue, Recorder};

/// A [`Bundle`] that can run. Its runs and resets happen one at a time, in the order of the calls,
/// even on different queues. Different instances are independent.
///
/// Where a method takes a function's name, `None` means the bundle's only function.
pub struct Instance {
    bundle: Bundle,
    functions: Vec<Recorded>,
    /// The graph that restores all state to its initial value.
    reset: Graph,
    sequence: Sequence,
    /// The named state and arenas. A caller can get their buffers, and so can bind those to a port.
    exposed: Vec<(usize, Buffer)>,
    /// The current binding of each tensor.
    values: Mutex<Vec<Option<Value>>>,
    /// For each input, a buffer that it is copied to when a run would otherwise overwrite it.
    staging: Vec<OnceCell<Buffer>>,
}

struct Recorded {
    /// The tensors that are the graph's parameters, in ascending order.
    ports: Vec<usize>,
    /// The positions in `ports` of the tensors whose shapes depend on variables.
    dynamic: Vec<usize>,
    graph: Graph,
}

#[derive(Clone)]
enum Value {
    Buffer(Buffer),
    Integer(i64),
}

impl Value {
    fn integer(&self) -> Option<i64> {
        match *self {
            Self::Integer(integer) => Some(integer),
            Self::Buffer(_) => None,
        }
    }
}

impl Instance {
    pub(super) fn new(bundle: Bundle) -> Result<Self> {
        let (loaded, contents) = (bundle.loaded()?, &*bundle.0);
        let (mut fixed, mut reset) = (loaded.data.clone(), Recorder::new(loaded.device.clone()));
        let (mut initial, mut exposed) = (Vec::new(), Vec::new());
        for (index, tensor) in contents.tensors.iter().enumerate() {
            if !matches!(tensor.role, Role::State | Role::Arena) {
                continue;
            }
            let (data, is_named) = (loaded.data[index].as_ref(), !tensor.name.is_empty());
            let is_readable = tensor.role == Role::State || is_named;
            let own = allocate(&bundle, tensor, is_readable && data.is_none())?;
            match data {
                Some(data) => reset.copy(&own, data)?,
                None if tensor.role == Role::State => reset.fill(&own, &[0])?,
                None => {}
            }
            initial.extend(data.map(|data| (own.clone(), data.clone())));
            exposed.extend(is_named.then(|| (index, own.clone())));
            fixed[index] = Some(own);
        }
        // SAFETY: the destinations are new, and the sources are only read.
        unsafe { crate::load(&initial, |_, _| Ok(())) }?;
        let mut ports = vec![Vec::new(); contents.manifest.functions.len()];
        for (index, tensor) in contents.tensors.iter().enumerate() {
            tensor.function.inspect(|&function| ports[function].push(index));
        }
        let functions = contents.manifest.functions.iter().zip(ports).map(|(function, ports)| {
            let graph = recording::record(function, &ports, &contents.tensors, &fixed, loaded)
                .map_err(|error| error.context(format_args!("function {:?}", function.name)))?;
            let is_dynamic = |&position: &usize| contents.tensors[ports[position]].is_dynamic();
            Ok(Recorded { dynamic: (0..ports.len()).filter(is_dynamic).collect(), ports, graph })
        });
        Ok(Self {
            functions: functions.collect::<Result<_>>()?,
            reset: reset.finish(),
            sequence: Sequence::default(),
            exposed,
            staging: vec![OnceCell::new(); fixed.len()],
            values: Mutex::new(fixed.into_iter().map(|it| it.map(Value::Buffer)).collect()),
            bundle,
        })
    }

    /// Returns the tensor index of an input, output or variable.
    fn port(&self, function: Option<&str>, name: &str) -> Result<usize> {
        let (ports, tensors) =
            (&self.functions[self.bundle.function(function)?].ports, self.bundle.tensors());
        ports.iter().copied().find(|&port| tensors[port].name == name).ok_or_else(|| {
            let names: Vec<_> = ports.iter().map(|&port| &tensors[port].name).collect();
            error!(
                NotFound,
                "the function has no input, output or variable {name:?}; it has {names:?}"
            )
        })
    }

    /// Binds a value for later runs. An input or output takes a buffer that is on the bundle's device
    /// and at least as large as the tensor. A variable takes an integer in its range.
    ///
    /// A dynamic tensor's buffer is checked by each run, against the size that the tensor has then.
    pub fn bind(&self, function: Option<&str>, name: &str, value: Arg<'_>) -> Result<()> {
        let (port, value) = self.binding(function, name, value)?;
        // The old value is dropped after unlocking, since freeing a buffer may run a host callback.
        let _old = locked(&self.values)[port].replace(value);
        Ok(())
    }

    fn binding(
        &self,
        function: Option<&str>,
        name: &str,
        value: Arg<'_>,
    ) -> Result<(usize, Value)> {
        let port = self.port(function, name)?;
        let value = self.check(&self.bundle.tensors()[port], value);
        Ok((port, value.map_err(|error| error.context(format_args!("cannot bind {name:?}")))?))
    }

    fn check(&self, tensor: &BundleTensor, value: Arg<'_>) -> Result<Value> {
        let BundleTensor { dtype, shape, size, range: (min, max), .. } = tensor;
        let integer = |value| match (*min..=*max).contains(&value) {
            true => Ok(Value::Integer(value)),
            false => bail!(InvalidArgument, "{value} is outside its range, {min} to {max}"),
        };
        match (tensor.role, value) {
            (Role::Variable, Arg::I32(value)) => integer(value.into()),
            (Role::Variable, Arg::I64(value)) => integer(value),
            (Role::Variable, _) => {
                bail!(InvalidArgument, "it is a variable, and takes an I32 or an I64")
            }
            (_, Arg::Buffer(buffer, _)) if buffer.queue().tag() != self.queue()?.tag() => {
                bail!(
                    InvalidArgument,
                    "the buffer is on another device than the bundle; copy or map it first"
                )
            }
            (_, Arg::Buffer(buffer, offset)) if tensor.is_dynamic() => buffer
                .view(offset, buffer.size().saturating_sub(offset).min(*size))
                .map(Value::Buffer),
            (_, Arg::Buffer(buffer, offset)) => buffer
                .view(offset, *size)
                .map(Value::Buffer)
                .map_err(|error| error.context(format_args!("it is {dtype:?} {shape:?}"))),
            _ => bail!(InvalidArgument, "it is {dtype:?} {shape:?}, and takes a buffer"),
        }
    }

    /// Returns the buffer of an input or output, allocating and binding one if none is bound. If the
    /// function has no tensor called `name`, this looks for state or a weight with that name. A
    /// weight's buffer is read-only, because all instances share it.
    pub fn buffer(&self, function: Option<&str>, name: &str) -> Result<Buffer> {
        let is_shared = |tensor: &BundleTensor| tensor.function.is_none() && tensor.name == name;
        let index = self.port(function, name).or_else(|error| {
            function.map(|name| self.bundle.function(Some(name))).transpose()?;
            self.bundle
                .tensors()
                .iter()
                .position(is_shared)
                .filter(|_| !name.is_empty())
                .ok_or(error)
        })?;
        let role = self.bundle.tensors()[index].role;
        if role == Role::Variable {
            bail!(InvalidArgument, "{name:?} is a variable, and has no buffer");
        }
        match self.get_or_allocate(index)? {
            Value::Buffer(buffer) if role == Role::Weight => Ok(buffer.read_only_view()),
            Value::Buffer(buffer) => Ok(buffer),
            Value::Integer(_) => bail!(Internal, "{name:?} is bound to an integer"),
        }
    }

    /// Returns a tensor's binding. An unbound tensor is first bound to a new buffer.
    fn get_or_allocate(&self, index: usize) -> Result<Value> {
        if let Some(value) = &locked(&self.values)[index] {
            return Ok(value.clone());
        }
        let own = Value::Buffer(allocate(&self.bundle, &self.bundle.tensors()[index], true)?);
        Ok(locked(&self.values)[index].get_or_insert(own).clone())
    }

    /// Returns the shape that an input or output would have in [`run_with`](Self::run_with), given
    /// the same `bindings`. Only the variables that the shape depends on need values.
    pub fn shape(
        &self,
        function: Option<&str>,
        name: &str,
        bindings: &[(&str, Arg<'_>)],
    ) -> Result<Vec<u64>> {
        let (index, port) = (self.bundle.function(function)?, self.port(function, name)?);
        let ports = &self.functions[index].ports;
        let values = self.given_values(function, ports, bindings)?;
        let variable = |tensor| values[position_of(ports, tensor)].as_ref()?.integer();
        Lengths::new(&self.bundle, index, variable).shape(port)
    }

    /// Returns the default queue of the bundle's device.
    pub fn queue(&self) -> Result<&Queue> {
        Ok(self.bundle.loaded()?.device.queue())
    }

    /// Queues a run of a function, with the current bindings. All inputs and variables must be bound.
    ///
    /// An input may overlap an output or state, and is then copied first. An output may overlap
    /// neither another output nor state.
    ///
    /// # Safety
    /// The bundle's kernels must be sound, and the run must follow
    /// [the rule for queued work](crate#safety). Runs and resets of one instance need no ordering.
    pub unsafe fn run(&self, queue: &Queue, function: Option<&str>) -> Result<()> {
        // SAFETY: the caller makes the same promise.
        unsafe { self.run_with(queue, function, &[]) }
    }

    /// Like [`run`](Self::run), but `bindings` override the stored bindings for this run only. This
    /// lets threads share an instance, each with its own buffers.
    ///
    /// # Safety
    /// As for [`run`](Self::run).
    pub unsafe fn run_with(
        &self,
        queue: &Queue,
        function: Option<&str>,
        bindings: &[(&str, Arg<'_>)],
    ) -> Result<()> {
        let index = self.bundle.function(function)?;
        let Recorded { ports, graph, .. } = &self.functions[index];
        let run = || {
            let mut values = self.port_values(function, ports, bindings)?;
            self.trim_to_actual_sizes(index, &mut values)?;
            let copies = self.stage_inputs(ports, &mut values)?;
            let args = values.iter().map(|value| match value {
                Value::Buffer(buffer) => Arg::from(buffer),
                Value::Integer(integer) => Arg::I64(*integer),
            });
            self.sequence.replay(queue, &copies, graph, &args.collect::<Vec<_>>())
        };
        let name = &self.bundle.0.manifest.functions[index].name;
        run().map_err(|error| error.context(format_args!("cannot run {name:?}")))
    }

    /// Returns the value of each of a function's `ports` that is in `bindings` or is bound.
    fn given_values(
        &self,
        function: Option<&str>,
        ports: &[usize],
        bindings: &[(&str, Arg<'_>)],
    ) -> Result<Vec<Option<Value>>> {
        let mut values = vec![None; ports.len()];
        for &(name, value) in bindings {
            let (port, value) = self.binding(function, name, value)?;
            if values[position_of(ports, port)].replace(value).is_some() {
                bail!(InvalidArgument, "{name:?} is given twice");
            }
        }
        let bound = locked(&self.values);
        for (value, &port) in values.iter_mut().zip(ports).filter(|(value, _)| value.is_none()) {
            value.clone_from(&bound[port]);
        }
        Ok(values)
    }

    /// Returns the value of each of a function's `ports` for one run.
    fn port_values(
        &self,
        function: Option<&str>,
        ports: &[usize],
        bindings: &[(&str, Arg<'_>)],
    ) -> Result<Vec<Value>> {
        let values = self.given_values(function, ports, bindings)?;
        let complete = |(value, &port)| match (value, &self.bundle.tensors()[port]) {
            (Some(value), _) => Ok(value),
            (None, BundleTensor { role: Role::Output, .. }) => self.get_or_allocate(port),
            (None, BundleTensor { name, .. }) => {
                bail!(InvalidArgument, "nothing is bound to {name:?}")
            }
        };
        values.into_iter().zip(ports).map(complete).collect()
    }

    /// Replaces the buffer of each dynamic tensor with a view of the bytes that this run uses.
    fn trim_to_actual_sizes(&self, function: usize, values: &mut [Value]) -> Result<()> {
        let Recorded { ports, dynamic, .. } = &self.functions[function];
        if dynamic.is_empty() {
            return Ok(());
        }
        let integers: Vec<_> = values.iter().map(Value::integer).collect();
        let lengths =
            Lengths::new(&self.bundle, function, |tensor| integers[position_of(ports, tensor)]);
        for &position in dynamic {
            let Value::Buffer(buffer) = &mut values[position] else { continue };
            let (tensor, shape) =
                (&self.bundle.tensors()[ports[position]], lengths.shape(ports[position])?);
            let (BundleTensor { name, dtype, .. }, size) = (tensor, tensor.size_at(&shape)?);
            if buffer.size() < size {
                bail!(
                    InvalidArgument,
                    "{name:?} is {dtype:?} {shape:?} in this run, which is {size} bytes, but its buffer has {}; bind a larger one",
                    buffer.size()
                );
            }
            *buffer = buffer.view(0, size)?;
        }
        Ok(())
    }

    /// Replaces each input that the run would overwrite with a staging buffer, and returns the
    /// copies that must precede the run.
    fn stage_inputs(&self, ports: &[usize], values: &mut [Value]) -> Result<Vec<(Buffer, Buffer)>> {
        let tensors = self.bundle.tensors();
        let mut writes: Vec<_> =
            self.exposed.iter().map(|(index, buffer)| (&*tensors[*index].name, buffer)).collect();
        let mut inputs = Vec::new();
        for (position, (value, &port)) in values.iter().zip(ports).enumerate() {
            match (value, tensors[port].role) {
                (Value::Buffer(buffer), Role::Input) => inputs.push((position, buffer)),
                (Value::Buffer(buffer), _) => writes.push((&tensors[port].name, buffer)),
                (Value::Integer(_), _) => {}
            }
        }
        let written = Extents::new(writes).map_err(|(one, other)| {
            error!(InvalidArgument, "{one:?} and {other:?} are both written, and overlap; give each output its own memory")
        })?;
        inputs.retain(|(_, input)| written.overlap(input));
        let stage = |(position, input): (usize, &Buffer)| {
            let port = ports[position];
            let staged = self.staging[port]
                .get_or_try_init(|| allocate(&self.bundle, &tensors[port], true))?;
            Ok((position, (staged.view(0, input.size())?, input.clone())))
        };
        let (positions, copies): (Vec<_>, Vec<_>) =
            inputs.into_iter().map(stage).collect::<Result<_>>()?;
        for (position, (staged, _)) in positions.into_iter().zip(&copies) {
            values[position] = Value::Buffer(staged.clone());
        }
        Ok(copies)
    }

    /// Queues a reset of all state to its initial value. Bindings do not change.
    ///
    /// # Safety
    /// The reset must follow [the rule for queued work](crate#safety). Runs and resets of one
    /// instance need no ordering.
    pub unsafe fn reset(&self, queue: &Queue) -> Result<()> {
        self.sequence.replay(queue, &[], &self.reset, &[])
    }
}

/// Returns the position of `port` in a function's `ports`.
fn position_of(ports: &[usize], port: usize) -> usize {
    ports.partition_point(|&other| other < port)
}

/// Bypasses the pool, which would round the size up and keep the memory after the instance is freed.
fn allocate(bundle: &Bundle, tensor: &BundleTensor, zero: bool) -> Result<Buffer> {
    let options = AllocOptions { zero, unpooled: true, ..AllocOptions::default() };
    bundle.loaded()?.device.allocate(tensor.size, options)
}

impl fmt::Debug for Instance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Instance").field(&self.bundle).finish()
    }
}
