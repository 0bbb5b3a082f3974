//! The methods of a buffer that run on its device's default queue: reads, writes and copies.

use std::any::Any;

use super::{Buffer, DeviceCore, Queue};
use crate::backend::Side;
use crate::error::Result;

impl Buffer {
    /// The default queue of the buffer's device.
    pub(crate) fn queue(&self) -> &Queue {
        let device: &dyn Any = &*self.block.device;
        device.downcast_ref::<DeviceCore>().expect("every parent device is a `DeviceCore`").queue()
    }

    /// Copies `bytes` to `offset`, after the work on the device's default queue.
    pub fn write(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        // SAFETY: the slice is readable.
        unsafe { self.write_from(offset, bytes.as_ptr(), bytes.len()) }
    }

    /// Fills `bytes` from `offset`, after the work on the device's default queue.
    pub fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: the slice is writable.
        unsafe { self.read_to(offset, bytes.as_mut_ptr(), bytes.len()) }
    }

    /// # Safety
    /// `source` is readable for `size` bytes.
    pub(crate) unsafe fn write_from(
        &self,
        offset: usize,
        source: *const u8,
        size: usize,
    ) -> Result<()> {
        let range = self.view(offset, size)?;
        range.check_writable().and(range.check_whole_elements())?;
        // SAFETY: the view is `size` bytes, and the caller promises that the source is readable.
        unsafe { self.queue().copy_now(range.side()?, Side::Host(source.cast_mut()), size) }
    }

    /// # Safety
    /// `destination` is writable for `size` bytes.
    pub(crate) unsafe fn read_to(
        &self,
        offset: usize,
        destination: *mut u8,
        size: usize,
    ) -> Result<()> {
        let range = self.view(offset, size)?;
        range.check_whole_elements()?;
        // SAFETY: the view is `size` bytes, and the caller promises a writable destination.
        unsafe { self.queue().copy_now(Side::Host(destination), range.side()?, size) }
    }

    /// Queues a copy from `source`, which has the same size, in order with the work on the default
    /// queues of both buffers' devices.
    pub fn copy_from(&self, source: &Self) -> Result<()> {
        // SAFETY: the copy is ordered against the queues where all safe calls on the buffers run.
        unsafe { self.queue().copy_in_order_with(source.queue(), self, source) }
    }
}
