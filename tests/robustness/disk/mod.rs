//! Tests of the DISK device, and their helpers.

#[cfg(target_os = "linux")]
mod blocks;
#[cfg(target_os = "linux")]
mod loading;
mod mapping;
mod overlap;
mod reading;
#[cfg(target_os = "linux")]
mod shared;
mod writing;

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};

use tgrt::{AllocOptions, Buffer, Device, Result};

use crate::kernel::{buffer, contents, cpu};
use crate::sandbox::*;

const MIB: usize = 1 << 20;

fn disk(path: impl AsRef<OsStr>) -> Device {
    Device::open(OsString::from_iter(["DISK:".as_ref(), path.as_ref()])).unwrap()
}

fn alloc(size: usize, device: &Device) -> Result<Buffer> {
    device.alloc(size, Default::default())
}

fn writable(size: usize, device: &Device) -> Result<Buffer> {
    let mut options = AllocOptions::default();
    options.write_file = true;
    device.alloc(size, options)
}

fn map(file: &Buffer) -> Buffer {
    // SAFETY: nothing races with the mapping.
    unsafe { cpu().map(file, Default::default()) }.unwrap()
}

/// Bytes that never repeat, so that a misplaced block shows.
fn pattern(size: usize) -> Vec<u8> {
    let mut bytes = vec![0; size];
    blake3::Hasher::new().finalize_xof().fill(&mut bytes);
    bytes
}

/// Writes a pattern to `file`, and returns it.
fn make_file(size: usize) -> Vec<u8> {
    let bytes = pattern(size);
    fs::write("file", &bytes).unwrap();
    bytes
}

fn size_of_file(path: &str) -> usize {
    fs::metadata(path).unwrap().len() as usize
}

fn resize(path: &str, size: usize) {
    File::options().write(true).open(path).unwrap().set_len(size as u64).unwrap();
}

fn copied_to_cpu(source: &Buffer) -> Vec<u8> {
    let device = cpu();
    let copy = alloc(source.size(), &device).unwrap();
    copy.copy_from(source).unwrap();
    contents(&copy)
}

/// Like `assert_eq`, but does not print megabytes on failure.
#[track_caller]
fn assert_same(actual: &[u8], expected: &[u8]) {
    assert_eq!(actual.len(), expected.len());
    if actual != expected {
        let at = actual.iter().zip(expected).position(|(a, b)| a != b);
        panic!("the first difference is at {at:?} of {}", actual.len());
    }
}

/// The bytes of a file's first `size` that are in the page cache.
#[cfg(target_os = "linux")]
fn cached(path: &str, size: usize) -> usize {
    let (file, page) = (File::open(path).unwrap(), rustix::param::page_size());
    let mut pages = vec![0_u8; size.div_ceil(page)];
    // SAFETY: the mapping is never read, and `pages` has a byte for each of its pages.
    unsafe {
        let mapping = memmap2::MmapOptions::new().len(size).map(&file).unwrap();
        assert_eq!(libc::mincore(mapping.as_ptr() as _, size, pages.as_mut_ptr()), 0);
    }
    pages.iter().filter(|&&state| state & 1 == 1).count() * page
}

/// Evicts a file from the page cache. Calls `skip` if the file system keeps files only in memory.
#[cfg(target_os = "linux")]
fn evict(path: &str, size: usize) -> bool {
    let file = File::open(path).unwrap();
    file.sync_data().unwrap();
    // Pages that are still being read ahead are not evicted, so this retries.
    let gone = (0..100).any(|attempt| {
        std::thread::sleep(std::time::Duration::from_millis(attempt.min(10)));
        rustix::fs::fadvise(&file, 0, None, rustix::fs::Advice::DontNeed).unwrap();
        cached(path, size) == 0
    });
    if !gone {
        skip("the temporary folder is in memory");
    }
    gone
}
