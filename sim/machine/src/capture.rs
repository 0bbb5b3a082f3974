//! Stream capture. Only its restrictions on other calls are simulated: no work can be captured.

use std::cell::Cell;
use std::ffi::c_uint;

use crate::abi::Handle;
use crate::state::{Machine, lock};
use crate::status::{CAPTURE_UNSUPPORTED, INVALID_VALUE, Result};
use crate::{graph, refuse, require};

const GLOBAL: c_uint = 0;
const RELAXED: c_uint = 2;

thread_local! {
    static MODE: Cell<c_uint> = const { Cell::new(GLOBAL) };
}

impl Machine {
    /// Checks a call that allocates, frees or waits. A real driver would also invalidate the
    /// capture.
    pub(crate) fn require_no_capture(&self) -> Result {
        let allowed = self.capturing.is_none() || MODE.get() == RELAXED;
        require!(allowed, CAPTURE_UNSUPPORTED, "a stream is being captured");
        Ok(())
    }
}

/// Swaps `mode` with the calling thread's capture mode.
pub fn swap_mode(mode: Option<&mut c_uint>) -> Result {
    let mode = mode.ok_or_else(|| refuse(INVALID_VALUE, "the mode is null"))?;
    require!(matches!(*mode, GLOBAL | RELAXED), INVALID_VALUE, "mode {mode} is not simulated");
    *mode = MODE.replace(*mode);
    Ok(())
}

/// Starts a capture. Only one can be active at a time.
pub fn begin(stream: Handle, mode: c_uint) -> Result {
    let mut machine = lock()?;
    machine.streams.get(stream)?;
    let is_simulated = mode == GLOBAL && machine.capturing.is_none();
    require!(is_simulated, INVALID_VALUE, "only one capture, in the global mode, is simulated");
    machine.capturing = Some(stream);
    Ok(())
}

/// Ends the capture, and returns an empty graph.
pub fn end(stream: Handle) -> Result<Handle> {
    let ended = lock()?.capturing.take_if(|capturing| *capturing == stream);
    require!(ended.is_some(), INVALID_VALUE, "the stream is not being captured");
    graph::create()
}
