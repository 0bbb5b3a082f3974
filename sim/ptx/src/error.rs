//! The interpreter's errors: [`Error`] for PTX that does not load, and [`Fault`] for a kernel that
//! fails while running.

use std::fmt;

/// Why a module was refused. It displays as a line of a ptxas log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    /// The line of the text, counted from 1.
    pub line: u32,
    /// What is wrong there.
    pub message: String,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "ptxas application ptx input, line {}; error   : {}", self.line, self.message)
    }
}

impl std::error::Error for Error {}

/// The result of a step in loading. The parser adds the line, because only the parser knows the
/// position.
pub(crate) type Parsed<T> = Result<T, String>;

/// The class of a [`Fault`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// An access outside its state space, or a stack overflow.
    IllegalAddress,
    /// An access that is not aligned to its size.
    MisalignedAddress,
    /// The `trap` instruction.
    Trap,
    /// A failed `assert`.
    Assert,
    /// An instruction with invalid operands, such as a branch beyond its table.
    Unsupported,
    /// Threads wait at barriers that can never complete. Hardware would hang.
    Deadlock,
}

/// Why a kernel stopped early.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// The class of fault.
    pub kind: FaultKind,
    /// What happened, in which thread and at which line.
    pub message: String,
}

impl Fault {
    #[cold]
    pub(crate) fn new(kind: FaultKind, message: impl fmt::Display) -> Self {
        Self { kind, message: message.to_string() }
    }

    /// Prefixes the message with where it happened.
    #[cold]
    pub(crate) fn context(self, place: impl fmt::Display) -> Self {
        Self::new(self.kind, format_args!("{place}: {self}"))
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Fault {}
