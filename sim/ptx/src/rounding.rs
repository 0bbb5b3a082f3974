//! Floating point in any of PTX's formats and rounding modes, done with integers.
//!
//! NVIDIA's maths library depends on directed rounding, which Rust's own arithmetic does not offer.
//! Operands are `f64`, which holds every format exactly, and each result is rounded once.

use crate::types::{Kind, Type};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Round {
    #[default]
    Nearest,
    Zero,
    Down,
    Up,
}

/// `mantissa * 2^exponent`. An inexact mantissa is odd, and much longer than any format's.
#[derive(Clone, Copy)]
struct Exact {
    negative: bool,
    mantissa: u128,
    exponent: i32,
}

/// The number of fraction bits, and the exponent of the least subnormal.
fn format(ty: Type) -> (i32, i32) {
    match (ty.kind, ty.bits) {
        (Kind::BFloat, _) => (7, -133),
        (_, 16) => (10, -24),
        (_, 32) => (23, -149),
        _ => (52, -1074),
    }
}

/// The bits of positive infinity, which are also the mask of the exponent.
pub fn infinity(ty: Type) -> u64 {
    ty.sign_bit() - (1 << format(ty).0)
}

/// The value that `raw` encodes.
pub fn widen(ty: Type, raw: u64) -> f64 {
    match (ty.kind, ty.bits) {
        (Kind::BFloat, _) => f32::from_bits((raw as u32) << 16).into(),
        (_, 16) => {
            // 1008 is the difference between the exponent biases of f64 and f16.
            let magnitude = match (raw >> 10 & 31, raw & 0x3ff) {
                (0, fraction) => fraction as f64 / f64::from(1 << 24),
                (31, 0) => f64::INFINITY,
                (31, _) => f64::NAN,
                (exponent, fraction) => f64::from_bits((exponent + 1008) << 52 | fraction << 42),
            };
            if raw & 0x8000 == 0 { magnitude } else { -magnitude }
        }
        (_, 32) => f32::from_bits(raw as u32).into(),
        _ => f64::from_bits(raw),
    }
}

/// Encodes `value`. Only double precision keeps the payload of a NaN.
pub fn narrow(ty: Type, round: Round, value: f64) -> u64 {
    if ty == Type::F64 {
        value.to_bits()
    } else if value.is_nan() {
        ty.sign_bit() - 1
    } else if ty == Type::F32 && round == Round::Nearest {
        (value as f32).to_bits().into()
    } else if value.is_infinite() {
        infinity(ty) | if value < 0.0 { ty.sign_bit() } else { 0 }
    } else {
        Exact::of(value).encode(ty, round)
    }
}

pub fn from_integer(ty: Type, round: Round, number: i128) -> u64 {
    Exact { negative: number < 0, mantissa: number.unsigned_abs(), exponent: 0 }.encode(ty, round)
}

pub fn to_integral(round: Round, value: f64) -> f64 {
    match round {
        Round::Nearest => value.round_ties_even(),
        Round::Zero => value.trunc(),
        Round::Down => value.floor(),
        Round::Up => value.ceil(),
    }
}

pub fn multiply(ty: Type, round: Round, a: f64, b: f64) -> u64 {
    if !(a.is_finite() && b.is_finite()) {
        return narrow(ty, round, a * b);
    }
    Exact::product(a, b).encode(ty, round)
}

pub fn multiply_add(ty: Type, round: Round, a: f64, b: f64, c: f64) -> u64 {
    if !(a.is_finite() && b.is_finite() && c.is_finite()) {
        return narrow(ty, round, a.mul_add(b, c));
    }
    Exact::product(a, b).plus(Exact::of(c), round).encode(ty, round)
}

pub fn divide(ty: Type, round: Round, a: f64, b: f64) -> u64 {
    if !(a.is_finite() && b.is_finite()) || a == 0.0 || b == 0.0 {
        return narrow(ty, round, a / b);
    }
    let (a, b) = (Exact::of(a).with_length(126), Exact::of(b).with_length(53));
    Exact {
        negative: a.negative != b.negative,
        mantissa: (a.mantissa / b.mantissa) | u128::from(a.mantissa % b.mantissa != 0),
        exponent: a.exponent - b.exponent,
    }
    .encode(ty, round)
}

