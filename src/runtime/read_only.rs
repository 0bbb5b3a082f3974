//! Read-only views of memory that the library itself may still write.
//!
//! Being read-only is a property of a block, so that a launch need not ask each buffer. Such a view
//! therefore has a block of its own, which stands for the other's memory.

use std::any::Any;
use std::ptr::NonNull;

use super::Buffer;
use super::block::{Backing, BlockRef, Origin};
use crate::backend::Memory;
use crate::error::Result;

/// Has a buffer that begins where the other block does.
struct Alias(Buffer);

impl Memory for Alias {
    fn host(&self) -> Option<NonNull<u8>> {
        self.0.host_pointer()
    }

    fn address(&self) -> Option<u64> {
        self.0.device_address()
    }
}

/// The memory to give a backend, which knows only its own kinds.
pub(super) fn resolve(memory: &dyn Memory) -> Result<&dyn Memory> {
    (memory as &dyn Any).downcast_ref().map_or(Ok(memory), |Alias(source)| source.memory())
}

impl Buffer {
    /// The same bytes, through which writes are refused.
    pub(crate) fn read_only_view(&self) -> Self {
        let source = Self { block: self.block.clone(), offset: 0, size: self.offset + self.size };
        let backing = Backing::Memory(Box::new(Alias(source.clone())));
        let origin = Origin::Mapped { source, file: None };
        let block = BlockRef::new(&self.block.device, backing, self.size, origin, true);
        Self { block, offset: self.offset, size: self.size }
    }
}
