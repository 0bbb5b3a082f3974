//! A block is one allocation. Its buffers, their views and the commands that use them all share it.

use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering, fence};

use super::mapped_file::MappedFile;
use super::mark::Mark;
use super::pool::{Class, Pool};
use super::{Buffer, DeviceCore, callback};
use crate::backend::Memory;

pub struct Block {
    /// The id of the device whose kernels can be given `address` with no further check, or 0 if
    /// every launch must take the slow path.
    pub fast_path_device: u64,
    pub address: u64,
    pub mark: Mark,
    pub capacity: usize,
    pub host: Option<NonNull<u8>>,
    pub read_only: bool,
    /// Set by a DLPack export: GPU streams that libtgrt does not know may still be using the
    /// memory.
    pub exported: AtomicBool,
    /// Declared before `origin` and `device`, so that it is dropped while they still exist.
    pub backing: Backing,
    pub origin: Origin,
    pub device: Arc<DeviceCore>,
}

// SAFETY: `host` is only dereferenced by commands, and queues order the commands.
unsafe impl Send for Block {}
// SAFETY: as above.
unsafe impl Sync for Block {}

pub enum Backing {
    Memory(Box<dyn Memory>),
    /// Another block's memory, from that block's start. Read-only is a property of a block, so that
    /// a launch need not check each buffer; a read-only view therefore has a block of its own.
    Alias(Buffer),
    /// A placeholder for a buffer parameter of the graph that is being recorded.
    Parameter {
        recorder: u64,
        index: u32,
    },
}

/// Who owns the memory, which decides what happens after its last use.
pub enum Origin {
    /// The block returns to the pool.
    Pooled(Class),
    /// The memory returns to the system. It is counted in the pool's statistics.
    Unpooled,
    /// The application owns the memory, and its release function is called.
    Wrapped { _release: Release },
    /// The memory belongs to `source`. `file` is the mapping, if `source` is a file.
    Mapped { source: Buffer, file: Option<Box<MappedFile>> },
    /// Memory that the pool does not count, such as a file, an image or a placeholder.
    Other,
}

/// Calls the application's release function when dropped.
pub struct Release(pub Option<Box<dyn FnOnce() + Send>>);

impl Drop for Release {
    fn drop(&mut self) {
        if let Some(release) = self.0.take() {
            callback::release(release);
        }
    }
}

impl BlockRef {
    pub fn new(
        device: &Arc<DeviceCore>,
        backing: Backing,
        capacity: usize,
        origin: Origin,
        read_only: bool,
    ) -> Self {
        let (host, address) = match &backing {
            Backing::Memory(memory) => (memory.host(), memory.address()),
            Backing::Alias(source) => (source.host_pointer(), source.device_address()),
            Backing::Parameter { .. } => (None, None),
        };
        Self::from(Arc::new(Block {
            fast_path_device: if address.is_some() && !read_only { device.id } else { 0 },
            address: address.unwrap_or(0),
            mark: Mark::default(),
            capacity,
            host,
            read_only,
            exported: AtomicBool::new(false),
            backing,
            origin,
            device: device.clone(),
        }))
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        if *self.exported.get_mut() {
            let _ = self.device.backend.finish_all_streams();
        }
        if matches!(self.origin, Origin::Pooled(_) | Origin::Unpooled) {
            self.device.pool.count_release(self.capacity);
        }
    }
}

/// A reference to a block. Dropping the last reference to a pooled block moves the `Arc` itself
/// into the pool, so that reusing the block needs no allocation and no change of reference count.
#[derive(Clone)]
pub struct BlockRef(ManuallyDrop<Arc<Block>>);

impl From<Arc<Block>> for BlockRef {
    #[inline]
    fn from(block: Arc<Block>) -> Self {
        Self(ManuallyDrop::new(block))
    }
}

impl Deref for BlockRef {
    type Target = Block;

    #[inline(always)]
    fn deref(&self) -> &Block {
        &self.0
    }
}

impl Drop for BlockRef {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let block = unsafe { ManuallyDrop::take(&mut self.0) };
        // If two threads drop the last two references at once, neither may see a count of 1. The
        // block is then freed instead of cached, which is harmless.
        if let (Origin::Pooled(class), 1) = (&block.origin, Arc::strong_count(&block)) {
            fence(Ordering::Acquire);
            block.mark.reset();
            let (class, pool) = (*class, Arc::as_ptr(&block.device.pool));
            // SAFETY: the block keeps its device, and so the pool, alive.
            unsafe { Pool::recycle(pool, class, block) };
        }
    }
}
