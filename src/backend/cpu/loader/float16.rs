//! The half and bfloat16 conversions that compiled code calls when the processor has no instruction
//! for them. The system's libgcc has only some of them, and passes values in different registers
//! from those that older clangs expect.

use crate::os::System;

/// A 16-bit format, by the number of bits in its fraction.
const HALF: u32 = 10;
const BFLOAT: u32 = 7;

/// Rounds to the nearest 16-bit value, ties to even. Every `f32` is exact as an `f64`, so one
/// routine serves both with a single rounding.
fn narrow(value: f64, fraction_bits: u32) -> u16 {
    let bits = value.to_bits();
    let sign = (bits >> 48) as u16 & 0x8000;
    let infinity = 0x7fff >> fraction_bits << fraction_bits;
    let (exponent, fraction) = ((bits >> 52 & 0x7ff) as i32, bits & ((1 << 52) - 1));
    if exponent == 0x7ff {
        let nan = (fraction >> (52 - fraction_bits)) as u16 | 1 << (fraction_bits - 1);
        return sign | infinity | if fraction == 0 { 0 } else { nan };
    }
    let exponent = exponent - 1023 + (1 << (14 - fraction_bits)) - 1;
    // Below the normal range, each step down in exponent costs one more bit.
    let dropped = (52 - fraction_bits as i32 + (1 - exponent).max(0)).min(63);
    let significand = fraction | 1 << 52;
    let rounded =
        (significand + (1 << (dropped - 1)) - 1 + (significand >> dropped & 1)) >> dropped;
    // The leading bit, and any carry out of the rounding, land in the exponent field.
    sign | ((((exponent - 1).max(0) as u64) << fraction_bits) + rounded).min(infinity.into()) as u16
}

fn widen_half(half: u16) -> f32 {
    let (exponent, fraction) = (u32::from(half >> 10 & 0x1f), u32::from(half & 0x3ff));
    let magnitude = match exponent {
        0 => (fraction as f32 / (1 << 24) as f32).to_bits(),
        0x1f if fraction != 0 => 0x7fc0_0000 | fraction << 13,
        0x1f => 0x7f80_0000,
        _ => (exponent + 112) << 23 | fraction << 13,
    };
    f32::from_bits(u32::from(half & 0x8000) << 16 | magnitude)
}

/// A 16-bit result. On x86-64 this comes back in both `rax`, where clang up to 14 looks, and
/// `xmm0`, where the psABI puts it.
#[repr(C)]
struct Narrow {
    #[cfg(target_arch = "x86_64")]
    integer: u64,
    float: f64,
}

impl From<u16> for Narrow {
    fn from(bits: u16) -> Self {
        Self {
            #[cfg(target_arch = "x86_64")]
            integer: bits.into(),
            float: f64::from_bits(bits.into()),
        }
    }
}

/// A 16-bit result on Windows, which would return [`Narrow`] in memory.
#[repr(transparent)]
struct InFloatRegister(f32);

impl From<u16> for InFloatRegister {
    fn from(bits: u16) -> Self {
        Self(f32::from_bits(bits.into()))
    }
}

extern "C" fn from_float<const FORMAT: u32, R: From<u16>>(value: f32) -> R {
    narrow(value.into(), FORMAT).into()
}

extern "C" fn from_double<const FORMAT: u32, R: From<u16>>(value: f64) -> R {
    narrow(value, FORMAT).into()
}

/// Converts an 80- or 128-bit float to an `f64` that rounds to the same 16-bit value, by folding
/// the dropped bits into a sticky bit. `top` has the sign and the 15 exponent bits, and `fraction`
/// has the fraction in its highest bits.
fn to_sticky_f64(top: u16, fraction: u128) -> f64 {
    let exponent = match top & 0x7fff {
        0x7fff => 0x7ff,
        // Clamping is safe: a value outside the range of `f64` is far outside that of the result.
        finite => (i64::from(finite) - 16383 + 1023).clamp(0, 0x7fe) as u64,
    };
    let kept = (fraction >> 76) as u64 | u64::from(fraction << 52 != 0);
    f64::from_bits(u64::from(top >> 15) << 63 | exponent << 52 | kept)
}

/// A vector register, which is where a 128-bit float is passed.
#[cfg(target_arch = "x86_64")]
type Quad = std::arch::x86_64::__m128i;
#[cfg(target_arch = "aarch64")]
type Quad = std::arch::aarch64::uint8x16_t;

