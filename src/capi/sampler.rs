//! The flags of a sampler argument. They equal the `CLK_` flags of OpenCL C, which is the form in
//! which the runtime checks them and kernels receive them.

#![allow(dead_code, reason = "only the header uses them")]

/// Coordinates run from 0 to 1 across the image, instead of counting pixels.
pub const TG_SAMPLER_NORMALIZED: u32 = 1;
/// Addressing mode: a coordinate outside the image reads the nearest edge.
pub const TG_SAMPLER_CLAMP_TO_EDGE: u32 = 2;
/// Addressing mode: a coordinate outside the image reads the border colour.
pub const TG_SAMPLER_CLAMP: u32 = 4;
/// Addressing mode: the image repeats. Needs `TG_SAMPLER_NORMALIZED`.
pub const TG_SAMPLER_REPEAT: u32 = 6;
/// Addressing mode: the image and its mirror image alternate. Needs `TG_SAMPLER_NORMALIZED`.
pub const TG_SAMPLER_MIRRORED_REPEAT: u32 = 8;
/// Filter: read the nearest pixel. This is the default.
pub const TG_SAMPLER_NEAREST: u32 = 16;
/// Filter: interpolate between the nearest pixels.
pub const TG_SAMPLER_LINEAR: u32 = 32;
