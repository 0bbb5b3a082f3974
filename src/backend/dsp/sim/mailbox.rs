//! Passes requests and replies between the host and the guest, through the first bytes of the
//! arena.
//!
//! Each side spins briefly before it sleeps on a futex, so back-to-back launches need no wake-up. A
//! faulty kernel can overwrite the mailbox, so the host never uses a value from it as a host
//! address or length.

use std::ops::Range;
use std::path::Path;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use super::arena::Arena;
use crate::backend::dsp::call::{Call, MAX_REQUEST_WORDS};
use crate::backend::dsp::hexagon::{self, IMPORTS};
use crate::backend::dsp::transport::OUT_OF_STACK;
use crate::error::{Error, Result, bail, error};
use crate::os::emulator::EmulatorProcess;
use crate::os::futex;
use crate::os::process::{Exit, Fault};
use crate::threads::sync::{assert_may_block, locked};

const SPIN: Duration = Duration::from_micros(100);
/// How often a sleeping host wakes to check whether it should stop qemu.
const POLL_INTERVAL: Duration = Duration::from_millis(250);
const START_TIMEOUT: Duration = Duration::from_secs(60);

/// `struct mailbox` of `guest.c`.
#[repr(C)]
struct Mailbox {
    /// The sequence numbers of the last request and the last reply. The guest replies 1 when it has
    /// started.
    request_number: AtomicU32,
    reply_number: AtomicU32,
    guest_asleep: AtomicU32,
    host_asleep: AtomicU32,
    /// The process id of the application.
    host_id: AtomicU32,
    imports: [AtomicU32; IMPORTS.len()],
    new_code_start: AtomicU32,
    new_code_size: AtomicU32,
    entry: AtomicU32,
    status: AtomicU32,
    request_size: AtomicU32,
    instructions: AtomicU64,
    request: [AtomicU32; MAX_REQUEST_WORDS],
}

impl Mailbox {
    fn of(arena: &Arena) -> &Self {
        // SAFETY: the arena reserves its start for this, and any bytes are a value of it.
        unsafe { arena.start().cast().as_ref() }
    }
}

/// A shared object in the arena.
pub struct Code {
    pub range: Range<u32>,
    pub entry: u32,
    /// Whether the guest must remap the range first. Until it does, qemu may run stale translations
    /// of code that was there before.
    pub is_new: AtomicBool,
}

