//! Generates Hexagon code from LLVM IR, and links it into the shared object that the DSP loads.

pub mod arrays;
mod codegen;
mod link;
pub mod masks;
mod shared_object;
pub mod short_vectors;
pub mod stack;
mod table;
pub mod target;
pub mod workarounds;

use object::LittleEndian;
use object::read::elf::ElfFile32;

pub use codegen::Code;
pub use shared_object::*;

type Elf<'a> = ElfFile32<'a, LittleEndian>;
