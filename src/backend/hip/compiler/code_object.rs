//! Reads the target and the kernels of an AMDGPU code object, from its MessagePack metadata.

use object::read::elf::{FileHeader, SectionHeader};
use object::{LittleEndian, Object, ObjectKind};
use rmpv::Value;

use crate::backend::gpu::compiler::layout::{self, Slot};
use crate::compile::elf::{self, Elf};
use crate::compile::{Binary, Entry, Format, Signature};
use crate::error::{Result, bail, error};

const NT_AMDGPU_METADATA: u32 = 32;
/// The limit on nesting in the metadata, so that a damaged file cannot overflow the stack.
const MAX_DEPTH: usize = 32;

pub fn to_binary(bytes: &[u8], buffer_alignment: u64) -> Result<Binary> {
    let aligned = elf::Aligned::new(bytes);
    let file = aligned.parse_whole()?;
    if file.kind() != ObjectKind::Dynamic {
        bail!(Unsupported, "the AMDGPU object is not linked; link it with `ld.lld -shared`");
    }
    let too_old =
        || error!(Unsupported, "the code object lacks the metadata of version 4; compile it again");
    let mut note = metadata(&file)?.ok_or_else(too_old)?;
    let root = rmpv::decode::read_value_with_max_depth(&mut note, MAX_DEPTH);
    let root = root.map_err(elf::malformed)?;
    let triple = root["amdhsa.target"].as_str().ok_or_else(too_old)?;
    // Drop the modes after a colon. The driver checks those when it loads the code.
    let target = triple.splitn(5, '-').nth(4).and_then(|name| name.split(':').next());
    let target = (target.filter(|name| name.starts_with("gfx")))
        .ok_or_else(|| elf::malformed("its metadata names no GPU"))?;
    let kernels = root["amdhsa.kernels"].as_array();
    let entries = kernels.and_then(|kernels| kernels.iter().map(entry).collect::<Option<Vec<_>>>());
    let entries = entries.ok_or_else(|| elf::malformed("its list of kernels is invalid"))?;
    Binary::new(target, buffer_alignment, &entries, &[(Format::CodeObject, bytes)])
}

fn metadata<'a>(file: &Elf<'a>) -> Result<Option<&'a [u8]>> {
    let endian: LittleEndian = file.elf_header().endian().map_err(elf::malformed)?;
    for section in file.elf_section_table().iter() {
        for note in
            section.notes(endian, file.data()).map_err(elf::malformed)?.into_iter().flatten()
        {
            let note = note.map_err(elf::malformed)?;
            if note.name() == b"AMDGPU" && note.n_type(endian).0 == NT_AMDGPU_METADATA {
                return Ok(Some(note.desc()));
            }
        }
    }
    Ok(None)
}

fn entry(kernel: &Value) -> Option<Entry> {
    let name = kernel[".name"].as_str()?.into();
    let args = if kernel[".args"].is_nil() { &[][..] } else { kernel[".args"].as_array()? };
    let mut slots = Vec::new();
    for arg in args {
        let is_pointer = match arg[".value_kind"].as_str()? {
            "global_buffer" => true,
            "by_value" => false,
            // The driver fills these in.
            hidden if hidden.starts_with("hidden_") => continue,
            other => {
                let reason = format!("parameter {} is a {other}, which HIP lacks", slots.len());
                return Some(Entry { name, signature: Signature::Unsupported(reason) });
            }
        };
        let text = |key: &str| arg[key].as_str().unwrap_or_default();
        slots.push(Slot {
            // The compiler adds suffixes such as `.coerce`.
            name: text(".name").split('.').next()?.into(),
            type_name: text(".type_name").into(),
            offset: arg[".offset"].as_u64()?,
            size: arg[".size"].as_u64()?,
            is_pointer,
            is_const: arg[".is_const"].as_bool() == Some(true)
                || text(".actual_access") == "read_only",
        });
    }
    Some(Entry { name, signature: layout::signature(slots) })
}
