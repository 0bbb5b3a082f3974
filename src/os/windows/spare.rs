//! A compiler that is started before its arguments are known, which needs Linux's `/proc`.

use std::io;
use std::path::Path;
use std::time::Duration;

use crate::os::outcome::Finished;

pub enum Spare {}

impl Spare {
    pub fn start(_program: &Path) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn run(self, _args: &[u8], _input: &[&[u8]], _limit: Duration) -> io::Result<Finished> {
        match self {}
    }
}
