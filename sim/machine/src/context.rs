//! Devices and contexts. A HIP device is a primary context that is always retained.

use std::cell::Cell;
use std::sync::Arc;

use crate::abi::Handle;
use crate::settings::SETTINGS;
use crate::state::{Guard, Machine, Vendor, lock};
use crate::status::*;
use crate::{leaks, refuse, require, scheduler};

/// How many devices there are.
pub const DEVICES: i32 = 2;

thread_local! {
    static CURRENT: Cell<Handle> = const { Cell::new(Handle::NULL) };
}

pub(crate) struct Context {
    pub device: i32,
    /// The reference count. It is zero once the context is destroyed.
    references: u32,
    /// The status of the first kernel fault. Later calls on the context fail with it.
    pub fault: Option<Status>,
    /// The contexts whose memory this one can reach.
    pub peers: Vec<Handle>,
    /// For a created context: the context below it on its thread's stack.
    below: Handle,
}

impl Context {
    pub fn primary(device: i32, vendor: Vendor) -> (Handle, Self) {
        (primary(device), Self::new(device, (vendor == Vendor::Hip).into(), Handle::NULL))
    }

    fn new(device: i32, references: u32, below: Handle) -> Self {
        Self { device, references, fault: None, peers: Vec::new(), below }
    }

    pub fn is_live(&self) -> bool {
        self.references > 0
    }
}

impl Machine {
    pub(crate) fn context(&mut self, handle: Handle) -> Result<&mut Context> {
        let unknown = || refuse(INVALID_CONTEXT, format_args!("{handle} is not a context"));
        let context = self.contexts.get_mut(&handle).ok_or_else(unknown)?;
        require!(context.is_live(), CONTEXT_IS_DESTROYED, "context {handle} is destroyed");
        Ok(context)
    }

    /// Fails with the context's fault, if it has had one.
    pub(crate) fn require_no_fault(&mut self, context: Handle) -> Result<Handle> {
        self.context(context)?.fault.map_or(Ok(context), Err)
    }

    /// The calling thread's context, which may have faulted.
    pub(crate) fn current_even_if_faulted(&mut self) -> Result<Handle> {
        let handle = match (CURRENT.get(), self.vendor) {
            (Handle::NULL, Vendor::Hip) => primary(0),
            (handle, _) => handle,
        };
        require!(handle != Handle::NULL, INVALID_CONTEXT, "this thread has no current context");
        self.context(handle).map(|_| handle)
    }

    /// Returns the calling thread's context, or that context's fault if it has one.
    pub(crate) fn current(&mut self) -> Result<Handle> {
        self.current_even_if_faulted().and_then(|context| self.require_no_fault(context))
    }

    /// Checks that `owner` is current, for a call where both CUDA and HIP require that.
    pub(crate) fn require_current(&mut self, owner: Handle) -> Result {
        let current = self.current_even_if_faulted()?;
        require!(
            current == owner,
            INVALID_CONTEXT,
            "context {current} is current, but the call needs {owner}"
        );
        self.require_no_fault(owner).map(drop)
    }

    /// Checks a call on an object of `owner`. CUDA requires that context to be current, and HIP
    /// does not.
    pub(crate) fn require_owner(&mut self, owner: Handle) -> Result {
        match self.vendor {
            Vendor::Cuda => self.require_current(owner),
            Vendor::Hip => self.require_no_fault(owner).map(drop),
        }
    }

    /// Checks a call on an object of `owner` that needs some context to be current, but not
    /// necessarily `owner`.
    pub(crate) fn require_any_context(&mut self, owner: Handle) -> Result {
        self.current_even_if_faulted()?;
        self.require_no_fault(owner).map(drop)
    }
}

/// The primary context of a device, retained or not.
pub const fn primary(device: i32) -> Handle {
    Handle(0x100 + 0x10 * device as usize)
}

/// Returns the device of a primary context, or device 0 for a null handle.
pub fn device_of_primary(context: Handle) -> i32 {
    (context == primary(1)).into()
}

/// Fails if the driver has not been initialised.
pub fn check_initialized() -> Result {
    lock().map(drop)
}

/// Fails unless `device` exists. That failure is not reported as a violation.
pub fn check_device(device: i32) -> Result {
    check_initialized()?;
    if (0..DEVICES).contains(&device) { Ok(()) } else { Err(INVALID_DEVICE) }
}

/// The calling thread's context, unchecked.
#[inline]
pub fn current() -> Handle {
    CURRENT.get()
}

/// Binds a context to the calling thread, unchecked.
#[inline]
pub fn bind(context: Handle) {
    CURRENT.set(context);
}

