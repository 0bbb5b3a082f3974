//! Element types: the numeric type that a parameter has or points to, under any typedefs, arrays
//! and vectors. A launch checks it against the type of the argument.

use super::{Param, ParamKind};

/// An element type, encoded as a `DType` is: DLPack's type code in the low byte, and the width in
/// bits in the high byte. Type codes of 0xfc and above are libtgrt's own. The values are part of
/// the binary format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Element(pub u16);

const IMAGE_TYPES: [&str; 8] = [
    "image2d_t",
    "image1d_t",
    "image1d_buffer_t",
    "image1d_array_t",
    "image2d_array_t",
    "image3d_t",
    "image2d_depth_t",
    "image2d_array_depth_t",
];

impl Element {
    pub const SIGNED: u8 = 0;
    pub const UNSIGNED: u8 = 1;
    pub const FLOAT: u8 = 2;
    pub const COMPLEX: u8 = 5;
    /// An integer that may have either sign: an enum, or an address.
    pub const INTEGER: u8 = 0xfd;
    /// An image. The high byte is the index of its type in [`IMAGE_TYPES`].
    const IMAGE: u8 = 0xfc;

    /// No element type is recorded, only the name of the parameter's type.
    pub const UNRECORDED: Self = Self(0);
    /// `void`, a struct, or a plain `char`, through which C reads the bytes of any type.
    pub const ANY: Self = Self(0xff);
    /// A plain `char` on a target where it is unsigned.
    pub const UNSIGNED_CHAR: Self = Self::new(0xfe, 1);
    pub const BOOL: Self = Self::new(6, 1);
    pub const HALF: Self = Self::new(Self::FLOAT, 2);
    pub const BFLOAT: Self = Self::new(4, 2);
    pub const F8_E4M3: Self = Self::new(10, 1);
    pub const F8_E4M3FNUZ: Self = Self::new(11, 1);
    pub const F8_E5M2: Self = Self::new(12, 1);
    pub const F8_E5M2FNUZ: Self = Self::new(13, 1);
    pub const F8_E8M0: Self = Self::new(14, 1);
    pub const INTEGER_64: Self = Self::new(Self::INTEGER, 8);

    /// A type of `size` bytes. A size that does not fit the field becomes a width that matches no
    /// `DType`.
    pub const fn new(class: u8, size: u64) -> Self {
        Self(u16::from_le_bytes([class, if size <= 16 { 8 * size as u8 } else { u8::MAX }]))
    }

    pub fn is_known(self) -> bool {
        !matches!(self, Self::UNRECORDED | Self::ANY)
    }

    pub fn has_either_sign(self) -> bool {
        self.0.to_le_bytes()[0] == Self::INTEGER
    }

    /// The element type of the OpenCL C type `name`, if that is an enum or a built-in type.
    pub fn of_opencl(name: &str) -> Option<Self> {
        let as_enum = name.starts_with("enum ").then_some(Self::new(Self::INTEGER, 4));
        as_enum.or_else(|| Self::named(name, Dialect::OpenCl))
    }

    /// The value that a parameter of the OpenCL C type `name` has, if that is an image.
    pub fn of_image(name: &str) -> Option<Self> {
        let index = IMAGE_TYPES.iter().position(|&known| known == name)?;
        Some(Self(u16::from_le_bytes([Self::IMAGE, index as u8])))
    }