#[allow(improper_ctypes_definitions)]
extern "C" fn from_quad<const FORMAT: u32, R: From<u16>>(value: Quad) -> R {
    // SAFETY: any 16 bytes are a value of both types.
    let bits: u128 = unsafe { std::mem::transmute(value) };
    narrow(to_sticky_f64((bits >> 112) as u16, bits << 16), FORMAT).into()
}

/// x86-64's `long double`. The padding makes the struct larger than 16 bytes, so it is passed on
/// the stack as a `long double` is.
#[repr(C)]
struct Extended {
    significand: u64,
    top: u16,
    _beyond: std::mem::MaybeUninit<[u8; 14]>,
}

extern "C" fn from_extended<const FORMAT: u32, R: From<u16>>(value: Extended) -> R {
    // This format stores its leading 1 explicitly, and the shift removes it.
    narrow(to_sticky_f64(value.top, u128::from(value.significand) << 65), FORMAT).into()
}

/// The argument is the low 16 bits of a floating-point register.
extern "C" fn half_to_float(register: f32) -> f32 {
    widen_half(register.to_bits() as u16)
}

extern "C" fn half_to_double(register: f32) -> f64 {
    half_to_float(register).into()
}

extern "C" fn bfloat_to_float(register: f32) -> f32 {
    f32::from_bits(register.to_bits() << 16)
}

extern "C" fn half_bits_to_float(bits: u32) -> f32 {
    widen_half(bits as u16)
}

/// Returns the address of the conversion that compilers call by `name`.
pub fn helper(name: &str) -> Option<usize> {
    match System::HOST {
        System::Windows => helper_returning::<InFloatRegister>(name),
        System::Linux | System::MacOs => helper_returning::<Narrow>(name),
    }
}

fn helper_returning<R: From<u16>>(name: &str) -> Option<usize> {
    let function = match name {
        "__truncsfhf2" | "__gnu_f2h_ieee" => from_float::<HALF, R> as *const (),
        "__truncdfhf2" => from_double::<HALF, R> as *const (),
        "__truncsfbf2" => from_float::<BFLOAT, R> as *const (),
        "__truncdfbf2" => from_double::<BFLOAT, R> as *const (),
        "__trunctfhf2" => from_quad::<HALF, R> as *const (),
        "__trunctfbf2" => from_quad::<BFLOAT, R> as *const (),
        "__truncxfhf2" => from_extended::<HALF, R> as *const (),
        "__truncxfbf2" => from_extended::<BFLOAT, R> as *const (),
        "__extendhfsf2" => half_to_float as *const (),
        "__extendhfdf2" => half_to_double as *const (),
        "__extendbfsf2" => bfloat_to_float as *const (),
        "__gnu_h2f_ieee" => half_bits_to_float as *const (),
        _ => return None,
    };
    Some(function.expose_provenance())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Checks each finite value, the tie above it, and both sides of that tie.
    fn check_rounding(format: u32, widen: impl Fn(u16) -> f64) {
        let infinity = 0x7fff >> format << format;
        for bits in 0..infinity {
            let low = widen(bits);
            let step =
                if bits + 1 < infinity { widen(bits + 1) - low } else { low - widen(bits - 1) };
            let tie = low + step / 2.0;
            assert_eq!(narrow(low, format), bits);
            assert_eq!(narrow(-low, format), bits | 0x8000);
            assert_eq!(narrow(tie.next_down(), format), bits);
            assert_eq!(narrow(tie, format), bits + (bits & 1));
            assert_eq!(narrow(tie.next_up(), format), bits + 1);
        }
        assert_eq!(narrow(f64::MAX, format), infinity);
        assert_eq!(narrow(f64::MIN_POSITIVE, format), 0);
        assert!(widen(narrow(f64::from_bits(0x7ff0_0000_0000_0001), format)).is_nan());
    }

    #[test]
    fn every_half_rounds_to_nearest_even() {
        assert_eq!([0x3c00, 0x7bff, 0x0001].map(widen_half), [1.0, 65504.0, 2f32.powi(-24)]);
        check_rounding(HALF, |bits| widen_half(bits).into());
    }

    #[test]
    fn every_bfloat_rounds_to_nearest_even() {
        check_rounding(BFLOAT, |bits| f32::from_bits(u32::from(bits) << 16).into());
    }
}
