//! Decides where a calling convention puts each argument of a C function.
//!
//! A place is a byte offset in the block that [`Convention::call`] takes. Arguments come from a
//! launch's block, where they follow one another and each starts on a word.

use std::mem::MaybeUninit;
use std::ops::Range;

use crate::compile::{Param, ParamKind, Passing};
use crate::os::call::Convention;

pub const MAX_ARGUMENTS: usize = 1024;
/// The maximum size of a call's block, in words.
pub const MAX_WORDS: usize = Convention::HOST.registers() + MAX_ARGUMENTS;

/// Room for a call's block and the copies of structs after it, which Windows wants 16-byte aligned.
#[repr(C, align(16))]
pub struct CallBlock([u64; MAX_WORDS]);

/// How to build a call's block from a launch's block.
pub struct Placement {
    convention: Convention,
    /// Each is a byte range of the launch's block, and the place that it is copied to.
    moves: Vec<(Range<usize>, usize)>,
    /// Each is a place, and the place whose address is stored there.
    pointers: Vec<(usize, usize)>,
    has_struct: bool,
    /// The size of the call's block. Copies of structs follow it, up to the word `end`.
    words: usize,
    end: usize,
}

/// The registers (as words of the block) and the stack (as a place) that no argument has taken yet.
struct Free {
    convention: Convention,
    integers: Range<usize>,
    floats: Range<usize>,
    stack: usize,
}

impl Free {
    /// Takes an integer or a float register for each piece. `None` if there are too few for all
    /// pieces.
    fn registers(&mut self, is_float: impl Iterator<Item = bool>) -> Option<Vec<usize>> {
        let (mut integers, mut floats) = (self.integers.clone(), self.floats.clone());
        let has_floats = self.convention != Convention::Windows;
        let next = |is_float| if is_float && has_floats { floats.next() } else { integers.next() };
        let taken: Option<Vec<_>> = is_float.map(next).map(|word| Some(8 * word?)).collect();
        // On aarch64, registers that were too few for a struct stay unused by later arguments.
        if taken.is_some() || self.convention != Convention::SystemV {
            (self.integers, self.floats) = (integers, floats);
        }
        taken
    }

    fn stack(&mut self, size: usize, alignment: usize) -> usize {
        let place = self.stack.next_multiple_of(alignment);
        self.stack = place + size.next_multiple_of(alignment);
        place
    }
}

impl Placement {
    pub fn new(convention: Convention, params: &[Param]) -> Self {
        let (integers, registers) = (convention.integers(), convention.registers());
        let (floats, stack) = (integers..registers, 8 * registers);
        let mut free = Free { convention, integers: 0..integers, floats, stack };
        let (mut moves, mut copies, mut start) = (Vec::new(), Vec::new(), 0);
        for param in params {
            let (size, is_struct) = (param.size as usize, param.passing.is_some());
            // A narrow scalar has been extended to its word, as a register must hold it.
            let bytes = start..start + if is_struct { size } else { 8 };
            start = bytes.end.next_multiple_of(8);
            let (width, first_is_float, rest_are_float) = match param.passing {
                Some(Passing::Stack) => {
                    moves.push((bytes, free.stack(size, 8)));
                    continue;
                }
                Some(Passing::Reference) => {
                    let register = free.integers.next().map(|word| 8 * word);
                    copies.push((bytes, register.unwrap_or_else(|| free.stack(8, 8))));
                    continue;
                }
                Some(Passing::Integers) => (8, false, false),
                Some(Passing::IntegerThenFloat) => (8, false, true),
                Some(Passing::FloatThenInteger) => (8, true, false),
                Some(Passing::Doubles) => (8, true, true),
                Some(Passing::Singles) => (4, true, true),
                None => (8, param.kind == ParamKind::Float, false),
            };
            let pieces = bytes.clone().step_by(width).map(|at| at..bytes.end.min(at + width));
            let is_float = (0..pieces.len())
                .map(|index| if index == 0 { first_is_float } else { rest_are_float });
            match free.registers(is_float) {
                Some(places) => moves.extend(pieces.zip(places)),
                // Apple aligns a scalar to its size, and a struct to the size of its pieces.
                None if convention == Convention::Apple => {
                    let place = free.stack(size, if is_struct { width } else { size });
                    moves.push((bytes.start..bytes.start + size, place));
                }
                None => moves.push((bytes, free.stack(size, 8))),
            }
        }
        let (words, mut pointers) = (free.stack.div_ceil(8), Vec::new());
        for (bytes, place) in copies {
            let alignment = if convention == Convention::Windows { 16 } else { 8 };
            let copy = free.stack(bytes.len(), alignment);
            moves.push((bytes, copy));
            pointers.push((place, copy));
        }
        let has_struct = params.iter().any(|param| param.passing.is_some());
        Self { convention, moves, pointers, has_struct, words, end: free.stack.div_ceil(8) }
    }

