//! Reads kernel signatures from DWARF debug information, so that libtgrt knows the types that the
//! compiler saw without parsing C.
//!
//! Objects may come from untrusted files, so every traversal is bounded.

pub mod declarations;
mod element;
mod passing;

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use gimli::{
    AttributeValue, DwAt, DwTag, EndianSlice, LittleEndian, UnitOffset, UnitRef, constants as dw,
};
use object::{
    Architecture, CompressionFormat, Object, ObjectSection, ObjectSymbol, RelocationKind,
    RelocationTarget,
};

use super::signature::Element;
use super::target::system_suffix;
use super::{Param, ParamKind, Signature, Target};
use crate::os::System;

type Bytes<'a> = EndianSlice<'a, LittleEndian>;
type Die<'a> = gimli::DebuggingInformationEntry<Bytes<'a>>;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Who compiled an object file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// libtgrt compiled it, so the debug information is known to be complete.
    Ours,
    /// Another tool compiled it, with unknown flags.
    Foreign,
}

/// The limit on the depth of nested types and scopes, which can form cycles in a damaged object.
const MAX_DEPTH: u32 = 32;
/// The maximum number of attributes of one debugging information entry (DIE). An attribute can take
/// zero bytes of the file, so without a limit a small file could take a long time to read.
const MAX_ATTRIBUTES: usize = 64;

/// The signature of each function that `file` describes and `is_wanted`, by symbol name.
pub fn signatures<'a>(
    file: &impl Object<'a>,
    origin: Origin,
    is_wanted: impl Fn(&str) -> bool,
) -> Result<HashMap<String, Signature>> {
    let section = |name: &str| relocated(file, name);
    let (_, system) = Target::split_name(&system_suffix(file));
    functions(section, file.architecture(), is_wanted, |types, die| {
        types.signature(die, origin, system)
    })
}

/// Calls `describe` on each function that `is_wanted`, and returns the results by symbol name.
/// `section` returns the contents of a debug section, given its name.
fn functions<T>(
    section: impl Fn(&str) -> Option<Vec<u8>>,
    architecture: Architecture,
    is_wanted: impl Fn(&str) -> bool,
    describe: impl for<'a> Fn(&Types<'a, '_>, &Die<'a>) -> Result<T>,
) -> Result<HashMap<String, T>> {
    let mut size = 0;
    let sections = gimli::DwarfSections::load(|id| {
        let bytes = section(id.name()).inspect(|bytes| size += bytes.len());
        Ok::<_, gimli::Error>(bytes.unwrap_or_default())
    })?;
    let dwarf = sections.borrow(|bytes| EndianSlice::new(bytes, LittleEndian));
    let (mut found, name_budget) = (HashMap::new(), &Cell::new((128 << 10) + 16 * size));
    let mut headers = dwarf.units();
    while let Some(header) = headers.next()? {
        let unit = dwarf.unit(header)?;
        let (unit, (alignments, layouts, lanes)) = (unit.unit_ref(&dwarf), Default::default());
        let types = Types { unit, alignments, layouts, lanes, name_budget, architecture };
        let mut scopes = vec![(unit.header.root_offset(), 0)];
        while let Some((scope, depth)) = scopes.pop() {
            for (tag, offset) in types.children(scope)? {
                if tag == dw::DW_TAG_namespace && depth < MAX_DEPTH {
                    scopes.push((offset, depth + 1));
                } else if tag == dw::DW_TAG_subprogram {
                    let die = unit.entry(offset)?;
                    let name = types.defined_name(&die);
                    if let Some(name) = name.filter(|name| is_wanted(name)) {
                        found.insert(name.into(), describe(&types, &die)?);
                    }
                }
            }
        }
    }
    Ok(found)
}

/// The contents of a debug section, with its relocations applied.
pub fn relocated<'a>(file: &impl Object<'a>, name: &str) -> Option<Vec<u8>> {
    let section = file.section_by_name(name)?;
    // Compressed debug information is treated as absent.
    let info = file.section_by_name(".debug_info")?;
    if [&section, &info]
        .iter()
        .any(|s| !s.compressed_file_range().is_ok_and(|r| r.format == CompressionFormat::None))
    {
        return None;
    }
    let mut bytes = section.data().ok()?.to_vec();
    for (offset, relocation) in section.relocations() {
        let (RelocationKind::Absolute, RelocationTarget::Symbol(index)) =
            (relocation.kind(), relocation.target())
        else {
            continue;
        };
        let value =
            file.symbol_by_index(index).ok()?.address().wrapping_add_signed(relocation.addend());
        let width = usize::from(relocation.size() / 8);
        bytes
            .get_mut(offset as usize..)?
            .get_mut(..width)?
            .copy_from_slice(value.to_le_bytes().get(..width)?);
    }
    Some(bytes)
}