/// A running qemu.
pub struct Guest {
    pub imports: [(&'static str, u32); IMPORTS.len()],
    sender: Mutex<Sender>,
    instructions: AtomicU64,
    /// The reason that qemu has ended, once it has.
    end: Arc<OnceLock<Error>>,
    process: EmulatorProcess,
    arena: Arc<Arena>,
}

/// The last request's sequence number, and a reusable buffer for encoding requests.
struct Sender {
    number: u32,
    request: Vec<u32>,
}

impl Guest {
    pub fn start(qemu: &Path, program: &[u8], arena: &Arc<Arena>) -> Result<Self> {
        let (mailbox, end) = (Mailbox::of(arena), Arc::new(OnceLock::new()));
        mailbox.host_id.store(std::process::id(), SeqCst);
        mailbox.reply_number.store(0, SeqCst);
        mailbox.request_number.store(1, SeqCst);
        let (shared, exit_error) = (arena.clone(), end.clone());
        let on_exit = move |exit, output: String| {
            exit_error.get_or_init(|| fault(exit, &output));
            // Wake a waiting host thread. Flipping the top bit changes the futex word without
            // making it look like a reply.
            Mailbox::of(&shared).reply_number.fetch_xor(1 << 31, SeqCst);
            futex::wake_shared(&Mailbox::of(&shared).reply_number);
        };
        let process = EmulatorProcess::start(qemu, program, arena.file(), on_exit)
            .map_err(|cause| error!(Unavailable, "cannot run {}: {cause}", qemu.display()))?;
        let mut guest = Self {
            imports: IMPORTS.map(|name| (name, 0)),
            sender: Mutex::new(Sender { number: 1, request: Vec::new() }),
            instructions: AtomicU64::new(0),
            end,
            process,
            arena: arena.clone(),
        };
        let is_late = |started: Instant| started.elapsed() > START_TIMEOUT;
        guest
            .wait_for_reply(1, is_late, "it hangs")
            .map_err(|cause| error!(Unavailable, "{} does not start: {cause}", qemu.display()))?;
        for ((_, address), published) in guest.imports.iter_mut().zip(&mailbox.imports) {
            *address = published.load(Relaxed);
        }
        Ok(guest)
    }

    pub fn instructions(&self) -> u64 {
        self.instructions.load(Relaxed)
    }

    /// Runs `call` and waits for it. `should_stop` is polled with the call's start time, and qemu
    /// is killed if it returns true.
    pub fn invoke(
        &self,
        code: &Code,
        call: &Call<'_>,
        should_stop: impl Fn(Instant) -> bool,
    ) -> Result<()> {
        assert_may_block();
        let (mailbox, mut sender) = (Mailbox::of(&self.arena), locked(&self.sender));
        call.encode(&[], &mut sender.request);
        mailbox
            .request
            .iter()
            .zip(&sender.request)
            .for_each(|(word, &value)| word.store(value, Relaxed));
        mailbox.request_size.store(size_of_val(&sender.request[..]) as u32, Relaxed);
        let new_size = if code.is_new.swap(false, Relaxed) { code.range.len() } else { 0 };
        mailbox.new_code_start.store(code.range.start, Relaxed);
        mailbox.new_code_size.store(new_size as u32, Relaxed);
        mailbox.entry.store(code.entry, Relaxed);
        sender.number = sender.number.wrapping_add(1);
        mailbox.request_number.store(sender.number, SeqCst);
        if mailbox.guest_asleep.load(SeqCst) != 0 {
            futex::wake_shared(&mailbox.request_number);
        }
        self.wait_for_reply(
            sender.number,
            should_stop,
            "it was still running 3 s after its device was closed",
        )?;
        self.instructions.fetch_add(mailbox.instructions.load(Relaxed), Relaxed);
        match mailbox.status.load(Relaxed) {
            0 => Ok(()),
            hexagon::STACK_OVERFLOW => {
                bail!(DeviceFault, "{OUT_OF_STACK}, and open the device again to restart qemu")
            }
            status => bail!(Internal, "the dispatcher refused the call with status {status}"),
        }
    }

    fn wait_for_reply(
        &self,
        number: u32,
        should_stop: impl Fn(Instant) -> bool,
        reason: &str,
    ) -> Result<()> {
        let (mailbox, started) = (Mailbox::of(&self.arena), Instant::now());
        loop {
            let reply_number = mailbox.reply_number.load(SeqCst);
            if reply_number == number {
                mailbox.host_asleep.store(0, Relaxed);
                return Ok(());
            } else if let Some(end) = self.end.get() {
                return Err(end.clone());
            } else if started.elapsed() < SPIN {
                // Yield rather than spin, because qemu is often waiting for this core.
                std::thread::yield_now();
                continue;
            }
            if should_stop(started) {
                self.end.get_or_init(|| error!(Cancelled, "qemu was stopped, as {reason}"));
                self.process.kill();
                continue;
            }
            mailbox.host_asleep.store(1, SeqCst);
            futex::wait_shared(&mailbox.reply_number, reply_number, POLL_INTERVAL);
        }
    }
}

fn fault(exit: Exit, output: &str) -> Error {
    let cause = match exit.fault() {
        Some(Fault::BadAddress) => "a kernel touched memory that it does not have: ",
        Some(Fault::MisalignedAddress) => "a kernel used a misaligned address: ",
        Some(Fault::BadInstruction) => "a kernel trapped, or is for a newer Hexagon: ",
        None => "",
    };
    let last_line = output.lines().last().map(|line| format!(" ({line})")).unwrap_or_default();
    error!(DeviceFault, "{cause}qemu {exit}{last_line}; open the device again")
}
