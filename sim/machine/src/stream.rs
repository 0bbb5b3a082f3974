//! Streams, and the implicit ordering between the legacy default stream and blocking streams.

use crate::abi::Handle;
use crate::require;
use crate::scheduler::{self, JobEnd, Work};
use crate::state::{Machine, lock};
use crate::status::{INVALID_VALUE, Result};

// The special handles that both vendors define for the default streams.
const LEGACY: Handle = Handle(1);
const PER_THREAD: Handle = Handle(2);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Legacy,
    /// The default stream of one thread. It is a blocking stream.
    PerThread(usize),
    Blocking,
    NonBlocking,
}

pub(crate) struct Stream {
    pub context: Handle,
    pub role: Role,
}

impl Machine {
    /// Returns the stream that a handle refers to, and its context. A default stream's handle
    /// resolves to a stream of the current context.
    pub(crate) fn find_stream(&mut self, handle: Handle) -> Result<(Handle, Handle)> {
        require!(self.capturing != Some(handle), INVALID_VALUE, "captured work is not simulated");
        let role = match handle {
            Handle::NULL | LEGACY => Role::Legacy,
            PER_THREAD => Role::PerThread(crate::system::current_thread()),
            _ => return Ok((handle, self.streams.get(handle)?.context)),
        };
        let context = self.current_even_if_faulted()?;
        let existing = self.streams_where(context, |other| other == role).next();
        Ok((existing.unwrap_or_else(|| self.add_stream(context, role)), context))
    }

    fn add_stream(&mut self, context: Handle, role: Role) -> Handle {
        let handle = self.new_handle();
        self.streams.live.insert(handle, Stream { context, role });
        handle
    }

    fn streams_where(
        &self,
        context: Handle,
        role_matches: impl Fn(Role) -> bool,
    ) -> impl Iterator<Item = Handle> {
        let streams = self.streams.live.iter();
        streams
            .filter(move |(_, stream)| stream.context == context && role_matches(stream.role))
            .map(|(&handle, _)| handle)
    }

    /// Returns the work in other streams that new work in `stream` implicitly waits for.
    pub(crate) fn implicit_order(&self, stream: Handle) -> Vec<JobEnd> {
        let Stream { context, role } = self.streams.live[&stream];
        if role == Role::NonBlocking {
            return Vec::new();
        }
        let ordered =
            |other| other != Role::NonBlocking && (role == Role::Legacy) != (other == Role::Legacy);
        self.streams_where(context, ordered).filter_map(|other| self.scheduler.end(other)).collect()
    }
}

/// Makes a stream in the current context.
pub fn create(non_blocking: bool) -> Result<Handle> {
    let mut machine = lock()?;
    let context = machine.current()?;
    Ok(machine.add_stream(context, if non_blocking { Role::NonBlocking } else { Role::Blocking }))
}

/// Destroys a stream at once. Its work still runs.
pub fn destroy(stream: Handle) -> Result {
    let mut machine = lock()?;
    let context = machine.streams.get(stream)?.context;
    machine.require_any_context(context)?;
    machine.streams.remove(stream)
}

/// Waits for the stream's work and what that depends on, but for no other work.
pub fn synchronize(stream: Handle) -> Result {
    let mut machine = lock()?;
    let (stream, context) = machine.find_stream(stream)?;
    machine.require_any_context(context)?;
    machine.require_no_capture()?;
    if machine.scheduler.end(stream).is_none() && machine.implicit_order(stream).is_empty() {
        return Ok(());
    }
    let point = machine.submit(stream, Work::Nothing, None);
    scheduler::wait(machine, point).require_no_fault(context).map(drop)
}

/// The context that a stream belongs to.
pub fn context(stream: Handle) -> Result<Handle> {
    Ok(lock()?.find_stream(stream)?.1)
}
