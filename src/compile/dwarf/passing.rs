//! Works out how a processor's calling convention passes a struct or union by value.
//!
//! DWARF omits some of the facts that decide this, and compilers disagree on the rarer cases. Such
//! structs are refused, because a wrong guess would give the kernel garbage.

use gimli::constants as dw;
use object::Architecture;

use super::{Die, MAX_DEPTH, Origin, Types, length, number};
use crate::compile::{Param, ParamKind, Passing};
use crate::os::System;

/// The size of the largest struct that any calling convention passes in registers.
const MAX_REGISTER_BYTES: u64 = 32;

/// A number or pointer somewhere in a struct. A bit-field is an integer with no size.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Scalar {
    offset: u8,
    size: u8,
    is_float: bool,
}

#[derive(Clone, Default)]
pub struct Layout {
    size: u64,
    /// The distinct scalars in the first [`MAX_REGISTER_BYTES`] bytes, sorted by offset.
    scalars: Vec<Scalar>,
    has_union: bool,
}

impl Layout {
    fn of_scalar(size: u8, is_float: bool) -> Self {
        let scalars = vec![Scalar { offset: 0, size, is_float }];
        Self { size: size.into(), scalars, has_union: false }
    }

    /// Whether the struct has a gap next to a float in the same 8 bytes, or has a union. Such a gap
    /// may hide an unnamed bit-field, which DWARF leaves out.
    fn has_room_beside_floats(&self) -> bool {
        let is_filled = |at: u64| {
            self.scalars.iter().any(|&Scalar { offset, size, is_float }| {
                let covers = (u64::from(offset)..u64::from(offset + size)).contains(&at);
                covers || !is_float && u64::from(offset / 8) == at / 8
            })
        };
        self.has_union || !(0..self.size).all(is_filled)
    }

    fn add(&mut self, part: &Self, start: u64) {
        self.has_union |= part.has_union;
        for scalar in &part.scalars {
            let offset = start.saturating_add(scalar.offset.into());
            let scalar = Scalar { offset: offset as u8, ..*scalar };
            if offset < MAX_REGISTER_BYTES
                && let Err(index) = self.scalars.binary_search(&scalar)
            {
                self.scalars.insert(index, scalar);
            }
        }
    }
}

fn is_aggregate(bare: &Die<'_>) -> bool {
    matches!(bare.tag(), dw::DW_TAG_structure_type | dw::DW_TAG_union_type)
}

impl<'a> Types<'a, '_> {
    /// The parameter `die`, if it is a struct or union that can be passed.
    pub(super) fn aggregate(&self, die: &Die<'a>, origin: Origin, system: System) -> Option<Param> {
        self.bare_type(die).filter(is_aggregate)?;
        // Before DWARF 5 an alignment may go unrecorded, and C++ has passing rules of its own.
        if self.unit.header.version() < 5 || !self.is_c() {
            return None;
        }
        let fits = |layout: &Layout| (1..=Param::MAX_SIZE.into()).contains(&layout.size);
        let layout = self.layout(die, MAX_DEPTH).filter(fits)?;
        let (size, scalars) = (layout.size, &layout.scalars);
        let passing = match self.architecture {
            Architecture::X86_64 if system == System::Windows => Some(for_windows(size)),
            Architecture::X86_64 => for_x86_64(scalars, size),
            Architecture::Aarch64 => for_aarch64(scalars, size),
            _ => None,
        }?;
        // Refuse a struct that may hide an unnamed bit-field, which would move it to integer
        // registers. There are two exceptions: the CPU backend checks for such bit-fields in code
        // that it compiles, and clang for x86-64 ignores them.
        let has_floats =
            !matches!(passing, Passing::Integers | Passing::Stack | Passing::Reference);
        if origin == Origin::Foreign
            && has_floats
            && layout.has_room_beside_floats()
            && !(self.architecture == Architecture::X86_64 && self.is_from_clang())
        {
            return None;
        }
        Some(Param { passing: Some(passing), ..Param::unnamed(ParamKind::Bytes, size as u32) })
    }

    fn is_from_clang(&self) -> bool {
        let root = self.unit.entry(self.unit.header.root_offset()).ok();
        let producer = root.and_then(|root| self.text(&root, dw::DW_AT_producer));
        producer.is_some_and(|producer| producer.contains("clang"))
    }

    pub(super) fn is_c(&self) -> bool {
        let dialects = [dw::DW_LANG_C, dw::DW_LANG_C89, dw::DW_LANG_C99, dw::DW_LANG_C11];
        // 0x2c and 0x3e are the codes of C17 and C23.
        let mut codes = dialects.map(|dialect| dialect.0.into()).into_iter().chain([0x2c, 0x3e]);
        let root = self.unit.entry(self.unit.header.root_offset()).ok();
        let language = root.and_then(|root| number(&root, dw::DW_AT_language));
        codes.any(|code| Some(code) == language)
    }

    /// The layout of the type of `die`, unless it contains an atomic, a vector or an over-aligned
    /// member.
    fn layout(&self, die: &Die<'a>, depth: u32) -> Option<Layout> {
        let is_unusual = |layer: &Die<'a>| {
            layer.tag() == dw::DW_TAG_atomic_type
                || layer.has_attr(dw::DW_AT_GNU_vector)
                || number(layer, dw::DW_AT_alignment).is_some_and(|alignment| alignment > 8)
        };
        if is_unusual(die) || self.layers(die).any(|layer| is_unusual(&layer)) {
            return None;
        }
        let (bare, depth) = (self.bare_type(die)?, depth.checked_sub(1)?);
        if let Some((kind, size)) = self.classify(&bare) {
            return Some(Layout::of_scalar(size as u8, kind == ParamKind::Float));
        }
        if let Some(known) = self.layouts.borrow().get(&bare.offset()) {
            return known.clone();
        }
        // Ends the recursion if a damaged object makes the struct contain itself.
        self.layouts.borrow_mut().insert(bare.offset(), None);
        let found = match bare.tag() {
            dw::DW_TAG_array_type => self.array_layout(&bare, depth),
            _ if is_aggregate(&bare) => self.aggregate_layout(&bare, depth),
            _ => None,
        };
        self.layouts.borrow_mut().insert(bare.offset(), found.clone());
        found
    }

    fn aggregate_layout(&self, bare: &Die<'a>, depth: u32) -> Option<Layout> {
        let (size, has_union) =
            (number(bare, dw::DW_AT_byte_size)?, bare.tag() == dw::DW_TAG_union_type);
        let mut whole = Layout { size, has_union, scalars: Vec::new() };
        let children = self.children(bare.offset()).ok()?.into_iter();
        for (_, member) in children.filter(|(tag, _)| *tag == dw::DW_TAG_member) {
            let member = self.unit.entry(member).ok()?;
            // Check a bit-field's type too, since it can raise the struct's alignment.
            let part = self.layout(&member, depth)?;
            if member.has_attr(dw::DW_AT_bit_size) {
                whole.add(&Layout::of_scalar(0, false), 0);
            } else {
                let start = member.attr_value_raw(dw::DW_AT_data_member_location);
                let start = start.map_or(Some(0), |start| start.udata_value())?;
                whole.add(&part, start);
            }
        }
        Some(whole)
    }

    fn array_layout(&self, bare: &Die<'a>, depth: u32) -> Option<Layout> {
        let element = self.layout(bare, depth)?;
        let mut whole = Layout { size: element.size, ..Layout::default() };
        for (_, range) in self.children(bare.offset()).ok()? {
            whole.size = whole.size.checked_mul(length(&self.unit.entry(range).ok()?)?)?;
        }
        let end = Some(whole.size.min(MAX_REGISTER_BYTES)).filter(|&end| end > 0)?;
        (0..end).step_by(element.size as usize).for_each(|start| whole.add(&element, start));
        Some(whole)
    }
}

