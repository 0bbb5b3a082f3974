//! Images: buffers that a kernel reads and writes as pixels.
//!
//! A backend may have images of its own. On any other, an image is an ordinary buffer and a shape,
//! and portable OpenCL C does the addressing and the conversions.

mod argument;
mod format;
mod software;

use std::sync::Arc;

pub(super) use argument::image_words;
pub use format::Channels;
use software::SoftwareImage;

use super::buffer::{Backing, BlockRef, Origin};
use super::parent_device::ParentDevice;
use super::{Buffer, DType, DeviceCore};
use crate::backend::{AllocOptions, ImageShape, ImageType};
use crate::error::{Result, bail};

/// Kernels compute a pixel's index in an `int`.
const MAX_PIXELS: u32 = i32::MAX as u32;

/// The shape, format and storage of an image, for [`Device::image`](super::Device::image).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ImageOptions {
    /// Which axes the image has. The size of any other axis is 0 or 1.
    pub image_type: ImageType,
    /// The channels of a pixel.
    pub channels: Channels,
    /// The type of each channel, or of a whole packed pixel.
    pub dtype: DType,
    /// Whether kernels see integer channels as floats from 0 to 1, or from -1 to 1 if signed.
    pub normalized: bool,
    /// The width in pixels.
    pub width: u32,
    /// The height in pixels.
    pub height: u32,
    /// The slices of a 3-D image, or the layers of an array.
    pub depth: u32,
    /// A buffer on the same device that holds the pixels, or `None` to allocate memory for the
    /// image.
    pub buffer: Option<Buffer>,
    /// The bytes from the start of one row to the next in `buffer`. 0 means that rows have no
    /// padding.
    pub row_pitch: usize,
    /// The same for slices or layers.
    pub slice_pitch: usize,
}

impl ImageOptions {
    /// Describes a 2-D RGBA image with newly allocated memory.
    pub fn new(dtype: DType, width: u32, height: u32) -> Self {
        Self {
            image_type: ImageType::D2,
            channels: Channels::Rgba,
            dtype,
            normalized: false,
            width,
            height,
            depth: 1,
            buffer: None,
            row_pitch: 0,
            slice_pitch: 0,
        }
    }

    /// Checks the size of each axis against the image's type and the device's limits.
    fn sizes(&self, [max_width, max_height]: [u32; 2]) -> Result<[usize; 3]> {
        let limits = match self.image_type {
            ImageType::D1 => [max_width, 1, 1],
            ImageType::D1Buffer => [MAX_PIXELS, 1, 1],
            ImageType::D1Array => [max_width, 1, max_height],
            ImageType::D2 => [max_width, max_height, 1],
            ImageType::D2Array | ImageType::D3 => [max_width, max_height, max_height],
        };
        let given = [self.width, self.height, self.depth];
        let sizes = [0, 1, 2].map(|axis| given[axis].max((limits[axis] == 1).into()));
        if (0..3).any(|axis| !(1..=limits[axis]).contains(&sizes[axis])) {
            let [sizes, limits] = [sizes, limits].map(|[x, y, z]| format!("{x} x {y} x {z}"));
            bail!(
                InvalidArgument,
                "an image of {sizes} (width x height x depth) is outside its type's limits of 1 x 1 x 1 to {limits}"
            );
        }
        Ok(sizes.map(|size| size as usize))
    }

