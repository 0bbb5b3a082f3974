//! An emulator process that shares memory with the host, and the thread that waits for its exit.
//!
//! Linux sends a child its parent-death signal when the *thread* that started it ends. So the
//! library starts the child from a thread of its own, which lives exactly as long as the child.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::{Arc, Mutex, mpsc};
use std::thread::JoinHandle;

use rustix::io::retry_on_intr;
use rustix::process::{Signal, WaitId, WaitIdOptions, kill_process, waitid};

use super::child::{Child, Command};
use super::{file, thread};
use crate::os::outcome::Exit;

/// Dropping it kills the process and waits for its exit.
pub struct EmulatorProcess {
    child: Arc<Mutex<Child>>,
    watcher: Option<JoinHandle<()>>,
}

impl EmulatorProcess {
    /// Makes `emulator` run the executable whose bytes are `program`, with `memory` as its standard
    /// input. `on_exit` is called on another thread, with the exit status and the printed output.
    pub fn start(
        emulator: &Path,
        program: &[u8],
        memory: &File,
        on_exit: impl FnOnce(Exit, String) + Send + 'static,
    ) -> io::Result<Self> {
        let (emulator, memory) = (emulator.to_owned(), memory.try_clone()?);
        let log = file::in_memory(c"tgrt-log")?;
        let image = file::executable_in_memory(c"tgrt-guest", program)?;
        let (sender, started) = mpsc::sync_channel(1);
        let watch = move || {
            let descriptors = [&memory, &log, &log, &image].map(AsFd::as_fd);
            let spawned = Command::new(&emulator, &["/proc/self/fd/3".into()], descriptors).spawn();
            drop((memory, image));
            let child = match spawned {
                Ok(child) => Arc::new(Mutex::new(child)),
                Err(cause) => return drop(sender.send(Err(cause))),
            };
            let _ = sender.send(Ok(child.clone()));
            let exit = wait_for(&child);
            let printed = file::contents(&log).unwrap_or_default();
            on_exit(exit, String::from_utf8_lossy(&printed).trim().into());
        };
        let watcher = thread::with_builder("tgrt-watcher", |builder| builder.spawn(watch))?;
        Ok(Self { child: started.recv().map_err(io::Error::other)??, watcher: Some(watcher) })
    }

    pub fn kill(&self) {
        // The lock keeps the process from being reaped, and its id reused, meanwhile.
        if let Ok(child) = self.child.lock()
            && let Some(id) = child.id()
        {
            let _ = kill_process(id, Signal::KILL);
        }
    }
}

fn wait_for(child: &Mutex<Child>) -> Exit {
    if let Some(id) = child.lock().ok().and_then(|child| child.id()) {
        let _ = retry_on_intr(|| {
            waitid(WaitId::Pid(id), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT)
        });
    }
    child.lock().ok().and_then(|mut child| child.try_wait()).unwrap_or(Exit::Unknown)
}

impl Drop for EmulatorProcess {
    fn drop(&mut self) {
        self.kill();
        let _ = self.watcher.take().map(JoinHandle::join);
    }
}
