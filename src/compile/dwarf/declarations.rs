//! Reads the declared types of a GPU kernel's parameters.
//!
//! GPU code records each parameter's offset itself, so calling conventions play no part here.

use std::collections::HashMap;

use gimli::constants as dw;
use object::Architecture;

use super::{Die, MAX_DEPTH, Types, functions, is_struct, number};
use crate::compile::signature::Element;
use crate::compile::{Param, ParamKind};
use crate::log::log;

pub struct Declared {
    /// The parameter. Its size is 0 if the debug information does not record it.
    pub param: Param,
    /// The name and size of the struct that the parameter points to. Some compilers record no
    /// alignments, so the caller must find this struct's alignment itself.
    pub pointee: Option<(String, u64)>,
}

/// The parameters of each function that `is_wanted`, by symbol name. `section` returns a debug
/// section, given its name. Malformed debug information gives an empty map.
pub fn read(
    section: impl Fn(&str) -> Option<Vec<u8>>,
    is_wanted: impl Fn(&str) -> bool,
) -> HashMap<String, Vec<Declared>> {
    let found = functions(section, Architecture::Unknown, is_wanted, |types, function| {
        let children = types.children(function.offset())?.into_iter();
        let params = children.filter(|(tag, _)| *tag == dw::DW_TAG_formal_parameter);
        params.map(|(_, offset)| Ok(types.declared(&types.unit.entry(offset)?))).collect()
    });
    let report = |cause: &_| log!(Info, "the kernels' debug information is malformed: {cause}");
    found.inspect_err(report).unwrap_or_default()
}

impl<'a> Types<'a, '_> {
    fn declared(&self, die: &Die<'a>) -> Declared {
        let mut param = self.scalar(die).unwrap_or_else(|| self.by_value(die));
        let pointer = self.bare_type(die).filter(|_| param.kind == ParamKind::Buffer);
        let pointee = pointer.and_then(|pointer| {
            let innermost = self.array_levels(&pointer).last()?;
            let bare = self.bare_type(&innermost)?;
            let size = number(&bare, dw::DW_AT_byte_size).filter(|&size| size > 0)?;
            if !is_struct(bare.tag()) || self.narrow_float(&bare).is_some() {
                // A GPU needs natural alignment for a number, even if a typedef lowers it.
                let natural = u32::try_from(size).ok().filter(|size| size.is_power_of_two())?;
                param.alignment = param.alignment.max(natural);
                return None;
            }
            // An anonymous struct goes by the name of its typedef.
            Some((self.layers(&innermost).filter_map(|layer| self.label(&layer)).last()?, size))
        });
        param.name = self.label(die).unwrap_or_default();
        param.type_name = self.spell(die, MAX_DEPTH);
        Declared { param, pointee }
    }

    /// Describes a struct that is passed by value. A struct that wraps a 16-bit float counts as a
    /// float.
    fn by_value(&self, die: &Die<'a>) -> Param {
        let bare = self.bare_type(die);
        let size = bare.as_ref().and_then(|bare| number(bare, dw::DW_AT_byte_size));
        let size = size.and_then(|size| size.try_into().ok()).unwrap_or(0);
        match bare.and_then(|bare| self.narrow_float(&bare)) {
            Some(element @ (Element::HALF | Element::BFLOAT)) if size == 2 => {
                Param { element, ..Param::unnamed(ParamKind::Float, size) }
            }
            _ => Param::unnamed(ParamKind::Bytes, size),
        }
    }
}
