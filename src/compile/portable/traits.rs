//! What a launch must know of a kernel in OpenCL C, beyond its signature. A binary stores it for
//! each entry, as `docs/reference/formats.md` describes.

use std::collections::HashMap;

use crate::compile::encoding::{Reader, Writer};
use crate::compile::{Binary, Format};
use crate::error::Result;

#[derive(Clone, Copy, Debug)]
pub struct Traits {
    /// The one size of group that it was written for, if any.
    pub required_local: Option<[u32; 3]>,
    /// The most work-items in a group.
    pub max_local_size: u32,
    /// Whether it cannot tell how its work-items are grouped, so that any grouping will do, even
    /// one whose last groups are smaller.
    pub ignores_groups: bool,
}

impl Traits {
    pub fn encode(all: &[Self]) -> Vec<u8> {
        let mut writer = Writer::default();
        writer.list(all, |writer, traits| {
            let [x, y, z] = traits.required_local.unwrap_or_default();
            writer
                .u32(x)
                .u32(y)
                .u32(z)
                .u32(traits.max_local_size)
                .u32(traits.ignores_groups.into());
        });
        writer.0
    }

    /// Those of each entry by its name. There are none unless the binary came from OpenCL C.
    pub fn of(binary: &Binary) -> Result<HashMap<String, Self>> {
        let Ok(bytes) = binary.code(Format::WorkGroups) else { return Ok(HashMap::new()) };
        let mut reader = Reader::new(bytes, "list of a binary's work-groups");
        let all = reader.list(|reader| {
            let required = [reader.u32()?, reader.u32()?, reader.u32()?];
            Ok(Self {
                required_local: (!required.contains(&0)).then_some(required),
                max_local_size: reader.u32()?.max(1),
                ignores_groups: reader.u32()? & 1 != 0,
            })
        })?;
        if all.len() != binary.entries().len() {
            return Err(reader.malformed());
        }
        Ok(binary.entries().iter().map(|entry| entry.name.clone()).zip(all).collect())
    }
}
