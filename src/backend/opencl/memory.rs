//! Buffers, and the `cl_mem` that stands for each view of one.
//!
//! OpenCL 1.2 has no memory that host and kernels may both use. So for a host-visible buffer the
//! host's bytes are the truth, and each launch writes them to a `cl_mem` and reads them back. That
//! `cl_mem` uses the same bytes where it can, and a driver that shares memory then copies nothing.

use std::collections::HashMap;
use std::ptr::{self, NonNull};
use std::sync::{Arc, Mutex};

use once_cell::sync::OnceCell;
use opencl3::command_queue as commands;
use opencl3::memory::*;
use opencl3::types::{CL_BLOCKING, cl_bool, cl_buffer_region, cl_command_queue, cl_mem};

use super::Context;
use super::driver::{self, Checked, Object, OwnedEvent, OwnedMem};
use super::entry::enter;
use crate::backend::{AllocOptions, Memory, adopted_too_small};
use crate::compile::ParamKind;
use crate::error::{Result, bail};
use crate::threads::sync::locked;

/// What a kernel's argument word points to.
pub struct Argument {
    pub mem: OwnedMem,
    pub mirror: Option<Mirror>,
}

/// The host's bytes that a `cl_mem` stands for, from its start.
#[derive(Clone, Copy)]
pub struct Mirror {
    pub start: NonNull<u8>,
    pub size: usize,
    /// The outermost `cl_mem`, if the device may keep a copy of the bytes there.
    copy: Option<cl_mem>,
}

impl Mirror {
    /// Whether reading both back would overwrite what a kernel wrote to one with the other's copy.
    pub fn conflicts_with(&self, other: &Self) -> bool {
        let (ours, theirs) = (self.start.addr().get(), other.start.addr().get());
        self.copy != other.copy && ours < theirs + other.size && theirs < ours + self.size
    }
}

// SAFETY: the host's bytes are only reached by commands, in the order that queues give.
unsafe impl Send for Argument {}
// SAFETY: as above.
unsafe impl Sync for Argument {}

impl Argument {
    pub fn word(&self) -> u64 {
        ptr::from_ref(self).expose_provenance() as u64
    }
}

pub struct Buffer {
    /// By offset and size. Drivers want these released before their parent.
    views: Mutex<HashMap<(usize, usize), Box<Argument>>>,
    /// For the host's bytes, this is made only when a kernel first needs it.
    whole: OnceCell<Argument>,
    /// If `whole` is a sub-buffer of the host's: its parent and origin, as sub-buffers do not nest.
    parent: Option<(OwnedMem, usize)>,
    host: Option<HostBytes>,
    size: usize,
    context: Arc<Context>,
}

struct HostBytes {
    start: NonNull<u8>,
    /// If the driver allocated the bytes: its buffer, and where that is mapped.
    pinned: Option<(OwnedMem, NonNull<u8>)>,
}

// SAFETY: as for `Argument`.
unsafe impl Send for HostBytes {}
// SAFETY: as above.
unsafe impl Sync for HostBytes {}

fn create(context: &Context, flags: u64, size: usize, host: *mut u8) -> Result<OwnedMem> {
    // SAFETY: `host` is null or has `size` bytes, and the new reference is ours.
    unsafe {
        Ok(Object::own(
            create_buffer(context.raw.raw(), CL_MEM_READ_WRITE | flags, size.max(1), host.cast())
                .or_fail("clCreateBuffer")?,
        ))
    }
}

