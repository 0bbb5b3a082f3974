//! `DSP:SIM`: a long-lived qemu process whose guest memory is shared with the host.
//!
//! `arena` is that memory, `loader` links a shared object into it, `mailbox` carries requests and
//! replies, and `guest.c` is the program that qemu runs. qemu starts when the first kernel is
//! loaded.

pub mod arena;
pub mod loader;
mod mailbox;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use arena::{Arena, Region};
use mailbox::{Code, Guest};
use once_cell::sync::OnceCell;

use super::call::Call;
use super::transport::{ALIGNMENT, CLOSE_GRACE_PERIOD, CLOSE_TIMEOUT, Library, Transport};
use crate::backend::dsp::hexagon;
use crate::backend::{DeviceInfo, Memory, Meter};
use crate::error::{Result, error};
use crate::os::process;
use crate::settings;

const GUEST: &str = include_str!("guest.c");

fn find_qemu() -> Result<PathBuf> {
    if let Some(name) = settings::QEMU_HEXAGON.get() {
        return process::find_program(&name).ok_or_else(|| {
            error!(Unavailable, "TGRT_QEMU_HEXAGON is {name:?}, but there is no such program")
        });
    }
    let names = ["qemu-hexagon", "qemu-hexagon-static"];
    names.iter().find_map(|name| process::find_program(name.as_ref())).ok_or_else(|| {
        error!(
            Unavailable,
            "qemu-hexagon was not found on PATH; install qemu-user, or set TGRT_QEMU_HEXAGON"
        )
    })
}

pub fn is_present() -> bool {
    find_qemu().is_ok()
}

pub(super) fn open() -> Result<Arc<dyn Transport>> {
    Ok(Arc::new(Simulator {
        qemu: find_qemu()?,
        guest: OnceCell::new(),
        arena: Arc::new(Arena::new()?),
        closed_at: OnceLock::new(),
    }))
}

struct Simulator {
    qemu: PathBuf,
    guest: OnceCell<Guest>,
    arena: Arc<Arena>,
    closed_at: OnceLock<Instant>,
}

impl Simulator {
    fn guest(&self) -> Result<&Guest> {
        let start = || Guest::start(&self.qemu, &hexagon::program(GUEST)?, &self.arena);
        self.guest.get_or_try_init(start)
    }
}

impl Transport for Simulator {
    fn describe(&self, info: &mut DeviceInfo) {
        info.name = "DSP:SIM".into();
        info.description = "Hexagon with HVX, emulated by qemu".into();
        (info.memory_size, info.max_buffer_size) = (arena::CAPACITY as u64, arena::CAPACITY as u64);
        info.simulated = true;
    }

    fn allocate(self: Arc<Self>, size: usize) -> Result<Box<dyn Memory>> {
        Ok(Box::new(self.arena.allocate(size, ALIGNMENT)?))
    }

    fn load(self: Arc<Self>, shared_object: &[u8]) -> Result<Arc<dyn Library>> {
        let (region, entry) = loader::load(&self.arena, shared_object, &self.guest()?.imports)?;
        let code = Code { range: region.guest_range(), entry, is_new: true.into() };
        Ok(Arc::new(LoadedLibrary { code, _region: region, simulator: self }))
    }

    fn meter(&self) -> Meter {
        let instructions = self.guest.get().map_or(0, Guest::instructions);
        Meter { instructions: Some(instructions), nanoseconds: None }
    }

    fn close(&self) {
        self.closed_at.get_or_init(Instant::now);
    }
}

struct LoadedLibrary {
    code: Code,
    _region: Region,
    simulator: Arc<Simulator>,
}

impl Library for LoadedLibrary {
    fn invoke(&self, call: &Call<'_>) -> Result<()> {
        let should_stop = |started| {
            let closed_at = self.simulator.closed_at.get();
            closed_at.is_some_and(|&closed_at| {
                started < closed_at + CLOSE_GRACE_PERIOD && closed_at.elapsed() > CLOSE_TIMEOUT
            })
        };
        self.simulator.guest()?.invoke(&self.code, call, should_stop)
    }
}
