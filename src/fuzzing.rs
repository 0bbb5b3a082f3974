//! Entry points for the fuzz targets in fuzz/, to the readers that the public API cannot reach
//! without a device, a compiler process or the cache. None of this is a stable API.

use std::ffi::{OsStr, OsString};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use crate::backend::registry::{self, BACKENDS};
use crate::backend::{cpu, cuda, dsp, gpu, hip, llvm};
use crate::compile::cache::{self, Cached, Dependency, Key};
use crate::compile::encoding::{Digest, Reader};
use crate::compile::passes::{alignment, rotations, unaligned};
use crate::compile::portable::{self, Clang, Lowering, groups, ir, signature};
use crate::compile::toolchain::Toolchain;
use crate::compile::{Format, c, dwarf, elf};
use crate::runtime::size_in_bytes;
use crate::{
    Binary, BundleTensor, CompileOptions, DType, Entry, Param, ParamKind, Result, Role, Signature,
    Target,
};

/// Every name that a kind of device has.
pub fn device_kinds() -> impl Iterator<Item = &'static str> {
    BACKENDS.iter().flat_map(|backend| backend.names).copied()
}

/// Opens a device, and returns its canonical name and its kind. Unlike [`crate::Device::info`], this
/// does not look at a DISK device's file.
pub fn identify_device(name: &OsStr) -> Result<(OsString, &'static str)> {
    let device = registry::open(name)?.device;
    Ok((device.info().name.clone(), device.info().kind))
}

/// Fails unless code for the target called `name` runs on `target`.
pub fn check_runs(target: &Target, name: &str) -> Result<()> {
    target.check_runs(name)
}

/// The size limit of a parameter.
pub const MAX_PARAM_SIZE: usize = Param::MAX_SIZE as usize;

/// Creates a parameter with no name.
pub fn param(kind: ParamKind, size: u32) -> Param {
    Param::unnamed(kind, size)
}

/// Creates an entry.
pub fn entry(name: &str, signature: Signature) -> Entry {
    Entry { name: name.into(), signature }
}

/// Describes an input of a bundle. Returns `None` if the shape has no size in bytes.
pub fn bundle_input(dtype: DType, shape: &[u64]) -> Option<BundleTensor> {
    let size = size_in_bytes(dtype.bits().into(), shape)? as usize;
    let (name, role, shape) = (String::new(), Role::Input, shape.into());
    Some(BundleTensor {
        name,
        role,
        function: None,
        dtype,
        shape,
        axes: Vec::new(),
        size,
        range: (0, 0),
    })
}

/// Creates a binary whose code is a relocatable object.
pub fn new_binary(target: &str, entries: &[Entry], object: &[u8]) -> Result<Binary> {
    Binary::new(target, 16, entries, &[(Format::Elf, object)])
}

/// Returns a binary's machine code, or its PTX if it has none.
pub fn code(binary: &Binary) -> &[u8] {
    let formats = [Format::Elf, Format::SharedObject, Format::Cubin, Format::CodeObject];
    formats.into_iter().find_map(|format| binary.code(format).ok()).unwrap_or_else(|| ptx(binary))
}

/// Returns a binary's PTX, which is empty if it has none.
pub fn ptx(binary: &Binary) -> &[u8] {
    binary.code(Format::Ptx).unwrap_or_default()
}

/// Finds a kernel by its plain or mangled name.
pub fn find_entry<'a>(binary: &'a Binary, name: &str) -> Result<&'a Entry> {
    binary.entry(name)
}

/// Links an object for either CPU architecture. Returns a test of whether a kernel is in the image.
pub fn link_for_cpu(object: &[u8]) -> Result<impl Fn(&str) -> bool + use<>> {
    let (_, arch) = elf::Aligned::new(object).parse()?;
    let image = cpu::loader::load(object, arch)?;
    Ok(move |name: &str| image.entry(name).is_ok())
}

/// The loader of `DSP:SIM`, with its shared memory but no emulator.
pub struct HexagonLinker(Arc<dsp::sim::arena::Arena>);

impl HexagonLinker {
    /// Maps the shared memory.
    pub fn new() -> Result<Self> {
        Ok(Self(Arc::new(dsp::sim::arena::Arena::new()?)))
    }

    /// Links a shared object. Returns the guest's addresses of the image and of its entry.
    pub fn link(&self, bytes: &[u8]) -> Result<(Range<u32>, u32)> {
        let imports = dsp::hexagon::IMPORTS.map(|name| (name, 0x1000));
        let (region, entry) = dsp::sim::loader::load(&self.0, bytes, &imports)?;
        Ok((region.guest_range(), entry))
    }
}

/// Returns a function that answers the DSP's requests, or gives `None` for a refusal. It serves the
/// files in `folder`, and one called `k.so`.
pub fn dsp_listener(folder: PathBuf) -> impl FnMut(u32, u32, &[u8]) -> Option<Vec<u8>> {
    let mut answer = dsp::fastrpc::listener::fake::server(vec![folder]);
    move |object, scalars, bytes| answer(object, scalars, bytes).ok()
}

