//! A long-lived child that shares memory with the host, and a thread that watches over it.
//!
//! Linux sends a child its parent-death signal when the *thread* that started it ends. So that
//! thread is ours, and lives exactly as long as the child.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::{Arc, Mutex, mpsc};
use std::thread::JoinHandle;

use rustix::io::retry_on_intr;
use rustix::process::{Signal, WaitId, WaitIdOptions, WaitOptions, kill_process, waitid};

use super::process::{Child, Exit};
use super::{file, thread};

/// Dropping it kills the child, and waits until that is gone.
pub struct Companion {
    child: Arc<Mutex<Child>>,
    watcher: Option<JoinHandle<()>>,
}

impl Companion {
    /// Has `emulator` run the executable whose bytes are `program`, with `memory` as its standard
    /// input. `on_exit` is told, on another thread, how it ended and what it printed.
    pub fn start(
        emulator: &Path,
        program: &[u8],
        memory: &File,
        on_exit: impl FnOnce(Exit, String) + Send + 'static,
    ) -> io::Result<Self> {
        let (log, image) =
            (file::in_memory(c"tgrt-log")?, file::executable_in_memory(c"tgrt-guest", program)?);
        let inherited: [OwnedFd; 4] =
            [memory.try_clone()?, log.try_clone()?, log.try_clone()?, image].map(Into::into);
        let (emulator, (tell, hear)) = (emulator.to_owned(), mpsc::sync_channel(1));
        let watch = move || match Child::spawn(&emulator, &["/proc/self/fd/3".into()], inherited) {
            Err(refusal) => drop(tell.send(Err(refusal))),
            Ok(child) => {
                let child = Arc::new(Mutex::new(child));
                let _ = tell.send(Ok(child.clone()));
                let exit = wait_for(&child);
                let printed = file::contents(&log).unwrap_or_default();
                on_exit(exit, String::from_utf8_lossy(&printed).trim().into());
            }
        };
        let watcher = thread::with_builder("tgrt-watcher", |builder| builder.spawn(watch))?;
        Ok(Self { child: hear.recv().map_err(io::Error::other)??, watcher: Some(watcher) })
    }

    pub fn kill(&self) {
        // Under the lock, so that its id cannot be reaped and given to another meanwhile.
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
    child.lock().ok().and_then(|mut child| child.reap(WaitOptions::NOHANG)).unwrap_or(Exit::Unknown)
}

impl Drop for Companion {
    fn drop(&mut self) {
        self.kill();
        let _ = self.watcher.take().map(JoinHandle::join);
    }
}