pub fn square_root(ty: Type, round: Round, a: f64) -> u64 {
    if !a.is_finite() || a <= 0.0 {
        return narrow(ty, round, a.sqrt());
    }
    let a = Exact::of(a).with_length(124);
    let a = if a.exponent % 2 == 0 { a } else { a.with_length(125) };
    let root = a.mantissa.isqrt();
    let mantissa = root | u128::from(root * root != a.mantissa);
    Exact { negative: false, mantissa, exponent: a.exponent / 2 }.encode(ty, round)
}

/// Shifts right, leaving the lowest bit set if anything was lost.
fn shift_sticky(value: u128, by: i32) -> u128 {
    let kept = value.unbounded_shr(by as u32);
    kept | u128::from(kept.unbounded_shl(by as u32) != value)
}

impl Exact {
    fn of(finite: f64) -> Self {
        let bits = finite.to_bits();
        let biased = (bits >> 52 & 0x7ff) as i32;
        Self {
            negative: finite.is_sign_negative(),
            mantissa: u128::from(bits & ((1 << 52) - 1)) | u128::from(biased != 0) << 52,
            exponent: biased.max(1) - 1075,
        }
    }

    fn product(a: f64, b: f64) -> Self {
        let (a, b) = (Self::of(a), Self::of(b));
        Self {
            negative: a.negative != b.negative,
            mantissa: a.mantissa * b.mantissa,
            exponent: a.exponent + b.exponent,
        }
    }

    fn length(self) -> i32 {
        128 - self.mantissa.leading_zeros() as i32
    }

    /// Returns the same number with a mantissa of `length` significant bits.
    fn with_length(self, length: i32) -> Self {
        let by = length - self.length();
        Self { mantissa: self.mantissa << by, exponent: self.exponent - by, ..self }
    }

    /// Adds two numbers. `round` only decides the sign of an exact zero.
    fn plus(self, other: Self, round: Round) -> Self {
        let size = |x: Self| (x.mantissa != 0, x.exponent, x.mantissa);
        let (a, b) = (self.with_length(126), other.with_length(126));
        let (large, small) = if size(a) >= size(b) { (a, b) } else { (b, a) };
        let aligned = shift_sticky(small.mantissa, (large.exponent - small.exponent).abs());
        if large.negative == small.negative {
            return Self { mantissa: large.mantissa + aligned, ..large };
        }
        let mantissa = large.mantissa - aligned;
        let negative = if mantissa == 0 { round == Round::Down } else { large.negative };
        Self { negative, mantissa, ..large }
    }

    fn encode(self, ty: Type, round: Round) -> u64 {
        let sign = if self.negative { ty.sign_bit() } else { 0 };
        if self.mantissa == 0 {
            return sign;
        }
        let (fraction_bits, min_exponent) = format(ty);
        let ulp_exponent = (self.exponent + self.length() - 1 - fraction_bits).max(min_exponent);
        // Two bits below the unit in the last place are all that rounding needs.
        let excess = ulp_exponent - 2 - self.exponent;
        let quarters =
            if excess > 0 { shift_sticky(self.mantissa, excess) } else { self.mantissa << -excess };
        let rounds_away_from_zero = round == if self.negative { Round::Down } else { Round::Up };
        let increment = match round {
            Round::Nearest => quarters & 3 == 3 || quarters & 7 == 6,
            _ => rounds_away_from_zero && quarters & 3 != 0,
        };
        // The leading bit, and any carry out of the fraction, are added to the exponent field.
        let bits = (((ulp_exponent - min_exponent) as u128) << fraction_bits)
            + (quarters >> 2)
            + u128::from(increment);
        let limit = infinity(ty) - u64::from(round != Round::Nearest && !rounds_away_from_zero);
        sign | bits.min(limit.into()) as u64
    }
}