/// Whether the scalar is naturally aligned, and is neither a bit-field nor a 16-bit float.
fn is_plain(scalar: &Scalar) -> bool {
    scalar.size >= if scalar.is_float { 4 } else { 1 } && scalar.offset.is_multiple_of(scalar.size)
}

/// Whether a scalar starts at every multiple of `step` below `size`.
fn is_dense(scalars: &[Scalar], size: u64, step: u64) -> bool {
    (0..size)
        .step_by(step as usize)
        .all(|at| scalars.iter().any(|scalar| at == u64::from(scalar.offset)))
}

/// The System V rule: a struct of up to 16 bytes is passed in 8-byte parts, and a part that holds
/// only floats goes in a floating-point register.
fn for_x86_64(scalars: &[Scalar], size: u64) -> Option<Passing> {
    if size > 16 {
        return Some(Passing::Stack);
    }
    // A gap that the alignment of an 8-byte member does not account for may be an unnamed
    // bit-field.
    let has_no_hidden_field =
        scalars.iter().any(|scalar| scalar.size == 8) || is_dense(scalars, size, 4);
    let is_float = |word: u64| {
        let within = scalars.iter().filter(|scalar| word == u64::from(scalar.offset / 8));
        let is_float = within.map(|scalar| scalar.is_float).reduce(|all, next| all && next)?;
        (has_no_hidden_field || !is_float).then_some(is_float)
    };
    scalars.iter().all(is_plain).then_some(match (is_float(0)?, is_float((size - 1) / 8)?) {
        (false, false) => Passing::Integers,
        (false, true) => Passing::IntegerThenFloat,
        (true, false) => Passing::FloatThenInteger,
        (true, true) => Passing::Doubles,
    })
}

/// The Windows rule, which looks only at the size.
fn for_windows(size: u64) -> Passing {
    if matches!(size, 1 | 2 | 4 | 8) { Passing::Integers } else { Passing::Reference }
}

/// The AAPCS64 rule, which Apple shares: a struct of up to four floats of one size uses one floating-point register for
/// each.
fn for_aarch64(scalars: &[Scalar], size: u64) -> Option<Passing> {
    let width = u64::from(scalars.first()?.size);
    let is_uniform =
        scalars.iter().all(|scalar| scalar.is_float && width == u64::from(scalar.size));
    match width {
        _ if !is_uniform || size > 4 * width || !is_dense(scalars, size, width) => {
            Some(if size > 16 { Passing::Reference } else { Passing::Integers })
        }
        4 => Some(Passing::Singles),
        8 => Some(Passing::Doubles),
        _ => None,
    }
}
