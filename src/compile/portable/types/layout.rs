//! The types of values, with their sizes and their spelling in LLVM IR.

use std::fmt;
use std::rc::Rc;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Void,
    /// An integer, a floating-point number or a pointer, of this many bits.
    Int(u32),
    Float(u32),
    Pointer(u32),
    Vector(u32, Rc<Type>),
    Array(u64, Rc<Type>),
    Struct(Rc<Struct>),
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Struct {
    spelling: String,
    /// The offset and the type of each member.
    pub members: Vec<(u64, Type)>,
    size: u64,
    alignment: u64,
}

pub const BOOL: Type = Type::Int(1);
pub const I8: Type = Type::Int(8);
pub const I32: Type = Type::Int(32);
pub const I64: Type = Type::Int(64);

impl Type {
    pub fn vector(length: u32, element: Self) -> Self {
        Self::Vector(length, element.into())
    }

    /// A struct with the layout that LLVM gives it. `name` includes its `%`.
    pub fn structure(name: Option<&str>, types: Vec<Self>, is_packed: bool) -> Self {
        let spelling = name.map(String::from).unwrap_or_else(|| {
            let list = Vec::from_iter(types.iter().map(Self::to_string)).join(", ");
            if is_packed { format!("<{{ {list} }}>") } else { format!("{{ {list} }}") }
        });
        let (mut members, mut size, mut alignment) = (Vec::new(), 0_u64, 1);
        for member in types {
            let needed = if is_packed { 1 } else { member.alignment() };
            let offset = size.next_multiple_of(needed);
            (size, alignment) = (offset + member.size(), alignment.max(needed));
            members.push((offset, member));
        }
        let size = size.next_multiple_of(alignment);
        Self::Struct(Struct { spelling, members, size, alignment }.into())
    }

    /// The length of a vector, or 1 for any other type.
    pub fn length(&self) -> u32 {
        if let Self::Vector(length, _) = self { *length } else { 1 }
    }

    /// The element type of a vector, or else the type itself.
    pub fn scalar(&self) -> &Self {
        if let Self::Vector(_, element) = self { element } else { self }
    }

    /// The type with as many elements as this one, each of type `scalar`.
    pub fn with_scalar(&self, scalar: Self) -> Self {
        if self.is_vector() { Self::vector(self.length(), scalar) } else { scalar }
    }

    pub fn is_vector(&self) -> bool {
        matches!(self, Self::Vector(..))
    }

    pub fn is_aggregate(&self) -> bool {
        matches!(self, Self::Array(..) | Self::Struct(_))
    }

    /// The offset and the type of a member of a struct, an array or a vector.
    pub fn member(&self, index: u64) -> Option<(u64, Self)> {
        match self {
            Self::Struct(whole) => whole.members.get(index as usize).cloned(),
            Self::Array(_, element) | Self::Vector(_, element) => {
                Some((index.wrapping_mul(element.size()), Self::clone(element)))
            }
            _ => None,
        }
    }

    /// The types of the members of a struct or an array.
    pub fn members(&self) -> Vec<Self> {
        match self {
            Self::Struct(whole) => whole.members.iter().map(|(_, member)| member.clone()).collect(),
            Self::Array(length, element) => vec![Self::clone(element); *length as usize],
            _ => Vec::new(),
        }
    }

    /// The width of a scalar or a whole vector, or 0 for any other type.
    pub fn bits(&self) -> u32 {
        match self {
            Self::Int(bits) | Self::Float(bits) | Self::Pointer(bits) => *bits,
            Self::Vector(length, element) => length * element.bits(),
            _ => 0,
        }
    }

    /// The distance between the elements of an array of this type, in bytes.
    pub fn size(&self) -> u64 {
        match self {
            Self::Array(length, element) => length.saturating_mul(element.size()),
            Self::Struct(whole) => whole.size,
            _ => self.alignment(),
        }
    }

    pub fn alignment(&self) -> u64 {
        match self {
            Self::Array(_, element) => element.alignment(),
            Self::Struct(whole) => whole.alignment,
            _ => self.bits().div_ceil(8).next_power_of_two().into(),
        }
    }

    /// The type that holds one value of this type for each of `width` lanes. A vector's elements
    /// stay together, lane after lane. An aggregate becomes a struct of widened members.
    pub fn widened(&self, width: u32) -> Self {
        match self {
            Self::Void => Self::Void,
            _ if self.is_aggregate() => {
                let members = self.members().iter().map(|member| member.widened(width)).collect();
                Self::structure(None, members, false)
            }
            _ => Self::vector(self.length() * width, self.scalar().clone()),
        }
    }

    /// How the name of an overloaded intrinsic spells this type, such as `v8f32`.
    pub fn suffix(&self) -> String {
        match self {
            Self::Vector(length, element) => format!("v{length}{}", element.suffix()),
            Self::Float(bits) => format!("f{bits}"),
            Self::Pointer(_) => "p0".into(),
            _ => self.to_string(),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Void => f.write_str("void"),
            Self::Int(bits) => write!(f, "i{bits}"),
            Self::Float(16) => f.write_str("half"),
            Self::Float(32) => f.write_str("float"),
            Self::Float(_) => f.write_str("double"),
            Self::Pointer(_) => f.write_str("ptr"),
            Self::Vector(length, element) => write!(f, "<{length} x {element}>"),
            Self::Array(length, element) => write!(f, "[{length} x {element}]"),
            Self::Struct(whole) => f.write_str(&whole.spelling),
        }
    }
}
