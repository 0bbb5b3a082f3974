//! The properties of an OpenCL C kernel that a launch or a query needs besides the signature.
//!
//! A binary stores them for each entry point, as `docs/reference/formats.md` describes.

use super::encoding::{Reader, Writer};
use crate::error::Result;

/// How libtgrt compiled a kernel from OpenCL C.
#[derive(Clone, Debug, Default)]
pub struct GroupInfo {
    /// How many work-items run at once as the lanes of SIMD instructions. 1 means that the kernel
    /// was not vectorised, and 0 that the question does not apply, as on a GPU.
    pub vector_width: u32,
    /// Why the kernel was not vectorised. Empty unless `vector_width` is 1.
    pub scalar_reason: String,
    /// The number of work-items in a full sub-group. 0 if the binary does not record it.
    pub sub_group_size: u32,
    /// The group size that the kernel requires (`reqd_work_group_size`), if any.
    pub(crate) required_local: Option<[u32; 3]>,
    /// The maximum number of work-items in a group.
    pub(crate) max_local_size: u32,
    /// Whether the kernel behaves the same however its work-items are grouped. The runtime may then
    /// choose any group size, and let the last groups be partial.
    pub(crate) ignores_groups: bool,
    /// Whether long rows of work-items are best for such a kernel, whatever shape the caller gives.
    pub(crate) streams: bool,
    /// The axis along which such a kernel's lanes lie.
    pub(crate) row_axis: usize,
    /// Whether the caller may ask for partial groups, as OpenCL C 2.0 allows. They may then be
    /// smaller than `required_local`.
    pub(crate) allows_non_uniform: bool,
    /// Whether the kernel calls `printf`.
    pub(crate) prints: bool,
    /// Whether a CPU runs the kernel with subnormal numbers treated as zero.
    pub(crate) flushes_subnormals: bool,
    /// Whether the kernel takes the words of the geometry from the global offset on. Kernels that
    /// were stored with short items do not.
    pub(crate) takes_offset: bool,
}

impl GroupInfo {
    pub(crate) fn encode(all: &[Self]) -> Vec<u8> {
        let mut writer = Writer::default();
        // The list of short items is empty, so a libtgrt that knows no other refuses the binary,
        // instead of launching its kernels with too few words.
        writer.u64(0).list(all, |writer, it| {
            let [x, y, z] = it.required_local.unwrap_or_default();
            let flags = u32::from(it.ignores_groups)
                | u32::from(it.allows_non_uniform) << 1
                | u32::from(it.prints) << 2
                | u32::from(it.flushes_subnormals) << 3
                | u32::from(it.streams) << 4
                | (it.row_axis as u32) << 5;
            writer.u32(x).u32(y).u32(z).u32(it.max_local_size).u32(flags);
            writer.u32(it.vector_width).u32(it.sub_group_size).bytes(&it.scalar_reason);
        });
        writer.0
    }

    /// Reads the properties of each of a binary's `entries` entry points.
    pub(crate) fn decode(bytes: &[u8], entries: usize) -> Result<Vec<Self>> {
        let mut reader = Reader::new(bytes, "list of a binary's work-groups");
        let mut all = reader.list(|reader| Self::read(reader, false))?;
        if all.is_empty() && entries > 0 {
            all = reader.list(|reader| Self::read(reader, true))?;
        }
        if all.len() == entries { Ok(all) } else { Err(reader.malformed()) }
    }

    fn read(reader: &mut Reader<'_>, is_long: bool) -> Result<Self> {
        let required = [reader.u32()?, reader.u32()?, reader.u32()?];
        let (max_local_size, flags) = (reader.u32()?.max(1), reader.u32()?);
        let short = Self {
            required_local: (!required.contains(&0)).then_some(required),
            max_local_size,
            ignores_groups: flags & 1 != 0,
            ..Self::default()
        };
        if !is_long {
            return Ok(short);
        }
        Ok(Self {
            allows_non_uniform: flags & 2 != 0,
            prints: flags & 4 != 0,
            flushes_subnormals: flags & 8 != 0,
            streams: flags & 16 != 0,
            row_axis: (flags >> 5 & 3).min(2) as usize,
            takes_offset: true,
            vector_width: reader.u32()?,
            sub_group_size: reader.u32()?,
            scalar_reason: reader.string()?,
            ..short
        })
    }
}
