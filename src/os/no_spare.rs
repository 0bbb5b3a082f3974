//! Windows and macOS start no compiler ahead of time. Only Linux can keep an application that has
//! given up its privileges from passing arguments to one.

use std::io;
use std::path::Path;
use std::time::Duration;

use crate::os::outcome::Finished;

pub enum Spare {}

impl Spare {
    pub fn start(_program: &Path) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn run(
        self,
        _arguments: &[u8],
        _input: &[&[u8]],
        _limit: Duration,
    ) -> io::Result<Finished> {
        match self {}
    }
}
