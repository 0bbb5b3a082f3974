//! Asks hiprtc for the parameter types of the kernels that it has just compiled.

use super::bundle;
use crate::backend::gpu::compiler::types;
use crate::compile::signature::optional;
use crate::compile::{Binary, dwarf, elf};
use crate::error::Result;

/// Flags that give complete debug information in one file, whatever flags the user passed.
const FLAGS: [&str; 7] = [
    "-g",
    "-gdwarf-5",
    "-fstandalone-debug",
    "-gz=none",
    "-gno-split-dwarf",
    "-fno-debug-types-section",
    "-w",
];

/// Adds the declared parameter types to the signatures of `binary`. `compile` must compile the same
/// source with the given extra flags. If that fails, the kernels keep the signatures from their
/// metadata.
pub fn add(binary: Binary, compile: impl FnOnce(&[&str]) -> Result<Vec<u8>>) -> Result<Binary> {
    if !types::has_parameters(&binary) {
        return Ok(binary);
    }
    let Some(code) = optional(compile(&FLAGS))? else { return Ok(binary) };
    let code = if bundle::is_bundle(&code) { bundle::only_code_object(&code)? } else { &code };
    let aligned = elf::Aligned::new(code);
    let file = aligned.parse_whole()?;
    types::apply(&binary, types::read(&binary, |name| dwarf::relocated(&file, name)))
}
