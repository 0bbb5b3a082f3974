//! The record of a GPU compiler that was found on this machine.

use std::path::PathBuf;

use crate::compile::cache::Cached;
use crate::compile::encoding::{Reader, Writer};
use crate::error::Result;

/// A compiler that was found.
#[derive(Clone)]
pub struct Compiler {
    pub path: PathBuf,
    /// True for a program to run, and false for a library to load.
    pub is_program: bool,
    /// The numbers of the GPU architectures that it knows.
    pub architectures: Vec<u32>,
}

impl Cached for Compiler {
    fn encode(&self) -> Vec<u8> {
        let mut writer = Writer::default();
        writer.path(&self.path).u32(self.is_program.into());
        writer.list(&self.architectures, |writer, &number| {
            writer.u32(number);
        });
        writer.0
    }

    fn decode(bytes: &[u8]) -> Result<Self> {
        let mut reader = Reader::new(bytes, "record of a GPU compiler");
        Ok(Self {
            path: reader.path()?,
            is_program: reader.u32()? != 0,
            architectures: reader.list(Reader::u32)?,
        })
    }
}
