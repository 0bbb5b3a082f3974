//! Compiles several sources at once.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use super::{Binary, helpers};
use crate::error::{Error, ErrorKind, Result, catch_panic};
use crate::os;

/// Compiles each of `sources` with `compile`, up to `threads` at a time. If any fails, returns
/// the error of the first failed source in the list, with its index.
pub fn in_parallel(
    sources: &[&[u8]],
    threads: usize,
    compile: impl Fn(&[u8]) -> Result<Binary> + Sync,
) -> Result<Vec<Binary>> {
    if sources.len() > 1 {
        // Even the first compile of a batch should keep a process for the next.
        helpers::mark_used();
    }
    let next = AtomicUsize::new(0);
    let work = || {
        let mut done = Vec::new();
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(source) = sources.get(index) else { return done };
            let result = catch_panic(|| compile(source));
            if result.is_err() {
                next.store(sources.len(), Ordering::Relaxed);
            }
            done.push((index, result));
        }
    };
    let (cancel, (finished, results)) = (Arc::new(AtomicBool::new(false)), mpsc::channel());
    let mut done = std::thread::scope(|scope| {
        for _ in 1..threads.min(sources.len()) {
            let (cancel, finished) = (cancel.clone(), finished.clone());
            let run = move || {
                os::cancel::set(Some(Box::new(move || cancel.load(Ordering::Relaxed))));
                let _ = finished.send(work());
            };
            // These threads only wait for compilers. If a thread cannot start, the rest take its sources.
            let _ =
                os::thread::with_builder("tgrt-compile", |thread| thread.spawn_scoped(scope, run));
        }
        drop(finished);
        let mut done = work();
        let is_cancelled = |result: &Result<_>| {
            result.as_ref().is_err_and(|error| error.kind() == ErrorKind::Cancelled)
        };
        cancel.store(done.iter().any(|(_, result)| is_cancelled(result)), Ordering::Relaxed);
        // The caller's cancel check may only run on the caller's thread, so poll it here.
        loop {
            match results.recv_timeout(Duration::from_millis(20)) {
                Ok(more) => done.extend(more),
                Err(mpsc::RecvTimeoutError::Disconnected) => return done,
                Err(_) => _ = cancel.fetch_or(os::cancel::is_requested(), Ordering::Relaxed),
            }
        }
    });
    done.sort_by_key(|&(index, _)| index);
    let add_index = |index, error: Error| match sources.len() {
        1 => error,
        _ => error.context(format_args!("source {index}")),
    };
    done.into_iter()
        .map(|(index, result)| result.map_err(|error| add_index(index, error)))
        .collect()
}
