//! One user's part of a bundle: state, arenas, what is bound, and a graph for each function.

use std::fmt;
use std::sync::Mutex;

use super::{Bundle, BundleTensor, Role, recording};
use crate::error::{Result, bail, error};
use crate::sync::locked;
use crate::{AllocOptions, Arg, Buffer, Graph, Queue};

/// A [`Bundle`] that can run. Runs of one instance must not overlap, so give them to one queue;
/// different instances are independent.
///
/// Where a method takes a function's name, `None` means the bundle's only function.
pub struct Instance {
    bundle: Bundle,
    functions: Vec<Recorded>,
    /// For each tensor, what it is now.
    values: Mutex<Vec<Option<Value>>>,
}

struct Recorded {
    /// The tensors that are the graph's parameters.
    ports: Vec<usize>,
    graph: Graph,
}

#[derive(Clone)]
enum Value {
    Buffer(Buffer),
    Integer(i64),
}

impl Instance {
    pub(super) fn new(bundle: Bundle) -> Result<Self> {
        let (loaded, contents, mut initial) = (bundle.loaded()?, &*bundle.0, Vec::new());
        let mut fixed = loaded.weights.clone();
        for (index, tensor) in contents.tensors.iter().enumerate() {
            if matches!(tensor.role, Role::State | Role::Arena) {
                let data = contents.manifest.tensors[index].data;
                let own = allocate(&bundle, tensor, tensor.role == Role::State && data.is_none())?;
                if let Some(blob) = data {
                    initial.push((own.clone(), contents.container.view(blob)?));
                }
                fixed[index] = Some(own);
            }
        }
        crate::load(&initial, |_, _| Ok(()))?;
        let mut ports = vec![Vec::new(); contents.manifest.functions.len()];
        for (index, tensor) in contents.tensors.iter().enumerate() {
            tensor.function.inspect(|&function| ports[function].push(index));
        }
        let functions = contents.manifest.functions.iter().zip(ports).map(|(function, ports)| {
            let graph = recording::record(function, &ports, &contents.tensors, &fixed, loaded)
                .map_err(|error| error.context(format_args!("function {:?}", function.name)))?;
            Ok(Recorded { ports, graph })
        });
        let functions = functions.collect::<Result<_>>()?;
        let values = fixed.into_iter().map(|buffer| buffer.map(Value::Buffer)).collect();
        Ok(Self { bundle, functions, values: Mutex::new(values) })
    }

    /// The index of an input, output or variable.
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

    /// Sets what later runs use for an input or output, which takes a buffer of the device with at
    /// least its size, or for a variable, which takes an integer in its range.
    pub fn bind(&self, function: Option<&str>, name: &str, value: Arg<'_>) -> Result<()> {
        let port = self.port(function, name)?;
        let value = self.check(&self.bundle.tensors()[port], value);
        let value = value.map_err(|error| error.context(format_args!("cannot bind {name:?}")))?;
        // Dropped after the lock, since letting go of a buffer may call the host.
        let _old = locked(&self.values)[port].replace(value);
        Ok(())
    }

    fn check(&self, tensor: &BundleTensor, value: Arg<'_>) -> Result<Value> {
        let BundleTensor { dtype, shape, size, range: (least, most), .. } = tensor;
        let integer = |value| match (*least..=*most).contains(&value) {
            true => Ok(Value::Integer(value)),
            false => bail!(InvalidArgument, "{value} is outside its range, {least} to {most}"),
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
                    "the buffer is of another device than the bundle; copy or map it first"
                )
            }
            (_, Arg::Buffer(buffer, offset)) => buffer
                .view(offset, *size)
                .map(Value::Buffer)
                .map_err(|error| error.context(format_args!("it is {dtype:?} {shape:?}"))),
            _ => bail!(InvalidArgument, "it is {dtype:?} {shape:?}, and takes a buffer"),
        }
    }

    /// The buffer of an input or output, which is made and bound if none is; or with no such name
    /// there, that of some state or weight. A weight's is read-only, as all instances share it.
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
        match self.provide(index)? {
            Value::Buffer(buffer) if role == Role::Weight => Ok(buffer.read_only_view()),
            Value::Buffer(buffer) => Ok(buffer),
            Value::Integer(_) => bail!(Internal, "{name:?} is bound to an integer"),
        }
    }

    /// What a tensor is bound to: if need be, a new buffer.
    fn provide(&self, index: usize) -> Result<Value> {
        if let Some(value) = &locked(&self.values)[index] {
            return Ok(value.clone());
        }
        let own = Value::Buffer(allocate(&self.bundle, &self.bundle.tensors()[index], true)?);
        Ok(locked(&self.values)[index].get_or_insert(own).clone())
    }

    /// The default queue of the bundle's device.
    pub fn queue(&self) -> Result<&Queue> {
        Ok(self.bundle.loaded()?.device.queue())
    }

    /// Queues a run of a function, with what is bound now. Its inputs and variables must be.
    pub fn run(&self, queue: &Queue, function: Option<&str>) -> Result<()> {
        let index = self.bundle.function(function)?;
        let Recorded { ports, graph } = &self.functions[index];
        let value = |&port: &usize| match &self.bundle.tensors()[port] {
            BundleTensor { role: Role::Output, .. } => self.provide(port),
            BundleTensor { name, .. } => locked(&self.values)[port]
                .clone()
                .ok_or_else(|| error!(InvalidArgument, "nothing is bound to {name:?}")),
        };
        let run = || {
            let values = ports.iter().map(value).collect::<Result<Vec<_>>>()?;
            let args = values.iter().map(|value| match value {
                Value::Buffer(buffer) => Arg::from(buffer),
                Value::Integer(integer) => Arg::I64(*integer),
            });
            queue.replay(graph, &args.collect::<Vec<_>>())
        };
        let name = &self.bundle.0.manifest.functions[index].name;
        run().map_err(|error| error.context(format_args!("cannot run {name:?}")))
    }

    /// Queues the return of all state to its initial value. What is bound stays so.
    pub fn reset(&self, queue: &Queue) -> Result<()> {
        let contents = &*self.bundle.0;
        let tensors = contents.tensors.iter().zip(&contents.manifest.tensors).enumerate();
        for (index, (_, declared)) in tensors.filter(|(_, (tensor, _))| tensor.role == Role::State)
        {
            match (self.provide(index)?, declared.data) {
                (Value::Buffer(state), Some(blob)) => {
                    queue.copy(&state, &contents.container.view(blob)?)?
                }
                (Value::Buffer(state), None) => queue.fill(&state, &[0])?,
                (Value::Integer(_), _) => {}
            }
        }
        Ok(())
    }
}

/// Past the pool, which would round it up and then keep it.
fn allocate(bundle: &Bundle, tensor: &BundleTensor, zero: bool) -> Result<Buffer> {
    let options = AllocOptions { zero, unpooled: true, ..AllocOptions::default() };
    Buffer::allocate(&bundle.loaded()?.device, tensor.size, options)
}

impl fmt::Debug for Instance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Instance").field(&self.bundle).finish()
    }
}
