//! Buffers and blocks. A block is one allocation, and a buffer is a range of a block. Views and
//! queued commands share the block. Each type refers to the other, because a block that maps or
//! aliases other memory has a buffer as its source.
//!
//! Nothing here uses a queue. `device_core` allocates buffers, `external_memory` wraps and maps
//! them, and `default_queue` reads and writes them.

use std::fmt;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering, fence};

use super::callback;
use super::mapped_file::MappedFile;
use super::mark::Mark;
use super::parent_device::ParentDevice;
use super::pool::{Cacheable, Class, Pool};
use crate::backend::{ImageShape, Memory, Side};
use crate::error::{Error, Result, bail, error};
use crate::os::storage::Identity;

/// A range of bytes on a device. Clones and views share the bytes.
#[derive(Clone)]
pub struct Buffer {
    pub(super) block: BlockRef,
    pub(super) offset: usize,
    pub(super) size: usize,
}

impl Buffer {
    /// Takes a buffer from the pool, if a block of the right size class is cached.
    #[inline(always)]
    pub(crate) fn reuse(pool: &BlockPool, size: usize, host: bool) -> Option<Self> {
        if size > Class::MAX_SIZE {
            return None;
        }
        Some(Self { block: pool.take(Class::of(size, host))?.into(), offset: 0, size })
    }

    /// Returns the size in bytes.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Returns a buffer that shares `size` of these bytes, starting at `offset`.
    pub fn view(&self, offset: usize, size: usize) -> Result<Self> {
        match offset.checked_add(size) {
            Some(end) if end <= self.size => {
                Ok(Self { block: self.block.clone(), offset: self.offset + offset, size })
            }
            _ => bail!(
                InvalidArgument,
                "{size} bytes at offset {offset} do not fit in a buffer of {} bytes",
                self.size
            ),
        }
    }

    /// A view of the same bytes that refuses writes, for memory that the library may still write.
    pub(crate) fn read_only_view(&self) -> Self {
        let source = Self { block: self.block.clone(), offset: 0, size: self.offset + self.size };
        let backing = Backing::Alias(source.clone());
        let origin = Origin::Mapped { source, file: None };
        let block = BlockRef::new(self.block.device.clone(), backing, self.size, origin, true);
        Self { block, offset: self.offset, size: self.size }
    }

    /// Returns the host's address of the bytes, if the host can address them. Sync before touching
    /// bytes that queued work uses.
    pub fn host_pointer(&self) -> Option<NonNull<u8>> {
        // SAFETY: the offset is within the block.
        self.block.host.map(|start| unsafe { start.add(self.offset) })
    }

    /// Returns the address that the device's kernels use, if the device's buffers have addresses.
    pub fn device_address(&self) -> Option<u64> {
        Some(self.memory().ok()?.address()? + self.offset as u64)
    }

    /// Returns the system's or driver's handle for the memory, and this buffer's offset in that
    /// memory. For `DISK` the handle is the file descriptor. It is 0 if there is none.
    pub fn native(&self) -> (u64, usize) {
        (self.memory().map_or(0, Memory::native), self.offset)
    }

    /// Whether writes to the buffer are refused.
    pub fn is_read_only(&self) -> bool {
        self.check_writable().is_err()
    }

    /// Reads at once, ignoring the queue, so that several threads can read one file in parallel.
    pub(crate) fn read_unordered(&self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        let range = self.view(offset, bytes.len())?;
        // SAFETY: the view is inside the memory, and as long as the slice.
        unsafe { range.memory()?.read(range.offset, bytes.as_mut_ptr(), bytes.len()) }
    }

    /// Writes at once, ignoring the queue, so that several threads can fill one buffer in parallel.
    ///
    /// # Safety
    /// Nothing else uses these bytes of the buffer meanwhile.
    pub(crate) unsafe fn write_unordered(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        let range = self.view(offset, bytes.len())?;
        // SAFETY: the view is inside the memory, and as long as the slice.
        unsafe { range.memory()?.write(range.offset, bytes.as_ptr(), bytes.len()) }
    }

    /// Returns the backend's memory. Fails for the placeholder of a graph's buffer parameter.
    pub(super) fn memory(&self) -> Result<&dyn Memory> {
        match &self.block.backing {
            Backing::Alias(source) => source.memory(),
            Backing::Memory(memory) | Backing::SoftwareImage { memory, .. } => Ok(&**memory),
            Backing::Parameter { index, .. } => Err(misplaced_parameter(*index)),
        }
    }

    /// If the buffer is a range or a mapping of a file, returns the file's identity and the offset
    /// in it.
    pub(super) fn place_in_file(&self) -> Option<(Identity, usize)> {
        let (file, start) = match &self.block.origin {
            Origin::Mapped { source, .. } => source.place_in_file()?,
            _ => (self.memory().ok()?.file()?.identity, 0),
        };
        Some((file, start + self.offset))
    }