    /// If each argument has a word to itself, returns those words and the size of the block. A
    /// launch can then write the call's block directly.
    pub fn as_whole_words(&self) -> Option<(Vec<u16>, u16)> {
        let places = || self.moves.iter().map(|&(_, place)| place);
        if self.has_struct || !places().all(|place| place.is_multiple_of(8)) {
            return None;
        }
        let integers = self.convention.integers();
        let words = if places().all(|place| place / 8 < integers) { integers } else { self.words };
        Some((places().map(|place| (place / 8) as u16).collect(), words as u16))
    }

    /// Whether everything fits in a [`CallBlock`].
    pub fn fits(&self) -> bool {
        self.end <= MAX_WORDS
    }

    /// Zeroes the part of `block` that a call reads, since the arguments leave gaps in it.
    pub fn clear(&self, block: &mut MaybeUninit<CallBlock>) {
        // SAFETY: the count is limited to the block's size.
        unsafe { block.as_mut_ptr().cast::<u64>().write_bytes(0, self.words.min(MAX_WORDS)) };
    }

    /// Builds the call's block, and returns its size in words. `replace` gives the value, if there
    /// is one, that takes the place of a word of `arguments`.
    ///
    /// # Safety
    /// The placement [`fits`](Self::fits).
    #[inline]
    pub unsafe fn fill(
        &self,
        block: &mut MaybeUninit<CallBlock>,
        arguments: &[u64],
        replace: impl Fn(usize) -> Option<u64>,
    ) -> usize {
        let block = block.as_mut_ptr().cast::<u8>();
        let arguments = object::pod::bytes_of_slice(arguments);
        // SAFETY: every place lies within `end` words, and the block has that many.
        unsafe {
            for (bytes, place) in &self.moves {
                let replaced = replace(bytes.start / 8).map(u64::to_le_bytes);
                let value = replaced
                    .as_ref()
                    .map_or(&arguments[bytes.clone()], |word| &word[..bytes.len()]);
                block.add(*place).copy_from_nonoverlapping(value.as_ptr(), value.len());
            }
            for &(place, copy) in &self.pointers {
                block.add(place).cast::<u64>().write(block.add(copy) as u64);
            }
        }
        self.words
    }
}