/// Returns a debug section of `object`, with its relocations applied.
pub fn debug_section(object: &[u8], name: &str) -> Option<Vec<u8>> {
    dwarf::relocated(&elf::Aligned::new(object).parse().ok()?.0, name)
}

/// Reads the signatures in an object's DWARF, whether or not the object has their code.
pub fn dwarf_entries(object: &[u8], is_ours: bool) -> Result<Vec<Entry>> {
    let aligned = elf::Aligned::new(object);
    let origin = if is_ours { elf::Origin::Ours } else { elf::Origin::Foreign };
    let found = dwarf::signatures(&aligned.parse()?.0, origin, |name| name.len() < 32);
    let found = found.map_err(elf::malformed)?;
    Ok(found.into_iter().map(|(name, signature)| Entry { name, signature }).collect())
}

/// Reads the list of functions that the LLVM helper process sends.
pub fn llvm_entries(reply: &[u8]) -> Result<Vec<Entry>> {
    let functions = Reader::new(reply, "reply").list(llvm::compiler::Function::read)?;
    Ok(functions.into_iter().map(|it| Entry { signature: it.signature(), name: it.name }).collect())
}

/// Decodes a cache entry that has the given key, and encodes it again.
pub type Reencode = fn(&Digest, &[u8]) -> Result<Vec<u8>>;
/// For an entry that holds a binary.
pub const BINARY_ENTRY: Reencode = reencode::<Binary>;
/// For an entry that holds an object.
pub const OBJECT_ENTRY: Reencode = reencode::<Arc<[u8]>>;
/// For an entry that describes a C compiler.
pub const C_COMPILER_ENTRY: Reencode = reencode::<Toolchain>;
/// For an entry that describes a GPU compiler.
pub const GPU_COMPILER_ENTRY: Reencode = reencode::<gpu::compiler::installed::Compiler>;
/// For an entry that describes an LLVM library.
pub const LLVM_LIBRARY_ENTRY: Reencode = reencode::<llvm::compiler::Library>;

fn reencode<T: Cached>(key: &Digest, entry: &[u8]) -> Result<Vec<u8>> {
    cache::decode::<T>(key, entry).map(|(value, files)| cache::encode(key, &value, &files))
}

/// Returns a cache entry with no value and no dependencies.
pub fn empty_cache_entry(key: &Digest) -> Vec<u8> {
    cache::encode(key, &Arc::<[u8]>::from([]), &[])
}

/// Decodes one dependency of a cache entry, and checks it against the file that it names.
pub fn dependency_holds(encoded: &[u8]) -> Result<bool> {
    Ok(Dependency::read(&mut Reader::new(encoded, "dependency"))?.holds())
}

/// Runs clang on OpenCL C, and returns the IR that a lowering would receive.
pub fn opencl_ir(target: &Target, source: &[u8]) -> Result<Vec<u8>> {
    struct KeepText;
    impl Lowering for KeepText {
        fn machine_flags(&self, toolchain: &Toolchain, target: &Target) -> Vec<String> {
            match target.arch().family() {
                None => c::target_flags(toolchain, target, &[]),
                Some(_) => vec!["-nogpulib".into()],
            }
        }

        fn extend_key(&self, _: &c::Job<'_>, key: &mut Key) -> Result<()> {
            key.add("IR text");
            Ok(())
        }

        fn build(&self, _: &Clang<'_>, ir: &ir::Module<'_>, _: &CompileOptions) -> Result<Binary> {
            new_binary("", &[], ir.text.as_bytes())
        }
    }
    portable::compile(&KeepText, target, source, &Default::default()).map(|it| code(&it).into())
}

/// Parses OpenCL C's IR and lowers it for `target`, stopping before code generation. Returns the
/// kernels' signatures.
pub fn lower_ir(target: &Target, text: &str) -> Result<Vec<Entry>> {
    let module = ir::Module::parse(text, target.arch())?;
    let entries = signature::entries_with_alignment(&module)?;
    match &target.to_string()[..3] {
        "sm_" => drop(gpu::lowering::lower(&module, &cuda::lowering::DIALECT)?),
        "gfx" => drop(gpu::lowering::lower(&module, &hip::lowering::DIALECT)?),
        "hex" => drop(groups::lower(&module, &dsp::lowering::settings(u32::MAX, &[])?)?),
        _ => drop(groups::lower(&module, &cpu::lowering::settings(target, &[])?)?),
    }
    Ok(entries)
}

/// Runs each pass that works on IR line by line. Returns the output of the one that must preserve
/// line numbers.
pub fn run_text_passes(text: &str) -> String {
    portable::division::guard(text);
    portable::numbering::apply(text);
    portable::call_graph::CallGraph::parse(text).undefined().for_each(drop);
    alignment::require(&mut [], text, 1, 128);
    rotations::reduce_counts(text);
    dsp::hexagon::arrays::move_out_of_frames(text, false);
    dsp::hexagon::stack::add_checks(text);
    dsp::hexagon::stack::Frames::read(text, "");
    dsp::hexagon::workarounds::apply(text);
    unaligned::allow(text)
}
