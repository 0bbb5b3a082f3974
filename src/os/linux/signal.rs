//! The signal that killed a process.

use std::fmt;

#[cfg(feature = "dsp")]
use crate::os::process::Fault;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Signal(pub(super) i32);

impl Signal {
    #[cfg(feature = "dsp")]
    pub fn fault(self) -> Option<Fault> {
        match self.0 {
            libc::SIGSEGV => Some(Fault::BadAddress),
            libc::SIGBUS => Some(Fault::MisalignedAddress),
            libc::SIGILL | libc::SIGTRAP => Some(Fault::BadInstruction),
            _ => None,
        }
    }
}

impl fmt::Display for Signal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "signal {}", self.0)
    }
}