/// Calls clang's code for each system through the block that [`Placement`] builds. The functions
/// import nothing, so they run on any system with this processor.
#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::cpu::{compiler::CpuCompiler, loader};
    use crate::compile::target::Arch;
    use crate::compile::{CompileOptions, Compiler, Format, Language, Signature, Target};

    const INTEGERS: [&str; 9] = [
        "char",
        "signed char",
        "unsigned char",
        "short",
        "unsigned short",
        "int",
        "unsigned",
        "long",
        "long long",
    ];
    const FLOATS: [&str; 3] = ["float", "double", "_Float16"];
    /// The members of structs that have no padding.
    const STRUCTS: [&str; 18] = [
        "char a;",
        "char a[2];",
        "char a[3];",
        "short a[3];",
        "int a;",
        "long a[2];",
        "int a[3];",
        "char a[17];",
        "long long a[4];",
        "float a;",
        "float a[2];",
        "float a[3];",
        "float a[5];",
        "double a;",
        "double a[4];",
        "int a; float b;",
        "double a; int b[2];",
        "int a[2]; float b;",
    ];
    const KERNELS: usize = 48;
    const MOST_PARAMETERS: usize = 32;
    /// The room for each parameter in a kernel's output.
    const ROW: usize = 32;

    struct Random(u64);

    impl Random {
        fn below(&mut self, limit: usize) -> usize {
            self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            (self.0 >> 33) as usize % limit
        }
    }

    /// A kernel that stores each argument in a row of `out`, and widens the integers. It also uses
    /// static data, which needs relocations.
    fn kernel(number: usize, random: &mut Random) -> String {
        let (mut list, mut body) = (String::new(), String::new());
        for n in 0..1 + random.below(MOST_PARAMETERS) {
            let row = format!("out + {ROW} * {n} + zeros[calls++ % 4]");
            let copy = format!("__builtin_memcpy({row}, &p{n}, sizeof p{n});");
            // A third of the kernels take no struct.
            let (type_name, store) =
                match random.below(if number.is_multiple_of(3) { 3 } else { 5 }) {
                    0 | 1 => (
                        INTEGERS[random.below(INTEGERS.len())].into(),
                        format!("*(long long *)({row}) = p{n};"),
                    ),
                    2 => (FLOATS[random.below(FLOATS.len())].into(), copy),
                    _ => (format!("struct s{}", random.below(STRUCTS.len())), copy),
                };
            list += &format!(", {type_name} p{n}");
            body += &store;
        }
        format!("void k{number}(char *out{list}) {{ {body} }}\n")
    }

    /// A random value, as the runtime would put it in a launch's block. No float in it is a NaN.
    fn value(param: &Param, random: &mut Random) -> Vec<u8> {
        let mut bytes: Vec<_> = (0..param.size).map(|_| random.below(256) as u8 & 0xbf).collect();
        let is_negative = param.kind == ParamKind::Signed && bytes[bytes.len() - 1] >= 0x80;
        bytes.resize(bytes.len().next_multiple_of(8), if is_negative { 0xff } else { 0 });
        bytes
    }

    fn check(name: &str) {
        let (target, mut random) = (Target::parse_cpu(name).unwrap().unwrap(), Random(18));
        let mut source = String::from("static volatile char zeros[4];\nunsigned calls;\n");
        source.extend(
            STRUCTS.iter().zip(0..).map(|(members, n)| format!("struct s{n} {{ {members} }};\n")),
        );
        source.extend((0..KERNELS).map(|number| kernel(number, &mut random)));
        let options = CompileOptions {
            language: Language::C,
            flags: vec!["-O1".into()],
            buffer_alignment: 8,
            ..Default::default()
        };
        let binary = CpuCompiler.compile(&target, source.as_bytes(), &options).unwrap();
        let image = loader::load(binary.code(Format::Elf).unwrap(), Arch::HOST).unwrap();
        let (convention, mut direct_calls) = (Convention::of(target.system()), 0);
        assert_eq!(binary.entries().len(), KERNELS);
        for entry in binary.entries() {
            let Signature::Known(params) = &entry.signature else { panic!("{name}: {entry}") };
            let values: Vec<_> =
                params[1..].iter().map(|param| value(param, &mut random)).collect();
            let mut out = vec![0_u64; MOST_PARAMETERS * ROW / 8];
            let mut arguments = vec![out.as_mut_ptr() as u64];
            arguments.extend(values.concat().as_chunks().0.iter().copied().map(u64::from_le_bytes));
            let (placement, mut block) = (Placement::new(convention, params), CallBlock([0; _]));
            let words = match placement.as_whole_words() {
                Some((slots, words)) => {
                    slots
                        .iter()
                        .zip(&arguments)
                        .for_each(|(&slot, &word)| block.0[usize::from(slot)] = word);
                    direct_calls += 1;
                    words.into()
                }
                // SAFETY: the arguments are few, and an initialised block is a valid one.
                None => unsafe {
                    placement.fill(&mut *(&raw mut block).cast(), &arguments, |_| None)
                },
            };
            // SAFETY: the function has this convention, and `out` has a row for each parameter.
            unsafe { convention.call(image.entry(&entry.name).unwrap(), block.0.as_ptr(), words) };
            let rows = object::pod::bytes_of_slice(&out).chunks(ROW);
            for ((row, value), param) in rows.zip(&values).zip(&params[1..]) {
                assert_eq!(row[..value.len()], *value, "{name}: `{param}` of {entry}");
            }
        }
        assert!(direct_calls > 0 && direct_calls < KERNELS);
    }

    #[test]
    fn random_arguments_arrive_under_each_system_s_convention() {
        let systems =
            ["linux", "macos"].into_iter().chain((Arch::HOST == Arch::X86_64).then_some("windows"));
        systems.for_each(|system| check(&format!("{}-{system}", Arch::HOST)));
    }
}
