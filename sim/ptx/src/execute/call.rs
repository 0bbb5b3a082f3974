//! Calls of device functions. Arguments and results are copied between the two frames.

use std::mem;

use super::Context;
use super::thread::{Frame, Thread};
use crate::program::{Call, FUNCTION_ADDRESS_BASE, Place};
use crate::{Fault, FaultKind, POISON};

const MAX_DEPTH: usize = 1024;
const MAX_STACK: usize = 512 << 10;

/// A frame that waits for a call to return.
pub struct Caller<'a> {
    pub frame: Frame<'a>,
    call: &'a Call,
}

fn compatible(actual: &[Place], formal: &[Place]) -> bool {
    let fits = |pair| match pair {
        (&Place::Local { size, .. }, &Place::Local { size: other, .. }) => size == other,
        (&Place::Local { size, .. }, _) | (_, &Place::Local { size, .. }) => size <= 8,
        _ => true,
    };
    actual.len() == formal.len() && actual.iter().zip(formal).all(fits)
}

impl Frame<'_> {
    /// The first eight bytes of an argument or result.
    pub fn read(&self, local: &[u8], place: Place) -> u64 {
        match place {
            Place::Register(slot) => self.registers[slot as usize],
            Place::Local { offset, size } => {
                let bytes = &local[self.local_base + offset..][..size.min(8)];
                bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
            }
        }
    }

    pub fn write(&mut self, local: &mut [u8], place: Place, value: u64) {
        match place {
            Place::Register(slot) => self.registers[slot as usize] = value,
            Place::Local { offset, size } => {
                let size = size.min(8);
                local[self.local_base + offset..][..size]
                    .copy_from_slice(&value.to_le_bytes()[..size]);
            }
        }
    }
}

fn copy_values(
    local: &mut [u8],
    from: &Frame,
    sources: &[Place],
    to: &mut Frame,
    targets: &[Place],
) {
    for (&source, &target) in sources.iter().zip(targets) {
        if let (Place::Local { offset, size }, Place::Local { offset: into, .. }) = (source, target)
        {
            let start = from.local_base + offset;
            local.copy_within(start..start + size, to.local_base + into);
        } else {
            let value = from.read(local, source);
            to.write(local, target, value);
        }
    }
}

impl<'a> Thread<'a> {
    pub fn call(&mut self, context: &Context<'a>, call: &'a Call) -> Result<(), Fault> {
        let address = self.get(call.target);
        let callee =
            context.module.functions.get(address.wrapping_sub(FUNCTION_ADDRESS_BASE) as usize);
        let Some(callee) = callee.filter(|f| !f.is_kernel && !f.code.is_empty()) else {
            let message = format_args!("call of {address:#x}, which is not a device function");
            return Err(Fault::new(FaultKind::IllegalAddress, message));
        };
        if !compatible(&call.arguments, &callee.params)
            || !compatible(&call.results, &callee.results)
        {
            let message = format_args!("call does not match the parameters of '{}'", callee.name);
            return Err(Fault::new(FaultKind::Unsupported, message));
        }
        let base = self.local.len().next_multiple_of(callee.local_alignment);
        if self.callers.len() == MAX_DEPTH || base + callee.local_size > MAX_STACK {
            return Err(Fault::new(FaultKind::IllegalAddress, "stack overflow"));
        }
        self.local.resize(base + callee.local_size, POISON);
        let frame = mem::replace(&mut self.frame, Frame::new(callee, base));
        copy_values(&mut self.local, &frame, &call.arguments, &mut self.frame, &callee.params);
        self.callers.push(Caller { frame, call });
        Ok(())
    }

    /// Leaves a device function. Returns false if the running function is the kernel.
    pub fn return_to_caller(&mut self) -> bool {
        let Some(Caller { frame, call }) = self.callers.pop() else { return false };
        let callee = mem::replace(&mut self.frame, frame);
        copy_values(
            &mut self.local,
            &callee,
            &callee.function.results,
            &mut self.frame,
            &call.results,
        );
        self.local.truncate(self.frame.local_base + self.frame.function.local_size);
        true
    }
}
