//! Builds the shared object that the DSP's loader takes.
//!
//! The DSP calls a single function of a library. That function is the dispatcher in `entry.c`. It
//! unpacks each request and calls the kernel that the request names, guided by the [`table`] of
//! signatures. No package provides the runtime routines that clang calls on Hexagon, so `support/`
//! supplies them. The dispatcher and those routines are compiled once and cached. Each source then
//! costs two runs of clang and one of lld.

use std::ffi::OsString;
use std::sync::Arc;

use object::read::elf::FileHeader;
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, SectionKind};

use super::codegen::{self, Code};
use super::{Elf, link, table, target};
use crate::compile::c::{Header, Job};
use crate::compile::cache::{self, Key};
use crate::compile::elf::{self, Aligned, Origin};
use crate::compile::linker::Linker;
use crate::compile::passes::{self, alignment, with_target};
use crate::compile::{Binary, CompileOptions, Entry, Format, Target};
use crate::error::{Result, bail};

/// The one function that a shared object exports. C reserves the name, so no kernel has it.
pub const DISPATCHER: &str = "__tgrt_entry";

/// The only functions of the DSP's system that a shared object may import. `sim/guest.c` publishes
/// its own versions in this order.
pub const IMPORTS: [&str; 4] = ["HAP_mmap", "HAP_munmap", "HAP_perf_get_time_us", "HAP_power_set"];

/// The dispatcher's result when a kernel overflows the stack.
pub const STACK_OVERFLOW: u32 = 6;

/// The width of an HVX vector, which is the most alignment that any instruction needs.
const HVX_BYTES: u64 = 128;

const DISPATCHER_SOURCE: &str = include_str!("entry.c");
const SUPPORT_SOURCE: &str = concat!(
    include_str!("support/prelude.h"),
    include_str!("support/integer.c"),
    include_str!("support/memory.c"),
    include_str!("support/strings.c"),
    include_str!("support/atomics.c"),
    include_str!("support/checks.c"),
    include_str!("support/frames.c"),
    include_str!("support/format.c"),
    include_str!("support/arithmetic.c"),
    include_str!("support/exact.c"),
    include_str!("support/elementary.c"),
    include_str!("support/complex.c"),
    include_str!("support/aliases.c"),
);
const HEADERS: [Header; 2] =
    [("math.h", include_str!("include/math.h")), ("string.h", include_str!("include/string.h"))];

/// Compiles C, through the cache.
pub fn compile_c(target: &Target, source: &[u8], options: &CompileOptions) -> Result<Binary> {
    let flags = [&[codegen::NO_PACKETS.into()], &options.flags[..]].concat();
    let job = Job::new(target, source, &flags, &HEADERS)?;
    let mut key = job.key("hexagon");
    key.add(options.buffer_alignment.to_le_bytes());
    add_to_key(&job, &mut key)?;
    cache::get_or_make(&key, || {
        let ir = passes::optimised_ir(&job)?;
        let code = Code::from_ir(&job, with_target(&job, target, &flags), &ir)?;
        to_binary(&job, &ir, &code, options.buffer_alignment)
    })
}

fn linker(job: &Job<'_>) -> Result<Linker> {
    Linker::find(&job.toolchain, target::baseline().arch())
}

/// Adds every input of [`library`] but the object itself to a cache key.
pub fn add_to_key(job: &Job<'_>, key: &mut Key) -> Result<()> {
    let linker = linker(job)?;
    key.add(linker.path().as_os_str().as_encoded_bytes());
    key.add(DISPATCHER_SOURCE).add(SUPPORT_SOURCE).add(link::SCRIPT).add(passes::REVISION);
    Ok(())
}

/// Builds a static Linux executable for qemu, from freestanding C that defines `_start`.
pub fn program(source: &str) -> Result<Vec<u8>> {
    let flags = own_flags();
    let job = Job::new(&target::baseline(), source.as_bytes(), &flags, &[])?;
    let linker = linker(&job)?;
    let program: Arc<[u8]> = cache::get_or_make(&job.key("hexagon program"), || {
        let object = job.run()?;
        Ok(linker.run(&["-static"], &object, &[])?.into())
    })?;
    Ok(program.to_vec())
}

