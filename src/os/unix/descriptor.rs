//! Keeps the library's file descriptors from interfering with the host.

use std::fs::File;
use std::io;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicUsize};

use super::fork;

/// Moves a descriptor above 0, 1 and 2. A host that has closed its standard streams would otherwise
/// print into the file.
pub fn above_standard(fd: impl Into<OwnedFd>) -> io::Result<File> {
    let fd = fd.into();
    Ok(if fd.as_raw_fd() > 2 { fd } else { rustix::io::fcntl_dupfd_cloexec(fd, 3)? }.into())
}

/// A file that is closed in each forked child of the host.
///
/// A child's copy would keep a pipe or a device open, and would let the child change the input of
/// the parent's compilers.
pub struct CloseOnFork {
    file: ManuallyDrop<File>,
    slot: &'static AtomicI32,
    generation: u32,
}

/// The descriptor of each [`CloseOnFork`], or 0. The fork handler can take no lock, hence an array.
static SLOTS: [AtomicI32; 1 << 16] = [const { AtomicI32::new(0) }; _];
/// Only this many slots have ever been used.
static USED: AtomicUsize = AtomicUsize::new(0);

extern "C" fn close_all() {
    for slot in &SLOTS[..USED.load(Relaxed)] {
        if let fd @ 1.. = slot.swap(0, Relaxed) {
            // SAFETY: the descriptor's owner does not close it in a child.
            unsafe { libc::close(fd) };
        }
    }
}

impl CloseOnFork {
    pub fn new(fd: impl Into<OwnedFd>) -> io::Result<Self> {
        static REGISTERED: AtomicBool = AtomicBool::new(false);
        fork::count_forks();
        fork::in_each_child(&REGISTERED, close_all);
        let file = above_standard(fd)?;
        let claim =
            |slot: &AtomicI32| slot.compare_exchange(0, file.as_raw_fd(), Relaxed, Relaxed).is_ok();
        let index = SLOTS.iter().position(claim).ok_or(rustix::io::Errno::MFILE)?;
        USED.fetch_max(index + 1, Relaxed);
        let (file, generation) = (ManuallyDrop::new(file), fork::generation());
        Ok(Self { file, slot: &SLOTS[index], generation })
    }

    /// The reading and the writing end of a new pipe.
    pub fn pipe() -> io::Result<(Self, Self)> {
        let (reader, writer) = io::pipe()?;
        Ok((Self::new(reader)?, Self::new(writer)?))
    }

    /// Whether this process is a forked child of the one that opened the file.
    pub fn is_closed(&self) -> bool {
        self.generation != fork::generation()
    }
}

impl Deref for CloseOnFork {
    type Target = File;

    fn deref(&self) -> &File {
        &self.file
    }
}

impl Drop for CloseOnFork {
    fn drop(&mut self) {
        if !self.is_closed() {
            self.slot.store(0, Relaxed);
            // SAFETY: the file is not used again.
            unsafe { ManuallyDrop::drop(&mut self.file) };
        }
    }
}
