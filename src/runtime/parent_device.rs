//! A device, as the buffers and kernels that belong to it see it.
//!
//! A buffer or a kernel keeps its device alive, and the device's queues hold buffers and kernels.
//! This trait lets the first be true without `buffer` or `kernel` depending on queues.

use std::any::Any;
use std::sync::Arc;

use super::file_reader::Uploader;
use crate::backend::{self, Capabilities};

/// `DeviceCore` is the only implementation.
pub trait ParentDevice: Any + Send + Sync {
    /// A number that identifies this open of the device in the process.
    fn id(&self) -> u64;

    fn name(&self) -> &str;

    fn capabilities(&self) -> &'static Capabilities;

    fn backend(&self) -> &dyn backend::Device;

    /// The device as a destination for the file reader, if it has a driver that can upload bytes.
    fn uploader(self: Arc<Self>) -> Option<Arc<dyn Uploader>>;
}
