//! The driver's images. The runtime reads and writes an image as a buffer that holds its rows in order.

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
use crate::backend::{ImageShape, ImageType, Memory};
use crate::error::{Result, bail};

/// `CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT`, in pixels. In OpenCL 1.2 it belongs to an extension.
const BASE_ALIGNMENT: u32 = 0x104b;

pub struct Image {
    argument: Argument,
    /// The buffer that holds the pixels, if the image was created from a buffer.
    _storage: Option<OwnedMem>,
    shape: ImageShape,
    context: Arc<Context>,
}

/// Returns the `cl_mem` that holds an image in the `size` bytes from `offset` of `memory`.
fn storage_in(
    context: &Context,
    (memory, offset, size): (&dyn Memory, usize, usize),
    shape: ImageShape,
) -> Result<OwnedMem> {
    let name = context.info.name.display();
    let base_pixels = match shape.image_type {
        ImageType::D1Buffer => 1,
        ImageType::D2 if context.info.image_pitch_alignment > 0 => {
            context.device.number(BASE_ALIGNMENT)?.max(1) as usize
        }
        ImageType::D2 => bail!(
            Unsupported,
            "{name} has no 2-D images over buffers (cl_khr_image2d_from_buffer); copy into an image instead"
        ),
        _ => bail!(
            Unsupported,
            "{name} has no {} over a buffer; copy into an image instead",
            shape.type_name()
        ),
    };
    let buffer = (memory as &dyn Any).downcast_ref::<Buffer>().filter(|_| memory.host().is_none());
    let Some(buffer) = buffer else {
        bail!(
            Unsupported,
            "cannot create an image from this buffer: it is host memory; allocate it without TG_MEM_HOST"
        );
    };
    let ImageShape { height, row_pitch, .. } = shape;
    if row_pitch.saturating_mul(height) > size {
        bail!(
            InvalidArgument,
            "{height} rows of {row_pitch} bytes do not fit in a buffer of {size} bytes"
        );
    }
    aligned_rows(buffer, offset, row_pitch * height, base_pixels * shape.pixel_size)
        .map_err(|error| error.context("the image's buffer"))
}

fn aligned_rows(buffer: &Buffer, offset: usize, size: usize, alignment: usize) -> Result<OwnedMem> {
    let (root, origin) = buffer.root(offset)?;
    if origin == 0 {
        // PoCL creates no image over a sub-buffer.
        // SAFETY: the buffer keeps its root alive.
        return unsafe { Object::retain(root) };
    }
    if !origin.is_multiple_of(alignment) {
        bail!(
            InvalidArgument,
            "starts {origin} bytes into its allocation, but on this device must be aligned to {alignment} bytes"
        );
    }
    buffer.sub_buffer(offset, size)
}

impl Image {
    pub fn create(
        context: &Arc<Context>,
        shape: ImageShape,
        backing: Option<(&dyn Memory, usize, usize)>,
    ) -> Result<Self> {
        let storage = backing.map(|backing| storage_in(context, backing, shape)).transpose()?;
        let format = cl_image_format {
            image_channel_order: shape.channel_order,
            image_channel_data_type: shape.channel_type,
        };
        let (image_type, image_height, image_depth, image_array_size) = match shape.image_type {
            ImageType::D1 => (CL_MEM_OBJECT_IMAGE1D, 0, 0, 0),
            ImageType::D1Buffer => (CL_MEM_OBJECT_IMAGE1D_BUFFER, 0, 0, 0),
            ImageType::D1Array => (CL_MEM_OBJECT_IMAGE1D_ARRAY, 0, 0, shape.depth),
            ImageType::D2 => (CL_MEM_OBJECT_IMAGE2D, shape.height, 0, 0),
            ImageType::D2Array => (CL_MEM_OBJECT_IMAGE2D_ARRAY, shape.height, 0, shape.depth),
            ImageType::D3 => (CL_MEM_OBJECT_IMAGE3D, shape.height, shape.depth, 0),
        };
        let has_pitch = storage.is_some() && shape.image_type == ImageType::D2;
        let description = cl_image_desc {
            image_type,
            image_width: shape.width,
            image_height,
            image_depth,
            image_array_size,
            image_row_pitch: if has_pitch { shape.row_pitch } else { 0 },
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

    /// Splits a range of bytes into boxes, each of which is part of a row, whole rows of one slice,
    /// or whole slices. Yields each box's origin and size, and the number of bytes of the range
    /// before it.
    fn boxes(
        &self,
        offset: usize,
        size: usize,
    ) -> impl Iterator<Item = ([usize; 3], [usize; 3], usize)> + use<> {
        let ImageShape { image_type, width, height, depth, pixel_size, .. } = self.shape;
        // OpenCL addresses the layers of a 1-D array as rows.
        let height = if image_type == ImageType::D1Array { depth } else { height };
        let (first, end) = (offset / pixel_size, (offset + size) / pixel_size);
        let (mut at, slice) = (first, width * height);
        std::iter::from_fn(move || {
            let (left, done) = (end - at, (at - first) * pixel_size);
            let origin @ [x, y, _] = [at % width, at / width % height, at / slice];
            let region = match (x, y) {
                (0, 0) if left >= slice => [width, height, left / slice],
                (0, _) if left >= width => [width, (left / width).min(height - y), 1],
                _ => [left.min(width - x), 1, 1],
            };
            at += region.iter().product::<usize>();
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
        // SAFETY: the boxes cover exactly the caller's range, and each call returns an event.
        self.boxes(offset, size).try_for_each(|(origin, region, done)| unsafe {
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
    fn argument(&self, _offset: usize, _size: usize) -> Result<u64> {
        Ok(self.argument.word())
    }

    fn image(&self) -> Option<&ImageShape> {
        Some(&self.shape)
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