    /// The inverse of [`of_image`](Self::of_image).
    pub fn image_type(self) -> Option<&'static str> {
        let [class, index] = self.0.to_le_bytes();
        IMAGE_TYPES.get(usize::from(index)).copied().filter(|_| class == Self::IMAGE)
    }

    fn named(name: &str, dialect: Dialect) -> Option<Self> {
        // clang writes an array as `float[4]`, and a vector as `float
        // __attribute__((ext_vector_type(4)))`.
        let is_vector = name.contains("vector");
        let name = name.split(['[', '(']).next()?.trim_end_matches("__attribute__");
        let is_qualifier = |word: &str| {
            let qualifiers = ["const", "volatile", "Atomic", "global", "constant", "local"];
            qualifiers.contains(&word.trim_start_matches('_'))
        };
        let words: Vec<_> = name.split_whitespace().filter(|word| !is_qualifier(word)).collect();
        let unqualified = words.join(" ");
        let lane =
            ["16", "2", "3", "4", "8"].iter().find_map(|lanes| unqualified.strip_suffix(lanes));
        // In C, `int8` is more likely one byte than eight integers.
        let suffix_is_width = unqualified.ends_with("int8") || unqualified.ends_with("int16");
        let lane = lane.filter(|_| dialect == Dialect::OpenCl || !suffix_is_width);
        match (&*unqualified, lane) {
            ("char", _) if !is_vector => Some(Self::ANY),
            _ => Self::scalar(&unqualified, dialect).or_else(|| Self::scalar(lane?, dialect)),
        }
    }

    fn scalar(name: &str, dialect: Dialect) -> Option<Self> {
        let pointer_size = if dialect == Dialect::C32 { 4 } else { 8 };
        let (class, size) = match name.strip_suffix(" int").unwrap_or(name) {
            "bool" | "_Bool" | "i1" => return Some(Self::BOOL),
            "__bf16" | "bfloat" => return Some(Self::BFLOAT),
            "half" | "_Float16" | "__fp16" => (Self::FLOAT, 2),
            "float" => (Self::FLOAT, 4),
            "double" => (Self::FLOAT, 8),
            "char" | "signed char" | "int8_t" => (Self::SIGNED, 1),
            "short" | "int16_t" => (Self::SIGNED, 2),
            "int" | "int32_t" => (Self::SIGNED, 4),
            "long" | "ptrdiff_t" | "ssize_t" => (Self::SIGNED, pointer_size),
            "long long" | "int64_t" => (Self::SIGNED, 8),
            "unsigned char" | "uchar" | "uint8_t" => (Self::UNSIGNED, 1),
            "unsigned short" | "short unsigned" | "ushort" | "uint16_t" => (Self::UNSIGNED, 2),
            "unsigned" | "uint" | "uint32_t" => (Self::UNSIGNED, 4),
            "unsigned long" | "long unsigned" | "ulong" => (Self::UNSIGNED, pointer_size),
            // In OpenCL C the width depends on the device, so the name alone does not give it.
            "size_t" if dialect != Dialect::OpenCl => (Self::UNSIGNED, pointer_size),
            "unsigned long long" | "long long unsigned" | "uint64_t" => (Self::UNSIGNED, 8),
            _ => return None,
        };
        Some(Self::new(class, size))
    }

    /// Derives the element type from the parameter's kind and type name. That is all that LLVM IR,
    /// PTX and some stored binaries record.
    pub(crate) fn implied(param: &Param, dialect: Dialect) -> Self {
        let (name, size) = (&*param.type_name, param.size.into());
        let is_bfloat_name = || {
            let name = name.to_ascii_lowercase();
            ["bfloat", "bf16", "bf_16"].iter().any(|word| name.contains(word))
        };
        match param.kind {
            ParamKind::Buffer => (name.strip_suffix('*'))
                .and_then(|pointee| Self::named(pointee, dialect))
                .unwrap_or(Self::UNRECORDED),
            ParamKind::Image => Self::of_image(name).unwrap_or(Self::UNRECORDED),
            ParamKind::Untyped if matches!(name, ".u64" | ".s64") => Self::INTEGER_64,
            ParamKind::Unsigned if Self::named(name, dialect) == Some(Self::BOOL) => Self::BOOL,
            ParamKind::Float if size == 2 && is_bfloat_name() => Self::BFLOAT,
            ParamKind::Float => Self::new(Self::FLOAT, size),
            ParamKind::Signed => Self::new(Self::SIGNED, size),
            ParamKind::Unsigned => Self::new(Self::UNSIGNED, size),
            ParamKind::Integer => Self::new(Self::INTEGER, size),
            _ => Self::UNRECORDED,
        }
    }
}

/// The source language and data model, which decide what a type name such as `long` means.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dialect {
    /// C where `long` has 32 bits.
    C32,
    C64,
    OpenCl,
}
