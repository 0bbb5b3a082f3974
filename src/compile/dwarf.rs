//! Kernel signatures from DWARF, so that libtgrt knows what the compiler saw without parsing C.

use std::cell::Cell;
use std::collections::HashMap;

use gimli::{
    AttributeValue, DwAt, DwTag, EndianSlice, LittleEndian, Result, UnitRef, constants as dw,
};
use object::{
    Architecture, CompressionFormat, Object, ObjectSection, ObjectSymbol, RelocationKind,
    RelocationTarget,
};

use super::elf::Origin;
use super::{Param, ParamKind, Signature};

type Bytes<'a> = EndianSlice<'a, LittleEndian>;
type Die<'a> = gimli::DebuggingInformationEntry<Bytes<'a>>;

/// Bounds on following types, which in a damaged object can form loops.
const MAX_DEPTH: u32 = 32;
const MAX_STEPS: u32 = 100_000;

/// The signature of each function that `file` describes, by symbol name.
pub fn signatures<'a>(
    file: &impl Object<'a>,
    origin: Origin,
) -> Result<HashMap<String, Signature>> {
    let sections = gimli::DwarfSections::load(|id| {
        Ok::<_, gimli::Error>(relocated(file, id.name()).unwrap_or_default())
    })?;
    let dwarf = sections.borrow(|bytes| EndianSlice::new(bytes, LittleEndian));
    let widest_vector = if file.architecture() == Architecture::Hexagon { 128 } else { 64 };
    let mut found = HashMap::new();
    let mut headers = dwarf.units();
    while let Some(header) = headers.next()? {
        let unit = dwarf.unit(header)?;
        let types = Types { unit: unit.unit_ref(&dwarf), steps: Cell::new(0), widest_vector };
        let mut scopes = vec![unit.entry(unit.header.root_offset())?];
        while let Some(scope) = scopes.pop() {
            for die in types.children(&scope)? {
                if die.tag() == dw::DW_TAG_namespace {
                    scopes.push(die);
                } else if die.tag() == dw::DW_TAG_subprogram && !die.has_attr(dw::DW_AT_declaration)
                {
                    let name = types
                        .text(&die, dw::DW_AT_linkage_name)
                        .or_else(|| types.text(&die, dw::DW_AT_name));
                    if let Some(name) = name {
                        found.insert(name, types.signature(&die, origin)?);
                    }
                }
            }
        }
    }
    Ok(found)
}

