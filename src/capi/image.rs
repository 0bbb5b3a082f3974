//! Images, on the devices that have them.

use super::boundary::boundary;
use super::convert::{self, Out, growable};
use super::device;
use super::objects::{tg_buffer, tg_device};
use super::status::tg_status;
use super::{dtype, handles};
use crate::{Buffer, ImageOptions};

/// The shape of a 2-D image of four channels.
#[repr(C)]
pub struct tg_image_options {
    pub struct_size: u32,
    /// The type of each channel: `TG_DTYPE_F16` or `TG_DTYPE_F32`.
    pub dtype: u32,
    pub width: u32,
    pub height: u32,
    /// A buffer of the device that holds the pixels, or NULL for memory of the image's own.
    pub buffer: *mut tg_buffer,
    /// The bytes from one row to the next in `buffer`; 0 if the rows touch.
    pub row_pitch: usize,
}
growable!(tg_image_options, 32);

/// Makes an RGBA image. It is a buffer of its rows with no padding, which can be written, read,
/// copied and filled in whole pixels, and passed whole to a kernel's image parameter.
///
/// Free it with `tg_free`; it keeps `buffer` alive. `TG_ERROR_UNSUPPORTED` means that the device
/// has no images, or none over buffers.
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
        // SAFETY: the caller vouches for both pointers.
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
