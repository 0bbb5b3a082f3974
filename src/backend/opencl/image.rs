//! 2-D RGBA images, presented as the bytes of their rows.

use std::any::Any;
use std::ptr::{self, NonNull};
use std::sync::Arc;

use opencl3::command_queue as commands;
use opencl3::memory::*;
use opencl3::types::{CL_BLOCKING, cl_image_desc, cl_image_format};

use super::Context;
use super::driver::{self, Checked, Object, OwnedMem};
use super::entry::enter;
use super::memory::{self, Argument, Buffer};
use crate::backend::{ImageShape, Memory};
use crate::compile::ParamKind;
use crate::error::{Result, bail};

/// `CL_DEVICE_IMAGE_PITCH_ALIGNMENT`, which an extension brings to OpenCL 1.2.
pub const PITCH_ALIGNMENT: u32 = 0x104a;
/// `CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT`, of the same extension. Both count pixels.
const BASE_ALIGNMENT: u32 = 0x104b;

pub struct Image {
    argument: Argument,
    /// The part of a buffer that it lies over.
    _storage: Option<OwnedMem>,
    shape: ImageShape,
    context: Arc<Context>,
}

/// The part of `buffer` that an image at `offset` lies over.
fn rows_of(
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
        over: Option<(&dyn Memory, usize)>,
    ) -> Result<Self> {
        let storage = over.map(|(memory, offset)| {
            match (memory as &dyn Any).downcast_ref::<Buffer>().filter(|_| memory.host().is_none())
            {
                Some(buffer) => rows_of(context, buffer, offset, shape)
                    .map_err(|error| error.context("the image's buffer")),
                None => bail!(
                    Unsupported,
                    "an image can lie over device memory only, not over the host's or another image"
                ),
            }
        });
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
        // SAFETY: both structs are complete, and the new reference is ours.
        let mem = unsafe {
            Object::own(
                create_image(
                    context.raw.raw(),
                    CL_MEM_READ_WRITE,
                    &format,
                    &description,
                    ptr::null_mut(),
                )
                .or_fail("clCreateImage")?,
            )
        };
        if storage.is_none() {
            memory::commit(context, &mem)?;
        }
        Ok(Self {
            argument: Argument { mem, mirror: None },
            _storage: storage,
            shape,
            context: context.clone(),
        })
    }

    /// Splits a range of bytes into rectangles: the end of a row, whole rows, the start of a row.
    /// Each comes as its origin, its size, and how many bytes of the range precede it.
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
}

impl Memory for Image {
    fn host(&self) -> Option<NonNull<u8>> {
        None
    }

    fn address(&self) -> Option<u64> {
        None
    }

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
        let _inside = enter()?;
        let (queue, mem) = (self.context.utility.raw(), self.argument.mem.raw());
        // SAFETY: the rectangles cover the range that the caller vouches for, and no more.
        self.rectangles(offset, size).try_for_each(|(origin, region, done)| unsafe {
            let read = commands::enqueue_read_image(
                queue,
                mem,
                CL_BLOCKING,
                origin.as_ptr(),
                region.as_ptr(),
                0,
                0,
                destination.add(done).cast(),
                0,
                ptr::null(),
            );
            driver::complete(driver::event(read, "clEnqueueReadImage")?, "clEnqueueReadImage")
        })
    }

    unsafe fn write(&self, offset: usize, source: *const u8, size: usize) -> Result<()> {
        let _inside = enter()?;
        let (queue, mem) = (self.context.utility.raw(), self.argument.mem.raw());
        // SAFETY: as for reading.
        self.rectangles(offset, size).try_for_each(|(origin, region, done)| unsafe {
            let written = commands::enqueue_write_image(
                queue,
                mem,
                CL_BLOCKING,
                origin.as_ptr(),
                region.as_ptr(),
                0,
                0,
                source.add(done).cast_mut().cast(),
                0,
                ptr::null(),
            );
            driver::complete(driver::event(written, "clEnqueueWriteImage")?, "clEnqueueWriteImage")
        })
    }
}
