//! Element types. They use DLPack's numbering, so converting to and from DLPack needs no table.

use std::fmt;

use crate::compile::signature::Element;

/// The type of a tensor's elements: DLPack's type code, plus 256 times the width in bits.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct DType(u32);

macro_rules! dtypes {
    ($($name:ident $code:literal $bits:literal,)*) => {
        impl DType {
            $(
                #[doc = concat!("What safetensors calls `", stringify!($name), "`.")]
                pub const $name: Self = Self($code | $bits << 8);
            )*
            const ALL: &[(Self, &str)] = &[$((Self::$name, stringify!($name))),*];

            /// The type whose `TG_DTYPE_` constant is `code`.
            #[inline]
            pub fn from_code(code: u32) -> Option<Self> {
                matches!(Self(code), $(Self::$name)|*).then_some(Self(code))
            }
        }
    };
}

dtypes! {
    I8 0 8, I16 0 16, I32 0 32, I64 0 64,
    U8 1 8, U16 1 16, U32 1 32, U64 1 64,
    F16 2 16, F32 2 32, F64 2 64,
    BF16 4 16, C64 5 64, C128 5 128, BOOL 6 8,
    F8_E4M3 10 8, F8_E4M3FNUZ 11 8, F8_E5M2 12 8, F8_E5M2FNUZ 13 8, F8_E8M0 14 8,
    F6_E2M3 15 6, F6_E3M2 16 6, F4 17 4,
}

impl DType {
    /// The element types that a pointer to `element` can read, starting with its own type. An empty
    /// list means any type.
    #[rustfmt::skip]
    pub(crate) fn readable_as(element: Element) -> &'static [Self] {
        use DType as T;
        let [class, bits] = element.0.to_le_bytes();
        match (T(element.0.into()), class, bits) {
            _ if !element.is_known() || element.image_type().is_some() => &[],
            // `unsigned char *` may read the bytes of any type. I8 is left out, because a kernel
            // would read -1 as 255.
            _ if element == Element::UNSIGNED_CHAR => &[
                T::U8, T::U16, T::U32, T::U64, T::I16, T::I32, T::I64, T::F16, T::F32, T::F64,
                T::BF16, T::C64, T::C128, T::BOOL, T::F8_E4M3, T::F8_E4M3FNUZ, T::F8_E5M2,
                T::F8_E5M2FNUZ, T::F8_E8M0, T::F6_E2M3, T::F6_E3M2, T::F4,
            ],
            // C has no types for the narrow floats, so kernels take them as unsigned integers.
            (T::U8, ..) => &[
                T::U8, T::BOOL, T::F8_E4M3, T::F8_E4M3FNUZ, T::F8_E5M2, T::F8_E5M2FNUZ, T::F8_E8M0,
                T::F6_E2M3, T::F6_E3M2, T::F4,
            ],
            (T::U16, ..) => &[T::U16, T::F16, T::BF16],
            (T::F32, ..) => &[T::F32, T::C64],
            (T::F64, ..) => &[T::F64, T::C128],
            (T::C64, ..) => &[T::C64, T::F32],
            (T::C128, ..) => &[T::C128, T::F64],
            (_, Element::INTEGER, 8) => &[T::I8, T::U8],
            (_, Element::INTEGER, 16) => &[T::I16, T::U16],
            (_, Element::INTEGER, 32) => &[T::I32, T::U32],
            (_, Element::INTEGER, 64) => &[T::I64, T::U64],
            (dtype, ..) => match T::ALL.iter().find(|(known, _)| *known == dtype) {
                Some((known, _)) => std::slice::from_ref(known),
                // There is no `DType` for a type such as `long double`, so it is passed as bytes.
                None => &[T::U8],
            },
        }
    }

    pub(crate) fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().find(|&&(_, known)| known == name).map(|&(dtype, _)| dtype)
    }

    /// Returns the type's `TG_DTYPE_` constant.
    pub const fn code(self) -> u32 {
        self.0
    }

    /// Returns the width of one element in bits.
    pub fn bits(self) -> u32 {
        self.0 >> 8
    }
}

/// The size of a dense array. `None` if it overflows or is not a whole number of bytes.
pub(crate) fn size_in_bytes(element_bits: u64, shape: &[u64]) -> Option<u64> {
    if shape.contains(&0) {
        return Some(0);
    }
    let bits = shape
        .iter()
        .try_fold(u128::from(element_bits), |bits, &length| bits.checked_mul(length.into()))?;
    u64::try_from(bits / 8).ok().filter(|_| bits % 8 == 0)
}

impl fmt::Debug for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            Self::ALL.iter().find(|(dtype, _)| dtype == self).map_or("?", |&(_, name)| name),
        )
    }
}
