//! Records what ran and when, in the JSON trace format that Perfetto opens.
//!
//! Events are buffered, and each flush rewrites the closing bracket, so the file is valid JSON even
//! if the process is killed. While tracing is off, its only cost is reading one flag per batch.

use std::cell::RefCell;
use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use crate::compile::Binary;
use crate::error::{Error, Result};
use crate::log::log;
use crate::os::{
    self,
    fork::{self, ProcessLocal},
};
use crate::settings;
use crate::threads::sync::locked;

const FLUSH_BYTES: usize = 256 << 10;
const CLOSING_BRACKET: &[u8] = b"\n]}\n";

static ENABLED: AtomicBool = AtomicBool::new(false);
static TRACE: ProcessLocal<Mutex<Option<Trace>>> = ProcessLocal::new(Mutex::default);

struct Trace {
    id: u64,
    file: File,
    path: PathBuf,
    process: u32,
    started: Instant,
    track_count: u32,
    /// The offset of the closing bracket, which is where `pending` will be written.
    end_offset: u64,
    pending: Vec<u8>,
}

#[inline(always)]
pub fn is_on() -> bool {
    ENABLED.load(Ordering::Relaxed)
}

/// Starts the trace that `TGRT_TRACE` asks for, unless one is running.
pub fn start() -> Result<()> {
    // A forked child must not write over its parent's trace.
    let is_parents_file = fork::generation() > 0
        && settings::TRACE.get().is_some_and(|name| with_process_id(&name) == name);
    let is_running = locked(TRACE.get()).is_some();
    ENABLED.store(is_running, Ordering::Relaxed);
    if is_running || is_parents_file { Ok(()) } else { reload() }
}

/// Finishes the running trace, and starts the one that `TGRT_TRACE` asks for.
pub fn reload() -> Result<()> {
    let mut trace = locked(TRACE.get());
    trace.as_mut().map_or(Ok(()), Trace::flush)?;
    *trace = settings::TRACE
        .get()
        .map(|name| Trace::create(with_process_id(&name).into()))
        .transpose()?;
    ENABLED.store(trace.is_some(), Ordering::Relaxed);
    Ok(())
}

/// Replaces each `%p` with the process id, so that several processes can trace at once.
fn with_process_id(name: &std::ffi::OsStr) -> std::ffi::OsString {
    let (mut rest, mut expanded) = (name.as_encoded_bytes(), Vec::new());
    while let Some(at) = rest.windows(2).position(|pair| pair == b"%p") {
        expanded.extend([&rest[..at], std::process::id().to_string().as_bytes()].concat());
        rest = &rest[at + 2..];
    }
    os::text::from_bytes(&[&expanded, rest].concat()).into()
}

/// Writes the buffered events to the file.
pub fn flush() {
    if is_on() {
        with_trace(Trace::flush);
    }
}

/// Flushes the trace, and stops it so that the exit cannot kill a worker partway through a write.
extern "C" fn finish_at_exit() {
    // A thread that the system has stopped would never release the lock.
    if fork::is_terminating() && TRACE.get().try_lock().is_err() {
        return;
    }
    let mut running = locked(TRACE.get());
    if let Some(Err(error)) = running.take().map(|mut trace| trace.flush()) {
        log!(Warn, "{error}");
    }
}

/// Calls `work` on the running trace. An error stops the trace, but does not fail the traced work.
fn with_trace(work: impl FnOnce(&mut Trace) -> Result<()>) {
    let mut trace = locked(TRACE.get());
    if let Some(Err(error)) = trace.as_mut().map(work) {
        log!(Warn, "{error}; the trace ends here");
        *trace = None;
        ENABLED.store(false, Ordering::Relaxed);
    }
}

fn quoted(text: &str) -> serde_json::Value {
    text.into()
}

impl Trace {
    fn create(path: PathBuf) -> Result<Self> {
        static FLUSHES_AT_EXIT: AtomicBool = AtomicBool::new(false);
        if !FLUSHES_AT_EXIT.swap(true, Ordering::Relaxed) {
            fork::at_exit(finish_at_exit);
        }
        let file = os::file::create(&path).map_err(|cause| {
            Error::os(format_args!("TGRT_TRACE: cannot create {}", os::text::quoted(&path)), cause)
        })?;
        let process = std::process::id();
        let opening = format!(
            r#"{{"displayTimeUnit":"ns","traceEvents":[{}{{"ph":"M","pid":{process},"name":"process_name","args":{{"name":"libtgrt"}}}}"#,
            '\n'
        );
        let mut trace = Self {
            id: super::unique_ids(1),
            file,
            path,
            process,
            started: Instant::now(),
            track_count: 0,
            end_offset: 0,
            pending: opening.into(),
        };
        trace.flush().map(|()| trace)
    }