/// A debug section with its references to other sections filled in.
fn relocated<'a>(file: &impl Object<'a>, name: &str) -> Option<Vec<u8>> {
    let section = file.section_by_name(name)?;
    // Compressed debug information reads as none at all.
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

/// Follows types within one compilation unit.
struct Types<'a, 'unit> {
    unit: UnitRef<'unit, Bytes<'a>>,
    steps: Cell<u32>,
    /// The most that any instruction needs aligned.
    widest_vector: u64,
}

impl<'a> Types<'a, '_> {
    fn children(&self, parent: &Die<'a>) -> Result<Vec<Die<'a>>> {
        let mut tree = self.unit.entries_tree(Some(parent.offset()))?;
        let (mut children, mut found) = (tree.root()?.children(), Vec::new());
        while let Some(child) = children.next()? {
            found.push(child.entry().clone());
        }
        Ok(found)
    }

    fn text(&self, die: &Die<'a>, attribute: DwAt) -> Option<String> {
        Some(self.unit.attr_string(die.attr_value(attribute)?).ok()?.to_string_lossy().into())
    }

    /// The type of `die`, or `None` for `void`.
    fn type_of(&self, die: &Die<'a>) -> Option<Die<'a>> {
        self.steps.set(self.steps.get().checked_sub(1)?);
        match die.attr_value(dw::DW_AT_type)? {
            AttributeValue::UnitRef(offset) => self.unit.entry(offset).ok(),
            _ => None,
        }
    }

    /// The type of `die`, then what lies under each of its typedefs and qualifiers.
    fn layers(&self, die: &Die<'a>) -> impl Iterator<Item = Die<'a>> {
        let under =
            |layer: &Die<'a>| is_wrapper(layer.tag()).then(|| self.type_of(layer)).flatten();
        std::iter::successors(self.type_of(die), under).take(MAX_DEPTH as usize)
    }

    fn bare_type(&self, die: &Die<'a>) -> Option<Die<'a>> {
        self.layers(die).find(|layer| !is_wrapper(layer.tag()))
    }

    fn signature(&self, function: &Die<'a>, origin: Origin) -> Result<Signature> {
        let children = self.children(function)?;
        let declared: Vec<_> =
            children.iter().filter(|die| die.tag() == dw::DW_TAG_formal_parameter).collect();
        // Assemblers and `-g1` describe functions without their parameters.
        if origin == Origin::Foreign
            && declared.is_empty()
            && !function.has_attr(dw::DW_AT_prototyped)
        {
            return Ok(Signature::Unknown);
        }
        let unsupported = |reason: &str| Ok(Signature::Unsupported(reason.into()));
        self.steps.set(MAX_STEPS);
        if !declared.is_empty()
            && children.iter().any(|die| die.tag() == dw::DW_TAG_unspecified_parameters)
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
        for (index, die) in declared.into_iter().enumerate() {
            self.steps.set(MAX_STEPS);
            let (name, type_name) =
                (self.text(die, dw::DW_AT_name).unwrap_or_default(), self.spell(die, MAX_DEPTH));
            let Some((bare, (kind, size))) =
                self.bare_type(die).and_then(|bare| Some((bare.clone(), self.classify(&bare)?)))
            else {
                return unsupported(&format!(
                    "parameter {index} (`{type_name} {name}`) is a struct, vector or wide number passed by value; pass a pointer to it"
                ));
            };
            if origin == Origin::Ours
                && (kind, size) == (ParamKind::Float, 4)
                && !function.has_attr(dw::DW_AT_prototyped)
            {
                return unsupported(&format!(
                    "`{name}` is passed as a double, as the definition is old-style; give it a prototype"
                ));
            }
            let mut param = Param { name, type_name, ..Param::unnamed(kind, size) };
            if kind == ParamKind::Buffer {
                param.read_only =
                    self.layers(&bare).any(|layer| layer.tag() == dw::DW_TAG_const_type);
                param.alignment = self.alignment(&bare, MAX_DEPTH);
            }
            params.push(param);
        }
        Ok(Signature::Known(params))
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
                    .map_or(ParamKind::Signed, |(kind, _)| kind)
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

    /// The alignment of the type of `die`. In doubt it is too low, never too high.
    fn alignment(&self, die: &Die<'a>, depth: u32) -> u32 {
        let stated = self.layers(die).find_map(|layer| number(&layer, dw::DW_AT_alignment));
        let natural = || {
            // Before version 5 clang does not say that a typedef lowers the alignment.
            if self.unit.header.version() < 5 {
                return None;
            }
            let (bare, depth) = (self.bare_type(die)?, depth.checked_sub(1)?);
            match bare.tag() {
                dw::DW_TAG_array_type if bare.has_attr(dw::DW_AT_GNU_vector) => {
                    self.vector_size(&bare)
                }
                dw::DW_TAG_array_type => Some(self.alignment(&bare, depth).into()),
                // DWARF does not say that a struct is packed, so only a vector member counts.
                dw::DW_TAG_structure_type | dw::DW_TAG_union_type => {
                    let members = self
                        .children(&bare)
                        .ok()?
                        .into_iter()
                        .filter(|m| m.tag() == dw::DW_TAG_member);
                    let most =
                        members.map(|member| u64::from(self.alignment(&member, depth))).max()?;
                    (most >= 16 && number(&bare, dw::DW_AT_byte_size)? % most == 0).then_some(most)
                }
                _ => self.classify(&bare).map(|(_, size)| size.into()),
            }
        };
        let alignment = stated.or_else(natural).and_then(|alignment| u32::try_from(alignment).ok());
        alignment.filter(|alignment| alignment.is_power_of_two()).unwrap_or(1)
    }

    /// The size of a vector, up to the largest that any instruction needs aligned.
    fn vector_size(&self, vector: &Die<'a>) -> Option<u64> {
        let range = self.children(vector).ok()?.into_iter().next()?;
        let lanes = number(&range, dw::DW_AT_count)
            .or_else(|| number(&range, dw::DW_AT_upper_bound)?.checked_add(1))?;
        let size = lanes.checked_mul(number(&self.bare_type(vector)?, dw::DW_AT_byte_size)?)?;
        Some(size.checked_next_power_of_two()?.min(self.widest_vector))
    }

    /// The type of `die` as C spells it, near enough for a message.
    fn spell(&self, die: &Die<'a>, depth: u32) -> String {
        let Some(ty) = self.type_of(die).filter(|_| depth > 0) else { return "void".into() };
        let inner = || self.spell(&ty, depth - 1);
        let name = || self.text(&ty, dw::DW_AT_name).unwrap_or_else(|| "{...}".into());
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

fn is_pointer(tag: DwTag) -> bool {
    matches!(
        tag,
        dw::DW_TAG_pointer_type | dw::DW_TAG_reference_type | dw::DW_TAG_rvalue_reference_type
    )
}

fn is_wrapper(tag: DwTag) -> bool {
    matches!(
        tag,
        dw::DW_TAG_typedef
            | dw::DW_TAG_const_type
            | dw::DW_TAG_volatile_type
            | dw::DW_TAG_restrict_type
            | dw::DW_TAG_atomic_type
    )
}
