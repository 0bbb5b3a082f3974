//! Buffers, and the `cl_mem` that a kernel receives for each view of a buffer.
//!
//! OpenCL 1.2 has no memory that the host and kernels may both use directly. So for a host-visible
//! buffer the host memory holds the contents, and each launch uploads them to a `cl_mem` and
//! downloads them afterwards. Where possible that `cl_mem` is created over the same host memory,
//! and a driver that shares memory with the host then copies nothing.

use std::collections::HashMap;
use std::ptr::{self, NonNull};
use std::sync::{Arc, Mutex};

use once_cell::sync::OnceCell;
use opencl3::command_queue as commands;
use opencl3::memory::*;
use opencl3::types::{CL_BLOCKING, cl_buffer_region, cl_mem};

use super::context::Context;
use super::driver;
use super::guard::enter;
use super::object::{Object, OwnedEvent, OwnedMem};
use super::status::OrFail;
use super::transfer::{Transfer, enqueue_fill};
use crate::backend::{AllocOptions, Memory, Pattern, adopted_too_small};
use crate::error::{Result, bail};
use crate::threads::sync::locked;

/// What a kernel's argument word points to.
pub struct Argument {
    pub mem: OwnedMem,
    pub mirror: Option<Mirror>,
}

/// The host memory whose contents a `cl_mem` mirrors during a launch.
#[derive(Clone, Copy)]
pub struct Mirror {
    pub start: NonNull<u8>,
    pub size: usize,
    /// The root `cl_mem`, if it may hold a separate copy of the host memory.
    separate_copy: Option<cl_mem>,
}

impl Mirror {
    /// Whether `self` and `other` are separate copies of overlapping host memory. Downloading one
    /// copy would then overwrite what a kernel wrote to the other.
    pub fn conflicts_with(&self, other: &Self) -> bool {
        let (ours, theirs) = (self.start.addr().get(), other.start.addr().get());
        self.separate_copy != other.separate_copy
            && ours < theirs + other.size
            && theirs < ours + self.size
    }
}

// SAFETY: the host memory is only accessed by commands, in the order that queues impose.
unsafe impl Send for Argument {}
// SAFETY: as above.
unsafe impl Sync for Argument {}

impl Argument {
    pub fn word(&self) -> u64 {
        ptr::from_ref(self).expose_provenance() as u64
    }
}

pub struct Buffer {
    /// Sub-buffers, keyed by offset and size. Drivers need these released before their parent.
    views: Mutex<HashMap<(usize, usize), Box<Argument>>>,
    /// The `cl_mem` for the whole buffer. For host memory, it is created when a kernel first needs
    /// it.
    whole: OnceCell<Argument>,
    /// If `whole` is an adopted sub-buffer: its parent, and its offset there. OpenCL cannot nest
    /// sub-buffers, so views are created from the parent.
    parent: Option<(OwnedMem, usize)>,
    host: Option<HostBytes>,
    size: usize,
    context: Arc<Context>,
}

struct HostBytes {
    start: NonNull<u8>,
    /// If the driver allocated the memory: the driver's buffer, and the start of its mapping.
    pinned: Option<(OwnedMem, NonNull<u8>)>,
}

// SAFETY: as for `Argument`.
unsafe impl Send for HostBytes {}
// SAFETY: as above.
unsafe impl Sync for HostBytes {}

/// Creates a `cl_mem`. `host` is null, or points to `size` bytes that outlive the result.
fn create(context: &Context, flags: u64, size: usize, host: *mut u8) -> Result<OwnedMem> {
    let flags = CL_MEM_READ_WRITE | flags;
    // SAFETY: `host` is null or has `size` bytes, and the call returns a new reference.
    unsafe {
        let buffer = create_buffer(context.raw.raw(), flags, size.max(1), host.cast());
        Object::created(buffer, "clCreateBuffer")
    }
}

/// Makes a GPU's driver allocate a new buffer or image now, instead of at its first use. Otherwise
/// running out of memory would fail a queue later, whereas a failed allocation can empty the pool
/// and retry.
pub fn force_allocation(context: &Context, mem: &OwnedMem) -> Result<()> {
    const CALL: &str = "clEnqueueMigrateMemObjects";
    if !context.info.gpu {
        return Ok(());
    }
    let (queue, flags) = (context.internal_queue.raw(), CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED);
    // SAFETY: the list is one live object of the queue's context, and the call returns an event.
    unsafe {
        let event =
            commands::enqueue_migrate_mem_object(queue, 1, &mem.raw(), flags, 0, ptr::null());
        OwnedEvent::created(event, CALL)?.complete(CALL)
    }
}