/// Has a GPU find room for a new buffer or image now. Its driver would otherwise wait for the first
/// use, and a shortage would fail a queue where it could have emptied the pool.
pub fn commit(context: &Context, mem: &OwnedMem) -> Result<()> {
    const CALL: &str = "clEnqueueMigrateMemObjects";
    if !context.info.gpu {
        return Ok(());
    }
    let (queue, flags) = (context.utility.raw(), CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED);
    // SAFETY: the list is one live object of the queue's context.
    let moved = unsafe {
        let moved =
            commands::enqueue_migrate_mem_object(queue, 1, &mem.raw(), flags, 0, ptr::null());
        driver::event(moved, CALL)
    };
    driver::complete(moved?, CALL)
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

    pub fn over_host(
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
        // A mapping need not be aligned, so there is room to make up for that.
        let alignment = (context.info.alignment as usize).max(64);
        let (flags, length) =
            if options.host { (CL_MEM_ALLOC_HOST_PTR, size + alignment) } else { (0, size.max(1)) };
        let mem = create(context, flags, length, ptr::null_mut())?;
        let (queue, mut mapped) = (context.utility.raw(), ptr::null_mut());
        // SAFETY: each range is the whole of the new buffer, and each command is waited for.
        unsafe {
            if options.zero {
                let filled = commands::enqueue_fill_buffer(
                    queue,
                    mem.raw(),
                    [0_u8].as_ptr().cast(),
                    1,
                    0,
                    length,
                    0,
                    ptr::null(),
                );
                let filled = driver::event(filled, "clEnqueueFillBuffer")?;
                driver::complete(filled, "clearing a new buffer")?;
            } else if !options.host {
                commit(context, &mem)?;
            }
            if options.host {
                let flags = CL_MAP_READ | CL_MAP_WRITE;
                driver::event(
                    commands::enqueue_map_buffer(
                        queue,
                        mem.raw(),
                        CL_BLOCKING,
                        flags,
                        0,
                        length,
                        &mut mapped,
                        0,
                        ptr::null(),
                    ),
                    "clEnqueueMapBuffer",
                )?;
            }
        }
        Ok(match NonNull::new(mapped.cast::<u8>()) {
            Some(mapped) => {
                // SAFETY: the mapping is longer than `size` by the alignment.
                let start = unsafe { mapped.add(mapped.align_offset(alignment)) };
                Self::over_host(context, start, size, Some((mem, mapped)))
            }
            None => Self::on_device(context, mem, size, None),
        })
    }

    /// # Safety
    /// `mem` is a live memory object.
    pub unsafe fn adopt(context: &Arc<Context>, mem: cl_mem, wanted: usize) -> Result<Self> {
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
        if wanted > size {
            return Err(adopted_too_small(wanted, size as u64));
        }
        let parent = driver::handle(ask(CL_MEM_ASSOCIATED_MEMOBJECT)?, "parent").ok();
        // SAFETY: the caller promises a live object, which keeps its parent alive.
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

    /// The outermost `cl_mem`, and where `offset` is in it.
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
            // Kernels may count on the device's alignment, so other bytes need a real copy.
            let shared = start.filter(|start| {
                self.size > 0
                    && start.addr().get().is_multiple_of(self.context.info.alignment as usize)
            });
            // A driver may refuse pages that it cannot pin, such as read-only ones or its own.
            let shared = shared.and_then(|start| {
                create(&self.context, CL_MEM_USE_HOST_PTR, self.size, start.as_ptr()).ok()
            });
            let may_copy = shared.is_none() || self.context.info.gpu;
            let mem =
                shared.map_or_else(|| create(&self.context, 0, self.size, ptr::null_mut()), Ok)?;
            let copy = may_copy.then(|| mem.raw());
            Ok(Argument { mem, mirror: start.map(|start| Mirror { start, size: self.size, copy }) })
        })
    }

    /// A sub-buffer of `size` bytes, which is not zero, from an aligned `offset`.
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
        // SAFETY: the region is what this type of sub-buffer takes, and the new reference is ours.
        unsafe {
            Ok(Object::own(
                create_sub_buffer(
                    root,
                    0,
                    CL_BUFFER_CREATE_TYPE_REGION,
                    (&raw const region).cast(),
                )
                .or_fail("clCreateSubBuffer")?,
            ))
        }
    }
}

/// # Safety
/// The range is inside `mem`, and `host` is valid for `size` bytes until the command is done.
pub unsafe fn enqueue_read(
    queue: cl_command_queue,
    mem: cl_mem,
    blocking: cl_bool,
    offset: usize,
    host: *mut u8,
    size: usize,
) -> Result<OwnedEvent> {
    // SAFETY: the caller vouches for both ranges.
    unsafe {
        driver::event(
            commands::enqueue_read_buffer(
                queue,
                mem,
                blocking,
                offset,
                size,
                host.cast(),
                0,
                ptr::null(),
            ),
            "clEnqueueReadBuffer",
        )
    }
}

/// # Safety
/// As for [`enqueue_read`].
pub unsafe fn enqueue_write(
    queue: cl_command_queue,
    mem: cl_mem,
    blocking: cl_bool,
    offset: usize,
    host: *const u8,
    size: usize,
) -> Result<OwnedEvent> {
    // SAFETY: the caller vouches for both ranges.
    unsafe {
        driver::event(
            commands::enqueue_write_buffer(
                queue,
                mem,
                blocking,
                offset,
                size,
                host.cast(),
                0,
                ptr::null(),
            ),
            "clEnqueueWriteBuffer",
        )
    }
}

impl Memory for Buffer {
    fn host(&self) -> Option<NonNull<u8>> {
        self.host.as_ref().map(|host| host.start)
    }

    fn address(&self) -> Option<u64> {
        None
    }

    fn argument(&self, offset: usize, size: usize, kind: ParamKind) -> Result<u64> {
        let _inside = enter()?;
        if kind == ParamKind::Image {
            bail!(InvalidArgument, "takes an image, but a buffer was passed");
        }
        // On the device a view is rounded up, so that few are made. It must not simply run to the
        // end, as a `__constant` parameter may take as little as 64 KiB.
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
        let _inside = enter()?;
        // SAFETY: the caller vouches for both ranges, and the read is done on return.
        unsafe {
            enqueue_read(
                self.context.utility.raw(),
                self.whole()?.mem.raw(),
                CL_BLOCKING,
                offset,
                destination,
                size,
            )
        }
        .and_then(|read| driver::complete(read, "clEnqueueReadBuffer"))
    }

    unsafe fn write(&self, offset: usize, source: *const u8, size: usize) -> Result<()> {
        let _inside = enter()?;
        // SAFETY: the caller vouches for both ranges, and the source has been read on return.
        unsafe {
            enqueue_write(
                self.context.utility.raw(),
                self.whole()?.mem.raw(),
                CL_BLOCKING,
                offset,
                source,
                size,
            )
        }
        .and_then(|written| driver::complete(written, "clEnqueueWriteBuffer"))
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let Ok(_inside) = enter() else { return };
        // These may use the mapped bytes, and so go first.
        locked(&self.views).clear();
        self.whole.take();
        if let Some(HostBytes { pinned: Some((mem, start)), .. }) = &self.host {
            let queue = self.context.utility.raw();
            // SAFETY: this is the mapping that `allocate` made, and nothing uses it any more.
            let _ = unsafe {
                driver::event(
                    commands::enqueue_unmap_mem_object(
                        queue,
                        mem.raw(),
                        start.as_ptr().cast(),
                        0,
                        ptr::null(),
                    ),
                    "",
                )
            };
            let _ = commands::finish(queue);
        }
    }
}
