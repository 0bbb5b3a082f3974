//! Relocations and stubs of ELF for the Arm 64-bit architecture.

use object::elf::*;

use super::layout::STUB_SIZE;
use super::{Fixup, Machine, RelocationError, signed, store};

pub(super) static MACHINE: Machine = Machine {
    needs_got: |kind| {
        matches!(
            kind,
            R_AARCH64_ADR_GOT_PAGE
                | R_AARCH64_LD64_GOT_LO12_NC
                | R_AARCH64_GOT_LD_PREL19
                | R_AARCH64_LD64_GOTPAGE_LO15
        )
    },
    needs_low_address: |_| false,
    stub,
    apply,
};

/// The 4 KiB page that `adrp` counts in, whatever the system's page size is.
fn page(address: u64) -> u64 {
    address & !0xfff
}

/// The immediate of `adr` or `adrp`, in its two fields.
fn adr_fields(value: u64) -> u32 {
    (value as u32 & 3) << 29 | (value as u32 >> 2 & 0x7ffff) << 5
}

/// `adrp x16, entry; ldr x16, [x16, :lo12:entry]; br x16; brk #0`
fn stub(at: u64, table_entry: u64) -> [u8; STUB_SIZE] {
    let pages = adr_fields(page(table_entry).wrapping_sub(page(at)) >> 12);
    let words = [
        0x9000_0010 | pages,
        0xf940_0210 | (table_entry as u32 & 0xff8) << 7,
        0xd61f_0200,
        0xd420_0000,
    ];
    std::array::from_fn(|byte| words[byte / 4].to_le_bytes()[byte % 4])
}

/// Replaces the bits of an instruction that `mask` selects.
fn patch(bytes: &mut [u8], mask: u32, fields: u32) -> Result<(), RelocationError> {
    let instruction =
        u32::from_le_bytes(*bytes.first_chunk().ok_or(RelocationError::PastSectionEnd)?);
    store::<4>(bytes, (instruction & !mask | fields & mask).into())
}

/// Stores `value`, which must be a multiple of `1 << scale`, in the `width` bits from `first`.
fn field(
    bytes: &mut [u8],
    value: u64,
    scale: u32,
    first: u32,
    width: u32,
) -> Result<(), RelocationError> {
    if value.trailing_zeros() < scale {
        return Err(RelocationError::OutOfRange);
    }
    patch(bytes, ((1 << width) - 1) << first, ((value >> scale) as u32) << first)
}

fn apply(fixup: &Fixup, bytes: &mut [u8]) -> Result<(), RelocationError> {
    let target = fixup.symbol.wrapping_add_signed(fixup.addend);
    let relative = |address: u64| address.wrapping_sub(fixup.place);
    let pages = |address| page(address).wrapping_sub(page(fixup.place));
    let branch_offset = |bits| {
        signed(relative(target), bits)
            .or_else(|error| signed(relative(fixup.stub.ok_or(error)?), bits))
    };
    let adr = |bytes, value| patch(bytes, adr_fields(u64::MAX), adr_fields(value));
    let low12 = |bytes, address: u64, scale| field(bytes, address & 0xfff, scale, 10, 12);
    let movw = |bytes, group: u32| field(bytes, target >> (16 * group), 0, 5, 16);
    match fixup.kind {
        R_AARCH64_ABS64 => store::<8>(bytes, target),
        R_AARCH64_ABS32 => store::<4>(bytes, signed(target, 32)?),
        R_AARCH64_PREL64 => store::<8>(bytes, relative(target)),
        R_AARCH64_PREL32 => store::<4>(bytes, signed(relative(target), 32)?),
        R_AARCH64_CALL26 | R_AARCH64_JUMP26 => field(bytes, branch_offset(28)?, 2, 0, 26),
        R_AARCH64_CONDBR19 => field(bytes, branch_offset(21)?, 2, 5, 19),
        R_AARCH64_TSTBR14 => field(bytes, branch_offset(16)?, 2, 5, 14),
        R_AARCH64_LD_PREL_LO19 => field(bytes, signed(relative(target), 21)?, 2, 5, 19),
        R_AARCH64_ADR_PREL_LO21 => adr(bytes, signed(relative(target), 21)?),
        R_AARCH64_ADR_PREL_PG_HI21 => adr(bytes, signed(pages(target), 33)? >> 12),
        R_AARCH64_ADR_PREL_PG_HI21_NC => adr(bytes, pages(target) >> 12),
        R_AARCH64_ADD_ABS_LO12_NC | R_AARCH64_LDST8_ABS_LO12_NC => low12(bytes, target, 0),
        R_AARCH64_LDST16_ABS_LO12_NC => low12(bytes, target, 1),
        R_AARCH64_LDST32_ABS_LO12_NC => low12(bytes, target, 2),
        R_AARCH64_LDST64_ABS_LO12_NC => low12(bytes, target, 3),
        R_AARCH64_LDST128_ABS_LO12_NC => low12(bytes, target, 4),
        R_AARCH64_MOVW_UABS_G0_NC => movw(bytes, 0),
        R_AARCH64_MOVW_UABS_G1_NC => movw(bytes, 1),
        R_AARCH64_MOVW_UABS_G2_NC => movw(bytes, 2),
        R_AARCH64_MOVW_UABS_G3 => movw(bytes, 3),
        // The remaining kinds use the GOT, whose entries hold a symbol's address with no addend.
        _ if fixup.addend != 0 => Err(RelocationError::UnknownKind),
        R_AARCH64_ADR_GOT_PAGE => adr(bytes, signed(pages(fixup.table_entry), 33)? >> 12),
        R_AARCH64_LD64_GOT_LO12_NC => low12(bytes, fixup.table_entry, 3),
        R_AARCH64_GOT_LD_PREL19 => field(bytes, signed(relative(fixup.table_entry), 21)?, 2, 5, 19),
        R_AARCH64_LD64_GOTPAGE_LO15 => {
            field(bytes, signed(fixup.table_entry - page(fixup.table), 16)?, 3, 10, 12)
        }
        _ => Err(RelocationError::UnknownKind),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn patched(kind: RelocationType, instruction: u32, symbol: u64) -> Option<u32> {
        let fixup = Fixup {
            kind,
            place: 0x10_0000,
            symbol,
            addend: 0,
            table: 0,
            table_entry: 0,
            stub: Some(0x10_0040),
        };
        let mut bytes = instruction.to_le_bytes();
        apply(&fixup, &mut bytes).ok().map(|()| u32::from_le_bytes(bytes))
    }

    #[test]
    fn a_branch_past_128_mib_goes_through_its_stub() {
        assert_eq!(patched(R_AARCH64_CALL26, 0x9400_0000, 0x10_0000 - 4), Some(0x97ff_ffff));
        assert_eq!(
            patched(R_AARCH64_CALL26, 0x9400_0000, 0x10_0000 + (128 << 20) - 4),
            Some(0x95ff_ffff)
        );
        assert_eq!(
            patched(R_AARCH64_CALL26, 0x9400_0000, 0x10_0000 + (128 << 20)),
            Some(0x9400_0010)
        );
    }

    #[test]
    fn a_page_past_4_gib_and_a_misaligned_load_are_refused() {
        assert_eq!(patched(R_AARCH64_ADR_PREL_PG_HI21, 0x9000_0000, 0x10_5123), Some(0xb000_0020));
        assert_eq!(patched(R_AARCH64_ADR_PREL_PG_HI21, 0x9000_0000, 8 << 30), None);
        assert_eq!(patched(R_AARCH64_LDST64_ABS_LO12_NC, 0xf940_0000, 0x1004), None);
    }
}
