//! Pixel formats: which channels and types go together, and OpenCL's codes for them.

use crate::backend::DEPTH_ORDER;
use crate::error::{Result, bail};
use crate::runtime::DType;

/// The channels of a pixel, in the order in which memory holds them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Channels {
    /// Red, green, blue and alpha.
    #[default]
    Rgba,
    /// Red.
    R,
    /// Alpha.
    A,
    /// Red and green.
    Rg,
    /// Red and alpha.
    Ra,
    /// Blue, green, red and alpha, of 8 bits each.
    Bgra,
    /// Alpha, red, green and blue, of 8 bits each.
    Argb,
    /// One channel that is read as all four components.
    Intensity,
    /// One channel that is read as red, green and blue.
    Luminance,
    /// The channel of an `image2d_depth_t` or `image2d_array_depth_t`.
    Depth,
    /// RGBA in the sRGB colour space. Kernels read and write linear values.
    Srgba,
    /// BGRA in the sRGB colour space.
    Sbgra,
    /// 5, 6 and 5 bits in a `U16`, with blue lowest.
    Rgb565,
    /// 5 bits each in a `U16`, with blue lowest.
    Rgb555,
    /// 10 bits each in a `U32`, with blue lowest.
    Rgb101010,
}

/// Each channel type: its `DType`, whether it is normalised, and its `cl_channel_type`.
const TYPES: [(DType, bool, u32); 12] = [
    (DType::I8, true, 0x10d0),
    (DType::I16, true, 0x10d1),
    (DType::U8, true, 0x10d2),
    (DType::U16, true, 0x10d3),
    (DType::I8, false, 0x10d7),
    (DType::I16, false, 0x10d8),
    (DType::I32, false, 0x10d9),
    (DType::U8, false, 0x10da),
    (DType::U16, false, 0x10db),
    (DType::U32, false, 0x10dc),
    (DType::F16, false, 0x10dd),
    (DType::F32, false, 0x10de),
];

impl Channels {
    /// The `cl_channel_order`, and how many elements a pixel has.
    pub(super) fn order(self) -> (u32, usize) {
        match self {
            Self::R => (0x10b0, 1),
            Self::A => (0x10b1, 1),
            Self::Rg => (0x10b2, 2),
            Self::Ra => (0x10b3, 2),
            Self::Rgb565 | Self::Rgb555 | Self::Rgb101010 => (0x10b4, 1),
            Self::Rgba => (0x10b5, 4),
            Self::Bgra => (0x10b6, 4),
            Self::Argb => (0x10b7, 4),
            Self::Intensity => (0x10b8, 1),
            Self::Luminance => (0x10b9, 1),
            Self::Depth => (DEPTH_ORDER, 1),
            Self::Srgba => (0x10c1, 4),
            Self::Sbgra => (0x10c2, 4),
        }
    }

    /// The `cl_channel_type` for these channels of `dtype`, if OpenCL has that format.
    pub(super) fn channel_type(self, dtype: DType, normalized: bool) -> Result<u32> {
        let listed = TYPES.iter().find(|known| (known.0, known.1) == (dtype, normalized));
        let listed = listed.map(|known| known.2);
        let is_unorm = |wanted| normalized && dtype == wanted;
        let (code, allowed) = match self {
            Self::Rgb565 => (is_unorm(DType::U16).then_some(0x10d4), "normalized U16"),
            Self::Rgb555 => (is_unorm(DType::U16).then_some(0x10d5), "normalized U16"),
            Self::Rgb101010 => (is_unorm(DType::U32).then_some(0x10d6), "normalized U32"),
            Self::Srgba | Self::Sbgra => (listed.filter(|_| is_unorm(DType::U8)), "normalized U8"),
            Self::Bgra | Self::Argb => (listed.filter(|_| dtype.bits() == 8), "I8 or U8"),
            Self::Depth => (
                listed.filter(|_| is_unorm(DType::U16) || dtype == DType::F32),
                "F32 or normalized U16",
            ),
            Self::Intensity | Self::Luminance => (
                listed.filter(|_| normalized || [DType::F16, DType::F32].contains(&dtype)),
                "F16, F32, or normalized integers of 8 or 16 bits",
            ),
            _ => (listed, "F16, F32, integers of up to 32 bits, or normalized ones of up to 16"),
        };
        let Some(code) = code else {
            let (name, prefix) = (format!("{self:?}"), if normalized { "normalized " } else { "" });
            bail!(
                Unsupported,
                "the channels of an image of {} are {allowed}, not {prefix}{dtype:?}",
                name.to_uppercase()
            );
        };
        Ok(code)
    }
}