/// Resolves the types of one compilation unit.
struct Types<'a, 'unit> {
    unit: UnitRef<'unit, Bytes<'a>>,
    /// A cache of struct alignments.
    alignments: RefCell<HashMap<UnitOffset, Option<u64>>>,
    /// A cache of the layouts of structs and arrays that are passed by value.
    layouts: RefCell<HashMap<UnitOffset, Option<passing::Layout>>>,
    /// A cache of the element types of structs whose names mark them as vectors, such as `float4`.
    lanes: RefCell<HashMap<UnitOffset, Option<Element>>>,
    /// How many more bytes of names may be copied. Any number of parameters can refer to one long
    /// name, so memory use would otherwise be quadratic in the file's size.
    name_budget: &'unit Cell<usize>,
    architecture: Architecture,
}

impl<'a> Types<'a, '_> {
    fn children(&self, parent: UnitOffset) -> Result<Vec<(DwTag, UnitOffset)>> {
        let mut tree = self.unit.entries_tree(Some(parent))?;
        let (mut children, mut found) = (tree.root()?.children(), Vec::new());
        while let Some(child) = children.next()? {
            if child.entry().attrs().len() > MAX_ATTRIBUTES {
                return Err(format!("an entry has over {MAX_ATTRIBUTES} attributes").into());
            }
            found.push((child.entry().tag(), child.entry().offset()));
        }
        Ok(found)
    }

    fn text(&self, die: &Die<'a>, attribute: DwAt) -> Option<Cow<'a, str>> {
        Some(self.unit.attr_string(die.attr_value(attribute)?).ok()?.to_string_lossy())
    }

    /// The symbol of a function, unless it is only declared.
    fn defined_name(&self, function: &Die<'a>) -> Option<Cow<'a, str>> {
        let attributes = [dw::DW_AT_linkage_name, dw::DW_AT_MIPS_linkage_name, dw::DW_AT_name];
        let name = attributes.into_iter().find_map(|attribute| self.text(function, attribute));
        name.filter(|_| !function.has_attr(dw::DW_AT_declaration))
    }

    fn name(&self, die: &Die<'a>) -> Cow<'a, str> {
        self.text(die, dw::DW_AT_name).unwrap_or_default()
    }

    /// The name of a parameter or a type, for messages. Returns `None` once the name budget is
    /// spent.
    fn label(&self, die: &Die<'a>) -> Option<String> {
        let name = self.text(die, dw::DW_AT_name)?;
        self.name_budget.set(self.name_budget.get().checked_sub(name.len())?);
        Some(name.into())
    }

    /// The type of `die`, or `None` for `void`.
    fn type_of(&self, die: &Die<'a>) -> Option<Die<'a>> {
        let AttributeValue::UnitRef(offset) = die.attr_value(dw::DW_AT_type)? else { return None };
        self.unit.entry(offset).ok().filter(|found| found.attrs().len() <= MAX_ATTRIBUTES)
    }

    /// The type of `die`, followed by the type under each of its typedefs and qualifiers in turn.
    fn layers(&self, die: &Die<'a>) -> impl Iterator<Item = Die<'a>> {
        let next_layer = |layer: &Die<'a>| {
            is_typedef_or_qualifier(layer.tag()).then(|| self.type_of(layer)).flatten()
        };
        std::iter::successors(self.type_of(die), next_layer).take(MAX_DEPTH as usize)
    }

    /// The type of `die` without typedefs and qualifiers.
    fn bare_type(&self, die: &Die<'a>) -> Option<Die<'a>> {
        self.layers(die).find(|layer| !is_typedef_or_qualifier(layer.tag()))
    }

    fn signature(&self, function: &Die<'a>, origin: Origin, system: System) -> Result<Signature> {
        let children = self.children(function.offset())?;
        let declared: Vec<_> =
            children.iter().filter(|(tag, _)| *tag == dw::DW_TAG_formal_parameter).collect();
        // Assemblers and `-g1` describe functions without their parameters.
        if origin == Origin::Foreign
            && declared.is_empty()
            && !function.has_attr(dw::DW_AT_prototyped)
        {
            return Ok(Signature::Unknown);
        }
        let unsupported = |reason: &str| Ok(Signature::Unsupported(reason.into()));
        if !declared.is_empty()
            && children.iter().any(|(tag, _)| *tag == dw::DW_TAG_unspecified_parameters)
        {
            return unsupported("it takes a variable number of arguments");
        }
        if number(function, dw::DW_AT_calling_convention)
            .is_some_and(|code| code != u64::from(dw::DW_CC_normal.0))
        {
            return unsupported("it does not use the standard calling convention");
        }
        let result =
            self.bare_type(function).filter(|result| result.tag() != dw::DW_TAG_unspecified_type);
        if result.is_some_and(|result| self.classify(&result).is_none()) {
            return unsupported("it returns a struct, vector or wide number; return void");
        }
        let mut params = Vec::new();
        for (index, &(_, offset)) in declared.into_iter().enumerate() {
            let die = &self.unit.entry(offset)?;
            let (name, type_name) =
                (self.label(die).unwrap_or_default(), self.spell(die, MAX_DEPTH));
            if let Some(param) = self.aggregate(die, origin, system) {
                params.push(Param { name, type_name, ..param });
                continue;
            }
            let Some(param) = self.scalar(die) else {
                return unsupported(&format!(
                    "parameter {index} (`{type_name} {name}`) is a vector, wide number or unusual struct passed by value; pass a pointer to it"
                ));
            };
            if origin == Origin::Ours
                && (param.kind, param.size) == (ParamKind::Float, 4)
                && !function.has_attr(dw::DW_AT_prototyped)
            {
                return unsupported(&format!(
                    "`{name}` is passed as a double, as the definition is old-style; give it a prototype"
                ));
            }
            params.push(Param { name, type_name, ..param });
        }
        Ok(Signature::Known(params))
    }

    /// Describes the parameter `die`, leaving out its names, if it is a pointer or a number that
    /// fits in one register.
    fn scalar(&self, die: &Die<'a>) -> Option<Param> {
        let bare = self.bare_type(die)?;
        let (kind, size) = self.classify(&bare)?;
        let mut param = Param::unnamed(kind, size);
        if kind == ParamKind::Buffer {
            let is_const = |layer: Die<'a>| layer.tag() == dw::DW_TAG_const_type;
            param.read_only = self.array_levels(&bare).any(|row| self.layers(&row).any(is_const));
            param.alignment = self.alignment(&bare, MAX_DEPTH);
            param.element = self.element(&bare);
        } else {
            param.element = self.scalar_element(die);
        }
        Some(param)
    }

    /// `pointer`, followed by each level of the array type that it points to, if any. The type of
    /// the last item is the element type.
    fn array_levels(&self, pointer: &Die<'a>) -> impl Iterator<Item = Die<'a>> {
        let row =
            |die: &Die<'a>| self.bare_type(die).filter(|ty| ty.tag() == dw::DW_TAG_array_type);
        std::iter::successors(Some(pointer.clone()), row).take(MAX_DEPTH as usize)
    }

    /// The kind and size of a type that fits one register.
    fn classify(&self, bare: &Die<'a>) -> Option<(ParamKind, u32)> {
        let kind = match bare.tag() {
            tag if is_pointer(tag) => {
                return Some((ParamKind::Buffer, self.unit.header.address_size().into()));
            }
            dw::DW_TAG_enumeration_type => {
                let base = self.bare_type(bare).filter(|base| base.tag() == dw::DW_TAG_base_type);
                base.and_then(|base| self.classify(&base))
                    .map_or(ParamKind::Integer, |(kind, _)| kind)
            }
            dw::DW_TAG_base_type => {
                match gimli::DwAte(number(bare, dw::DW_AT_encoding)?.try_into().ok()?) {
                    dw::DW_ATE_signed | dw::DW_ATE_signed_char => ParamKind::Signed,
                    dw::DW_ATE_unsigned
                    | dw::DW_ATE_unsigned_char
                    | dw::DW_ATE_boolean
                    | dw::DW_ATE_UTF => ParamKind::Unsigned,
                    dw::DW_ATE_float => ParamKind::Float,
                    _ => return None,
                }
            }
            _ => return None,
        };
        number(bare, dw::DW_AT_byte_size)
            .filter(|size| matches!(size, 1 | 2 | 4 | 8))
            .map(|size| (kind, size as u32))
    }

    /// The alignment of the type of `die`. The result may be underestimated, but is never
    /// overestimated.
    fn alignment(&self, die: &Die<'a>, depth: u32) -> u32 {
        let stated = self.layers(die).find_map(|layer| number(&layer, dw::DW_AT_alignment));
        let natural = || {
            // Before DWARF 5, clang does not record that a typedef lowers the alignment.
            if self.unit.header.version() < 5 {
                return None;
            }
            let (bare, depth) = (self.bare_type(die)?, depth.checked_sub(1)?);
            match bare.tag() {
                dw::DW_TAG_array_type if bare.has_attr(dw::DW_AT_GNU_vector) => {
                    self.vector_size(&bare)
                }
                dw::DW_TAG_array_type => Some(self.alignment(&bare, depth).into()),
                tag if is_struct(tag) => self.struct_alignment(&bare, depth),
                _ => self.classify(&bare).map(|(_, size)| size.into()),
            }
        };
        let alignment = stated.or_else(natural).and_then(|alignment| u32::try_from(alignment).ok());
        alignment.filter(|alignment| alignment.is_power_of_two()).unwrap_or(1)
    }

    /// The alignment of a struct. DWARF does not record whether a struct is packed, so only the
    /// alignment of a vector member is trusted.
    fn struct_alignment(&self, structure: &Die<'a>, depth: u32) -> Option<u64> {
        if let Some(&known) = self.alignments.borrow().get(&structure.offset()) {
            return known;
        }
        // Ends the recursion if a damaged object makes the struct contain itself.
        self.alignments.borrow_mut().insert(structure.offset(), None);
        let children = self.children(structure.offset()).ok()?.into_iter();
        let members =
            children.filter(|&(tag, _)| matches!(tag, dw::DW_TAG_member | dw::DW_TAG_inheritance));
        let members = members.flat_map(|(_, offset)| self.unit.entry(offset));
        let largest = members.map(|member| u64::from(self.alignment(&member, depth))).max()?;
        let found = (largest >= 16 && number(structure, dw::DW_AT_byte_size)? % largest == 0)
            .then_some(largest);
        self.alignments.borrow_mut().insert(structure.offset(), found);
        found
    }

    /// The size of a vector, capped at the largest alignment that any instruction needs.
    fn vector_size(&self, vector: &Die<'a>) -> Option<u64> {
        let mut tree = self.unit.entries_tree(Some(vector.offset())).ok()?;
        let range = tree.root().ok()?.children().next().ok()??.entry().clone();
        let lane = number(&self.bare_type(vector)?, dw::DW_AT_byte_size)?;
        let size = length(&range)?.checked_mul(lane)?;
        let widest = if self.architecture == Architecture::Hexagon { 128 } else { 64 };
        Some(size.checked_next_power_of_two()?.min(widest))
    }

    /// The type of `die` in approximately C's syntax, for messages.
    fn spell(&self, die: &Die<'a>, depth: u32) -> String {
        let Some(ty) = self.type_of(die).filter(|_| depth > 0) else { return "void".into() };
        let inner = || self.spell(&ty, depth - 1);
        let name = || self.label(&ty).unwrap_or_else(|| "{...}".into());
        let qualified = |word: &str| match inner() {
            pointer if pointer.ends_with('*') => pointer,
            plain => format!("{word} {plain}"),
        };
        match ty.tag() {
            tag if is_pointer(tag) => format!("{} *", inner()).replace("* *", "**"),
            dw::DW_TAG_const_type => qualified("const"),
            dw::DW_TAG_volatile_type => qualified("volatile"),
            dw::DW_TAG_atomic_type => qualified("_Atomic"),
            dw::DW_TAG_restrict_type => inner(),
            dw::DW_TAG_array_type => inner() + "[]",
            dw::DW_TAG_subroutine_type => inner() + "()",
            _ if !self.is_c() => name(),
            dw::DW_TAG_structure_type => format!("struct {}", name()),
            dw::DW_TAG_union_type => format!("union {}", name()),
            dw::DW_TAG_enumeration_type => format!("enum {}", name()),
            _ => name(),
        }
    }
}

fn number(die: &Die<'_>, attribute: DwAt) -> Option<u64> {
    die.attr_value_raw(attribute)?.udata_value()
}

/// The length of one dimension of an array.
fn length(range: &Die<'_>) -> Option<u64> {
    number(range, dw::DW_AT_count).or_else(|| number(range, dw::DW_AT_upper_bound)?.checked_add(1))
}

fn is_pointer(tag: DwTag) -> bool {
    matches!(
        tag,
        dw::DW_TAG_pointer_type | dw::DW_TAG_reference_type | dw::DW_TAG_rvalue_reference_type
    )
}

fn is_struct(tag: DwTag) -> bool {
    matches!(tag, dw::DW_TAG_structure_type | dw::DW_TAG_class_type | dw::DW_TAG_union_type)
}

fn is_typedef_or_qualifier(tag: DwTag) -> bool {
    matches!(
        tag,
        dw::DW_TAG_typedef
            | dw::DW_TAG_const_type
            | dw::DW_TAG_volatile_type
            | dw::DW_TAG_restrict_type
            | dw::DW_TAG_atomic_type
    )
}
