//! Images, on the devices that have them.

use super::boundary::boundary;
use super::convert::{self, Out, growable};
use super::device;
use super::objects::{tg_buffer, tg_device};
use super::status::tg_status;
use super::{dtype, handles};
use crate::{Buffer, ImageOptions};

/// Options of `tg_image_create`, which describe a 2-D image with four channels.
#[repr(C)]
pub struct tg_image_options {
    pub struct_size: u32,
    /// The type of each channel: `TG_DTYPE_F16` or `TG_DTYPE_F32`.
    pub dtype: u32,
    pub width: u32,
    pub height: u32,
    /// A buffer on the same device that holds the pixels, or NULL to allocate memory for the image.
    pub buffer: *mut tg_buffer,
    /// The bytes from the start of one row to the next in `buffer`. 0 means that rows have no
    /// padding.
    pub row_pitch: usize,
}
growable!(tg_image_options, 32);

/// Creates an RGBA image. The result is a buffer that appears to hold the rows with no padding. It
/// can be written, read, copied and filled in whole pixels, and the entire image can be passed to a
/// kernel's image parameter.
///
/// Free it with `tg_free`. It keeps `options->buffer` alive. `TG_ERROR_UNSUPPORTED` means that the
/// device has no images, or no images over buffers.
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
        let tg_image_options { dtype, width, height, buffer, row_pitch, .. } = options;
        let buffer = (!buffer.is_null()).then(|| handles::get(buffer)).transpose()?;
        out.create(|| {
            Buffer::image(
                &device,
                &ImageOptions { dtype: dtype::from_code(dtype)?, width, height, buffer, row_pitch },
            )
        })
    })
}
