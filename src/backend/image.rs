//! The shape and format of an image, in the form that backends and kernels take them.

use std::ops::Range;

use crate::compile::signature::IMAGE_WORDS;

/// The limit on each side of an image on a device whose images are done in software.
pub const MAX_SOFTWARE_IMAGE_SIDE: u32 = 1 << 20;

/// The axes of an image.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ImageType {
    /// `image2d_t`.
    #[default]
    D2,
    /// `image1d_t`.
    D1,
    /// `image1d_buffer_t`, which takes no sampler and may be much wider.
    D1Buffer,
    /// `image1d_array_t`.
    D1Array,
    /// `image2d_array_t`.
    D2Array,
    /// `image3d_t`.
    D3,
}

/// OpenCL's `CL_DEPTH`.
pub const DEPTH_ORDER: u32 = 0x10bd;

/// A checked image. An axis that the image lacks has size 1, and the layers of an array are its
/// `depth`.
#[derive(Clone, Copy)]
pub struct ImageShape {
    pub image_type: ImageType,
    pub width: usize,
    pub height: usize,
    pub depth: usize,
    /// OpenCL's `cl_channel_order` and `cl_channel_type`.
    pub channel_order: u32,
    pub channel_type: u32,
    pub pixel_size: usize,
    /// The bytes from the start of one row to the next, and of one slice or layer to the next, if a
    /// buffer holds the pixels. Both are whole pixels.
    pub row_pitch: usize,
    pub slice_pitch: usize,
}

impl ImageShape {
    /// The size of the pixels with no padding.
    pub fn size(&self) -> usize {
        self.width * self.height * self.depth * self.pixel_size
    }

    /// Where `size` bytes of the image from `offset` lie in a buffer that holds its pixels, in order.
    /// Each range is contiguous, and none includes padding.
    pub fn ranges(&self, offset: usize, size: usize) -> impl Iterator<Item = Range<usize>> {
        let Self { width, height, depth, pixel_size, row_pitch, slice_pitch, .. } = *self;
        let (row_size, end, mut at) = (width * pixel_size, offset + size, offset);
        let is_dense = row_pitch == row_size && (depth == 1 || slice_pitch == row_size * height);
        std::iter::from_fn(move || {
            let (row, x) = (at / row_size, at % row_size);
            let start = row / height * slice_pitch + row % height * row_pitch + x;
            let length = if is_dense { end - at } else { (row_size - x).min(end - at) };
            at += length;
            (length > 0).then_some(start..start + length)
        })
    }

    /// The type of the kernel parameters that take the image.
    pub fn type_name(&self) -> &'static str {
        match (self.image_type, self.channel_order) {
            (ImageType::D2, DEPTH_ORDER) => "image2d_depth_t",
            (ImageType::D2Array, DEPTH_ORDER) => "image2d_array_depth_t",
            (ImageType::D1, _) => "image1d_t",
            (ImageType::D1Buffer, _) => "image1d_buffer_t",
            (ImageType::D1Array, _) => "image1d_array_t",
            (ImageType::D2, _) => "image2d_t",
            (ImageType::D2Array, _) => "image2d_array_t",
            (ImageType::D3, _) => "image3d_t",
        }
    }

    /// The argument that portable OpenCL C takes for the image, given the word of a pointer to its
    /// pixels. `builtins/image_formats.cl` unpacks it, and stored binaries depend on the layout.
    pub fn descriptor(&self, pixels: u64) -> [u64; IMAGE_WORDS] {
        let pair = |low: usize, high: usize| low as u32 as u64 | (high as u64) << 32;
        let format = self.channel_order << 16 | self.channel_type;
        [
            pixels,
            pair(self.width, self.height),
            pair(self.depth, format as usize),
            pair(self.row_pitch / self.pixel_size, self.slice_pitch / self.pixel_size),
        ]
    }
}
