//! Checked access to every state space. No other module touches a kernel's memory through pointers.

use std::sync::{Mutex, PoisonError};

use super::Context;
use super::thread::Thread;
use crate::program::{Address, Mode, Operation, Slot, Space};
use crate::types::Type;
use crate::{Fault, FaultKind};

/// Makes atomic instructions atomic when launches on several host threads share memory.
static ATOMICS: Mutex<()> = Mutex::new(());

/// # Safety
/// `size` is 1, 2, 4 or 8, and that many bytes are readable.
#[inline]
unsafe fn read(pointer: *const u8, size: usize) -> u64 {
    // SAFETY: each arm reads `size` bytes, which the caller guarantees.
    unsafe {
        match size {
            1 => pointer.read().into(),
            2 => pointer.cast::<u16>().read_unaligned().into(),
            4 => pointer.cast::<u32>().read_unaligned().into(),
            _ => pointer.cast::<u64>().read_unaligned(),
        }
    }
}

/// # Safety
/// `size` is 1, 2, 4 or 8, and that many bytes are writable.
#[inline]
unsafe fn write(pointer: *mut u8, size: usize, value: u64) {
    // SAFETY: each arm writes `size` bytes, which the caller guarantees.
    unsafe {
        match size {
            1 => pointer.write(value as u8),
            2 => pointer.cast::<u16>().write_unaligned(value as u16),
            4 => pointer.cast::<u32>().write_unaligned(value as u32),
            _ => pointer.cast::<u64>().write_unaligned(value),
        }
    }
}

#[cold]
fn bad_access(kind: FaultKind, space: Space, address: u64, size: usize, write: bool) -> Fault {
    let problem = if kind == FaultKind::MisalignedAddress { "misaligned" } else { "illegal" };
    let (verb, space) = (if write { "write" } else { "read" }, format!("{space:?}").to_lowercase());
    Fault::new(kind, format_args!("{problem} {size}-byte {verb} at {space} address {address:#x}"))
}

impl Context<'_> {
    /// Constants are stored among the globals, so an access is checked against the variables
    /// themselves.
    fn constant(&self, start: usize, end: usize) -> Option<*mut u8> {
        let mut constants = self.module.variables.iter().filter(|v| v.space == Space::Const);
        constants.find(|v| v.offset <= start && end <= v.offset + v.size)?;
        self.memory.resolve(self.launch.globals_base.wrapping_add(start as u64), end - start, false)
    }
}

impl Thread<'_> {
    #[inline]
    fn effective_address(&self, at: &Address) -> (Space, u64) {
        let address = self.get(at.base).wrapping_add_signed(at.offset.into());
        let address = if at.is_32_bit { Type::U32.truncate(address) } else { address };
        if at.space == Space::Generic { Space::of(address) } else { (at.space, address) }
    }

    /// Returns a pointer that is valid for one access, whose size is a power of two.
    #[inline]
    fn locate(
        &mut self,
        context: &mut Context,
        (space, address): (Space, u64),
        size: usize,
        write: bool,
    ) -> Result<*mut u8, Fault> {
        let is_global = matches!(space, Space::Generic | Space::Global);
        if address & (size as u64 - 1) != 0
            && !(is_global && address.is_multiple_of(context.memory.alignment(size) as u64))
        {
            return Err(bad_access(FaultKind::MisalignedAddress, space, address, size, write));
        }
        let range = address as usize..(address as usize).saturating_add(size);
        match space {
            Space::Generic | Space::Global => context.memory.resolve(address, size, write),
            Space::Shared => context.shared.get_mut(range).map(<[u8]>::as_mut_ptr),
            Space::Local => self.local.get_mut(range).map(<[u8]>::as_mut_ptr),
            Space::Param | Space::Const if write => None,
            Space::Param => context.launch.params.get(range).map(|bytes| bytes.as_ptr().cast_mut()),
            Space::Const => context.constant(range.start, range.end),
        }
        .ok_or_else(|| bad_access(FaultKind::IllegalAddress, space, address, size, write))
    }

    #[inline]
    pub fn load(
        &mut self,
        context: &mut Context,
        at: &Address,
        ty: Type,
        dst: &[Slot],
    ) -> Result<(), Fault> {
        let size = ty.size();
        let pointer = self.locate(context, self.effective_address(at), size * dst.len(), false)?;
        for (lane, &slot) in dst.iter().enumerate() {
            // SAFETY: `locate` found room for every lane.
            self.set(slot, ty.extend(unsafe { read(pointer.add(lane * size), size) }));
        }
        Ok(())
    }

    #[inline]
    pub fn store(
        &mut self,
        context: &mut Context,
        at: &Address,
        ty: Type,
        src: &[Slot],
    ) -> Result<(), Fault> {
        let size = ty.size();
        let pointer = self.locate(context, self.effective_address(at), size * src.len(), true)?;
        for (lane, &slot) in src.iter().enumerate() {
            // SAFETY: `locate` found writable room for every lane.
            unsafe { write(pointer.add(lane * size), size, self.get(slot)) };
        }
        Ok(())
    }

    /// Updates a value in memory, and returns the old value.
    pub fn atomic(
        &mut self,
        context: &mut Context,
        at: &Address,
        operation: Operation,
        ty: Type,
        [b, c]: [Slot; 2],
    ) -> Result<u64, Fault> {
        let ((space, address), size) = (self.effective_address(at), ty.size());
        if space == Space::Local {
            return Err(bad_access(FaultKind::IllegalAddress, space, address, size, true));
        }
        if !address.is_multiple_of(size as u64) {
            return Err(bad_access(FaultKind::MisalignedAddress, space, address, size, true));
        }
        let pointer = self.locate(context, (space, address), size, true)?;
        // Single-precision atomics flush subnormals in global memory, but not in shared memory.
        let mode = Mode { ty, ftz: ty == Type::F32 && space == Space::Global, ..Mode::default() };
        let _guard = ATOMICS.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: `locate` found `size` bytes to read and write.
        let old = unsafe { read(pointer, size) };
        // SAFETY: as above.
        unsafe { write(pointer, size, operation(&mode, [old, self.get(b), self.get(c), 0])) };
        Ok(old)
    }

    /// Reads one value at a generic address.
    pub fn peek(&mut self, context: &mut Context, address: u64, ty: Type) -> Result<u64, Fault> {
        let pointer = self.locate(context, Space::of(address), ty.size(), false)?;
        // SAFETY: `locate` found that many bytes.
        Ok(ty.extend(unsafe { read(pointer, ty.size()) }))
    }
}