    fn flush(&mut self) -> Result<()> {
        let (start, length) = (self.end_offset, self.pending.len() as u64);
        self.pending.extend(CLOSING_BRACKET);
        let written = os::file::write_at(&self.file, &self.pending, start);
        self.pending.clear();
        if let Err(cause) = written {
            // Restore the closing bracket, so that the earlier events can still be opened.
            let end = start + CLOSING_BRACKET.len() as u64;
            let _ = os::file::write_at(&self.file, CLOSING_BRACKET, start)
                .and_then(|()| self.file.set_len(end));
            return Err(Error::os(
                format_args!("TGRT_TRACE: cannot write {}", os::text::quoted(&self.path)),
                cause,
            ));
        }
        self.end_offset += length;
        Ok(())
    }

    fn event(&mut self, track: u32, fields: std::fmt::Arguments<'_>) -> Result<()> {
        let _ = write!(self.pending, ",\n{{\"pid\":{},\"tid\":{track},{fields}}}", self.process);
        if self.pending.len() >= FLUSH_BYTES { self.flush() } else { Ok(()) }
    }
}

/// One row of a trace: a queue, or a thread that compiles.
pub struct Track {
    label: Arc<str>,
    /// The id of the last trace that this track's label was written to, and its number in that
    /// trace.
    registration: Option<(u64, u32)>,
}

impl Track {
    pub fn new(label: Arc<str>) -> Self {
        Self { label, registration: None }
    }

    fn span(
        &mut self,
        started: Instant,
        ended: Instant,
        category: &str,
        name: &str,
        args: std::fmt::Arguments<'_>,
    ) {
        with_trace(|trace| {
            let number = match self.registration {
                Some((id, number)) if id == trace.id => number,
                _ => {
                    trace.track_count += 1;
                    self.registration = Some((trace.id, trace.track_count));
                    trace.event(
                        trace.track_count,
                        format_args!(
                            r#""ph":"M","name":"thread_name","args":{{"name":{}}}"#,
                            quoted(&self.label)
                        ),
                    )?;
                    trace.track_count
                }
            };
            // Format the times with integer arithmetic, because the application may have enabled
            // floating-point traps.
            let (at, length) = ((started - trace.started).as_nanos(), (ended - started).as_nanos());
            let times = format_args!(
                r#""ts":{}.{:03},"dur":{}.{:03}"#,
                at / 1000,
                at % 1000,
                length / 1000,
                length % 1000
            );
            let name = quoted(name);
            let fields = format_args!(
                r#""ph":"X",{times},"cat":"{category}","name":{name},"args":{{{args}}}"#
            );
            trace.event(number, fields)
        });
    }

    /// Records a kernel that has just finished.
    pub fn kernel(&mut self, started: Instant, name: &str, groups: [u32; 3]) {
        self.span(started, Instant::now(), "kernel", name, format_args!(r#""groups":{groups:?}"#));
    }

    /// Records a copy or a fill that has just finished.
    pub fn transfer(&mut self, started: Instant, name: &str, bytes: usize) {
        let ended = Instant::now();
        let rate = bytes as u128 * 1000 / (ended - started).as_nanos().max(1);
        let args = format_args!(r#""bytes":{bytes},"GB/s":{}.{:03}"#, rate / 1000, rate % 1000);
        self.span(started, ended, "transfer", name, args);
    }
}

/// Calls `compile`, and records it on this thread's track.
pub fn compiling(compile: impl FnOnce() -> Result<Binary>) -> Result<Binary> {
    thread_local! {
        static TRACK: RefCell<Track> = RefCell::new(Track::new("compiles".into()));
    }
    let started = is_on().then(Instant::now);
    let result = compile();
    if let Some(started) = started {
        let entries = result.as_ref().map_or(&[][..], Binary::entries);
        let name = match entries {
            [] => "compile".into(),
            [only] => format!("compile {}", only.name),
            [first, ..] => format!("compile {}, ...", first.name),
        };
        let args = format_args!(r#""entries":{},"ok":{}"#, entries.len(), result.is_ok());
        let _ = TRACK.try_with(|track| {
            track.borrow_mut().span(started, Instant::now(), "compile", &name, args)
        });
    }
    result
}
