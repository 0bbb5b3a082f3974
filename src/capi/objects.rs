//! The opaque types that C sees, and the Rust objects that only the C API needs behind them.
//! `handles` maps each type to its object.

use std::sync::{Arc, Mutex};

use super::strings::Strings;
use crate::error::{Error, Result, bail, error};
use crate::threads::sync::locked;
use crate::{Device, Queue, Recorder};

/// An open device. Each open is independent, with its own queues, buffers and errors.
pub struct tg_device;

/// Bytes on a device.
pub struct tg_buffer;

/// A function that can be launched on one device.
pub struct tg_kernel;

/// Compiled kernels, which belong to no device.
pub struct tg_binary;

/// Runs commands in order, or records them as a graph. Other queues are ordered only by signals.
///
/// Once a command has failed the rest are skipped, and submits, syncs, reads and writes return
/// that error until `tg_queue_reset`. A refused call changes nothing and does not fail the queue.
pub struct tg_queue;

/// A 64-bit counter from 0 that never decreases, usable by the host and by any queue of any device.
pub struct tg_signal;

/// The moment at which a queue finished the commands before it.
pub struct tg_timestamp;

/// Launches, copies and fills that were checked once, and can be replayed in one call.
pub struct tg_graph;

/// Named tensors, numbered in the order of their shards' names and then of their bytes.
pub struct tg_tensors;

/// An exported model: its kernels, functions and weights. It holds native code, so trust it as you
/// would a shared library.
pub struct tg_bundle;

/// A bundle that can run: it shares the weights, and has its own state, arenas and bindings. Its
/// runs and resets happen one at a time, in the order of the calls, whichever queues they are on.
/// Where a call takes a `function`, NULL means the bundle's only one, and a name that it lacks is
/// `TG_ERROR_NOT_FOUND`.
pub struct tg_instance;

/// The object behind a `tg_device`.
pub struct OpenDevice {
    pub device: Device,
    /// The handle of the default queue, which is removed together with the device's handle.
    pub queue: usize,
    pub strings: Arc<Strings>,
}

#[derive(Clone)]
pub enum AnyQueue {
    Default(Queue),
    Created(Queue),
    Recorder(SharedRecorder),
}

/// A recorder that threads can share, until one of them ends it.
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
    /// The queue, unless it is a recorder, which cannot do `what`.
    #[inline(always)]
    pub fn live(&self, what: &str) -> Result<&Queue> {
        match self {
            Self::Default(queue) | Self::Created(queue) => Ok(queue),
            Self::Recorder(_) => bail!(
                InvalidArgument,
                "a recorder cannot {what}; it takes only launches, copies and fills"
            ),
        }
    }
}

/// An object, and the strings that describe it to C.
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
