//! Checks with the compiler how it passes each struct that DWARF puts in floating-point registers.
//!
//! DWARF omits unnamed bit-fields, yet such a field can move a struct to integer registers. So a
//! second compile adds a probe function that takes the struct and then an integer. The probe's
//! inline assembly records which register the integer arrived in, which shows how many integer
//! registers the struct used.

use std::collections::{BTreeSet, HashMap};

use object::{Object, ObjectSection};

use crate::compile::{Binary, Param, Passing, Signature, elf};
use crate::error::Result;

/// The flags for the second compile. The probe's integer stays in the register that it arrived in
/// only if the code is optimised.
pub const FLAGS: [&str; 2] = ["-O2", "-w"];
const PROLOGUE: &str = "\n\n#pragma GCC reset_options\n#pragma clang optimize on\n";
const SECTION: &str = ".tgrt.registers";

/// Marks a function of `binary` as unsupported if its struct is not passed as DWARF implies.
/// `compile` must compile the same source with the given text appended, and with [`FLAGS`] last.
pub fn check(binary: Binary, compile: impl FnOnce(&str) -> Result<Vec<u8>>) -> Result<Binary> {
    let params = binary.entries().iter().flat_map(|entry| entry.signature.params());
    let in_float_registers = params.filter(|param| integer_registers(param).is_some());
    let types: BTreeSet<_> = in_float_registers.map(|param| &*param.type_name).collect();
    if types.is_empty() {
        return Ok(binary);
    }
    let probes = types.iter().enumerate().map(|(index, name)| {
        format!(
            "void __tgrt_probe_{index}({name} __s, long __n) {{ __asm__ volatile(\".pushsection {SECTION}\\n.ascii \\\"{index} %0;\\\"\\n.popsection\" : : \"r\"(__n)); }}\n"
        )
    });
    let object = crate::compile::signature::optional(compile(
        &(PROLOGUE.to_owned() + &probes.collect::<String>()),
    ))?;
    let by_index = object.and_then(|object| read_probe_results(&object)).unwrap_or_default();
    let measured_counts: HashMap<_, _> =
        types.iter().zip(0..).map(|(&name, index)| (name, by_index.get(&index).copied())).collect();
    let mut entries = binary.entries().to_vec();
    for entry in &mut entries {
        let is_wrong = |param: &&Param| {
            integer_registers(param)
                .is_some_and(|count| measured_counts[&*param.type_name] != Some(count))
        };
        if let Some(param) = entry.signature.params().iter().find(is_wrong) {
            entry.signature = Signature::Unsupported(format!(
                "parameter `{param}` is a struct with an unnamed bit-field, or with no name; name the bit-field or the struct, or pass a pointer to the struct"
            ));
        }
    }
    binary.with_entries(&entries)
}

/// How many integer registers a struct takes, if it also takes floating-point ones.
fn integer_registers(param: &Param) -> Option<usize> {
    match param.passing? {
        Passing::Doubles | Passing::Singles => Some(0),
        Passing::IntegerThenFloat | Passing::FloatThenInteger => Some(1),
        Passing::Integers | Passing::Stack | Passing::Reference => None,
    }
}

/// For each probe, how many integer registers came before its integer.
fn read_probe_results(object: &[u8]) -> Option<HashMap<usize, usize>> {
    let aligned = elf::Aligned::new(object);
    let text = aligned.parse().ok()?.0.section_by_name(SECTION)?.data().ok()?;
    let answer = |record: &str| {
        let (index, register) = record.split_once(' ')?;
        let order = [["rdi", "x0"], ["rsi", "x1"], ["rdx", "x2"]];
        let count = order.iter().position(|it| it.contains(&register.trim_start_matches('%')))?;
        Some((index.parse().ok()?, count))
    };
    Some(str::from_utf8(text).ok()?.split(';').filter_map(answer).collect())
}
