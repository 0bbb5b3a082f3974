//! Qualcomm's Hexagon DSP: kernels are C functions in a shared object, behind one `entry`.
//!
//! A [`Link`] is the way to a processor: `fastrpc` to the real one, and `sim` to qemu. Both run the
//! same shared object and send it the same [`Call`], so the emulator tests what the hardware runs.

mod call;
pub mod compiler;
mod fastrpc;
mod lowering;
mod opencl;
mod sim;

use std::any::Any;
use std::collections::HashMap;
use std::ffi::OsStr;
use std::ptr::NonNull;
use std::sync::Arc;
use std::time::Duration;

use call::Call;

use super::{
    AllocOptions, Backend, Capabilities, Device, DeviceInfo, Kernel, Launch, Limits, Memory, Meter,
    Module, Stream,
};
use crate::compile::portable::{MAX_LOCAL_BYTES, MAX_LOCAL_SIZE, Traits};
use crate::compile::{Binary, CompileOptions, Format, Language, Param, ParamKind, Target};
use crate::error::{Result, bail, error};

pub static BACKEND: Backend = Backend {
    names: &["DSP"],
    compiler: Some(&compiler::HexagonCompiler),
    capabilities: Capabilities::BASIC,
    list,
    open,
    adopt: None,
};

/// The width of an HVX vector, whose loads ignore the low bits of an address.
const ALIGNMENT: usize = 128;
/// What every DSP with 128-byte HVX runs.
const TARGET: &str = "hexagonv65";

/// A launch that has begun by this long after the device is closed ...
const IN_FLIGHT: Duration = Duration::from_secs(1);
/// ... and is still running this long after, is taken never to end.
const PATIENCE: Duration = Duration::from_secs(3);

/// Why the entry stopped a launch, before that wrote outside the stack.
const OUT_OF_STACK: &str = "stack overflow: its variables or its recursion need more stack than the \
                            DSP has; keep large arrays in a buffer";

/// The way to one processor.
trait Link: Send + Sync {
    /// Fills in the name, the description, the sizes and whether it is simulated.
    fn describe(&self, info: &mut DeviceInfo);

    /// The most buffer parameters that a kernel may have, and what sets that limit.
    fn buffer_limit(&self) -> Option<(usize, &'static str)> {
        None
    }

    /// Zeroed memory that the host can address too, aligned to [`ALIGNMENT`].
    fn allocate(self: Arc<Self>, size: usize) -> Result<Box<dyn Memory>>;

    fn load(self: Arc<Self>, shared_object: &[u8]) -> Result<Arc<dyn Library>>;

    /// What its kernels have used so far.
    fn meter(&self) -> Meter;

    /// Hears that the device has been closed. Its objects may live on.
    fn close(&self) {}
}

/// A shared object on the processor.
trait Library: Send + Sync {
    /// Runs all the groups of a launch, and waits for them. It never runs them twice.
    fn invoke(&self, call: &Call<'_>) -> Result<()>;
}

fn list() -> Vec<String> {
    let found = [(fastrpc::is_present(), "DSP"), (sim::is_present(), "DSP:SIM")];
    found.into_iter().filter(|&(is_present, _)| is_present).map(|(_, name)| name.into()).collect()
}

fn open(suffix: Option<&OsStr>) -> Result<Box<dyn Device>> {
    let link = match suffix {
        Some(suffix) if suffix.eq_ignore_ascii_case("SIM") => sim::open(),
        _ => super::only_device("DSP", suffix).and_then(|()| fastrpc::open()),
    }?;
    let mut info = DeviceInfo {
        kind: "DSP",
        architecture: TARGET.into(),
        languages: vec![Language::C, Language::OpenCl],
        alignment: ALIGNMENT as u64,
        compute_units: 1,
        max_arguments: call::MAX_ARGUMENTS as u32,
        max_groups: [u32::MAX; 3],
        max_local_size: MAX_LOCAL_SIZE,
        max_shared_bytes: MAX_LOCAL_BYTES,
        host_visible: true,
        ..DeviceInfo::default()
    };
    link.describe(&mut info);
    Ok(Box::new(Dsp { info, target: TARGET.parse()?, link }))
}

struct Dsp {
    info: DeviceInfo,
    target: Target,
    link: Arc<dyn Link>,
}

impl Device for Dsp {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn update(&self, _info: &mut DeviceInfo) -> Result<()> {
        Ok(())
    }

    fn allocate(&self, size: usize, _options: AllocOptions) -> Result<Box<dyn Memory>> {
        self.link.clone().allocate(size)
    }

