//! Reads that bypass the file cache. Windows cannot tell whether data is cached, so the library
//! never knows that they would help, and does not offer them.

use std::io;

use super::storage::File;

pub const ALIGNMENT: usize = 4096;

pub enum DirectReads {}

impl DirectReads {
    pub fn new(_file: &File, _depth: usize) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn pending(&self) -> usize {
        match *self {}
    }

    pub unsafe fn push(&mut self, _label: usize, _at: u64, _to: *mut u8, _: u32) -> io::Result<()> {
        match *self {}
    }

    pub fn submit(&mut self, _wanted: usize) -> io::Result<()> {
        match *self {}
    }

    pub fn collect(&mut self) -> Option<(usize, usize)> {
        match *self {}
    }
}
