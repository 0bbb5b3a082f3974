//! Takes the code object out of a clang offload bundle, which is what `hipcc --genco` writes.

use crate::compile::encoding::Reader;
use crate::error::{Result, bail};

const MAGIC: &[u8; 24] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED_MAGIC: &[u8] = b"CCOB";

pub fn is_bundle(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC) || bytes.starts_with(COMPRESSED_MAGIC)
}

/// Returns the one code object in a bundle. A bundle for several GPUs is refused, because a binary
/// has one target.
pub fn only_code_object(bytes: &[u8]) -> Result<&[u8]> {
    if bytes.starts_with(COMPRESSED_MAGIC) {
        bail!(Unsupported, "the offload bundle is compressed; compile with --no-offload-compress");
    }
    let mut reader = Reader::new(bytes, "offload bundle");
    reader.array::<{ MAGIC.len() }>()?;
    let mut parts = reader.list(|reader| {
        let (offset, size, name) = (reader.u64()?, reader.u64()?, reader.string()?);
        let code = bytes.get(offset as usize..).and_then(|rest| rest.get(..size as usize));
        Ok((name, code.ok_or_else(|| reader.malformed())?))
    })?;
    parts.retain(|(name, _)| name.contains("-amdgcn-"));
    let [(_, code)] = parts[..] else {
        let names: String = parts.iter().take(16).map(|(name, _)| format!(" {name}")).collect();
        bail!(
            Unsupported,
            "the offload bundle holds {} AMDGPU code objects{names}; compile with one --offload-arch",
            parts.len()
        );
    };
    Ok(code)
}
