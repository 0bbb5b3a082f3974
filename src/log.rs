//! Logging to standard error, which is silent unless `TGRT_LOG` asks.

use std::fmt;
use std::sync::atomic::{AtomicU8, Ordering};

use crate::error::Result;
use crate::{os, settings};

/// How much to say. Each level includes those before it.
#[derive(Clone, Copy, Debug)]
pub enum Level {
    /// Every failed call.
    Error = 1,
    /// Something was worked around, or a compiler warned.
    Warn,
    /// Devices opened, compilers found and sources compiled.
    Info,
    /// Command lines and cache hits.
    Debug,
}

const NAMES: [&str; 5] = ["off", "error", "warn", "info", "debug"];
const UNREAD: u8 = u8::MAX;
static LEVEL: AtomicU8 = AtomicU8::new(UNREAD);

/// Takes the level from the setting.
pub fn reload() -> Result<()> {
    let level = settings::LOG.parsed("off, error, warn, info, debug, or 0 to 4", |text| {
        let named = NAMES.iter().position(|name| name.eq_ignore_ascii_case(text));
        named.map(|level| level as u8).or(text.parse::<u8>().ok().map(|level| level.min(4)))
    })?;
    LEVEL.store(level.unwrap_or(0), Ordering::Relaxed);
    Ok(())
}

pub fn enabled(level: Level) -> bool {
    if LEVEL.load(Ordering::Relaxed) == UNREAD
        && let Err(error) = reload()
    {
        // Whoever set the variable wants to hear something.
        LEVEL.store(Level::Info as u8, Ordering::Relaxed);
        write(Level::Warn, format_args!("{error}"));
    }
    LEVEL.load(Ordering::Relaxed) >= level as u8
}

#[cold]
pub fn write(level: Level, message: fmt::Arguments<'_>) {
    os::file::write_stderr(format!("tgrt {}: {message}\n", NAMES[level as usize]).as_bytes());
}

/// Logs a formatted message at a [`Level`].
macro_rules! log {
    ($level:ident, $($message:tt)*) => {
        if $crate::log::enabled($crate::log::Level::$level) {
            $crate::log::write($crate::log::Level::$level, format_args!($($message)*));
        }
    };
}

pub(crate) use log;
