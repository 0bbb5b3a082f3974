//! The one session of a host process, which all of its `DSP` devices share.
//!
//! The driver identifies a session by the host's process id, so it would mistake a second session
//! for the first. For the same reason an old session is always ended, under the lock, before a new
//! one starts.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};

use super::session::Session;
use crate::error::Result;
use crate::os::fastrpc::Ion;
use crate::os::fork::ProcessLocal;
use crate::threads::sync::locked;

static PROCESS: ProcessLocal<Process> = ProcessLocal::new(Process::default);

#[derive(Default)]
struct Process {
    state: Mutex<State>,
    /// Held while a kernel runs. Kernels may keep static variables, so two never run at once.
    execution: Mutex<()>,
    /// The total size of the process's DSP buffers.
    buffer_bytes: AtomicU64,
}

#[derive(Default)]
struct State {
    users: usize,
    session: Option<Arc<Session>>,
}

impl State {
    fn end_session(&mut self) {
        if let Some(session) = self.session.take() {
            session.end();
        }
    }
}

/// One device's use of the session. The session ends when its last user is dropped.
pub struct SessionUser(&'static Process);

impl SessionUser {
    pub fn new() -> Self {
        let process = PROCESS.get();
        locked(&process.state).users += 1;
        Self(process)
    }

    /// Whether this is a forked child's copy, whose session and locks are the parent's.
    pub fn is_inherited(&self) -> bool {
        !std::ptr::eq(self.0, PROCESS.get())
    }

    /// Returns the session, after starting a new one if there is none or it has been lost.
    pub fn session(&self, ion: &Ion) -> Result<Arc<Session>> {
        let mut state = locked(&self.0.state);
        if let Some(session) = state.session.as_ref().filter(|session| session.is_alive()) {
            return Ok(session.clone());
        }
        state.end_session();
        Ok(state.session.insert(Session::start(ion)?).clone())
    }

    /// Ends `session`, unless another has replaced it.
    pub fn abandon(&self, session: &Arc<Session>) {
        let mut state = locked(&self.0.state);
        if state.session.as_ref().is_some_and(|current| Arc::ptr_eq(current, session)) {
            state.end_session();
        }
    }

    /// Adds `size` to the total size of buffers. If that would exceed `limit`, fails with the
    /// current total.
    pub fn reserve_bytes(&self, size: u64, limit: u64) -> Result<(), u64> {
        let grown = |buffer_bytes| Some(buffer_bytes + size).filter(|&total| total <= limit);
        self.0.buffer_bytes.fetch_update(Relaxed, Relaxed, grown).map(drop)
    }

    pub fn release_bytes(&self, size: u64) {
        self.0.buffer_bytes.fetch_sub(size, Relaxed);
    }

    /// Waits until no kernel is running, and keeps others from starting.
    pub fn lock_execution(&self) -> MutexGuard<'static, ()> {
        locked(&self.0.execution)
    }
}

impl Drop for SessionUser {
    fn drop(&mut self) {
        if !self.is_inherited() {
            let mut state = locked(&self.0.state);
            state.users -= 1;
            if state.users == 0 {
                state.end_session();
            }
        }
    }
}