/// The flags for libtgrt's own C. They keep clang from adding calls of library functions.
fn own_flags() -> [OsString; 7] {
    [
        codegen::NO_PACKETS,
        "-O2",
        "-ffreestanding",
        "-ffunction-sections",
        "-fdata-sections",
        "-ffp-contract=off",
        "-fno-vectorize",
    ]
    .map(OsString::from)
}

/// Compiles one of libtgrt's own sources, for the baseline version so that it runs on every DSP.
fn own_object(source: &str) -> Result<Arc<[u8]>> {
    let (target, flags) = (target::baseline(), own_flags());
    let job = Job::new(&target, source.as_bytes(), &flags, &[])?;
    cache::get_or_make(job.key("hexagon object").add(passes::REVISION), || {
        let ir = passes::optimised_ir(&job)?;
        Ok(codegen::generate(&job, with_target(&job, &target, &flags), &ir)?.output.into())
    })
}

fn to_binary(job: &Job<'_>, ir: &str, code: &Code, alignment: u64) -> Result<Binary> {
    let aligned = Aligned::new(&code.bytes);
    let file = Elf::parse(aligned.bytes()).map_err(|cause| job.unusable(elf::malformed(cause)))?;
    let mut entries = elf::entries(&file, Origin::Ours).map_err(|cause| job.unusable(cause))?;
    entries.iter_mut().for_each(table::mark_if_uncallable);
    alignment::require(&mut entries, ir, 1, HVX_BYTES);
    let library = library(job, code, &entries)?;
    // The caller's flags may have chosen another version than the target's.
    let version = target::version(file.elf_header().e_flags(LittleEndian).0 as u8);
    Binary::new(&version.to_string(), alignment, &entries, &[(Format::SharedObject, &library)])
}

/// Links `code` into a shared object whose dispatcher can call any of `entries`.
pub fn library(job: &Job<'_>, code: &Code, entries: &[Entry]) -> Result<Vec<u8>> {
    let Code { bytes: object, frames } = code;
    let aligned = Aligned::new(object);
    let file = Elf::parse(aligned.bytes()).map_err(|cause| job.unusable(elf::malformed(cause)))?;
    check_contents(&file)?;
    let mut objects = vec![own_object(DISPATCHER_SOURCE)?];
    if undefined(file.symbols()).any(|name| !name.starts_with("__tgrt_")) {
        objects.push(own_object(SUPPORT_SOURCE)?);
    }
    let mut library = link::library(&linker(job)?, object, &objects, table::size(entries, frames))?;
    let aligned = Aligned::new(&library);
    let linked = Elf::parse(aligned.bytes()).map_err(elf::malformed)?;
    let missing: Vec<_> = undefined(linked.dynamic_symbols()).collect();
    if !missing.is_empty() {
        bail!(
            Compile,
            "the code uses {}, which it does not define; the DSP has no C library beyond libtgrt's <math.h> and <string.h>",
            missing.join(", ")
        );
    }
    table::fill(&mut library, &linked, entries, frames)?;
    Ok(library)
}

/// The names that neither the file nor the DSP's system defines.
fn undefined<'a>(
    symbols: impl Iterator<Item = impl ObjectSymbol<'a>>,
) -> impl Iterator<Item = &'a str> {
    let names = symbols.filter(ObjectSymbol::is_undefined).filter_map(|symbol| symbol.name().ok());
    names.filter(|name| !matches!(*name, "" | "_GLOBAL_OFFSET_TABLE_") && !IMPORTS.contains(name))
}

/// Refuses the features that would link but not work on the DSP.
fn check_contents(file: &Elf<'_>) -> Result<()> {
    for section in file.sections() {
        if matches!(section.kind(), SectionKind::Tls | SectionKind::UninitializedTls) {
            bail!(Compile, "the DSP has no thread-local data; make the variable `static`");
        }
        let name = section.name().unwrap_or_default();
        if [".init_array", ".fini_array", ".ctors", ".dtors"]
            .iter()
            .any(|list| name.starts_with(list))
        {
            bail!(
                Compile,
                "constructors and destructors do not run on the DSP; launch them as kernels"
            );
        }
    }
    let defined = file.symbols().filter(|symbol| symbol.is_global() && !symbol.is_undefined());
    match defined.filter_map(|symbol| symbol.name().ok()).find(|name| IMPORTS.contains(name)) {
        Some(name) => bail!(Compile, "{name} belongs to the DSP's system; choose another name"),
        None => Ok(()),
    }
}
