//! `DSP`: the real processor, through Qualcomm's FastRPC driver.
//!
//! A `session` is a process on the DSP, and `process` holds the one session that a host process may
//! have. The session's `listener` decodes each `message` from the DSP and serves it `files`.
//! The DSP loads kernels by reading their shared object as one of those files.

mod files;
pub mod listener;
mod message;
mod process;
mod session;
mod watchdog;

use std::collections::HashMap;
use std::io;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use process::SessionUser;
use session::{Session, cannot_open};
use watchdog::Watchdog;

use super::call::{self, Call};
use super::transport::{CLOSE_TIMEOUT, Library, OUT_OF_STACK, Transport};
use crate::backend::dsp::hexagon;
use crate::backend::{DeviceInfo, Memory, Meter};
use crate::error::{Error, Result, bail, error};
use crate::log::log;
use crate::os::fastrpc::{self, DRIVER_PATH, Failure, ION_PATH, Ion, IonBuffer, MAX_DESCRIPTORS};
use crate::os::memory;
use crate::threads::sync::locked;

/// The dispatcher's method that runs a kernel.
const RUN: u32 = 2;
/// The dispatcher's status when it cannot map a call's buffers. Lower statuses mean a malformed
/// call.
const CANNOT_MAP: i32 = 5;
const STACK_OVERFLOW: i32 = hexagon::STACK_OVERFLOW as i32;
/// The limit on the total size of all buffers. The driver has 0x7800_0000 bytes of address space
/// per process, and a buffer that it has mapped stays mapped until it is freed. The remainder is
/// left for the shell (Qualcomm's program that hosts our libraries on the DSP), its heap and call
/// arguments.
const MEMORY_SIZE: u64 = 0x7700_0000;
/// The largest of the pool's size classes below [`MEMORY_SIZE`].
const MAX_BUFFER_SIZE: u64 = 0x7000_0000;
const EMULATOR_ADVICE: &str = "to run Hexagon code in an emulator, open DSP:SIM";

pub fn is_present() -> bool {
    fastrpc::exists(DRIVER_PATH) && fastrpc::exists(ION_PATH)
}

pub(super) fn open() -> Result<Arc<dyn Transport>> {
    let open = || {
        if !fastrpc::exists(DRIVER_PATH) {
            return Err(cannot_open(DRIVER_PATH, &io::Error::last_os_error()));
        }
        let ion = Ion::open().map_err(|cause| cannot_open(ION_PATH, &cause))?;
        let user = SessionUser::new();
        user.session(&ion)?;
        let (buffer_sizes, nanoseconds, watchdog) = Default::default();
        Ok(Hardware { user, ion, buffer_sizes, nanoseconds, watchdog })
    };
    match open() {
        Ok(hardware) => Ok(Arc::new(hardware)),
        Err(error) => Err(Error::new(error.kind(), format_args!("{error}; {EMULATOR_ADVICE}"))),
    }
}

struct Hardware {
    user: SessionUser,
    ion: Ion,
    /// The size of each live buffer, by its descriptor.
    buffer_sizes: Mutex<HashMap<i32, u32>>,
    /// The total time that kernels have run, as the DSP reports it.
    nanoseconds: AtomicU64,
    watchdog: Watchdog,
}

impl Hardware {
    fn check_not_forked(&self) -> Result<()> {
        if self.user.is_inherited() {
            bail!(Unavailable, "this DSP was opened before a fork; open it again in the child");
        }
        Ok(())
    }

    /// Pairs each descriptor with its buffer's size.
    fn mappings(&self, descriptors: &[i32]) -> Result<Vec<(i32, u32)>> {
        let buffer_sizes = locked(&self.buffer_sizes);
        let mappings = descriptors.iter().map(|fd| Some((*fd, *buffer_sizes.get(fd)?)));
        mappings
            .collect::<Option<_>>()
            .ok_or_else(|| error!(Internal, "the DSP was given another device's buffer"))
    }
}

impl Transport for Hardware {
    fn describe(&self, info: &mut DeviceInfo) {
        info.name = "DSP".into();
        info.description = "Hexagon compute DSP, through FastRPC".into();
        info.memory_size = memory::physical_size().min(MEMORY_SIZE);
        info.max_buffer_size = info.memory_size.min(MAX_BUFFER_SIZE);
    }

    fn max_buffers(&self) -> Option<usize> {
        Some(MAX_DESCRIPTORS)
    }

    fn allocate(self: Arc<Self>, size: usize) -> Result<Box<dyn Memory>> {
        self.check_not_forked()?;
        if size as u64 > MAX_BUFFER_SIZE {
            bail!(OutOfMemory, "the DSP's largest buffer is {MAX_BUFFER_SIZE} bytes");
        }
        let pages = self.ion.allocate(size).map_err(|cause| {
            if fastrpc::is_out_of_descriptors(&cause) {
                error!(OutOfMemory, "each buffer takes a descriptor: {cause}; raise `ulimit -n`")
            } else {
                error!(OutOfMemory, "ION gave no memory: {cause}")
            }
        })?;
        if let Err(used) = self.user.reserve_bytes(pages.size() as u64, MEMORY_SIZE) {
            bail!(OutOfMemory, "the DSP can address {MEMORY_SIZE} bytes, and buffers have {used}");
        }
        locked(&self.buffer_sizes).insert(pages.descriptor(), pages.size() as u32);
        Ok(Box::new(IonMemory { pages, hardware: self }))
    }

