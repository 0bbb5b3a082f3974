//! Compiles LLVM's text IR to a relocatable object, with the libLLVM that is installed.
//!
//! Even valid IR can make LLVM abort, and two copies of LLVM in one process can clash. So the
//! library is loaded only in a helper process, whose source is in `helper/`.

mod helper;
mod library;
mod locate;
mod signature;

use std::collections::HashMap;
use std::ffi::OsString;
use std::time::Instant;

use object::ObjectSymbol;

use crate::compile::cache::{self, Key};
use crate::compile::encoding::{Reader, Writer};
use crate::compile::target::{Arch, LlvmTarget};
use crate::compile::{
    Binary, CompileOptions, Compiler, Entry, Format, Language, Signature, Target, elf, passes,
};
use crate::error::{Error, Result, bail, error};
use crate::log::log;
use crate::os::helper::Answer;
use crate::os::{self, System};
pub(crate) use library::Library;
pub(crate) use signature::Function;

/// LLVM's number for the C calling convention.
const C_CONVENTION: u32 = 0;
/// Its number for `win64cc`, which is the C convention on Windows.
const WINDOWS_CONVENTION: u32 = 79;

/// Fails, saying what to install, unless IR can be compiled here.
pub fn check_available() -> Result<()> {
    library::find().map(drop)
}

pub struct LlvmCompiler;

impl Compiler for LlvmCompiler {
    fn languages(&self, target: &Target) -> &'static [Language] {
        let is_supported = target.arch().family().is_none_or(|family| family.llvm.is_some());
        if is_supported { &[Language::LlvmIr] } else { &[] }
    }

    fn compile(&self, target: &Target, source: &[u8], options: &CompileOptions) -> Result<Binary> {
        compile(target, source, options)
    }
}

/// LLVM's names for `arch`, if it is an accelerator.
fn accelerator(arch: Arch) -> Option<&'static LlvmTarget> {
    arch.family()?.llvm.as_ref()
}

fn compile(target: &Target, source: &[u8], options: &CompileOptions) -> Result<Binary> {
    let level = level(&options.flags)?;
    let is_strict = target.arch() == Arch::X86_64 && options.buffer_alignment == 0;
    let relaxed = str::from_utf8(source).ok().filter(|_| is_strict).map(passes::unaligned::allow);
    let source = relaxed.as_ref().map_or(source, String::as_bytes);
    let library = library::find()?;
    // Older versions write Mach-O's relocations even into ELF, and then reject them.
    if (target.arch(), target.system()) == (Arch::Aarch64, System::MacOs) && library.major < 19 {
        bail!(Unavailable, "{library} cannot compile for aarch64-macos; install LLVM 19 or newer");
    }
    // Features that this LLVM does not know are not used, and so not needed.
    let target = target.known_to_clang(library.major);
    let features: Vec<_> = target.features().map(|feature| feature.name).collect();
    let tuned = target.is_native() && target.arch() == Arch::X86_64;
    let mut request = Writer::default();
    request.u32(helper::COMPILE);
    describe_machine(&mut request, &target, &features);
    request.u32(tuned.into()).u32(level).u64(source.len() as u64);

    let mut key = Key::new("llvm");
    key.add(library.path.as_os_str().as_encoded_bytes()).add(&request.0).add(source);
    key.add(options.buffer_alignment.to_le_bytes());
    key.add(if tuned { os::cpu::model() } else { 0 }.to_le_bytes());
    cache::get_or_make(&key, || {
        let started = Instant::now();
        let answer = helper::ask(&library.path, &[&request.0, source])?;
        let (functions, object) = accept(&answer, &library, target.arch(), source)?;
        let entries = entries(functions, object, &target)?;
        let code = [(Format::Elf, object)];
        let binary = Binary::new(&target.to_string(), options.buffer_alignment, &entries, &code)?;
        log!(Info, "compiled {} bytes of LLVM IR in {:.1?}", source.len(), started.elapsed());
        Ok(binary)
    })
}

/// The optimisation level that `flags` select. As with a C compiler, the last one counts.
fn level(flags: &[OsString]) -> Result<u32> {
    flags.iter().try_fold(2, |_, flag| match flag.as_encoded_bytes() {
        &[b'-', b'O', digit @ b'0'..=b'3'] => Ok((digit - b'0').into()),
        _ => bail!(InvalidArgument, "{flag:?} is not a flag for LLVM IR; use -O0, -O1, -O2 or -O3"),
    })
}

