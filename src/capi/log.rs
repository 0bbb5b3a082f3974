//! The log callback: a logger for the `log` crate that passes each message to a C function.

use std::cell::Cell;
use std::ffi::{c_char, c_void};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use log::{Level, LevelFilter, Log, Metadata, Record};

use super::boundary::boundary;
use super::status::tg_status;
use super::strings::to_c_string;
use crate::error::{Result, bail, error};
use crate::os::fork::ProcessLocal;
use crate::threads::sync::locked;

/// A call failed. The message is the one that `tg_last_error` will return. Timeouts are left out.
pub const TG_LOG_ERROR: u32 = 1;
/// The library worked around a problem, or a compiler printed warnings.
pub const TG_LOG_WARN: u32 = 2;
/// A device was opened, a compiler was found or a source was compiled.
pub const TG_LOG_INFO: u32 = 3;
/// Details for debugging, such as compiler command lines and cache hits.
pub const TG_LOG_DEBUG: u32 = 4;

/// Receives one log message and its `TG_LOG_` level. `message` is UTF-8, may have several lines,
/// and is valid only until the callback returns.
pub type tg_log_callback =
    Option<unsafe extern "C" fn(user: *mut c_void, level: u32, message: *const c_char)>;

/// Passes every log message of `level` or a more severe level to `callback`. The process has one
/// log callback: this call replaces the previous one, and a NULL `callback` removes it (`level` is
/// then ignored). The callback has no effect on what `TGRT_LOG` prints to standard error.
///
/// The callback runs on the thread that logs, which may be one of the library's, and on several
/// threads at once. It must not call libtgrt, which may be holding locks.
///
/// This call waits for the previous callback to return on every thread. After that the previous
/// callback is never called again, so its `user` can be freed. A forked child starts with no
/// callback.
///
/// An unknown `level` is `TG_ERROR_INVALID_ARGUMENT`.
///
/// # Safety
/// `callback` must be safe to call with `user` until it is replaced, and must not unwind.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_set_log_callback(
    level: u32,
    callback: tg_log_callback,
    user: *mut c_void,
) -> tg_status {
    boundary(|| {
        let Some(function) = callback else { return replace(None) };
        let level = match level {
            TG_LOG_ERROR => Level::Error,
            TG_LOG_WARN => Level::Warn,
            TG_LOG_INFO => Level::Info,
            TG_LOG_DEBUG => Level::Debug,
            _ => bail!(InvalidArgument, "unknown log level {level}; pass a TG_LOG_ constant"),
        };
        replace(Some(Callback { level, function, user: user.expose_provenance() }))
    })
}

struct Callback {
    level: Level,
    function: unsafe extern "C" fn(*mut c_void, u32, *const c_char),
    user: usize,
}

/// Each call in progress holds a reference to its callback and not the lock, so a slow callback
/// never blocks another thread's message.
struct CallbackLogger(ProcessLocal<Mutex<Option<Arc<Callback>>>>);

static LOGGER: CallbackLogger = CallbackLogger(ProcessLocal::new(Mutex::default));

thread_local! {
    /// Keeps a callback that calls libtgrt anyway from recursing, or from waiting for itself.
    static IN_CALLBACK: Cell<bool> = const { Cell::new(false) };
}

fn replace(callback: Option<Callback>) -> Result<()> {
    if IN_CALLBACK.get() {
        bail!(InvalidArgument, "a log callback cannot replace itself; do that after it returns");
    }
    let mut current = locked(LOGGER.0.get());
    if !std::ptr::addr_eq(log::logger(), &LOGGER) {
        if callback.is_none() {
            return Ok(());
        }
        // The shared library has its own copy of `log`, so this fails only in a Rust program that
        // links the crate.
        log::set_logger(&LOGGER).map_err(|_| {
            error!(Unsupported, "cannot set a log callback: a Rust logger receives the messages")
        })?;
    }
    log::set_max_level(
        callback.as_ref().map_or(LevelFilter::Off, |new| new.level.to_level_filter()),
    );
    let mut previous = std::mem::replace(&mut *current, callback.map(Arc::new));
    drop(current);
    while let Some(Err(still_running)) = previous.map(Arc::try_unwrap) {
        previous = Some(still_running);
        std::thread::sleep(Duration::from_micros(100));
    }
    Ok(())
}

impl Log for CallbackLogger {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        !IN_CALLBACK.get()
    }

    fn log(&self, record: &Record<'_>) {
        let Some(callback) = locked(self.0.get()).clone() else { return };
        if self.enabled(record.metadata()) && record.level() <= callback.level {
            let message = to_c_string(record.args().to_string());
            let user = std::ptr::with_exposed_provenance_mut(callback.user);
            IN_CALLBACK.set(true);
            // SAFETY: `replace` waits for this reference, so the application still allows the call.
            unsafe { (callback.function)(user, record.level() as u32, message.as_ptr()) };
            IN_CALLBACK.set(false);
        }
    }

    fn flush(&self) {}
}
