//! The host's half of OpenCL C's `printf`. A kernel appends a record for each call to a buffer on
//! its device. When the launch has finished, the host formats the records to standard output.
//!
//! A kernel can overwrite the buffer, so nothing in it is trusted.

mod conversion;
mod float;
mod record;

use std::io::{self, BufWriter, Write};
use std::sync::Mutex;

use super::Memory;
use crate::compile::GroupInfo;
use crate::error::{Result, error};
use crate::os;
use crate::threads::sync::locked;

/// The bytes of records that one launch can write.
const CAPACITY: u32 = 8 << 20;
/// The buffer starts with the bytes used, the number of calls lost, and the capacity.
type Header = [u32; 3];
const SIZE: usize = size_of::<Header>() + CAPACITY as usize;

/// The buffers of one kernel that prints.
pub struct Printer {
    allocate: Box<dyn Fn(usize) -> Result<Box<dyn Memory>> + Send + Sync>,
    /// The buffers that no launch is using.
    spare: Mutex<Vec<Box<dyn Memory>>>,
}

impl Printer {
    /// `None` unless the kernel prints. `allocate` gives memory that the kernel can write.
    pub fn new(
        kernel: &GroupInfo,
        allocate: impl Fn(usize) -> Result<Box<dyn Memory>> + Send + Sync + 'static,
    ) -> Option<Self> {
        kernel.prints.then(|| Self { allocate: Box::new(allocate), spare: Mutex::default() })
    }

    /// Calls `launch` with a buffer's argument word, and then prints what is in the buffer.
    /// `launch` must not return before the kernel called `name` has finished.
    #[cold]
    pub fn run(&self, name: &str, launch: impl FnOnce(u64) -> Result<()>) -> Result<()> {
        let spare = locked(&self.spare).pop();
        let buffer = (spare.map_or_else(|| (self.allocate)(SIZE), Ok))
            .map_err(|error| error.context("cannot allocate the buffer for printf"))?;
        let mut header: Header = [0, 0, CAPACITY];
        // SAFETY: the buffer starts with a header.
        unsafe { buffer.write(0, header.as_ptr().cast(), size_of::<Header>()) }?;
        launch(buffer.address().map_or_else(|| buffer.argument(0, SIZE), Ok)?)?;
        // SAFETY: as above.
        unsafe { buffer.read(0, header.as_mut_ptr().cast(), size_of::<Header>()) }?;
        let [used, lost, _] = header;
        if used > 0 {
            let records = download(&*buffer, used.min(CAPACITY) as usize)?;
            if let Err(cause) = print(&records) {
                report(name, &format!("cannot write the output of printf: {cause}"));
            }
        }
        if lost > 0 {
            let limit = CAPACITY >> 20;
            let advice = "print less in each launch";
            report(name, &format!("{lost} calls of printf did not fit its {limit} MiB; {advice}"));
        }
        locked(&self.spare).push(buffer);
        Ok(())
    }
}

/// Copies the first `size` bytes of records, which is at most the capacity, to the host.
fn download(buffer: &dyn Memory, size: usize) -> Result<Vec<u8>> {
    let mut records = Vec::new();
    (records.try_reserve_exact(size))
        .map_err(|_| error!(OutOfMemory, "there is no memory for {size} bytes from printf"))?;
    records.resize(size, 0);
    // SAFETY: both ranges have `size` bytes.
    unsafe { buffer.read(size_of::<Header>(), records.as_mut_ptr(), size) }?;
    Ok(records)
}

/// Holds the lock on standard output throughout, so that no two launches interleave.
fn print(records: &[u8]) -> io::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    record::format_all(records, &mut out)?;
    out.flush()
}

/// Lost output does not fail the launch, whose results are right. But the user must hear of it,
/// whatever the log level.
fn report(name: &str, message: &str) {
    os::file::write_stderr(format!("tgrt: kernel {name:?}: {message}\n").as_bytes());
}
