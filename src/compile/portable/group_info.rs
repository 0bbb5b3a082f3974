//! The work-group properties of an OpenCL C kernel, which a launch needs besides the signature.
//!
//! A binary stores them for each entry point, as `docs/reference/formats.md` describes.

use std::collections::HashMap;

use crate::compile::encoding::{Reader, Writer};
use crate::compile::{Binary, Format};
use crate::error::Result;

#[derive(Clone, Copy, Debug)]
pub struct GroupInfo {
    /// The group size that the kernel requires (`reqd_work_group_size`), if any.
    pub required_local: Option<[u32; 3]>,
    /// The maximum number of work-items in a group.
    pub max_local_size: u32,
    /// Whether the kernel behaves the same however its work-items are grouped. The runtime may then
    /// choose any group size, and let the last groups be partial.
    pub ignores_groups: bool,
}

impl GroupInfo {
    pub fn encode(all: &[Self]) -> Vec<u8> {
        let mut writer = Writer::default();
        writer.list(all, |writer, group_info| {
            let Self { required_local, max_local_size, ignores_groups } = *group_info;
            let [x, y, z] = required_local.unwrap_or_default();
            writer.u32(x).u32(y).u32(z).u32(max_local_size).u32(ignores_groups.into());
        });
        writer.0
    }

    /// Reads the properties of each entry point, by name. The map is empty unless the binary was
    /// compiled from OpenCL C.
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
