//! Reads the target and the kernels of a cubin.
//!
//! NVIDIA does not document the format. So the parameter sizes are checked against the total that
//! the cubin also records. If they disagree, the kernel's signature is reported as unknown rather
//! than guessed.

use std::collections::HashMap;

use object::read::elf::FileHeader;
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, SymbolKind};

use crate::backend::cuda::sm::Sm;
use crate::backend::gpu::compiler::layout::{self, Slot};
use crate::compile::elf;
use crate::compile::{Binary, Entry, Format, Signature};
use crate::error::Result;

/// The bit of a symbol's `st_other` that marks a kernel.
const ENTRY: u8 = 0x10;
/// The format of an attribute that has a length and then its value.
const SIZED: u8 = 4;
/// The attributes that describe one parameter, and the total size of all parameters.
const PARAM: u8 = 0x17;
const PARAMS_SIZE: u8 = 0x19;
/// Replaces `PARAM` where the parameters take more than 4 KiB.
const LARGE_PARAM: u8 = 0x45;

pub fn to_binary(bytes: &[u8]) -> Result<Binary> {
    let aligned = elf::Aligned::new(bytes);
    let file = aligned.parse_whole()?;
    let header = file.elf_header();
    let flags = header.e_flags(LittleEndian).0;
    let number = if header.e_ident.abi_version < 8 { flags } else { flags >> 8 } & 0xff;
    let sm = Sm::parse(&format!("sm_{number}"))
        .ok_or_else(|| elf::malformed("the cubin names no architecture"))?;
    let kernels = file.symbols().filter(|symbol| {
        let is_marked = symbol.elf_symbol().st_other.0 & ENTRY != 0;
        is_marked && symbol.kind() == SymbolKind::Text && !symbol.is_undefined()
    });
    let named = file.sections().filter_map(|section| {
        Some((section.name().ok()?.strip_prefix(".nv.info.")?, section.data().ok()?))
    });
    let mut attributes: HashMap<_, _> = named.collect();
    let entries = kernels.map(|symbol| {
        let name = symbol.name().map_err(elf::malformed)?;
        let signature =
            attributes.remove(name).and_then(slots).map_or(Signature::Unknown, layout::signature);
        Ok(Entry { name: name.into(), signature })
    });
    let entries = entries.collect::<Result<Vec<_>>>()?;
    Binary::new(&sm.to_string(), 0, &entries, &[(Format::Cubin, bytes)])
}

/// Reads the parameters from a kernel's `.nv.info` section. `None` if they are inconsistent.
fn slots(mut rest: &[u8]) -> Option<Vec<Slot>> {
    let (mut params, mut total) = (Vec::new(), 0);
    while let Some((&[format, attribute, low, high], after)) = rest.split_first_chunk() {
        let short = u16::from_le_bytes([low, high]);
        let value;
        (value, rest) = after.split_at_checked(if format == SIZED { short.into() } else { 0 })?;
        let field = |at: usize| Some(u16::from_le_bytes(*value.get(at..)?.first_chunk()?));
        let size = match attribute {
            PARAM => field(10)? >> 2,
            LARGE_PARAM => field(8)?,
            PARAMS_SIZE => {
                total = short.into();
                continue;
            }
            _ => continue,
        };
        let slot = Slot { offset: field(6)?.into(), size: size.into(), ..Slot::default() };
        params.push((field(4)?, slot));
    }
    params.sort_by_key(|&(ordinal, _)| ordinal);
    let is_complete =
        params.iter().enumerate().all(|(at, &(ordinal, _))| at == usize::from(ordinal));
    let end = params.last().map_or(0, |(_, last)| last.offset + last.size);
    (is_complete && end == total).then(|| params.into_iter().map(|(_, slot)| slot).collect())
}
