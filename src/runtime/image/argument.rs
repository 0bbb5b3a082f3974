//! Checks the images that a launch passes. As in `arguments`, the caller prefixes each
//! error message with the argument's name.

use crate::compile::signature::IMAGE_WORDS;
use crate::error::{Result, bail};
use crate::runtime::slot::Slot;
use crate::runtime::{Buffer, arguments};

/// Converts an image to its words, for a kernel of the device with the id `device`. A device
/// with images of its own takes only the first word.
pub(in crate::runtime) fn image_words(
    buffer: &Buffer,
    offset: usize,
    device: u64,
    slot: Slot,
    may_write: bool,
) -> Result<[u64; IMAGE_WORDS]> {
    let memory = arguments::usable_memory(buffer, offset, device)?;
    let Some(shape) = memory.image() else {
        bail!(InvalidArgument, "takes an image, but a buffer was passed");
    };
    if let Some(wanted) = slot.element.image_type().filter(|&wanted| wanted != shape.type_name()) {
        bail!(InvalidArgument, "takes an {wanted}, but an {} was passed", shape.type_name());
    }
    if buffer.size - offset != shape.size() {
        bail!(InvalidArgument, "takes a whole image, but a part of one was passed");
    }
    if may_write && buffer.block.read_only {
        bail!(InvalidArgument, "is not read_only, but the image's buffer is read-only");
    }
    let pixels = match buffer.software_image_storage() {
        None => memory.argument(0, buffer.size)?,
        Some(storage) => match storage.device_address() {
            Some(address) => address,
            None => storage.memory()?.argument(storage.offset, storage.size)?,
        },
    };
    Ok(shape.descriptor(pixels))
}