/// Maps the whole of `mem`, which has `size` bytes, into host memory.
fn map(context: &Context, mem: &OwnedMem, size: usize) -> Result<Option<NonNull<u8>>> {
    let (queue, mem, mut start) = (context.internal_queue.raw(), mem.raw(), ptr::null_mut());
    let (flags, none) = (CL_MAP_READ | CL_MAP_WRITE, ptr::null());
    // SAFETY: `start` is writable, the driver checks the range, and the call returns an event.
    unsafe {
        let event = commands::enqueue_map_buffer(
            queue,
            mem,
            CL_BLOCKING,
            flags,
            0,
            size,
            &mut start,
            0,
            none,
        );
        OwnedEvent::created(event, "clEnqueueMapBuffer")?;
    }
    Ok(NonNull::new(start.cast()))
}

impl Buffer {
    fn on_device(
        context: &Arc<Context>,
        mem: OwnedMem,
        size: usize,
        parent: Option<(OwnedMem, usize)>,
    ) -> Self {
        let whole = OnceCell::with_value(Argument { mem, mirror: None });
        Self { views: Mutex::default(), whole, parent, host: None, size, context: context.clone() }
    }

    pub fn from_host(
        context: &Arc<Context>,
        start: NonNull<u8>,
        size: usize,
        pinned: Option<(OwnedMem, NonNull<u8>)>,
    ) -> Self {
        let host = Some(HostBytes { start, pinned });
        Self {
            views: Mutex::default(),
            whole: OnceCell::new(),
            parent: None,
            host,
            size,
            context: context.clone(),
        }
    }

    pub fn allocate(context: &Arc<Context>, size: usize, options: AllocOptions) -> Result<Self> {
        // A mapping need not be aligned, so allocate enough to align the start ourselves.
        let alignment = (context.info.alignment as usize).max(64);
        let (flags, length) =
            if options.host { (CL_MEM_ALLOC_HOST_PTR, size + alignment) } else { (0, size.max(1)) };
        let mem = create(context, flags, length, ptr::null_mut())?;
        if options.zero {
            let queue = context.internal_queue.raw();
            // SAFETY: the range is the whole of the new buffer.
            unsafe { enqueue_fill(queue, (mem.raw(), 0), length, &Pattern::ZERO) }?
                .complete("clearing a new buffer")?;
        } else if !options.host {
            force_allocation(context, &mem)?;
        }
        let mapped = if options.host { map(context, &mem, length)? } else { None };
        Ok(match mapped {
            Some(mapped) => {
                // SAFETY: the mapping is longer than `size` by the alignment.
                let start = unsafe { mapped.add(mapped.align_offset(alignment)) };
                Self::from_host(context, start, size, Some((mem, mapped)))
            }
            None => Self::on_device(context, mem, size, None),
        })
    }

    /// # Safety
    /// `mem` is a live memory object.
    pub unsafe fn adopt(context: &Arc<Context>, mem: cl_mem, min_size: usize) -> Result<Self> {
        let ask = |what| {
            get_mem_object_data(mem, what)
                .or_fail("clGetMemObjectInfo")
                .map(|bytes| driver::number(&bytes))
        };
        if ask(CL_MEM_CONTEXT)? != context.raw.native() {
            bail!(
                InvalidArgument,
                "the cl_mem belongs to another context; adopt that with tg_device_adopt"
            );
        }
        if ask(CL_MEM_TYPE)? != u64::from(CL_MEM_OBJECT_BUFFER) {
            bail!(Unsupported, "the cl_mem is an image or a pipe, not a buffer");
        }
        let (size, origin) = (ask(CL_MEM_SIZE)? as usize, ask(CL_MEM_OFFSET)? as usize);
        if min_size > size {
            return Err(adopted_too_small(min_size, size as u64));
        }
        let parent = driver::handle(ask(CL_MEM_ASSOCIATED_MEMOBJECT)?, "parent").ok();
        // SAFETY: the caller guarantees a live object, which keeps its parent alive.
        let (mem, parent) = unsafe {
            (Object::retain(mem)?, parent.map(|parent| Object::retain(parent)).transpose()?)
        };
        Ok(Self::on_device(context, mem, size, parent.map(|parent| (parent, origin))))
    }

    /// The buffer's `cl_mem`, if it is device memory of `context`.
    pub fn in_context(&self, context: &Context) -> Option<cl_mem> {
        let is_there = self.host.is_none() && self.context.raw.raw() == context.raw.raw();
        self.whole.get().filter(|_| is_there).map(|whole| whole.mem.raw())
    }

    /// Returns the root `cl_mem`, which is not a sub-buffer, and the position of `offset` in it.
    pub fn root(&self, offset: usize) -> Result<(cl_mem, usize)> {
        let whole = self.whole()?.mem.raw();
        Ok(self
            .parent
            .as_ref()
            .map_or((whole, offset), |(parent, origin)| (parent.raw(), origin + offset)))
    }