/// Replaces the top of the calling thread's stack of contexts, or pops it for null.
pub fn set_current(context: Handle) -> Result {
    let mut machine = lock()?;
    if context == Handle::NULL {
        bind(machine.contexts.get(&current()).map_or(Handle::NULL, |top| top.below));
    } else {
        machine.context(context)?;
        bind(context);
    }
    Ok(())
}

/// Retains a primary context, without making it current.
pub fn retain(device: i32) -> Result<Handle> {
    check_device(device)?;
    lock()?.contexts.entry(primary(device)).and_modify(|context| context.references += 1);
    Ok(primary(device))
}

/// Releases a primary context. The last release resets it.
pub fn release(device: i32) -> Result {
    check_device(device)?;
    let (machine, handle) = (lock()?, primary(device));
    require!(
        machine.contexts[&handle].is_live(),
        INVALID_CONTEXT,
        "the primary context is not retained"
    );
    if machine.contexts[&handle].references == 1 {
        // Report leaks now, because the reset destroys the objects before the report at exit.
        leaks::report_context(&machine, handle);
    }
    drop_reference(machine, handle)
}

/// Whether anyone has retained the device's primary context.
pub fn is_active(device: i32) -> Result<bool> {
    check_device(device)?;
    Ok(lock()?.contexts[&primary(device)].is_live())
}

/// Waits for all of the current context's streams. No capture mode allows that during a capture.
pub fn synchronize() -> Result {
    let mut machine = lock()?;
    let context = machine.current()?;
    require!(machine.capturing.is_none(), CAPTURE_UNSUPPORTED, "a stream is being captured");
    scheduler::wait_for_jobs(machine, |job| job.context == context)
        .require_no_fault(context)
        .map(drop)
}

/// Makes a context and pushes it onto the calling thread's stack.
pub fn create(device: i32) -> Result<Handle> {
    check_device(device)?;
    let mut machine = lock()?;
    let handle = machine.new_handle();
    machine.contexts.insert(handle, Context::new(device, 1, CURRENT.replace(handle)));
    Ok(handle)
}

/// Destroys a created context with all that it holds, and pops it if it is current.
pub fn destroy(handle: Handle) -> Result {
    let mut machine = lock()?;
    let &mut Context { device, below, .. } = machine.context(handle)?;
    require!(handle != primary(device), INVALID_CONTEXT, "a primary context must be released");
    if current() == handle {
        bind(below);
    }
    drop_reference(machine, handle)
}

/// Decrements the reference count. At zero, destroys every object of the context.
fn drop_reference(mut machine: Guard, handle: Handle) -> Result {
    if machine.context(handle)?.references == 1 {
        machine = scheduler::report_and_wait_for_users(machine, "the context", |job| {
            job.context == handle
        });
    }
    let context = machine.context(handle)?;
    context.references -= 1;
    if context.is_live() {
        return Ok(());
    }
    *context = Context::new(context.device, 0, context.below);
    machine.contexts.values_mut().for_each(|other| other.peers.retain(|&peer| peer != handle));
    Arc::make_mut(&mut machine.address_space).remove_context(handle);
    machine.streams.live.retain(|_, stream| stream.context != handle);
    machine.events.live.retain(|_, event| event.context != handle);
    machine.modules.live.retain(|_, module| module.context != handle);
    machine.functions.live.retain(|_, function| function.module.context != handle);
    Ok(())
}

/// Whether `device` could be given access to the memory of `peer`.
pub fn can_access_peer(device: i32, peer: i32) -> Result<bool> {
    check_device(device)?;
    check_device(peer)?;
    Ok(device != peer && SETTINGS.peer_access)
}

/// Lets the current context reach the memory of `peer`, and not the reverse.
pub fn enable_peer_access(peer: Handle) -> Result {
    let mut machine = lock()?;
    let (current, peer_device) = (machine.current()?, machine.context(peer)?.device);
    let (self_peer_status, unsupported_status) = match machine.vendor {
        Vendor::Cuda => (INVALID_CONTEXT, PEER_ACCESS_UNSUPPORTED),
        Vendor::Hip => (INVALID_DEVICE, INVALID_DEVICE),
    };
    require!(current != peer, self_peer_status, "a context is not its own peer");
    let context = machine.context(current)?;
    if context.device == peer_device || !SETTINGS.peer_access {
        return Err(unsupported_status);
    }
    if context.peers.contains(&peer) {
        return Err(PEER_ACCESS_ALREADY_ENABLED);
    }
    context.peers.push(peer);
    Ok(())
}
