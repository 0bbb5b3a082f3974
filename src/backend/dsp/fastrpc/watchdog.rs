//! Stops a kernel that never ends, after its device has been closed.
//!
//! Such a kernel would block the session for every other device. The launching thread is inside the
//! driver and cannot stop it, so closing a device starts a thread that can.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Instant;

use super::session::Session;
use crate::backend::dsp::transport::{CLOSE_GRACE_PERIOD, CLOSE_TIMEOUT};
use crate::os;
use crate::threads::sync::locked;

/// The start time and session of the running launch.
type Running = Mutex<Option<(Instant, Arc<Session>)>>;

#[derive(Default)]
pub struct Watchdog {
    running: Arc<Running>,
    /// Dropping the sender ends the thread.
    thread: Mutex<Option<(Sender<()>, JoinHandle<()>)>>,
}

impl Watchdog {
    /// Runs `launch`. Returns its result, and whether the watchdog stopped it.
    pub fn watch<T>(&self, session: &Arc<Session>, launch: impl FnOnce() -> T) -> (T, bool) {
        *locked(&self.running) = Some((Instant::now(), session.clone()));
        let result = launch();
        (result, locked(&self.running).take().is_none())
    }

    /// Starts the timeout. Called when the device is closed.
    pub fn start(&self) {
        let (closed, running) = (Instant::now(), self.running.clone());
        let (sender, stop_request) = mpsc::channel();
        let wait = move || {
            if stop_request.recv_timeout(CLOSE_TIMEOUT) == Err(RecvTimeoutError::Timeout) {
                let stuck =
                    locked(&running).take_if(|(began, _)| *began < closed + CLOSE_GRACE_PERIOD);
                if let Some((_, session)) = stuck {
                    session.interrupt();
                }
            }
        };
        let spawned = os::thread::with_builder("tgrt-watchdog", |builder| builder.spawn(wait));
        *locked(&self.thread) = spawned.ok().map(|thread| (sender, thread));
    }

    /// Ends the thread, if there is one.
    pub fn stop(&self) {
        if let Some((sender, thread)) = locked(&self.thread).take() {
            drop(sender);
            let _ = thread.join();
        }
    }
}