    /// The buffer as one end of a transfer. A mapped file is not given as host memory, because
    /// touching it could raise `SIGBUS`.
    pub(super) fn side(&self) -> Result<Side<'_>> {
        match (self.host_pointer(), &self.block.origin) {
            (None, _) => match self.dense_storage() {
                Some(storage) => Ok(storage.side()?.skip(self.offset)),
                None => Ok(Side::Device(self.memory()?, self.offset)),
            },
            (_, Origin::Mapped { file: Some(file), .. }) => Ok(Side::Device(&**file, self.offset)),
            (_, Origin::Mapped { source, .. }) if source.place_in_file().is_some() => {
                Ok(source.side()?.skip(self.offset))
            }
            (Some(start), _) => Ok(Side::Host(start.as_ptr())),
        }
    }

    /// If this is an image on a device with no images of its own, returns the buffer that holds its
    /// pixels.
    pub(super) fn software_image_storage(&self) -> Option<&Self> {
        match &self.block.backing {
            Backing::Alias(source) => source.software_image_storage(),
            Backing::SoftwareImage { storage, .. } => Some(storage),
            Backing::Memory(_) | Backing::Parameter { .. } => None,
        }
    }

    /// If this is an image whose pixels lie in a buffer, returns that buffer and the image's shape.
    pub(super) fn image_storage(&self) -> Option<(&Self, &ImageShape)> {
        let shape = self.memory().ok()?.image()?;
        match (self.software_image_storage(), &self.block.origin) {
            (Some(storage), _) => Some((storage, shape)),
            // The source of a read-only view is the image.
            (_, Origin::Mapped { source, .. }) => source.image_storage().or(Some((source, shape))),
            _ => None,
        }
    }

    /// If this is an image whose pixels lie in a buffer with no padding, returns that buffer.
    pub(super) fn dense_storage(&self) -> Option<&Self> {
        let storage = self.software_image_storage()?;
        (storage.size == self.memory().ok()?.image()?.size()).then_some(storage)
    }

    /// Checks that a range of an image covers whole pixels.
    pub(super) fn check_whole_elements(&self) -> Result<()> {
        let element = self.memory().ok().and_then(Memory::image).map_or(1, |it| it.pixel_size);
        if !(self.offset | self.size).is_multiple_of(element) {
            bail!(
                InvalidArgument,
                "{} bytes at offset {} of an image are not whole pixels of {element} bytes",
                self.size,
                self.offset
            );
        }
        Ok(())
    }

    /// Fails if the buffer is read-only. The placeholder of a graph's buffer parameter passes,
    /// since each replay checks the real buffer.
    pub(super) fn check_writable(&self) -> Result<()> {
        if self.block.read_only {
            bail!(InvalidArgument, "the buffer is read-only");
        }
        self.memory().map_or(Ok(()), Memory::check_writable)
    }
}

#[cold]
pub(super) fn misplaced_parameter(index: u32) -> Error {
    error!(
        InvalidArgument,
        "the buffer stands for parameter {index} of a graph, and can be used only on the recorder that made it"
    )
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer({} bytes on {})", self.size, self.block.device.name())
    }
}

/// A device's pool.
pub type BlockPool = Pool<Block>;

/// One allocation.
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
    pub device: Arc<dyn ParentDevice>,
}

// SAFETY: `host` is only dereferenced by commands, and queues order the commands.
unsafe impl Send for Block {}
// SAFETY: as above.
unsafe impl Sync for Block {}

pub enum Backing {
    Memory(Box<dyn Memory>),
    /// An image on a device with no images of its own. `memory` reads and writes the pixels, which
    /// lie in `storage`.
    SoftwareImage {
        memory: Box<dyn Memory>,
        storage: Buffer,
    },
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
    Pooled(Arc<BlockPool>, Class),
    /// The memory returns to the system. It is counted in the pool's statistics.
    Unpooled(Arc<BlockPool>),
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
        device: Arc<dyn ParentDevice>,
        backing: Backing,
        capacity: usize,
        origin: Origin,
        read_only: bool,
    ) -> Self {
        let (host, address) = match &backing {
            Backing::Memory(memory) | Backing::SoftwareImage { memory, .. } => {
                (memory.host(), memory.address())
            }
            Backing::Alias(source) => (source.host_pointer(), source.device_address()),
            Backing::Parameter { .. } => (None, None),
        };
        Self::from(Arc::new(Block {
            fast_path_device: if address.is_some() && !read_only { device.id() } else { 0 },
            address: address.unwrap_or(0),
            mark: Mark::default(),
            capacity,
            host,
            read_only,
            exported: AtomicBool::new(false),
            backing,
            origin,
            device,
        }))
    }
}

impl Cacheable for Block {
    #[inline(always)]
    fn capacity(&self) -> usize {
        self.capacity
    }

    #[inline(always)]
    fn exported(&self) -> &AtomicBool {
        &self.exported
    }

    fn wait_for_device(&self) -> Result<()> {
        self.device.backend().finish_all_streams()
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        if *self.exported.get_mut() {
            let _ = self.wait_for_device();
        }
        if let Origin::Pooled(pool, _) | Origin::Unpooled(pool) = &self.origin {
            pool.count_release(self.capacity);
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
        if let (Origin::Pooled(pool, class), 1) = (&block.origin, Arc::strong_count(&block)) {
            fence(Ordering::Acquire);
            block.mark.reset();
            let (class, pool) = (*class, Arc::as_ptr(pool));
            // SAFETY: the block keeps the pool alive.
            unsafe { Pool::recycle(pool, class, block) };
        }
    }
}
