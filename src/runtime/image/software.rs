//! Images on a device whose kernels read pixels from an ordinary buffer.

use crate::backend::{ImageShape, Memory, Side};
use crate::error::{Result, bail};
use crate::runtime::Buffer;
use crate::runtime::buffer::Backing;

pub struct SoftwareImage {
    shape: ImageShape,
    /// The bytes from the first pixel to the last.
    storage: Buffer,
}

impl SoftwareImage {
    /// Makes the backing of an image. `storage` is large enough for `shape`.
    pub fn backing(shape: ImageShape, storage: Buffer) -> Result<Backing> {
        let start = storage.device_address().unwrap_or(storage.offset as u64);
        if !start.is_multiple_of(shape.pixel_size as u64) {
            bail!(
                InvalidArgument,
                "the image's buffer must be aligned to {} bytes, the size of a pixel",
                shape.pixel_size
            );
        }
        let memory = Box::new(Self { shape, storage: storage.clone() });
        Ok(Backing::SoftwareImage { memory, storage })
    }

    /// Splits a range of the image's bytes at the ends of rows. Calls `copy` with each part's place
    /// in the storage, the number of bytes of the range before it, and its size.
    fn each_row(
        &self,
        offset: usize,
        size: usize,
        copy: impl Fn(Side<'_>, usize, usize) -> Result<()>,
    ) -> Result<()> {
        let (storage, mut done) = (self.storage.side()?, 0);
        for range in self.shape.ranges(offset, size) {
            copy(storage.skip(range.start), done, range.len())?;
            done += range.len();
        }
        Ok(())
    }
}

impl Memory for SoftwareImage {
    fn host_storage(&self) -> Option<std::ops::Range<usize>> {
        let start = self.storage.host_pointer()?.addr().get();
        Some(start..start + self.storage.size)
    }

    fn image(&self) -> Option<&ImageShape> {
        Some(&self.shape)
    }

    unsafe fn read(&self, offset: usize, destination: *mut u8, size: usize) -> Result<()> {
        // SAFETY: each part is inside the storage, and inside the range that the caller promises.
        self.each_row(offset, size, |row, done, length| unsafe {
            match row {
                Side::Device(memory, start) => {
                    return memory.read(start, destination.add(done), length);
                }
                Side::Host(start) => start.copy_to(destination.add(done), length),
            }
            Ok(())
        })
    }

    unsafe fn write(&self, offset: usize, source: *const u8, size: usize) -> Result<()> {
        // SAFETY: each part is inside the storage, and inside the range that the caller promises.
        self.each_row(offset, size, |row, done, length| unsafe {
            match row {
                Side::Device(memory, start) => {
                    return memory.write(start, source.add(done), length);
                }
                Side::Host(start) => start.copy_from(source.add(done), length),
            }
            Ok(())
        })
    }
}
