//! Reports contract violations, faults and leaks on standard error, where tests look for them.

use std::fmt::{Arguments, Display};
use std::io::Write;

use crate::calls;
use crate::status::Status;

/// Unless the condition holds, reports a violation and returns the status.
#[macro_export]
macro_rules! require {
    ($condition:expr, $status:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::refuse($status, format_args!($($message)+)));
        }
    };
}

/// Reports that the running call broke a contract, and returns `status` for it to fail with.
pub fn refuse(status: Status, message: impl Display) -> Status {
    violation(message);
    status
}

pub fn violation(message: impl Display) {
    line("violation", format_args!("{}: {message}", calls::running()));
}

pub fn line(kind: &str, message: Arguments) {
    // One write, so that lines from several threads stay whole.
    let _ = std::io::stderr().write_all(format!("stand-in: {kind}: {message}\n").as_bytes());
}
