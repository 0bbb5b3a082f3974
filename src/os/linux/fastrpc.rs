//! The two drivers behind Qualcomm's DSP: ION, which allocates memory, and FastRPC, which
//! calls functions on the DSP.
//!
//! The drivers are called through the C library, never by raw system calls, so that the stand-in in
//! `sim/fastrpc` can take their place.

use std::ffi::{CStr, c_void};
use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::ptr::NonNull;
use std::{fmt, io};

use memmap2::{MmapOptions, MmapRaw};

use super::descriptor::{CloseOnFork, above_standard};

pub const ION_PATH: &CStr = c"/dev/ion";
pub const DRIVER_PATH: &CStr = c"/dev/adsprpc-smd";
/// A call counts its descriptors in four bits.
pub const MAX_DESCRIPTORS: usize = 15;

pub fn exists(path: &CStr) -> bool {
    // SAFETY: the path is a C string.
    unsafe { libc::access(path.as_ptr(), libc::F_OK) == 0 }
}

fn open(path: &CStr, flags: i32) -> io::Result<File> {
    // SAFETY: the path is a C string.
    match unsafe { libc::open(path.as_ptr(), flags | libc::O_RDONLY | libc::O_CLOEXEC) } {
        -1 => Err(io::Error::last_os_error()),
        // SAFETY: the descriptor is new, and nothing else owns it.
        fd => above_standard(unsafe { OwnedFd::from_raw_fd(fd) }),
    }
}

/// Why a request to a driver failed.
#[derive(Debug)]
pub enum Failure {
    System(io::Error),
    /// The status that the remote function or the driver returned.
    Status(i32),
}

impl Failure {
    /// The DSP was reset, so the session is gone.
    pub const RESET: Self = Self::Status(libc::ECONNRESET);
}

/// Whether [`Ion::allocate`] failed because the process may open no more files.
pub fn is_out_of_descriptors(cause: &io::Error) -> bool {
    cause.raw_os_error() == Some(libc::EMFILE)
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            // The driver returns -1 (EPERM) for any failed check, not only for permissions.
            Self::System(error) if error.raw_os_error() == Some(libc::EPERM) => {
                f.write_str("the driver refused; the kernel's log may say why")
            }
            Self::System(error) => error.fmt(f),
            // The driver returns ECONNRESET without negating it.
            Self::Status(libc::ECONNRESET) => f.write_str("the DSP was reset"),
            Self::Status(status) => write!(f, "FastRPC status {status:#x}"),
        }
    }
}

impl From<Failure> for io::Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::System(error) => error,
            status => Self::other(status.to_string()),
        }
    }
}

/// Calls the ioctl whose type letter is `group` and whose number is `number`.
///
/// # Safety
/// `T` is that request's structure, and the pointers in it are valid.
unsafe fn request<T>(file: &File, group: u8, number: u32, data: &mut T) -> Result<(), Failure> {
    let code = libc::_IOWR::<T>(group.into(), number);
    loop {
        // SAFETY: the caller promises that the structure matches the request.
        match unsafe { libc::ioctl(file.as_raw_fd(), code, std::ptr::from_mut(data)) } {
            0 => return Ok(()),
            -1 => match io::Error::last_os_error() {
                // The driver keeps an interrupted call, and resumes waiting for it when the same
                // thread retries (`context_restore_interrupted`). Nothing is sent twice.
                error if error.kind() == io::ErrorKind::Interrupted => {}
                error => return Err(Failure::System(error)),
            },
            status => return Err(Failure::Status(status)),
        }
    }
}

/// The ION allocator, with its interface from before Linux 4.12.
pub struct Ion(File);

#[repr(C)]
struct IonAllocation {
    size: usize,
    alignment: usize,
    heaps: u32,
    flags: u32,
    handle: i32,
}

#[repr(C)]
struct IonShare {
    handle: i32,
    fd: RawFd,
}

impl Ion {
    pub fn open() -> io::Result<Self> {
        open(ION_PATH, 0).map(Self)
    }

    /// At least `size` bytes in whole pages, which the system heap has zeroed.
    pub fn allocate(&self, size: usize) -> io::Result<IonBuffer> {
        const SYSTEM_HEAP: u32 = 1 << 25;
        const CACHED: u32 = 1;
        let size = size.max(1).next_multiple_of(super::memory::page_size());
        let mut allocation =
            IonAllocation { size, alignment: 0x200, heaps: SYSTEM_HEAP, flags: CACHED, handle: 0 };
        // SAFETY: this is ION_IOC_ALLOC's structure.
        unsafe { request(&self.0, b'I', 0, &mut allocation) }?;
        let mut share = IonShare { handle: allocation.handle, fd: -1 };
        // SAFETY: this is ION_IOC_SHARE's structure.
        let shared = unsafe { request(&self.0, b'I', 4, &mut share) };
        // The descriptor keeps the memory alive by itself, so the handle can be freed.
        // SAFETY: ION_IOC_FREE's structure is just the handle.
        let _ = unsafe { request(&self.0, b'I', 1, &mut allocation.handle) };
        shared?;
        // SAFETY: the descriptor is new, and nothing else owns it.
        let file = above_standard(unsafe { OwnedFd::from_raw_fd(share.fd) })?;
        Ok(IonBuffer { map: MmapOptions::new().len(size).map_raw(&file)?, file })
    }
}

/// Memory that the host has mapped, and that the DSP can map by its descriptor.
pub struct IonBuffer {
    map: MmapRaw,
    file: File,
}

