//! PTX's fundamental types.
//!
//! Every register is 64 bits wide, and the bits above a value's width are unspecified. An
//! instruction extends what it reads according to its own type, so most instructions need not clear
//! those bits.

/// How a type's bits are read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    /// Also the untyped `.b` types and predicates.
    #[default]
    Unsigned,
    Signed,
    Float,
    BFloat,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Type {
    pub kind: Kind,
    /// The width of one value.
    pub bits: u8,
    /// Whether a register holds two values, as in `.f16x2`.
    pub packed: bool,
}

impl Type {
    pub const PRED: Self = Self::new(Kind::Unsigned, 1);
    pub const U32: Self = Self::new(Kind::Unsigned, 32);
    pub const U64: Self = Self::new(Kind::Unsigned, 64);
    pub const F32: Self = Self::new(Kind::Float, 32);
    pub const F64: Self = Self::new(Kind::Float, 64);

    pub const fn new(kind: Kind, bits: u8) -> Self {
        Self { kind, bits, packed: false }
    }

    /// The type that a modifier names, without its dot.
    pub fn named(name: &str) -> Option<Self> {
        if let Some(half @ ("f16" | "bf16" | "s16" | "u16")) = name.strip_suffix("x2") {
            return Some(Self { packed: true, ..Self::named(half)? });
        }
        let kind = match name {
            "pred" => return Some(Self::PRED),
            "bf16" => return Some(Self::new(Kind::BFloat, 16)),
            "b8" | "b16" | "b32" | "b64" | "u8" | "u16" | "u32" | "u64" => Kind::Unsigned,
            "s8" | "s16" | "s32" | "s64" => Kind::Signed,
            "f16" | "f32" | "f64" => Kind::Float,
            _ => return None,
        };
        Some(Self::new(kind, name[1..].parse().ok()?))
    }

    pub fn size(self) -> usize {
        usize::from(self.bits).div_ceil(8) << u8::from(self.packed)
    }

    pub fn width(self) -> u32 {
        self.bits.into()
    }

    pub fn is_float(self) -> bool {
        matches!(self.kind, Kind::Float | Kind::BFloat)
    }

    pub fn is_signed(self) -> bool {
        self.kind == Kind::Signed
    }

    pub fn sign_bit(self) -> u64 {
        1 << (self.bits - 1)
    }

    /// The value's own bits, zero-extended.
    pub fn truncate(self, raw: u64) -> u64 {
        raw & (u64::MAX >> (64 - self.bits))
    }

    /// The value extended to 64 bits as its signedness requires.
    pub fn extend(self, raw: u64) -> u64 {
        let spare = 64 - self.bits;
        if self.is_signed() { ((raw << spare) as i64 >> spare) as u64 } else { self.truncate(raw) }
    }

    /// The value of an integer, in a type that can hold both signed and unsigned values.
    pub fn number(self, raw: u64) -> i128 {
        if self.is_signed() { (self.extend(raw) as i64).into() } else { self.truncate(raw).into() }
    }

    /// The integer of this type that is closest to `number`.
    pub fn saturate(self, number: i128) -> u64 {
        let least = if self.is_signed() { -i128::from(self.sign_bit()) } else { 0 };
        number.clamp(least, least + (1 << self.bits) - 1) as u64
    }
}
