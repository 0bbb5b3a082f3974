//! The arithmetic of a graph's expressions.

use crate::error::{Result, bail, error};

/// An operation on 64-bit signed integers. Overflow refuses the replay.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Op {
    /// `a + b`
    Add = 1,
    /// `a - b`
    Subtract = 2,
    /// `a * b`
    Multiply = 3,
    /// `a / b`, rounded towards zero.
    Divide = 4,
    /// `a % b`, with the sign of `a`.
    Modulo = 5,
    /// `a << b`, for `b` from 0 to 63.
    ShiftLeft = 6,
    /// `a >> b`, keeping the sign, for `b` from 0 to 63.
    ShiftRight = 7,
    /// The smaller.
    Min = 8,
    /// The larger.
    Max = 9,
}

impl Op {
    pub(crate) fn apply(self, a: i64, b: i64) -> Result<i64> {
        let shift = u32::try_from(b).ok().filter(|&shift| shift < 64);
        let result = match self {
            Self::Add => a.checked_add(b),
            Self::Subtract => a.checked_sub(b),
            Self::Multiply => a.checked_mul(b),
            Self::Divide | Self::Modulo if b == 0 => {
                bail!(InvalidArgument, "division by zero in an expression: {self:?} of {a} and 0")
            }
            Self::Divide => a.checked_div(b),
            Self::Modulo => Some(a.wrapping_rem(b)),
            Self::ShiftLeft => shift.and_then(|shift| i64::try_from(i128::from(a) << shift).ok()),
            Self::ShiftRight => shift.map(|shift| a >> shift),
            Self::Min => Some(a.min(b)),
            Self::Max => Some(a.max(b)),
        };
        result.ok_or_else(|| {
            error!(InvalidArgument, "overflow in an expression: {self:?} of {a} and {b}")
        })
    }
}
