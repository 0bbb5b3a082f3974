//! Pipes that are read without blocking.

use std::fs::File;
use std::io::{self, Read};
use std::os::windows::io::AsRawHandle;
use std::ptr::{null, null_mut};

use windows_sys::Win32::System::Pipes::{CreatePipe, PeekNamedPipe};

use super::{check, owned};

/// A thread cannot wait for such a pipe with a timeout, so its reader polls. With a large buffer
/// the writer seldom has to wait for that.
const CAPACITY: u32 = 1 << 20;

/// The reading and the writing end of a new pipe. Children inherit neither.
pub fn pipe() -> io::Result<(File, File)> {
    let (mut reader, mut writer) = (null_mut(), null_mut());
    // SAFETY: the call returns two new handles.
    unsafe {
        check(CreatePipe(&mut reader, &mut writer, null(), CAPACITY))?;
        Ok((owned(reader)?.into(), owned(writer)?.into()))
    }
}

/// Appends what has arrived to `bytes`. Returns whether the pipe is still open.
pub fn read_available(pipe: &File, bytes: &mut Vec<u8>) -> io::Result<bool> {
    let (handle, mut size) = (pipe.as_raw_handle(), 0);
    // SAFETY: the call only writes `size`.
    match check(unsafe { PeekNamedPipe(handle, null_mut(), 0, null_mut(), &mut size, null_mut()) })
    {
        Ok(()) => pipe.take(size.into()).read_to_end(bytes).map(|_| true),
        Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => Ok(false),
        Err(cause) => Err(cause),
    }
}
