//! Images.

use super::boundary::boundary;
use super::convert::{self, Out, growable};
use super::device;
use super::objects::{tg_buffer, tg_device};
use super::status::tg_status;
use super::{dtype, handles};
use crate::error::{Result, bail};
use crate::{Buffer, Channels, ImageOptions, ImageType};

/// `image2d_t`.
pub const TG_IMAGE_2D: u32 = 0;
/// `image1d_t`.
pub const TG_IMAGE_1D: u32 = 1;
/// `image1d_buffer_t`, which takes no sampler and may be much wider.
pub const TG_IMAGE_1D_BUFFER: u32 = 2;
/// `image1d_array_t`.
pub const TG_IMAGE_1D_ARRAY: u32 = 3;
/// `image2d_array_t`.
pub const TG_IMAGE_2D_ARRAY: u32 = 4;
/// `image3d_t`.
pub const TG_IMAGE_3D: u32 = 5;

/// Red, green, blue and alpha.
pub const TG_CHANNELS_RGBA: u32 = 0;
/// Red.
pub const TG_CHANNELS_R: u32 = 1;
/// Alpha.
pub const TG_CHANNELS_A: u32 = 2;
/// Red and green.
pub const TG_CHANNELS_RG: u32 = 3;
/// Red and alpha.
pub const TG_CHANNELS_RA: u32 = 4;
/// Blue, green, red and alpha, of 8 bits each.
pub const TG_CHANNELS_BGRA: u32 = 5;
/// Alpha, red, green and blue, of 8 bits each.
pub const TG_CHANNELS_ARGB: u32 = 6;
/// One channel that is read as all four components.
pub const TG_CHANNELS_INTENSITY: u32 = 7;
/// One channel that is read as red, green and blue.
pub const TG_CHANNELS_LUMINANCE: u32 = 8;
/// The channel of an `image2d_depth_t` or `image2d_array_depth_t`.
pub const TG_CHANNELS_DEPTH: u32 = 9;
/// RGBA in the sRGB colour space. Kernels read and write linear values.
pub const TG_CHANNELS_SRGBA: u32 = 10;
/// BGRA in the sRGB colour space.
pub const TG_CHANNELS_SBGRA: u32 = 11;
/// 5, 6 and 5 bits in a `TG_DTYPE_U16`, with blue lowest.
pub const TG_CHANNELS_RGB565: u32 = 12;
/// 5 bits each in a `TG_DTYPE_U16`, with blue lowest.
pub const TG_CHANNELS_RGB555: u32 = 13;
/// 10 bits each in a `TG_DTYPE_U32`, with blue lowest.
pub const TG_CHANNELS_RGB101010: u32 = 14;

/// Kernels see integer channels as floats from 0 to 1, or from -1 to 1 if they are signed.
pub const TG_IMAGE_NORMALIZED: u32 = 1;

fn image_type(code: u32) -> Result<ImageType> {
    Ok(match code {
        TG_IMAGE_2D => ImageType::D2,
        TG_IMAGE_1D => ImageType::D1,
        TG_IMAGE_1D_BUFFER => ImageType::D1Buffer,
        TG_IMAGE_1D_ARRAY => ImageType::D1Array,
        TG_IMAGE_2D_ARRAY => ImageType::D2Array,
        TG_IMAGE_3D => ImageType::D3,
        _ => bail!(InvalidArgument, "type is {code}, which is not a TG_IMAGE_ value"),
    })
}

fn channels(code: u32) -> Result<Channels> {
    Ok(match code {
        TG_CHANNELS_RGBA => Channels::Rgba,
        TG_CHANNELS_R => Channels::R,
        TG_CHANNELS_A => Channels::A,
        TG_CHANNELS_RG => Channels::Rg,
        TG_CHANNELS_RA => Channels::Ra,
        TG_CHANNELS_BGRA => Channels::Bgra,
        TG_CHANNELS_ARGB => Channels::Argb,
        TG_CHANNELS_INTENSITY => Channels::Intensity,
        TG_CHANNELS_LUMINANCE => Channels::Luminance,
        TG_CHANNELS_DEPTH => Channels::Depth,
        TG_CHANNELS_SRGBA => Channels::Srgba,
        TG_CHANNELS_SBGRA => Channels::Sbgra,
        TG_CHANNELS_RGB565 => Channels::Rgb565,
        TG_CHANNELS_RGB555 => Channels::Rgb555,
        TG_CHANNELS_RGB101010 => Channels::Rgb101010,
        _ => bail!(InvalidArgument, "channels is {code}, which is not a TG_CHANNELS_ value"),
    })
}

/// Options of `tg_image_create`. With zeros after `height`, they describe a 2-D RGBA image.
#[repr(C)]
pub struct tg_image_options {
    pub struct_size: u32,
    /// The type of each channel: `TG_DTYPE_F16`, `TG_DTYPE_F32`, or an integer of up to 32 bits.
    pub dtype: u32,
    pub width: u32,
    /// 0 or 1 for the 1-D types.
    pub height: u32,
    /// A buffer on the same device that holds the pixels, or NULL to allocate memory for the image.
    pub buffer: *mut tg_buffer,
    /// The bytes from the start of one row to the next in `buffer`. 0 means that rows have no
    /// padding.
    pub row_pitch: usize,
    /// The same for slices or layers.
    pub slice_pitch: usize,
    /// The slices of a 3-D image, or the layers of an array. Otherwise 0 or 1.
    pub depth: u32,
    /// `TG_IMAGE_2D`, or another type of image.
    pub image_type: u32,
    /// A `TG_CHANNELS_` value.
    pub channels: u32,
    /// 0 or `TG_IMAGE_NORMALIZED`.
    pub flags: u32,
}
growable!(tg_image_options, 32);

/// Creates an image. The result is a buffer that appears to hold the rows with no padding. It can
/// be written, read, copied and filled in whole pixels, and the entire image can be passed to a
/// kernel's image parameter.
///
/// Free it with `tg_free`. It keeps `options->buffer` alive. `TG_ERROR_UNSUPPORTED` means that the
/// device has no images, none of this format, or none of this type over a buffer.
///
/// # Safety
/// `options` must be valid, and `out` valid for writing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_image_create(
    device: *mut tg_device,
    options: *const tg_image_options,
    out: *mut *mut tg_buffer,
) -> tg_status {
    boundary(|| {
        let device = device::core(device)?;
        convert::non_null("options", options.cast_mut())?;
        // SAFETY: the caller promises that the pointers are valid.
        let (options, out) = unsafe { (convert::options(options)?, Out::new("out", out)?) };
        let tg_image_options { width, height, depth, buffer, row_pitch, slice_pitch, .. } = options;
        let flags = convert::flags("tg_image_options", options.flags, TG_IMAGE_NORMALIZED)?;
        let options = ImageOptions {
            image_type: image_type(options.image_type)?,
            channels: channels(options.channels)?,
            dtype: dtype::from_code(options.dtype)?,
            normalized: flags != 0,
            width,
            height,
            depth,
            buffer: (!buffer.is_null()).then(|| handles::get(buffer)).transpose()?,
            row_pitch,
            slice_pitch,
        };
        out.create(|| Buffer::image(&device, &options))
    })
}
