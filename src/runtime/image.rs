//! Images: buffers that a kernel reads and writes as pixels.

use std::sync::Arc;

use super::block::{Backing, BlockRef, Origin};
use super::{Buffer, DType, DeviceCore};
use crate::backend::ImageShape;
use crate::error::{Result, bail};

/// The shape and storage of an image, for [`Device::image`](super::Device::image).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ImageOptions {
    /// The type of each of the four channels: `F16` or `F32`.
    pub dtype: DType,
    /// The width in pixels.
    pub width: u32,
    /// The height in pixels.
    pub height: u32,
    /// A buffer on the same device that holds the pixels, or `None` to allocate memory for the
    /// image.
    pub buffer: Option<Buffer>,
    /// The bytes from the start of one row to the next in `buffer`. 0 means that rows have no
    /// padding.
    pub row_pitch: usize,
}

impl ImageOptions {
    /// Describes an image with newly allocated memory.
    pub fn new(dtype: DType, width: u32, height: u32) -> Self {
        Self { dtype, width, height, buffer: None, row_pitch: 0 }
    }
}

impl Buffer {
    pub(crate) fn image(device: &Arc<DeviceCore>, options: &ImageOptions) -> Result<Self> {
        let &ImageOptions { dtype, width, height, ref buffer, row_pitch } = options;
        let [max_width, max_height] = device.backend.info().max_image_size;
        if max_width == 0 {
            bail!(Unsupported, "{} has no images", device.name());
        }
        if ![DType::F16, DType::F32].contains(&dtype) {
            bail!(Unsupported, "the channels of an image are F16 or F32, not {dtype:?}");
        }
        if !(1..=max_width).contains(&width) || !(1..=max_height).contains(&height) {
            bail!(
                InvalidArgument,
                "an image of {width} x {height} is outside the limits of 1 x 1 to {max_width} x {max_height}"
            );
        }
        // A pixel is four channels of `bits / 8` bytes.
        let (width, height, pixel_size) =
            (width as usize, height as usize, dtype.bits() as usize / 2);
        let pitch = if row_pitch == 0 { width * pixel_size } else { row_pitch };
        let shape = ImageShape { width, height, pixel_size, row_pitch: pitch };
        let (backing_memory, origin) = match buffer {
            Some(buffer) => {
                check_backing_buffer(device, shape, buffer)?;
                let origin = Origin::Mapped { source: buffer.clone(), file: None };
                (Some((buffer.memory()?, buffer.offset)), origin)
            }
            None if row_pitch != 0 => {
                bail!(InvalidArgument, "row_pitch applies only to an image over a buffer")
            }
            None => (None, Origin::Other),
        };
        let memory = device.allocate_with_retry(|| device.backend.image(shape, backing_memory))?;
        let size = width * height * pixel_size;
        let read_only = buffer.as_ref().is_some_and(Self::is_read_only);
        let block = BlockRef::new(device, Backing::Memory(memory), size, origin, read_only);
        Ok(Self { block, offset: 0, size })
    }
}

/// Checks that `buffer` can hold the pixels of an image of this shape.
fn check_backing_buffer(device: &DeviceCore, shape: ImageShape, buffer: &Buffer) -> Result<()> {
    let ImageShape { width, height, pixel_size, row_pitch } = shape;
    let pitch_alignment = device.backend.info().image_pitch_alignment as usize * pixel_size;
    if pitch_alignment == 0 {
        bail!(
            Unsupported,
            "{} has no images over buffers (cl_khr_image2d_from_buffer); copy into an image instead",
            device.name()
        );
    }
    if buffer.block.device.id != device.id {
        bail!(InvalidArgument, "the image's buffer belongs to another device");
    }
    if row_pitch < width * pixel_size || !row_pitch.is_multiple_of(pitch_alignment) {
        bail!(
            InvalidArgument,
            "the rows are {row_pitch} bytes apart; that must be a multiple of {pitch_alignment}, and at least {}",
            width * pixel_size
        );
    }
    if row_pitch.checked_mul(height).is_none_or(|size| size > buffer.size) {
        bail!(
            InvalidArgument,
            "{height} rows of {row_pitch} bytes do not fit in a buffer of {} bytes",
            buffer.size
        );
    }
    Ok(())
}
