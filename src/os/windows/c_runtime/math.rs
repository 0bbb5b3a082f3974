//! The functions of `<math.h>` that the runtime does not export. Microsoft's headers define some
//! inline, MinGW's expect others in a static library, and clang calls a few that only glibc has.

use std::ffi::c_int;
use std::num::FpCategory;

use super::arithmetic::by_name;

unsafe extern "C" {
    safe fn ldexp(x: f64, exponent: c_int) -> f64;
    fn frexp(x: f64, exponent: *mut c_int) -> f64;
}

by_name! {
    fabsf(x: f32) -> f32 { x.abs() }
    ldexpf(x: f32, exponent: c_int) -> f32 { ldexp(x.into(), exponent) as f32 }
    frexpf(x: f32, exponent: *mut c_int) -> f32 {
        // SAFETY: the kernel passes a writable address.
        unsafe { frexp(x.into(), exponent) as f32 }
    }
    roundeven(x: f64) -> f64 { x.round_ties_even() }
    roundevenf(x: f32) -> f32 { x.round_ties_even() }
    exp10(x: f64) -> f64 { 10_f64.powf(x) }
    exp10f(x: f32) -> f32 { 10_f64.powf(x.into()) as f32 }
    sincos(x: f64, sine: *mut f64, cosine: *mut f64) {
        // SAFETY: the kernel passes writable addresses. `black_box` stops the compiler from
        // merging the two calls into one of a `sincos` that does not exist.
        unsafe { (*sine, *cosine) = (x.sin(), std::hint::black_box(x).cos()) }
    }
    sincosf(x: f32, sine: *mut f32, cosine: *mut f32) {
        // SAFETY: as in `sincos`.
        unsafe { (*sine, *cosine) = (x.sin(), std::hint::black_box(x).cos()) }
    }
    __fpclassify(x: f64) -> c_int { class(x.classify()) }
    __fpclassifyf(x: f32) -> c_int { class(x.classify()) }
    __isnan(x: f64) -> c_int { x.is_nan().into() }
    __isnanf(x: f32) -> c_int { x.is_nan().into() }
    __signbit(x: f64) -> c_int { x.is_sign_negative().into() }
    __signbitf(x: f32) -> c_int { x.is_sign_negative().into() }
}

/// MinGW's `FP_` constants.
fn class(category: FpCategory) -> c_int {
    match category {
        FpCategory::Nan => 0x100,
        FpCategory::Normal => 0x400,
        FpCategory::Infinite => 0x500,
        FpCategory::Zero => 0x4000,
        FpCategory::Subnormal => 0x4400,
    }
}

/// Whether `name` with an `l` appended is the same function for `long double`, and is not exported.
pub fn has_long_double_form(name: &str) -> bool {
    let names = "acos asin atan atan2 ceil cos cosh exp exp10 fabs floor fmod frexp hypot ldexp log \
                 log10 modf pow roundeven sin sincos sinh sqrt tan tanh __fpclassify __isnan __signbit";
    names.split(' ').any(|known| known == name)
}
