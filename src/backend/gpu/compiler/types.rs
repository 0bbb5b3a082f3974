//! Gives the kernels of a CUDA or HIP binary the parameter types that their source declares.
//!
//! GPU code records little more than each parameter's size. The types come from the debug
//! information of a second compile, whose code is thrown away, so the code that runs is unchanged.

use std::collections::{HashMap, HashSet};

use crate::compile::dwarf::declarations::{self, Declared};
use crate::compile::signature::Element;
use crate::compile::{Binary, Param, ParamKind, Signature};
use crate::error::Result;

/// The declared parameters of each kernel, by its symbol.
pub type Declarations = HashMap<String, Vec<Declared>>;

pub fn has_parameters(binary: &Binary) -> bool {
    binary.entries().iter().any(|entry| !entry.signature.params().is_empty())
}

/// Reads the declarations of the kernels of `binary` from the debug sections that `section`
/// returns.
pub fn read(binary: &Binary, section: impl Fn(&str) -> Option<Vec<u8>>) -> Declarations {
    let names: HashSet<_> = binary.entries().iter().map(|entry| &*entry.name).collect();
    declarations::read(section, |name| names.contains(name))
}

/// Adds the declared types to the signatures of `binary`. A kernel or parameter on which the two
/// compiles disagree keeps its old signature.
pub fn apply(binary: &Binary, mut declarations: Declarations) -> Result<Binary> {
    let mut entries = binary.entries().to_vec();
    for entry in &mut entries {
        if let Signature::Known(params) = &mut entry.signature
            && let Some(declared) = declarations.remove(&entry.name)
            && declared.len() == params.len()
        {
            for (compiled, declared) in params.iter_mut().zip(declared) {
                if compiled.size == declared.param.size {
                    *compiled = merge(compiled, declared.param);
                }
            }
        }
    }
    binary.with_entries(&entries)
}

/// Combines a parameter as the code lays it out (`compiled`) with its declaration. The result has
/// the same size and position as `compiled`.
fn merge(compiled: &Param, declared: Param) -> Param {
    let is_compiled_as_scalar =
        compiled.kind != ParamKind::Bytes || compiled.alignment == compiled.size;
    let (kind, alignment, element) = match (compiled.kind, declared.kind) {
        // The kernel uses the integer as an address, so accept a buffer for it too.
        (ParamKind::Buffer, ParamKind::Signed | ParamKind::Unsigned | ParamKind::Integer) => {
            (ParamKind::Untyped, 1, Element::INTEGER_64)
        }
        // The code may assume more alignment than the declaration, or never write through the
        // pointer.
        (ParamKind::Buffer, ParamKind::Buffer) => {
            let alignment = compiled.alignment.max(declared.alignment);
            return Param {
                alignment,
                read_only: compiled.read_only | declared.read_only,
                ..declared
            };
        }
        (ParamKind::Untyped, ParamKind::Bytes) => (ParamKind::Bytes, compiled.size, Element::ANY),
        (_, kind) if kind != ParamKind::Bytes && is_compiled_as_scalar => return declared,
        _ => (compiled.kind, compiled.alignment, Element::ANY),
    };
    Param { kind, alignment, element, ..declared }
}
