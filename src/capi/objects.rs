//! The opaque types that C sees, and the Rust objects that only the C API needs behind them.
//! `handles` maps each type to its object.

use std::sync::{Arc, Mutex};

use super::strings::Strings;
use crate::error::{Error, Result, bail, error};
use crate::runtime::DeviceCore;
use crate::threads::sync::locked;
use crate::{Binary, Device, Kernel, Queue, Recorder};

/// An open device. Every `tg_device_open` creates an independent device with its own queues,
/// buffers and errors.
pub struct tg_device;

/// A range of bytes on a device.
pub struct tg_buffer;

/// A compiled function that can be launched on one device.
pub struct tg_kernel;

/// The compiled code of one or more kernels. A binary is not tied to an open device.
pub struct tg_binary;

/// A queue runs commands in order. Different queues are ordered against each other only by signals.
/// A recorder, from `tg_graph_begin`, is a queue that records its commands as a graph.
///
/// After a command fails, the queue skips its remaining commands, and every submit, sync, read and
/// write on it returns that error until `tg_queue_reset`. A call that is refused, such as for a bad
/// argument, does not fail the queue.
pub struct tg_queue;

/// A 64-bit counter that starts at 0 and never decreases. The application and the queues of every
/// device can set it and wait for it.
pub struct tg_signal;

/// The time at which a queue finished the commands that were submitted before the timestamp.
pub struct tg_timestamp;

/// A recorded sequence of launches, copies and fills. It is checked once, and replayed with one
/// call.
pub struct tg_graph;

/// The named tensors of a safetensors model. They are indexed in the order of their shards' file
/// names, and by file offset within a shard.
pub struct tg_tensors;

/// An exported model, with its kernels, functions and weights. A bundle contains native code, so
/// load only bundles that you would trust as a shared library.
pub struct tg_bundle;

/// A runnable copy of a bundle. It shares the bundle's weights, and has its own state, arenas and
/// bindings. Its runs and resets execute one at a time in the order of the calls, even on different
/// queues.
///
/// In calls that take a `function` name, NULL selects the bundle's only function, and an unknown
/// name is `TG_ERROR_NOT_FOUND`.
pub struct tg_instance;

/// The object behind a `tg_device`.
pub struct OpenDevice {
    pub device: Device,
    /// The handle of the default queue, which is removed together with the device's handle.
    pub queue: usize,
    pub strings: Arc<Strings>,
}

/// The object behind a `tg_kernel`.
#[derive(Clone)]
pub struct DeviceKernel {
    pub kernel: Kernel,
    /// The kernel's device, whose default queue runs a launch that names no queue.
    pub device: Arc<DeviceCore>,
    pub strings: Arc<Strings>,
}

impl DeviceKernel {
    pub fn load(device: Arc<DeviceCore>, binary: &Binary, entry: &str) -> Result<Self> {
        Ok(Self { kernel: device.load(binary, entry)?, device, strings: Arc::default() })
    }
}

/// The object behind a `tg_queue`.
#[derive(Clone)]
pub enum AnyQueue {
    Default(Queue),
    Created(Queue),
    Recorder(SharedRecorder),
}

/// A recorder that threads can share. It is `None` after `tg_graph_end`.
#[derive(Clone)]
pub struct SharedRecorder(Arc<Mutex<Option<Recorder>>>);

impl SharedRecorder {
    pub fn new(recorder: Recorder) -> Self {
        Self(Arc::new(Mutex::new(Some(recorder))))
    }

    #[inline(never)]
    pub fn with<T>(&self, record: impl FnOnce(&mut Recorder) -> Result<T>) -> Result<T> {
        record(locked(&self.0).as_mut().ok_or_else(Self::ended)?)
    }

    pub fn take(&self) -> Result<Recorder> {
        locked(&self.0).take().ok_or_else(Self::ended)
    }

    fn ended() -> Error {
        error!(InvalidHandle, "the recorder has been ended")
    }
}

impl AnyQueue {
    /// Returns the queue. For a recorder, fails with "a recorder cannot `action`".
    #[inline(always)]
    pub fn live(&self, action: &str) -> Result<&Queue> {
        match self {
            Self::Default(queue) | Self::Created(queue) => Ok(queue),
            Self::Recorder(_) => bail!(
                InvalidArgument,
                "a recorder cannot {action}; it takes only launches, copies and fills"
            ),
        }
    }
}

/// An object, with the strings that its query functions have returned to C.
#[derive(Clone)]
pub struct Described<T> {
    pub object: T,
    pub strings: Arc<Strings>,
}

impl<T> From<T> for Described<T> {
    fn from(object: T) -> Self {
        Self { object, strings: Arc::default() }
    }
}