    fn whole(&self) -> Result<&Argument> {
        self.whole.get_or_try_init(|| {
            let start = self.host.as_ref().map(|host| host.start);
            // Try to use the host memory in place. Kernels may assume the device's alignment, so
            // unaligned memory needs a separate copy.
            let in_place = start.filter(|start| {
                self.size > 0
                    && start.addr().get().is_multiple_of(self.context.info.alignment as usize)
            });
            // A driver may refuse pages that it cannot pin, such as read-only pages or those that
            // it allocated.
            let in_place = in_place.and_then(|start| {
                create(&self.context, CL_MEM_USE_HOST_PTR, self.size, start.as_ptr()).ok()
            });
            let may_copy = in_place.is_none() || self.context.info.gpu;
            let mem = in_place
                .map_or_else(|| create(&self.context, 0, self.size, ptr::null_mut()), Ok)?;
            let separate_copy = may_copy.then(|| mem.raw());
            Ok(Argument {
                mem,
                mirror: start.map(|start| Mirror { start, size: self.size, separate_copy }),
            })
        })
    }

    /// Creates a sub-buffer. `size` is not zero. An error continues the phrase "argument N ...".
    pub fn sub_buffer(&self, offset: usize, size: usize) -> Result<OwnedMem> {
        let alignment = self.context.info.alignment as usize;
        if !offset.is_multiple_of(alignment) {
            bail!(
                InvalidArgument,
                "starts {offset} bytes into its allocation, but on this device must be aligned to {alignment} bytes"
            );
        }
        let (root, origin) = self.root(offset)?;
        let region = cl_buffer_region { origin, size };
        let (kind, region) = (CL_BUFFER_CREATE_TYPE_REGION, (&raw const region).cast());
        // SAFETY: this kind of sub-buffer takes a region, and the call returns a new reference.
        unsafe { Object::created(create_sub_buffer(root, 0, kind, region), "clCreateSubBuffer") }
    }

    /// Reads or writes a range of the buffer, and waits for that.
    ///
    /// # Safety
    /// The range is inside the buffer, and the host memory is valid for `size` bytes.
    unsafe fn transfer(&self, transfer: Transfer, offset: usize, size: usize) -> Result<()> {
        let _guard = enter()?;
        let (queue, mem) = (self.context.internal_queue.raw(), self.whole()?.mem.raw());
        // SAFETY: the caller guarantees both ranges, and the command blocks.
        unsafe { transfer.enqueue(queue, (mem, offset), size, CL_BLOCKING) }?
            .complete(transfer.call())
    }
}

impl Memory for Buffer {
    fn host(&self) -> Option<NonNull<u8>> {
        self.host.as_ref().map(|host| host.start)
    }

    fn argument(&self, offset: usize, size: usize) -> Result<u64> {
        let _guard = enter()?;
        // A view of device memory is rounded up in size, so that fewer sub-buffers are created. It
        // cannot simply extend to the end, because a `__constant` argument may be limited to 64
        // KiB.
        let size = match self.host {
            Some(_) => size,
            None => size.max(1024).next_power_of_two().min(self.size - offset),
        };
        if size == 0 {
            return Ok(0);
        }
        if size == self.size {
            return self.whole().map(Argument::word);
        }
        let mut views = locked(&self.views);
        if let Some(view) = views.get(&(offset, size)) {
            return Ok(view.word());
        }
        let mirror = self.whole()?.mirror.map(|whole| {
            // SAFETY: the runtime has checked that the offset is inside the buffer.
            Mirror { start: unsafe { whole.start.add(offset) }, size, ..whole }
        });
        let view = Box::new(Argument { mem: self.sub_buffer(offset, size)?, mirror });
        Ok(views.entry((offset, size)).or_insert(view).word())
    }

    fn native(&self) -> u64 {
        self.in_context(&self.context).map_or(0, |mem| mem.expose_provenance() as u64)
    }

    unsafe fn read(&self, offset: usize, destination: *mut u8, size: usize) -> Result<()> {
        // SAFETY: the caller guarantees both ranges.
        unsafe { self.transfer(Transfer::ToHost(destination), offset, size) }
    }

    unsafe fn write(&self, offset: usize, source: *const u8, size: usize) -> Result<()> {
        // SAFETY: the caller guarantees both ranges.
        unsafe { self.transfer(Transfer::FromHost(source), offset, size) }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let Ok(_guard) = enter() else { return };
        // These objects may use the mapped memory, so they are released before it is unmapped.
        locked(&self.views).clear();
        self.whole.take();
        if let Some(HostBytes { pinned: Some((mem, start)), .. }) = &self.host {
            let (queue, start) = (self.context.internal_queue.raw(), start.as_ptr().cast());
            // SAFETY: this is the mapping that `allocate` made, and nothing uses it any more.
            let _ = unsafe {
                let event =
                    commands::enqueue_unmap_mem_object(queue, mem.raw(), start, 0, ptr::null());
                OwnedEvent::created(event, "clEnqueueUnmapMemObject")
            };
            let _ = commands::finish(queue);
        }
    }
}
