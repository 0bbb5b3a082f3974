//! How a value differs between lanes.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// Equal in all active lanes, and so held in a scalar.
    Uniform,
    Linear(Linear),
    Varying,
}

/// An integer or a pointer that is `base + lane * stride` in each lane, truncated to its type.
///
/// The base and the stride are 64-bit scalars, except that a pointer's base is a pointer. A lane
/// whose value is poison is exempt, since nothing may depend on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Linear {
    /// `None` if the stride is known only at run time.
    pub stride: Option<i64>,
    /// Whether the value is only likely to be linear. A test at run time then decides.
    pub is_tested: bool,
    /// Whether the value's sign extension, and its zero extension, equal the untruncated sum.
    pub extends_signed: bool,
    pub extends_unsigned: bool,
    /// Bounds on the untruncated sum in every lane, if it is known to fit the signed type.
    pub range: Option<(i64, i64)>,
}

impl Linear {
    pub const fn with_stride(stride: Option<i64>) -> Self {
        Self {
            stride,
            is_tested: false,
            extends_signed: false,
            extends_unsigned: false,
            range: None,
        }
    }

    /// Consecutive numbers from 0 to `max`.
    pub fn consecutive(max: i64) -> Self {
        Self::with_stride(Some(1)).within(Some((0, max.into())), 64)
    }

    /// Adds `range`, and what follows from it, if it fits a signed integer of `bits` bits.
    pub fn within(self, range: Option<(i128, i128)>, bits: u32) -> Self {
        match range.filter(|&(low, high)| -(1 << (bits - 1)) <= low && high < 1 << (bits - 1)) {
            Some((low, high)) => Self {
                extends_signed: true,
                extends_unsigned: low >= 0,
                range: Some((low as i64, high as i64)),
                ..self
            },
            None => Self { range: None, ..self },
        }
    }

    /// Whether a value of `bits` bits is known not to wrap around between lanes.
    pub fn extends(self, is_signed: bool, bits: u32) -> bool {
        bits == 64 || if is_signed { self.extends_signed } else { self.extends_unsigned }
    }

    /// Whether a uniform value is sign-extended when it becomes part of this value's base.
    pub fn takes_signed(self) -> bool {
        self.extends_signed || !self.extends_unsigned
    }
}

impl Shape {
    /// The shape of a value that is one of these two, the same one in all lanes.
    pub fn join(self, other: Self) -> Self {
        let pair = |a: Linear, b: Linear| Linear {
            stride: a.stride.filter(|_| a.stride == b.stride),
            is_tested: a.is_tested || b.is_tested,
            extends_signed: a.extends_signed && b.extends_signed,
            extends_unsigned: a.extends_unsigned && b.extends_unsigned,
            range: None,
        };
        match (self, other) {
            (Self::Uniform, Self::Uniform) => Self::Uniform,
            (Self::Linear(a), Self::Linear(b)) => Self::Linear(pair(a, b)),
            (Self::Linear(a), Self::Uniform) | (Self::Uniform, Self::Linear(a)) => {
                // The uniform value can be extended in only one way.
                let extends_unsigned = !a.extends_signed;
                Self::Linear(pair(a, Linear { stride: Some(0), extends_unsigned, ..a }))
            }
            _ => Self::Varying,
        }
    }

    /// Whether the lanes of an access of `size` bytes at an address of this shape are close together.
    pub fn is_compact(self, size: u64) -> bool {
        let stride = self.linear().and_then(|linear| linear.stride);
        self == Self::Uniform || stride.is_some_and(|stride| stride.unsigned_abs() <= size.max(16))
    }

    pub fn linear(self) -> Option<Linear> {
        if let Self::Linear(linear) = self { Some(linear) } else { None }
    }
}
