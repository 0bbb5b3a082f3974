//! All of the machine's objects, behind one lock.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use crate::abi::Handle;
use crate::block::AddressSpace;
use crate::context::{Context, DEVICES};
use crate::event::Event;
use crate::graph::{Executable, Graph};
use crate::module::{Function, Module};
use crate::random::Random;
use crate::refuse;
use crate::reservation::Physical;
use crate::scheduler::Scheduler;
use crate::settings::SETTINGS;
use crate::status::{INVALID_HANDLE, NOT_INITIALIZED, Result};
use crate::stream::Stream;

/// Selects which vendor's contract applies, where the two differ.
#[derive(Clone, Copy, PartialEq)]
pub enum Vendor {
    /// NVIDIA's driver API.
    Cuda,
    /// AMD's runtime API.
    Hip,
}

/// The state of one stand-in driver.
pub struct Machine {
    pub vendor: Vendor,
    pub random: Random,
    pub scheduler: Scheduler,
    /// Shared with running kernels, so that they need no lock to reach memory.
    pub address_space: Arc<AddressSpace>,
    pub contexts: BTreeMap<Handle, Context>,
    pub streams: Table<Stream>,
    pub events: Table<Event>,
    pub modules: Table<Arc<Module>>,
    pub functions: Table<Function>,
    pub graphs: Table<Graph>,
    pub executables: Table<Executable>,
    pub physical: Table<Physical>,
    /// The stream that is being captured.
    pub capturing: Option<Handle>,
    last_handle: usize,
}

pub type Guard = MutexGuard<'static, Machine>;

/// The live objects of one kind.
pub struct Table<T> {
    pub kind: &'static str,
    pub live: BTreeMap<Handle, T>,
}

impl<T> Table<T> {
    fn new(kind: &'static str) -> Self {
        Self { kind, live: BTreeMap::new() }
    }

    pub fn get(&mut self, handle: Handle) -> Result<&mut T> {
        let kind = self.kind;
        let stale = || refuse(INVALID_HANDLE, format_args!("{handle} is not a live {kind}"));
        self.live.get_mut(&handle).ok_or_else(stale)
    }

    pub fn remove(&mut self, handle: Handle) -> Result {
        self.get(handle)?;
        self.live.remove(&handle);
        Ok(())
    }
}

impl Machine {
    fn new(vendor: Vendor) -> Self {
        // The ranges differ so that one driver's addresses and handles mean nothing to the other.
        let range = 1 + vendor as usize;
        Self {
            vendor,
            random: Random(SETTINGS.seed),
            scheduler: Scheduler::default(),
            address_space: Arc::new(AddressSpace::starting_at((range as u64) << 52)),
            contexts: (0..DEVICES).map(|device| Context::primary(device, vendor)).collect(),
            streams: Table::new("stream"),
            events: Table::new("event"),
            modules: Table::new("module"),
            functions: Table::new("function"),
            graphs: Table::new("graph"),
            executables: Table::new("executable graph"),
            physical: Table::new("physical allocation"),
            capturing: None,
            last_handle: range << 50,
        }
    }

    pub fn new_handle(&mut self) -> Handle {
        self.last_handle += 16;
        Handle(self.last_handle)
    }
}

static MACHINE: OnceLock<Mutex<Machine>> = OnceLock::new();
static FORKED: AtomicBool = AtomicBool::new(false);
static SHUT_DOWN: AtomicBool = AtomicBool::new(false);

/// Creates the machine, unless it exists already.
pub fn initialize(vendor: Vendor) {
    extern "C" fn shut_down() {
        SHUT_DOWN.store(true, Ordering::Relaxed);
    }
    MACHINE.get_or_init(|| {
        if vendor == Vendor::Hip {
            // SAFETY: the library is never unloaded.
            unsafe { libc::atexit(shut_down) };
        }
        crate::system::watch_process();
        Mutex::new(Machine::new(vendor))
    });
}

#[cfg(unix)]
pub extern "C" fn note_fork() {
    FORKED.store(true, Ordering::Relaxed);
}

pub fn forked() -> bool {
    FORKED.load(Ordering::Relaxed)
}

/// Whether the process's exit has reached the handler in which the HIP runtime shuts down.
pub fn is_shut_down() -> bool {
    SHUT_DOWN.load(Ordering::Relaxed)
}

pub fn lock_if_initialized() -> Option<Guard> {
    MACHINE.get().map(|machine| machine.lock().unwrap())
}

/// Windows ends a process's other threads before its DLLs' exit handlers run, so a thread that
/// holds the lock then never releases it.
pub fn lock_at_exit() -> Option<Guard> {
    if cfg!(windows) { MACHINE.get()?.try_lock().ok() } else { lock_if_initialized() }
}

pub fn lock() -> Result<Guard> {
    lock_if_initialized()
        .ok_or_else(|| refuse(NOT_INITIALIZED, "the driver has not been initialised"))
}
