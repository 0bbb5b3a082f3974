//! 2-D RGBA images. The runtime reads and writes an image as a buffer that holds its rows in order.

use std::any::Any;
use std::ptr;
use std::sync::Arc;

use opencl3::command_queue::{enqueue_read_image, enqueue_write_image};
use opencl3::memory::*;
use opencl3::types::{CL_BLOCKING, cl_image_desc, cl_image_format};

use super::context::Context;
use super::guard::enter;
use super::memory::{self, Argument, Buffer};
use super::object::{Object, OwnedEvent, OwnedMem};
use super::transfer::Transfer;
use crate::backend::{ImageShape, Memory};
use crate::compile::ParamKind;
use crate::error::{Result, bail};

/// `CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT`, in pixels. In OpenCL 1.2 it belongs to an extension.
const BASE_ALIGNMENT: u32 = 0x104b;

pub struct Image {
    argument: Argument,
    /// The sub-buffer that holds the pixels, if the image was created from a buffer.
    _storage: Option<OwnedMem>,
    shape: ImageShape,
    context: Arc<Context>,
}

/// Returns the sub-buffer that holds an image whose first row is `offset` bytes into `memory`.
fn storage_in(
    context: &Context,
    memory: &dyn Memory,
    offset: usize,
    shape: ImageShape,
) -> Result<OwnedMem> {
    let Some(buffer) = (memory as &dyn Any).downcast_ref::<Buffer>() else {
        bail!(
            Unsupported,
            "cannot create an image from this buffer: it is an image itself; use a buffer from tg_alloc"
        );
    };
    if memory.host().is_some() {
        bail!(
            Unsupported,
            "cannot create an image from this buffer: it is host memory; allocate it without TG_MEM_HOST"
        );
    }
    aligned_rows(context, buffer, offset, shape)
        .map_err(|error| error.context("the image's buffer"))
}

fn aligned_rows(
    context: &Context,
    buffer: &Buffer,
    offset: usize,
    shape: ImageShape,
) -> Result<OwnedMem> {
    let alignment = context.device.number(BASE_ALIGNMENT)?.max(1) as usize * shape.pixel_size;
    let (_, origin) = buffer.root(offset)?;
    if !origin.is_multiple_of(alignment) {
        bail!(
            InvalidArgument,
            "starts {origin} bytes into its allocation, but on this device must be aligned to {alignment} bytes"
        );
    }
    buffer.sub_buffer(offset, shape.row_pitch * shape.height)
}

impl Image {
    pub fn create(
        context: &Arc<Context>,
        shape: ImageShape,
        backing: Option<(&dyn Memory, usize)>,
    ) -> Result<Self> {
        let storage = backing.map(|(memory, offset)| storage_in(context, memory, offset, shape));
        let storage = storage.transpose()?;
        let channel = if shape.pixel_size == 8 { CL_HALF_FLOAT } else { CL_FLOAT };
        let format =
            cl_image_format { image_channel_order: CL_RGBA, image_channel_data_type: channel };
        let description = cl_image_desc {
            image_type: CL_MEM_OBJECT_IMAGE2D,
            image_width: shape.width,
            image_height: shape.height,
            image_depth: 0,
            image_array_size: 0,
            image_row_pitch: if storage.is_some() { shape.row_pitch } else { 0 },
            image_slice_pitch: 0,
            num_mip_levels: 0,
            num_samples: 0,
            buffer: storage.as_ref().map_or(ptr::null_mut(), Object::raw),
        };
        let (flags, no_host) = (CL_MEM_READ_WRITE, ptr::null_mut());
        // SAFETY: both structs are complete, and the call returns a new reference.
        let mem = unsafe {
            let image = create_image(context.raw.raw(), flags, &format, &description, no_host);
            Object::created(image, "clCreateImage")
        }?;
        if storage.is_none() {
            memory::force_allocation(context, &mem)?;
        }
        Ok(Self {
            argument: Argument { mem, mirror: None },
            _storage: storage,
            shape,
            context: context.clone(),
        })
    }

    /// Splits a range of bytes into rectangles: the end of a row, whole rows, the start of a row.
    /// Yields each rectangle's origin and size, and the number of bytes of the range before it.
    fn rectangles(
        &self,
        offset: usize,
        size: usize,
    ) -> impl Iterator<Item = ([usize; 3], [usize; 3], usize)> + use<> {
        let ImageShape { width, pixel_size, .. } = self.shape;
        let (first, end) = (offset / pixel_size, (offset + size) / pixel_size);
        let mut at = first;
        std::iter::from_fn(move || {
            let (x, left, done) = (at % width, end - at, (at - first) * pixel_size);
            let region = if x == 0 && left >= width {
                [width, left / width, 1]
            } else {
                [left.min(width - x), 1, 1]
            };
            let origin = [x, at / width, 0];
            at += region[0] * region[1];
            (left > 0).then_some((origin, region, done))
        })
    }

    /// Reads or writes a range of the image's bytes, and waits for that.
    ///
    /// # Safety
    /// The range is inside the image, and the host memory is valid for `size` bytes.
    unsafe fn transfer(&self, transfer: Transfer, offset: usize, size: usize) -> Result<()> {
        let _guard = enter()?;
        let (queue, mem) = (self.context.internal_queue.raw(), self.argument.mem.raw());
        let (wait, none) = (CL_BLOCKING, ptr::null());
        // SAFETY: the rectangles cover exactly the caller's range, and each call returns an event.
        self.rectangles(offset, size).try_for_each(|(origin, region, done)| unsafe {
            let (at, region) = (origin.as_ptr(), region.as_ptr());
            let (event, call) = match transfer {
                Transfer::ToHost(to) => {
                    let to = to.add(done).cast();
                    let read = enqueue_read_image(queue, mem, wait, at, region, 0, 0, to, 0, none);
                    (read, "clEnqueueReadImage")
                }
                Transfer::FromHost(from) => {
                    let from = from.add(done).cast_mut().cast();
                    let write =
                        enqueue_write_image(queue, mem, wait, at, region, 0, 0, from, 0, none);
                    (write, "clEnqueueWriteImage")
                }
            };
            OwnedEvent::created(event, call)?.complete(call)
        })
    }
}

impl Memory for Image {
    fn argument(&self, offset: usize, size: usize, kind: ParamKind) -> Result<u64> {
        if kind != ParamKind::Image {
            bail!(InvalidArgument, "takes a buffer, but an image was passed");
        }
        if (offset, size) != (0, self.shape.width * self.shape.height * self.shape.pixel_size) {
            bail!(InvalidArgument, "takes a whole image, but a part of one was passed");
        }
        Ok(self.argument.word())
    }

    fn element_size(&self) -> usize {
        self.shape.pixel_size
    }

    fn native(&self) -> u64 {
        self.argument.mem.native()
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