/// Writes LLVM's names for the code generator, the triple, the processor and its features.
fn describe_machine(request: &mut Writer, target: &Target, features: &[&str]) {
    let (arch, system) = (target.arch(), target.system());
    let (backend, triple, processor) = match accelerator(arch) {
        Some(llvm) => (llvm.code_generator, arch.triple(), arch.to_string()),
        None if arch == Arch::X86_64 => {
            let triple = match system {
                System::Linux => "x86_64-unknown-linux-gnu",
                System::Windows => "x86_64-w64-windows-gnu-elf",
                System::MacOs => "x86_64-unknown-unknown-elf",
            };
            ("X86", triple, "x86-64".into())
        }
        None if system == System::MacOs => {
            ("AArch64", "arm64-apple-macosx11-elf", "apple-m1".into())
        }
        None => ("AArch64", "aarch64-unknown-linux-gnu", "generic".into()),
    };
    let spell = |&feature: &&str| match feature {
        "fp16" => "+fullfp16".into(),
        // clang makes SSE4.2 imply CRC32, but LLVM does not.
        "sse4.2" => "+sse4.2,+crc32".into(),
        _ => format!("+{feature}"),
    };
    let features: Vec<String> = features.iter().map(spell).collect();
    request.bytes(backend).bytes(triple).bytes(processor).bytes(features.join(","));
}

/// Decodes the helper's answer into the functions and the object, or into an error.
fn accept<'a>(
    answer: &'a Answer,
    library: &Library,
    arch: Arch,
    source: &[u8],
) -> Result<(Vec<Function>, &'a [u8])> {
    // LLVM's C API cannot test a processor name. LLVM only logs this, and uses a default processor.
    if answer.log.starts_with(&format!("'{arch}' is not a recognized processor")) {
        bail!(InvalidArgument, "unknown target \"{arch}\": {library} has no such processor");
    }
    let failure = |how: &dyn std::fmt::Display| -> Error {
        let separator = if answer.log.is_empty() { "" } else { ":\n" };
        let places = locate::notes(&answer.log, &String::from_utf8_lossy(source));
        error!(Compile, "{library} {how}{separator}{}{places}", answer.log)
    };
    let mut reader = Reader::new(answer.reply.as_ref().map_err(|exit| failure(exit))?, "reply");
    let made = reader.list(Function::read).and_then(|functions| Ok((functions, reader.bytes()?)));
    let made = made.map_err(|_| failure(&"refused the IR"))?;
    if !answer.log.is_empty() {
        log!(Warn, "{library} says:\n{}", answer.log);
    }
    Ok(made)
}

fn entries(functions: Vec<Function>, object: &[u8], target: &Target) -> Result<Vec<Entry>> {
    let entry = |function: Function| Entry { signature: function.signature(), name: function.name };
    if let Some(llvm) = accelerator(target.arch()) {
        let kernels =
            functions.into_iter().filter(|function| function.convention == llvm.kernel_convention);
        return Ok(kernels.map(entry).collect());
    }
    let entry = |function: Function| match function.convention {
        C_CONVENTION => entry(function),
        WINDOWS_CONVENTION if target.system() == System::Windows => entry(function),
        _ => Entry {
            name: function.name,
            signature: Signature::Unsupported("it does not have the C calling convention".into()),
        },
    };
    // List the entry points from the object: the optimiser drops some functions, and module-level
    // assembly adds others.
    let mut signatures: HashMap<_, _> =
        functions.into_iter().map(entry).map(|entry| (entry.name, entry.signature)).collect();
    let aligned = elf::Aligned::new(object);
    let (file, _) = aligned.parse()?;
    let mut symbols: Vec<_> = elf::entry_symbols(&file).collect();
    symbols.sort_by_key(|(_, symbol)| symbol.address());
    let entries = symbols.into_iter().map(|(name, _)| Entry {
        name: name.into(),
        signature: signatures.remove(name).unwrap_or(Signature::Unknown),
    });
    Ok(entries.collect())
}
