//! Converts between C's pointers and Rust's references, checking what can be checked.

use std::ffi::{CStr, OsStr, c_char, c_void};
use std::path::Path;
use std::ptr::NonNull;
use std::time::Duration;

use super::handles::{Handle, handles};
use crate::compile::MAX_SOURCE;
use crate::error::{Error, Result, bail, error};
use crate::os;

/// No struct will ever be this large, so a larger `struct_size` must be garbage.
const MAX_STRUCT_SIZE: usize = 4096;

#[cold]
fn null_error(name: &str) -> Error {
    error!(InvalidArgument, "`{name}` is NULL")
}

#[inline(always)]
pub fn non_null<T>(name: &str, pointer: *mut T) -> Result<NonNull<T>> {
    NonNull::new(pointer).ok_or_else(|| null_error(name))
}

/// Checks the pointer to `size` bytes of the caller's memory. It may be null if `size` is 0.
pub fn memory(name: &str, pointer: *mut c_void, size: usize) -> Result<NonNull<u8>> {
    if pointer.is_null() && size == 0 {
        Ok(crate::HostMemory::nowhere())
    } else {
        non_null(name, pointer.cast())
    }
}

/// An output parameter. It is checked before the work starts, and written only on success.
pub struct Out<T>(NonNull<T>);

impl<T> Out<T> {
    /// # Safety
    /// `pointer` is null or valid for writing.
    #[inline(always)]
    pub unsafe fn new(name: &str, pointer: *mut T) -> Result<Self> {
        non_null(name, pointer).map(Self)
    }

    #[inline(always)]
    pub fn put(self, value: T) -> Result<()> {
        // SAFETY: `new`'s caller promised that it is writable.
        unsafe { self.0.write_unaligned(value) };
        Ok(())
    }
}

impl<H: Handle> Out<*mut H> {
    /// Creates a handle for the object that `make` returns, and writes the handle.
    #[inline(always)]
    pub fn create(self, make: impl FnOnce() -> Result<H::Object>) -> Result<()> {
        self.put(handles().insert(make)?)
    }
}

/// A struct that starts with `struct_size`, and may gain fields at its end.
///
/// # Safety
/// The type must be `repr(C)` and start with a `u32`, and every bit pattern must be a valid value.
pub unsafe trait Growable: Sized {
    const NAME: &str;
    /// The struct's size in the release that introduced it.
    const FIRST_SIZE: usize;
}

/// Declares a [`Growable`] and its first size, which must never change.
macro_rules! growable {
    ($name:ident, $first_size:literal) => {
        // SAFETY: the struct holds only integers, pointers and optional function pointers.
        unsafe impl $crate::capi::convert::Growable for $name {
            const NAME: &str = stringify!($name);
            const FIRST_SIZE: usize = $first_size;
        }
        const _: () = assert!(size_of::<$name>() >= $first_size);
    };
}
pub(super) use growable;

/// # Safety
/// `pointer` points to at least a `u32`.
#[inline(always)]
unsafe fn struct_size<T: Growable>(pointer: *const T) -> Result<usize> {
    // SAFETY: the caller promises that the first field is readable.
    match unsafe { pointer.cast::<u32>().read_unaligned() } as usize {
        size if (T::FIRST_SIZE..=MAX_STRUCT_SIZE).contains(&size) => Ok(size),
        size => bail!(
            InvalidArgument,
            "struct_size is {size}; set it to sizeof({}), which is {}",
            T::NAME,
            size_of::<T>()
        ),
    }
}

/// Reads an options struct from a caller that was built against an older or newer header. Fields
/// that the caller lacks are zero, and a null pointer gives all zeros.
///
/// # Safety
/// `pointer` is null, or readable for as many bytes as its `struct_size` says.
#[inline(always)]
pub unsafe fn options<T: Growable>(pointer: *const T) -> Result<T> {
    // SAFETY: the caller promises a valid pointer, and all zeros is a valid `T`.
    unsafe {
        if pointer.is_null() {
            Ok(std::mem::zeroed())
        } else if struct_size(pointer)? == size_of::<T>() {
            Ok(pointer.read_unaligned())
        } else if struct_size(pointer)? == T::FIRST_SIZE {
            // Inline, so that a launch costs no more for a program that was built before `tg_grid`
            // grew.
            let mut value: T = std::mem::zeroed();
            (&raw mut value).cast::<u8>().copy_from_nonoverlapping(pointer.cast(), T::FIRST_SIZE);
            Ok(value)
        } else {
            options_of_other_size(pointer)
        }
    }
}

/// # Safety
/// As for [`options`], and not null.
#[cold]
unsafe fn options_of_other_size<T: Growable>(pointer: *const T) -> Result<T> {
    // SAFETY: the caller promises `struct_size` bytes, and any bytes are a valid `T`.
    unsafe {
        let bytes = std::slice::from_raw_parts(pointer.cast::<u8>(), struct_size(pointer)?);
        let (known, unknown) = bytes.split_at(bytes.len().min(size_of::<T>()));
        if unknown.iter().any(|&byte| byte != 0) {
            bail!(
                InvalidArgument,
                "the {} sets fields past the {} bytes that this libtgrt knows; zero them, or upgrade libtgrt",
                T::NAME,
                known.len()
            );
        }
        let mut value: T = std::mem::zeroed();
        (&raw mut value).cast::<u8>().copy_from(known.as_ptr(), known.len());
        Ok(value)
    }
}

