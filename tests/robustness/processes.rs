//! Inspects the processes that the library starts.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::process::{Pid, getpid};

use crate::sandbox::listing;

/// A process's state letter and its parent's id, if the process exists.
fn status(process: Pid) -> Option<(char, i32)> {
    let text = fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
    let mut fields = text.rsplit_once(')')?.1.split_whitespace();
    Some((fields.next()?.parse().ok()?, fields.next()?.parse().ok()?))
}

pub fn state_of(process: Pid) -> Option<char> {
    status(process).map(|(state, _)| state)
}

/// Includes zombies.
pub fn children_of(parent: Pid) -> Vec<Pid> {
    let number = |path: &Path| Pid::from_raw(path.file_name()?.to_str()?.parse().ok()?);
    let all = listing("/proc").into_iter().filter_map(|path| number(&path));
    all.filter(|&id| status(id).is_some_and(|(_, found)| found == parent.as_raw_pid())).collect()
}

pub fn children() -> Vec<Pid> {
    children_of(getpid())
}

/// Makes this process the parent of its orphaned descendants, so that [`children`] lists them.
pub fn adopt_orphans() {
    // This fails under an emulator, where only direct children are listed.
    let _ = rustix::process::set_child_subreaper(Some(getpid()));
}

pub fn ignore_children() {
    // SAFETY: no handler is involved.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_IGN) };
}

#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(60));
        std::thread::sleep(Duration::from_millis(5));
    }
}