    fn close(&self) {
        self.link.close();
    }

    fn wrap(&self, start: NonNull<u8>, _size: usize) -> Result<Box<dyn Memory>> {
        Ok(Box::new(OutOfReach(start.as_ptr().expose_provenance())))
    }

    fn compile(&self, source: &[u8], options: &CompileOptions) -> Result<Binary> {
        super::compile(&self.target, source, options)
    }

    fn load(&self, binary: &Binary) -> Result<Box<dyn Module>> {
        // Neither FastRPC nor qemu says which version it is, so any is tried.
        if !binary.target().starts_with("hexagon") {
            self.target.check_runs(binary.target())?;
        }
        let traits = Traits::of(binary)?;
        let library = self.link.clone().load(binary.code(Format::SharedObject)?)?;
        Ok(Box::new(DspModule {
            library,
            traits,
            binary: binary.clone(),
            limit: self.link.buffer_limit(),
        }))
    }

    fn stream(&self, _tag: u64) -> Result<Box<dyn Stream>> {
        Ok(Box::new(DspStream(self.link.clone())))
    }
}

/// The address of the host's own memory, which serves for copies alone.
struct OutOfReach(usize);

impl Memory for OutOfReach {
    fn host(&self) -> Option<NonNull<u8>> {
        NonNull::new(std::ptr::with_exposed_provenance_mut(self.0))
    }

    fn address(&self) -> Option<u64> {
        None
    }

    fn argument(&self, _offset: usize, _size: usize, _kind: ParamKind) -> Result<u64> {
        bail!(
            Unsupported,
            "is wrapped or mapped memory, which the DSP cannot reach; allocate a buffer, and copy to it or use its host pointer"
        )
    }
}

struct DspModule {
    library: Arc<dyn Library>,
    binary: Binary,
    traits: HashMap<String, Traits>,
    limit: Option<(usize, &'static str)>,
}

/// What a launch needs of its kernel.
struct Function {
    library: Arc<dyn Library>,
    /// Whether each word of a call is a buffer.
    is_buffer: Vec<bool>,
    /// If it came from OpenCL C.
    traits: Option<Traits>,
}

impl Module for DspModule {
    fn kernel(&self, name: &str, params: &[Param]) -> Result<Kernel> {
        let is_buffer: Vec<_> =
            params.iter().map(|param| param.kind == ParamKind::Buffer).collect();
        let buffers = is_buffer.iter().filter(|&&is_buffer| is_buffer).count();
        if let Some((limit, cause)) = self.limit.filter(|&(limit, _)| buffers > limit) {
            bail!(
                InvalidArgument,
                "kernel {name:?} takes {buffers} buffers; {cause} at most {limit}"
            );
        }
        let index = self.binary.entries().iter().position(|entry| entry.name == name);
        let index = index.ok_or_else(|| error!(Internal, "no entry {name:?} in its own binary"))?;
        let library = self.library.clone();
        if let Some(&traits) = self.traits.get(name) {
            return opencl::kernel(name, (library, index), params, traits);
        }
        Ok(Kernel {
            name: name.into(),
            native: index,
            state: Some(Box::new(Function { library, is_buffer, traits: None })),
            slots: (0..params.len() as u16).collect(),
            words: params.len() as u16,
            limits: Limits::PLAIN_FUNCTION,
            takes_group_ids: true,
            run_here: None,
        })
    }
}

struct DspStream(Arc<dyn Link>);

impl Stream for DspStream {
    unsafe fn launch(&self, launches: &[Launch], words: &[u64]) -> Result<()> {
        for launch in launches.iter().filter(|launch| !launch.groups.contains(&0)) {
            // SAFETY: the caller promises that the kernel is alive.
            let kernel = unsafe { launch.kernel.as_ref() };
            let state = kernel.state.as_deref().map(|state| state as &dyn Any);
            let Some(function @ Function { library, is_buffer, traits }) =
                state.and_then(<dyn Any>::downcast_ref)
            else {
                bail!(Internal, "the DSP was given another device's kernel");
            };
            let invoked = match traits {
                Some(traits) => opencl::invoke(kernel, function, traits, launch, words),
                None => library.invoke(&Call::new(kernel.native as u32, launch, words, is_buffer)),
            };
            invoked.map_err(|error| error.context(format_args!("kernel {:?}", kernel.name)))?;
        }
        Ok(())
    }

    fn meter(&self) -> Meter {
        self.0.meter()
    }
}
