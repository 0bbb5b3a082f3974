//! The error type of the whole library. It is one pointer wide, which keeps `Result` cheap on the
//! launch path.

use std::fmt;
use std::io;
use std::sync::Arc;

/// The result of any call that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. Each value equals the `tg_status` of the same name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An argument is not valid. The message names the argument.
    InvalidArgument = 1,
    /// A handle is already freed, of the wrong kind, or not from libtgrt.
    InvalidHandle = 2,
    /// A file, entry point or tensor does not exist.
    NotFound = 3,
    /// A driver, device or compiler is missing.
    Unavailable = 4,
    /// The request is valid, but this device or this version of libtgrt does not support it.
    Unsupported = 5,
    /// Memory ran out, or too many commands are queued behind an unsatisfied wait.
    OutOfMemory = 6,
    /// Source did not compile or link.
    Compile = 7,
    /// Reading or writing a file failed.
    Io = 8,
    /// A wait timed out.
    Timeout = 9,
    /// A kernel faulted, and the device cannot be used again.
    DeviceFault = 10,
    /// libtgrt or a driver has a bug.
    Internal = 11,
    /// The application cancelled the work, or the work can never run because its device was closed
    /// or its signal was freed.
    Cancelled = 12,
}

/// A failure: its kind, and a message that says what failed, why, and what to do.
#[derive(Clone, Debug)]
pub struct Error(Arc<(ErrorKind, String)>);

impl Error {
    /// Creates an error. A queue callback can return one to fail its queue.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self(Arc::new((kind, message.to_string())))
    }

    /// The class of failure.
    pub fn kind(&self) -> ErrorKind {
        self.0.0
    }

    /// Prefixes the message with what was being attempted.
    #[cold]
    pub(crate) fn context(self, attempt: impl fmt::Display) -> Self {
        Self::new(self.kind(), format_args!("{attempt}: {self}"))
    }

    /// Converts an operating-system error, and prefixes its message with what was being attempted.
    #[cold]
    pub(crate) fn os(attempt: impl fmt::Display, cause: impl Into<io::Error>) -> Self {
        let cause = cause.into();
        let kind = match cause.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => ErrorKind::NotFound,
            io::ErrorKind::OutOfMemory => ErrorKind::OutOfMemory,
            _ => ErrorKind::Io,
        };
        Self::new(kind, format_args!("{attempt}: {cause}"))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.1)
    }
}

impl std::error::Error for Error {}

/// Runs `work`, turning a panic into an error so that it never reaches the application or kills a
/// worker.
#[inline(always)]
pub(crate) fn catch_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| payload.downcast_ref::<&str>().copied());
        Err(error!(Internal, "internal error: {}", text.unwrap_or("a panic with no message")))
    })
}

/// Builds an [`Error`] from a kind and a format string.
macro_rules! error {
    ($kind:ident, $($message:tt)*) => {
        $crate::error::Error::new($crate::error::ErrorKind::$kind, format_args!($($message)*))
    };
}

/// Returns early with an [`Error`].
macro_rules! bail {
    ($($error:tt)*) => { return Err($crate::error::error!($($error)*)) };
}

pub(crate) use {bail, error};
