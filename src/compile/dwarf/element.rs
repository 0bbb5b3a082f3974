//! Finds a parameter's element type: the numeric type under its typedefs, arrays and vectors.

use gimli::constants as dw;

use super::{Die, Types, is_pointer, is_struct, number};
use crate::compile::signature::Element;

/// The limit on nested array and vector types.
const MAX_DEPTH: u32 = 12;

/// The names of the structs that GPU headers use for narrow floats, without their prefixes.
const NARROW_FLOATS: [(&str, Element); 12] = [
    ("half", Element::HALF),
    ("half2", Element::HALF),
    ("half_raw", Element::HALF),
    ("half2_raw", Element::HALF),
    ("bfloat16", Element::BFLOAT),
    ("bfloat162", Element::BFLOAT),
    ("bfloat16_raw", Element::BFLOAT),
    ("fp8_e4m3", Element::F8_E4M3),
    ("fp8_e4m3_fnuz", Element::F8_E4M3FNUZ),
    ("fp8_e5m2", Element::F8_E5M2),
    ("fp8_e5m2_fnuz", Element::F8_E5M2FNUZ),
    ("fp8_e8m0", Element::F8_E8M0),
];

impl<'a> Types<'a, '_> {
    /// The element type of the data that the pointer `die` points to.
    pub(super) fn element(&self, die: &Die<'a>) -> Element {
        self.element_within(die, false, MAX_DEPTH).unwrap_or(Element::ANY)
    }

    /// The element type of a number that is passed by value.
    pub(super) fn scalar_element(&self, die: &Die<'a>) -> Element {
        self.element_within(die, true, MAX_DEPTH).unwrap_or(Element::ANY)
    }

    /// Returns `None` if the type can hold any data. Unless `char_is_number`, that includes plain
    /// `char`, through which C may access the bytes of any type.
    fn element_within(&self, die: &Die<'a>, char_is_number: bool, depth: u32) -> Option<Element> {
        let (bare, depth) = (self.bare_type(die)?, depth.checked_sub(1)?);
        match bare.tag() {
            dw::DW_TAG_base_type => self.base_element(&bare, char_is_number),
            dw::DW_TAG_array_type => {
                let is_vector = bare.has_attr(dw::DW_AT_GNU_vector);
                self.element_within(&bare, char_is_number || is_vector, depth)
            }
            // `std::byte` is an enum.
            dw::DW_TAG_enumeration_type if self.name(&bare) != "byte" => {
                Some(Element::new(Element::INTEGER, number(&bare, dw::DW_AT_byte_size)?))
            }
            tag if is_pointer(tag) => {
                Some(Element::new(Element::INTEGER, self.unit.header.address_size().into()))
            }
            tag if is_struct(tag) => self.narrow_float(&bare).or_else(|| {
                let is_vector = self.layers(die).any(|layer| is_vector_name(&self.name(&layer)));
                is_vector.then(|| self.lane(&bare, depth))?
            }),
            _ => None,
        }
    }

    fn base_element(&self, base: &Die<'a>, char_is_number: bool) -> Option<Element> {
        let (name, size) = (self.name(base), number(base, dw::DW_AT_byte_size)?);
        let is_byte = name == "char" && !char_is_number;
        let class = match gimli::DwAte(number(base, dw::DW_AT_encoding)?.try_into().ok()?) {
            dw::DW_ATE_unsigned_char if is_byte => return Some(Element::UNSIGNED_CHAR),
            _ if is_byte => return None,
            dw::DW_ATE_boolean => return Some(Element::BOOL),
            dw::DW_ATE_float if name == "__bf16" => return Some(Element::BFLOAT),
            dw::DW_ATE_float => Element::FLOAT,
            dw::DW_ATE_complex_float => Element::COMPLEX,
            dw::DW_ATE_signed | dw::DW_ATE_signed_char => Element::SIGNED,
            dw::DW_ATE_unsigned | dw::DW_ATE_unsigned_char | dw::DW_ATE_UTF => Element::UNSIGNED,
            _ => return None,
        };
        Some(Element::new(class, size))
    }

    /// The float that a struct such as `__half` or `__nv_bfloat162` holds.
    pub(super) fn narrow_float(&self, structure: &Die<'a>) -> Option<Element> {
        let name = self.name(structure);
        let prefixes = ["__nv_", "__hip_", "hip_", "__"];
        let name = prefixes.iter().find_map(|prefix| name.strip_prefix(prefix))?;
        NARROW_FLOATS.iter().find(|(known, _)| *known == name).map(|&(_, element)| element)
    }

    /// The element type of a struct's members, if they all have the same one.
    fn lane(&self, structure: &Die<'a>, depth: u32) -> Option<Element> {
        if let Some(&known) = self.lanes.borrow().get(&structure.offset()) {
            return known;
        }
        // Ends the recursion if a damaged object makes the struct contain itself.
        self.lanes.borrow_mut().insert(structure.offset(), None);
        // HIP's vectors keep their members in a base class.
        let lane_tag = match self.name(structure).starts_with(HIP_VECTOR) {
            true => dw::DW_TAG_template_type_parameter,
            false => dw::DW_TAG_member,
        };
        let parts = self.children(structure.offset()).ok()?.into_iter();
        let mut lanes = parts.filter(|(tag, _)| *tag == lane_tag).map(|(_, offset)| {
            let part = self.unit.entry(offset).ok()?;
            self.element_within(&part, true, depth).filter(|_| !part.has_attr(dw::DW_AT_bit_size))
        });
        let found = lanes.next()?.filter(|&first| lanes.all(|lane| lane == Some(first)));
        self.lanes.borrow_mut().insert(structure.offset(), found);
        found
    }
}

const HIP_VECTOR: &str = "HIP_vector_type<";

/// Whether a struct has a vector's name, such as `float4`, `vec3` or `double4_32a`.
fn is_vector_name(name: &str) -> bool {
    let name = name.trim_end_matches("_16a").trim_end_matches("_32a");
    name.starts_with(HIP_VECTOR) || ["2", "3", "4", "8", "16"].iter().any(|end| name.ends_with(end))
}
