//! Sends log messages to the `log` crate, and also to standard error if `TGRT_LOG` asks for that.
//!
//! `TGRT_LOG` installs no global logger, so a Rust program can install its own at any time. The
//! C API's log callback is such a logger (see `capi::log`).

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};

pub use ::log::Level;

use crate::error::Result;
use crate::{os, settings};

/// The values of `TGRT_LOG`, indexed by `Level as usize`.
const NAMES: [&str; 5] = ["off", "error", "warn", "info", "debug"];

/// The level until `TGRT_LOG` has been read. It is above every real level, so the first message
/// reaches [`write_stderr`], which reads the setting.
const UNREAD: usize = usize::MAX;

/// The most detailed level that goes to standard error, as an index into [`NAMES`].
static STDERR_LEVEL: AtomicUsize = AtomicUsize::new(UNREAD);

/// Reads `TGRT_LOG` again.
pub fn reload() -> Result<()> {
    let level = settings::LOG.parsed("off, error, warn, info, debug, or 0 to 4", |text| {
        let named = NAMES.iter().position(|name| name.eq_ignore_ascii_case(text));
        named.or(text.parse::<u8>().ok().map(|level| level.min(4).into()))
    })?;
    STDERR_LEVEL.store(level.unwrap_or(0), Ordering::Relaxed);
    Ok(())
}

#[inline]
pub fn enabled(level: Level) -> bool {
    level as usize <= STDERR_LEVEL.load(Ordering::Relaxed) || level <= ::log::max_level()
}

#[cold]
pub fn write(level: Level, module: &str, message: fmt::Arguments<'_>) {
    write_stderr(level, message);
    ::log::log!(target: module, level, "{message}");
}

/// Prints a message if `TGRT_LOG` includes its level.
pub fn write_stderr(level: Level, message: fmt::Arguments<'_>) {
    if STDERR_LEVEL.load(Ordering::Relaxed) == UNREAD
        && let Err(error) = reload()
    {
        // The value is not valid, but setting the variable at all is a request for output.
        STDERR_LEVEL.store(Level::Info as usize, Ordering::Relaxed);
        write_stderr(Level::Warn, format_args!("{error}"));
    }
    if level as usize <= STDERR_LEVEL.load(Ordering::Relaxed) {
        os::file::write_stderr(format!("tgrt {}: {message}\n", NAMES[level as usize]).as_bytes());
    }
}

/// Logs a formatted message at one of four levels:
///
/// - `Error`: a C call failed.
/// - `Warn`: the library worked around a problem, or a compiler printed warnings.
/// - `Info`: a device was opened, a compiler found or a source compiled.
/// - `Debug`: command lines and cache hits.
macro_rules! log {
    ($level:ident, $($message:tt)*) => {
        if $crate::log::enabled($crate::log::Level::$level) {
            $crate::log::write($crate::log::Level::$level, module_path!(), format_args!($($message)*));
        }
    };
}

pub(crate) use log;