impl IonBuffer {
    pub fn start(&self) -> NonNull<u8> {
        // SAFETY: a mapping is never at address zero.
        unsafe { NonNull::new_unchecked(self.map.as_mut_ptr()) }
    }

    pub fn size(&self) -> usize {
        self.map.len()
    }

    /// The number by which FastRPC calls refer to this buffer.
    pub fn descriptor(&self) -> i32 {
        self.file.as_raw_fd()
    }
}

#[repr(C)]
struct Control {
    request: u32,
    values: [u32; 2],
}

#[repr(C)]
struct Init {
    flags: u32,
    image: usize,
    image_size: u32,
    image_fd: RawFd,
    memory: usize,
    memory_size: u32,
    memory_fd: RawFd,
}

#[repr(C)]
struct Argument(*mut c_void, usize);

#[repr(C)]
struct Invoke {
    handle: u32,
    scalars: u32,
    arguments: *const Argument,
}

#[repr(C)]
struct InvokeWithDescriptors {
    invoke: Invoke,
    descriptors: *const RawFd,
    attributes: *const u32,
}

#[repr(C)]
struct Map {
    fd: RawFd,
    flags: u32,
    host_address: usize,
    size: usize,
    address: u64,
}

#[repr(C)]
struct Unmap {
    address: u64,
    size: usize,
}

/// A connection to the compute DSP. A process may have only one: the DSP identifies it by the
/// process's id, and closing any connection ends whatever runs under that id. For the same reason,
/// a forked child that kept the descriptor would end its parent's next session on exit.
pub struct Driver(CloseOnFork);

impl Driver {
    pub fn open() -> io::Result<Self> {
        CloseOnFork::new(open(DRIVER_PATH, libc::O_NONBLOCK)?).map(Self)
    }

    /// # Safety
    /// As for [`request`].
    unsafe fn request<T>(&self, number: u32, data: &mut T) -> Result<(), Failure> {
        if self.0.is_closed() {
            return Err(Failure::System(io::Error::other("the device was opened before a fork")));
        }
        // SAFETY: the caller promises that the structure matches the request.
        unsafe { request(&self.0, b'R', number, data) }
    }

    /// Starts this process's counterpart on the DSP, which runs the program in `shell`.
    pub fn create_process(&self, shell: &IonBuffer) -> Result<(), Failure> {
        const COMPUTE_DOMAIN: u32 = 3;
        const DRIVER_ALLOCATES: u32 = 3;
        const CREATE: u32 = 1;
        let mut init = Init {
            flags: CREATE,
            image: shell.start().as_ptr() as usize,
            image_size: shell.size() as u32,
            image_fd: shell.descriptor(),
            memory: 0,
            memory_size: 0,
            memory_fd: 0,
        };
        // SAFETY: these are the structures of FASTRPC_IOCTL_GETINFO, _CONTROL and _INIT.
        unsafe {
            self.request(8, &mut { COMPUTE_DOMAIN })?;
            self.request(12, &mut Control { request: DRIVER_ALLOCATES, values: [0; 2] })?;
            self.request(6, &mut init)
        }
    }

    /// Calls a method of the remote object `handle`, once, and waits for it.
    pub fn invoke(
        &self,
        (handle, method): (u32, u32),
        inputs: &[&[u8]],
        outputs: &mut [&mut [u8]],
        shared: &[i32],
    ) -> Result<(), Failure> {
        const NO_HOST_ADDRESS: u32 = 1;
        assert!(shared.len() <= MAX_DESCRIPTORS);
        let buffers = inputs.len() + outputs.len();
        let scalars =
            method << 24 | (inputs.len() << 16 | outputs.len() << 8 | shared.len()) as u32;
        let inputs = inputs.iter().map(|input| Argument(input.as_ptr() as _, input.len()));
        let outputs = outputs.iter_mut().map(|out| Argument(out.as_mut_ptr().cast(), out.len()));
        let handles = shared.iter().map(|_| Argument(std::ptr::null_mut(), 0));
        let arguments: Vec<_> = inputs.chain(outputs).chain(handles).collect();
        let (descriptors, attributes): (Vec<_>, Vec<_>) = std::iter::repeat_n((-1, 0), buffers)
            .chain(shared.iter().map(|&fd| (fd, NO_HOST_ADDRESS)))
            .unzip();
        let mut call = InvokeWithDescriptors {
            invoke: Invoke { handle, scalars, arguments: arguments.as_ptr() },
            descriptors: descriptors.as_ptr(),
            attributes: attributes.as_ptr(),
        };
        // SAFETY: these are the structures of FASTRPC_IOCTL_INVOKE and _INVOKE_ATTRS, and each
        // array has the length that `scalars` gives.
        unsafe {
            match shared {
                [] => self.request(1, &mut call.invoke),
                _ => self.request(7, &mut call),
            }
        }
    }

    /// Makes the driver allocate memory that only the DSP maps, and returns its address there.
    pub fn map(&self, flags: u32, size: usize) -> Result<u64, Failure> {
        let mut map = Map { fd: -1, flags, host_address: 0, size, address: 0 };
        // SAFETY: this is FASTRPC_IOCTL_MMAP's structure.
        unsafe { self.request(2, &mut map) }.map(|()| map.address)
    }

    pub fn unmap(&self, address: u64, size: usize) -> Result<(), Failure> {
        // SAFETY: this is FASTRPC_IOCTL_MUNMAP's structure.
        unsafe { self.request(3, &mut Unmap { address, size }) }
    }
}
