//! How a child process ended, and what it produced.

use std::fmt;
use std::time::Duration;

use super::accesses::Accesses;

/// How much of a process's standard error is kept.
pub const MAX_LOG: usize = 1 << 20;

/// How a process ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Code(i32),
    /// The process crashed or was killed.
    Killed(Cause),
    TimedOut(Duration),
    /// The host took or discarded the exit status, so only the output shows whether the run worked.
    Unknown,
}

/// What killed a process, in the system's own terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cause {
    /// The system's word for `number`, such as "signal".
    pub(super) kind: &'static str,
    pub(super) number: i32,
    pub(super) fault: Option<Fault>,
}

/// The kind of processor exception that crashed a process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    BadAddress,
    MisalignedAddress,
    /// A trap, or an instruction that the processor lacks.
    BadInstruction,
}

impl Exit {
    pub fn failed(self) -> bool {
        !matches!(self, Self::Code(0) | Self::Unknown)
    }

    /// The processor exception that crashed the process, if any.
    pub fn fault(self) -> Option<Fault> {
        if let Self::Killed(cause) = self { cause.fault } else { None }
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exited with status {code}"),
            // Windows' exception codes are negative, and are known by their hexadecimal form.
            Self::Killed(Cause { kind, number: number @ ..0, .. }) => {
                write!(f, "was killed by {kind} {number:#x}")
            }
            Self::Killed(cause) => write!(f, "was killed by {} {}", cause.kind, cause.number),
            Self::TimedOut(limit) => {
                write!(f, "was stopped after {limit:?} (TGRT_COMPILE_TIMEOUT)")
            }
            Self::Unknown => f.write_str("exited"),
        }
    }
}

/// The result of running a tool.
pub struct Finished {
    pub exit: Exit,
    pub output: Vec<u8>,
    /// What the tool wrote to [`SIDE_OUTPUT_PATH`](super::process::SIDE_OUTPUT_PATH).
    pub side_output: Vec<u8>,
    /// The start of the tool's standard error.
    pub log: String,
    /// The files that the tool used, if they are known.
    pub accesses: Option<Accesses>,
}

/// The result of one request to a helper process.
pub struct Answer {
    /// After an `Err`, the process takes no more requests.
    pub reply: Result<Vec<u8>, Exit>,
    /// The start of what the process has printed since the previous answer.
    pub log: String,
    /// The files that the process has used since the previous answer, if they are known.
    pub accesses: Option<Accesses>,
}