    /// Returns the checked shape, and the bytes from its first pixel to the end of its last.
    fn shape(&self, device: &DeviceCore) -> Result<(ImageShape, usize)> {
        let &Self { image_type, channels, dtype, .. } = self;
        let channel_type = channels.channel_type(dtype, self.normalized)?;
        if channels == Channels::Depth && !matches!(image_type, ImageType::D2 | ImageType::D2Array)
        {
            bail!(InvalidArgument, "a DEPTH image must be 2-D, or an array of 2-D images");
        }
        if self.buffer.is_none() && self.row_pitch | self.slice_pitch != 0 {
            bail!(
                InvalidArgument,
                "row_pitch and slice_pitch apply only to an image over a buffer"
            );
        }
        let info = device.backend.info();
        let ([width, height, depth], (channel_order, count)) =
            (self.sizes(info.max_image_size)?, channels.order());
        let pixel_size = count * dtype.bits() as usize / 8;
        let is_aligned = self.buffer.is_some() && image_type == ImageType::D2;
        let step = if is_aligned { info.image_pitch_alignment.max(1) as usize } else { 1 };
        let row_pitch = pitch("rows", self.row_pitch, width * pixel_size, step * pixel_size)?;
        let slice_size = row_pitch.saturating_mul(height);
        let slice_pitch = pitch("slices", self.slice_pitch, slice_size, pixel_size)?;
        let span = (slice_pitch.saturating_mul(depth - 1))
            .saturating_add(row_pitch.saturating_mul(height - 1))
            .saturating_add(width * pixel_size);
        if span / pixel_size > MAX_PIXELS as usize {
            bail!(
                InvalidArgument,
                "an image of {width} x {height} x {depth} is too large: the limit is {MAX_PIXELS} pixels, counting any padding"
            );
        }
        let shape = ImageShape {
            image_type,
            width,
            height,
            depth,
            channel_order,
            channel_type,
            pixel_size,
            row_pitch,
            slice_pitch,
        };
        Ok((shape, span))
    }
}

/// Checks the distance between `parts` of `size` bytes each. A `given` of 0 means no padding.
fn pitch(parts: &str, given: usize, size: usize, step: usize) -> Result<usize> {
    let pitch = if given == 0 { size } else { given };
    if pitch < size || !pitch.is_multiple_of(step) {
        bail!(
            InvalidArgument,
            "the {parts} are {pitch} bytes apart; that must be a multiple of {step}, and at least {size}"
        );
    }
    Ok(pitch)
}

impl Buffer {
    pub(crate) fn image(device: &Arc<DeviceCore>, options: &ImageOptions) -> Result<Self> {
        if device.backend.info().max_image_size[0] == 0 {
            bail!(Unsupported, "{} has no images", device.name());
        }
        let (shape, span) = options.shape(device)?;
        let zeroed = AllocOptions { zero: true, ..AllocOptions::default() };
        let allocate = || device.allocate(span, zeroed);
        let storage = match &options.buffer {
            Some(buffer) => Some(buffer.check_storage(device, span).map(|()| buffer.clone())?),
            None => (shape.image_type == ImageType::D1Buffer).then(allocate).transpose()?,
        };
        let over = match &storage {
            Some(storage) => Some((storage.memory()?, storage.offset, storage.size)),
            None => None,
        };
        let own = device.allocate_with_retry(|| device.backend.image(shape, over))?;
        let backing = match (own, &storage) {
            (Some(memory), _) => Backing::Memory(memory),
            (None, Some(storage)) => SoftwareImage::backing(shape, storage.view(0, span)?)?,
            (None, None) => SoftwareImage::backing(shape, allocate()?)?,
        };
        let (size, read_only) = (shape.size(), storage.as_ref().is_some_and(Self::is_read_only));
        let origin = storage.map_or(Origin::Other, |source| Origin::Mapped { source, file: None });
        let block = BlockRef::new(device.clone(), backing, size, origin, read_only);
        Ok(Self { block, offset: 0, size })
    }

    /// Checks that this buffer can hold `span` bytes of pixels for an image on `device`.
    fn check_storage(&self, device: &DeviceCore, span: usize) -> Result<()> {
        if self.block.device.id() != device.id {
            bail!(InvalidArgument, "the image's buffer belongs to another device");
        }
        if self.memory()?.image().is_some() {
            bail!(
                Unsupported,
                "cannot create an image from this buffer: it is an image itself; use a buffer from tg_alloc"
            );
        }
        if span > self.size {
            bail!(
                InvalidArgument,
                "the image's {span} bytes of rows do not fit in a buffer of {} bytes",
                self.size
            );
        }
        Ok(())
    }
}
