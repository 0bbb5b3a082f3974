//! Stopping a kernel that never ends, once its device is closed.
//!
//! It would otherwise keep the session from every other device. Its own thread cannot stop it, being
//! inside the driver.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Instant;

use super::session::Session;
use crate::backend::dsp::transport::{CLOSE_GRACE_PERIOD, CLOSE_TIMEOUT};
use crate::os;
use crate::threads::sync::locked;

/// When the running launch began, and where.
type Running = Mutex<Option<(Instant, Arc<Session>)>>;

#[derive(Default)]
pub struct Watchdog {
    running: Arc<Running>,
    /// Dropping the sender dismisses the thread.
    thread: Mutex<Option<(Sender<()>, JoinHandle<()>)>>,
}

impl Watchdog {
    /// Runs `launch`, and says too whether it was stopped.
    pub fn watch<T>(&self, session: &Arc<Session>, launch: impl FnOnce() -> T) -> (T, bool) {
        *locked(&self.running) = Some((Instant::now(), session.clone()));
        let result = launch();
        (result, locked(&self.running).take().is_none())
    }

    /// Hears that the device has been closed.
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
