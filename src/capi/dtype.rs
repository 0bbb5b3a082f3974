//! The C constants for element types. A compile-time check keeps them equal to [`DType`]'s.

use crate::DType;
use crate::error::{Result, error};

/// The element types. Each is DLPack's type code, plus 256 times its width in bits.
pub const TG_DTYPE_I8: u32 = 8 << 8;
pub const TG_DTYPE_I16: u32 = 16 << 8;
pub const TG_DTYPE_I32: u32 = 32 << 8;
pub const TG_DTYPE_I64: u32 = 64 << 8;
pub const TG_DTYPE_U8: u32 = (8 << 8) + 1;
pub const TG_DTYPE_U16: u32 = (16 << 8) + 1;
pub const TG_DTYPE_U32: u32 = (32 << 8) + 1;
pub const TG_DTYPE_U64: u32 = (64 << 8) + 1;
pub const TG_DTYPE_F16: u32 = (16 << 8) + 2;
pub const TG_DTYPE_F32: u32 = (32 << 8) + 2;
pub const TG_DTYPE_F64: u32 = (64 << 8) + 2;
pub const TG_DTYPE_BF16: u32 = (16 << 8) + 4;
pub const TG_DTYPE_C64: u32 = (64 << 8) + 5;
pub const TG_DTYPE_C128: u32 = (128 << 8) + 5;
pub const TG_DTYPE_BOOL: u32 = (8 << 8) + 6;
pub const TG_DTYPE_F8_E4M3: u32 = (8 << 8) + 10;
pub const TG_DTYPE_F8_E4M3FNUZ: u32 = (8 << 8) + 11;
pub const TG_DTYPE_F8_E5M2: u32 = (8 << 8) + 12;
pub const TG_DTYPE_F8_E5M2FNUZ: u32 = (8 << 8) + 13;
pub const TG_DTYPE_F8_E8M0: u32 = (8 << 8) + 14;
pub const TG_DTYPE_F6_E2M3: u32 = (6 << 8) + 15;
pub const TG_DTYPE_F6_E3M2: u32 = (6 << 8) + 16;
pub const TG_DTYPE_F4: u32 = (4 << 8) + 17;

pub(super) fn from_code(code: u32) -> Result<DType> {
    DType::from_code(code)
        .ok_or_else(|| error!(InvalidArgument, "{code:#x} is not a TG_DTYPE_ value"))
}

const _: () = {
    let pairs = [
        (TG_DTYPE_I8, DType::I8),
        (TG_DTYPE_I16, DType::I16),
        (TG_DTYPE_I32, DType::I32),
        (TG_DTYPE_I64, DType::I64),
        (TG_DTYPE_U8, DType::U8),
        (TG_DTYPE_U16, DType::U16),
        (TG_DTYPE_U32, DType::U32),
        (TG_DTYPE_U64, DType::U64),
        (TG_DTYPE_F16, DType::F16),
        (TG_DTYPE_F32, DType::F32),
        (TG_DTYPE_F64, DType::F64),
        (TG_DTYPE_BF16, DType::BF16),
        (TG_DTYPE_C64, DType::C64),
        (TG_DTYPE_C128, DType::C128),
        (TG_DTYPE_BOOL, DType::BOOL),
        (TG_DTYPE_F8_E4M3, DType::F8_E4M3),
        (TG_DTYPE_F8_E4M3FNUZ, DType::F8_E4M3FNUZ),
        (TG_DTYPE_F8_E5M2, DType::F8_E5M2),
        (TG_DTYPE_F8_E5M2FNUZ, DType::F8_E5M2FNUZ),
        (TG_DTYPE_F8_E8M0, DType::F8_E8M0),
        (TG_DTYPE_F6_E2M3, DType::F6_E2M3),
        (TG_DTYPE_F6_E3M2, DType::F6_E3M2),
        (TG_DTYPE_F4, DType::F4),
    ];
    let mut index = 0;
    while index < pairs.len() {
        assert!(pairs[index].0 == pairs[index].1.code());
        index += 1;
    }
};