    fn load(self: Arc<Self>, shared_object: &[u8]) -> Result<Arc<dyn Library>> {
        self.check_not_forked()?;
        let library =
            LoadedLibrary { image: shared_object.into(), opened: None.into(), hardware: self };
        library.handle(|| library.hardware.user.lock_execution())?;
        Ok(Arc::new(library))
    }

    fn meter(&self) -> Meter {
        Meter { nanoseconds: Some(self.nanoseconds.load(Ordering::Relaxed)), instructions: None }
    }

    fn close(&self) {
        if !self.user.is_inherited() {
            self.watchdog.start();
        }
    }
}

impl Drop for Hardware {
    fn drop(&mut self) {
        if self.user.is_inherited() {
            // The watchdog's thread belongs to the parent process, so it must not be joined or
            // detached.
            std::mem::forget(std::mem::take(&mut self.watchdog));
        }
        self.watchdog.stop();
    }
}

/// A buffer. It has no fixed DSP address, because the DSP maps it again for each launch.
struct IonMemory {
    pages: IonBuffer,
    hardware: Arc<Hardware>,
}

impl Memory for IonMemory {
    fn host(&self) -> Option<NonNull<u8>> {
        Some(self.pages.start())
    }

    fn argument(&self, offset: usize, _size: usize) -> Result<u64> {
        Ok(call::mapped_argument(self.pages.descriptor(), offset as u32))
    }

    fn native(&self) -> u64 {
        self.pages.descriptor() as u64
    }
}

impl Drop for IonMemory {
    fn drop(&mut self) {
        if !self.hardware.user.is_inherited() {
            locked(&self.hardware.buffer_sizes).remove(&self.pages.descriptor());
            self.hardware.user.release_bytes(self.pages.size() as u64);
        }
    }
}

struct LoadedLibrary {
    image: Arc<[u8]>,
    /// The session in which the library was last opened, and its handle there.
    opened: Mutex<Option<(Arc<Session>, u32)>>,
    hardware: Arc<Hardware>,
}

impl LoadedLibrary {
    /// Returns a live session and the library's handle in it, opening the library if necessary.
    /// Opening runs no kernel, so it is safe to retry once in a new session. The old session is
    /// ended only after `lock_execution` has waited for any running kernel.
    fn handle<T>(&self, lock_execution: impl Fn() -> T) -> Result<(Arc<Session>, u32)> {
        let Hardware { user, ion, .. } = &*self.hardware;
        let mut opened = locked(&self.opened);
        if let Some(opened) = opened.as_ref().filter(|(session, _)| session.is_alive()) {
            return Ok(opened.clone());
        }
        let mut may_retry = true;
        loop {
            let session = user.session(ion)?;
            match session.open(&self.image) {
                Ok(Ok(handle)) => return Ok(opened.insert((session, handle)).clone()),
                Ok(Err(reason)) => bail!(
                    Unsupported,
                    "the DSP did not load the kernels: {reason}; it must accept unsigned code"
                ),
                Err(failure) if std::mem::take(&mut may_retry) => {
                    log!(Warn, "reconnecting to the DSP: {failure}");
                    let _execution = lock_execution();
                    user.abandon(&session);
                }
                Err(failure) => bail!(Io, "the DSP did not load the kernels: {failure}"),
            }
        }
    }
}

impl Library for LoadedLibrary {
    fn invoke(&self, call: &Call<'_>) -> Result<()> {
        let hardware = &self.hardware;
        hardware.check_not_forked()?;
        let (descriptors, mut request) = (call.descriptors(), Vec::new());
        call.encode(&hardware.mappings(&descriptors)?, &mut request);
        let (request, mut microseconds) = (message::words(&request), [0; 8]);

        let _execution = hardware.user.lock_execution();
        let (session, handle) = self.handle(|| ())?;
        let outputs = &mut [&mut microseconds[..]];
        let run = || session.invoke((handle, RUN), &[&request], outputs, &descriptors);
        if let (Err(failure), was_stopped) = hardware.watchdog.watch(&session, run) {
            // After any failure the driver keeps its mappings, keyed by descriptors that will be
            // reused for other buffers. Only a new session clears them.
            hardware.user.abandon(&session);
            return Err(explain(&failure, was_stopped));
        }
        let nanoseconds = u64::from_le_bytes(microseconds).saturating_mul(1000);
        hardware.nanoseconds.fetch_add(nanoseconds, Ordering::Relaxed);
        Ok(())
    }
}

fn explain(failure: &Failure, was_stopped: bool) -> Error {
    match *failure {
        _ if was_stopped => {
            error!(Cancelled, "it was still running {CLOSE_TIMEOUT:?} after its device was closed")
        }
        Failure::Status(CANNOT_MAP) => {
            error!(OutOfMemory, "it did not run, as the DSP has no room to map all of its buffers")
        }
        Failure::Status(STACK_OVERFLOW) => {
            error!(Io, "{OUT_OF_STACK}; it may have run in part; reset the queue to go on")
        }
        Failure::Status(status @ 1..CANNOT_MAP) => {
            error!(Internal, "the dispatcher refused the call with status {status}")
        }
        _ => error!(
            Io,
            "the call to the DSP failed: {failure}; the kernel may have run, in whole or in part, \
             and was not run again; reset the queue to go on"
        ),
    }
}

impl Drop for LoadedLibrary {
    fn drop(&mut self) {
        if !self.hardware.user.is_inherited()
            && let Some((session, handle)) = locked(&self.opened).take()
        {
            session.close(handle);
        }
    }
}
