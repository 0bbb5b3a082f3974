//! Relocations and stubs of the x86-64 psABI.

use object::elf::*;

use super::layout::STUB_SIZE;
use super::{Fixup, Machine, RelocationError, signed, store};
use crate::os::System;

pub(super) static MACHINE: Machine = Machine {
    needs_got: |kind| {
        matches!(
            kind,
            R_X86_64_GOTPCREL
                | R_X86_64_GOTPCRELX
                | R_X86_64_REX_GOTPCRELX
                | R_X86_64_GOTPCREL64
                | R_X86_64_GOT64
        )
    },
    needs_low_address: |kind| matches!(kind, R_X86_64_32 | R_X86_64_32S),
    stub,
    apply,
};

/// `jmp *table_entry(%rip)`, then traps.
fn stub(at: u64, table_entry: u64) -> [u8; STUB_SIZE] {
    let mut code = [0xcc; STUB_SIZE];
    code[..2].copy_from_slice(&[0xff, 0x25]);
    code[2..6].copy_from_slice(&(table_entry.wrapping_sub(at + 6) as u32).to_le_bytes());
    code
}

fn apply(fixup: &Fixup, bytes: &mut [u8]) -> Result<(), RelocationError> {
    let absolute = |address: u64| address.wrapping_add_signed(fixup.addend);
    let relative = |address| absolute(address).wrapping_sub(fixup.place);
    let from_table = |address| absolute(address).wrapping_sub(fixup.table);
    match fixup.kind {
        R_X86_64_64 => store::<8>(bytes, absolute(fixup.symbol)),
        R_X86_64_32 => {
            let address =
                u32::try_from(absolute(fixup.symbol)).map_err(|_| RelocationError::OutOfRange)?;
            store::<4>(bytes, address.into())
        }
        R_X86_64_32S => store::<4>(bytes, signed(absolute(fixup.symbol), 32)?),
        R_X86_64_PC32 | R_X86_64_PLT32 => {
            // Code for Windows has no GOT, and takes the address of an import directly. Its imports
            // are functions, so a stub's address serves, except for a weak one that is missing.
            let is_function = fixup.kind == R_X86_64_PLT32
                || System::HOST == System::Windows && fixup.symbol != 0;
            let stub = fixup.stub.filter(|_| is_function);
            let through_stub = |error| signed(relative(stub.ok_or(error)?), 32);
            store::<4>(bytes, signed(relative(fixup.symbol), 32).or_else(through_stub)?)
        }
        R_X86_64_PC64 => store::<8>(bytes, relative(fixup.symbol)),
        R_X86_64_GOTPCREL | R_X86_64_GOTPCRELX | R_X86_64_REX_GOTPCRELX => {
            store::<4>(bytes, signed(relative(fixup.table_entry), 32)?)
        }
        R_X86_64_GOTPCREL64 => store::<8>(bytes, relative(fixup.table_entry)),
        R_X86_64_GOTPC32 => store::<4>(bytes, signed(relative(fixup.table), 32)?),
        R_X86_64_GOTPC64 => store::<8>(bytes, relative(fixup.table)),
        R_X86_64_GOT64 => store::<8>(bytes, from_table(fixup.table_entry)),
        R_X86_64_GOTOFF64 | R_X86_64_PLTOFF64 => store::<8>(bytes, from_table(fixup.symbol)),
        _ => Err(RelocationError::UnknownKind),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fixup(kind: RelocationType, symbol: u64) -> Fixup {
        Fixup {
            kind,
            place: 0x1000,
            symbol,
            addend: -4,
            table: 0,
            table_entry: 0,
            stub: Some(0x1104),
        }
    }

    #[test]
    fn a_call_goes_through_its_stub_only_when_it_cannot_reach() {
        let mut bytes = [0; 4];
        assert!(apply(&fixup(R_X86_64_PLT32, 0x2004), &mut bytes).is_ok());
        assert_eq!(u32::from_le_bytes(bytes), 0x1000);
        assert!(apply(&fixup(R_X86_64_PLT32, 8 << 30), &mut bytes).is_ok());
        assert_eq!(u32::from_le_bytes(bytes), 0x100);
    }

    #[test]
    fn an_absolute_address_must_survive_its_own_kind_of_extension() {
        let fits = |kind, symbol| apply(&fixup(kind, symbol), &mut [0; 4]).is_ok();
        assert!(fits(R_X86_64_32, 3 << 30) && !fits(R_X86_64_32, 0));
        assert!(!fits(R_X86_64_32S, 3 << 30) && fits(R_X86_64_32S, 0));
    }

    #[test]
    #[cfg(not(windows))]
    fn distant_data_is_refused_and_not_truncated() {
        assert!(matches!(
            apply(&fixup(R_X86_64_PC32, 8 << 30), &mut [0; 4]),
            Err(RelocationError::OutOfRange)
        ));
    }
}