/// An output struct whose caller may have been built against an older or newer header. Only
/// `struct_size` bytes are written, and any bytes past the last field that this library knows are
/// zeroed.
pub struct Info<T> {
    pointer: NonNull<T>,
    size: usize,
}

impl<T: Growable> Info<T> {
    /// # Safety
    /// `pointer` is null, or valid for as many bytes as its `struct_size` says.
    pub unsafe fn new(pointer: *mut T) -> Result<Self> {
        // SAFETY: the caller promises that a pointer that is not null is valid.
        Ok(Self { pointer: non_null("info", pointer)?, size: unsafe { struct_size(pointer) }? })
    }

    pub fn put(self, value: T) -> Result<()> {
        let (start, header) = (self.pointer.cast::<u8>().as_ptr(), size_of::<u32>());
        // SAFETY: `new`'s caller promised `size` writable bytes. `struct_size` is not written.
        unsafe {
            start.add(header).write_bytes(0, self.size - header);
            start.add(header).copy_from(
                (&raw const value).cast::<u8>().add(header),
                self.size.min(size_of::<T>()) - header,
            );
        }
        Ok(())
    }
}

/// Returns `flags`, or an error if it has a bit that is not in `known`.
#[inline(always)]
pub fn flags(name: &str, flags: u32, known: u32) -> Result<u32> {
    if flags & !known != 0 {
        bail!(InvalidArgument, "{name} has unknown flags {:#x}", flags & !known);
    }
    Ok(flags)
}

/// Combines the flags whose conditions are true.
pub fn to_flags<const N: usize>(flags: [(bool, u32); N]) -> u32 {
    flags.into_iter().filter(|&(holds, _)| holds).map(|(_, flag)| flag).sum()
}

/// # Safety
/// `pointer` is null, or readable for `count` items for as long as the result is used.
#[inline(always)]
pub unsafe fn slice<'a, T>(name: &str, pointer: *const T, count: usize) -> Result<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    let start = non_null(name, pointer.cast_mut())?;
    if !start.is_aligned() || count > isize::MAX as usize / size_of::<T>() {
        bail!(InvalidArgument, "`{name}` is misaligned, or its count ({count}) is too large");
    }
    // SAFETY: the caller promises readable items; alignment and size were checked.
    Ok(unsafe { std::slice::from_raw_parts(start.as_ptr(), count) })
}

/// Reads a C string that need not be UTF-8. A string that is longer than `MAX_SOURCE` is cut one
/// byte past that limit, which is enough for the length check to refuse it.
///
/// # Safety
/// `pointer` is null, or a C string that lasts as long as the result is used.
pub unsafe fn bytes<'a>(name: &str, pointer: *const c_char) -> Result<&'a [u8]> {
    non_null(name, pointer.cast_mut())?;
    // SAFETY: the caller promises a terminated string.
    unsafe {
        let length = os::text::bounded_length(pointer, MAX_SOURCE + 1);
        Ok(std::slice::from_raw_parts(pointer.cast(), length))
    }
}

/// # Safety
/// As for [`bytes`].
pub unsafe fn path<'a>(pointer: *const c_char) -> Result<&'a Path> {
    // SAFETY: the caller makes the same promise.
    unsafe { bytes("path", pointer) }.map(|bytes| os::text::from_bytes(bytes).as_ref())
}

/// # Safety
/// As for [`bytes`].
pub unsafe fn optional<'a>(pointer: *const c_char) -> Option<&'a OsStr> {
    // SAFETY: the caller makes the same promise.
    (!pointer.is_null())
        .then(|| os::text::from_bytes(unsafe { CStr::from_ptr(pointer) }.to_bytes()))
}

/// # Safety
/// As for [`bytes`].
pub unsafe fn text<'a>(name: &str, pointer: *const c_char) -> Result<&'a str> {
    // SAFETY: the caller makes the same promise.
    let bytes = unsafe { bytes(name, pointer) }?;
    str::from_utf8(bytes)
        .map_err(|_| error!(InvalidArgument, "`{name}` is not UTF-8: \"{}\"", bytes.escape_ascii()))
}

/// # Safety
/// As for [`slice`], and each item is as for [`bytes`].
pub unsafe fn strings<'a>(
    name: &str,
    pointer: *const *const c_char,
    count: usize,
) -> Result<Vec<&'a [u8]>> {
    // SAFETY: the caller makes the same promises.
    unsafe {
        slice(name, pointer, count)?
            .iter()
            .enumerate()
            .map(|(index, &item)| bytes(&format!("{name}[{index}]"), item))
            .collect()
    }
}

/// Returns `items[index]`, or an error that gives the count.
pub fn item<'a, T>(noun: &str, items: &'a [T], index: usize) -> Result<&'a T> {
    items.get(index).ok_or_else(|| {
        error!(InvalidArgument, "there is no {noun} {index}; the count is {}", items.len())
    })
}

pub fn timeout(nanoseconds: u64) -> Option<Duration> {
    (nanoseconds != u64::MAX).then(|| Duration::from_nanos(nanoseconds))
}
