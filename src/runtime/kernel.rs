//! Kernels: entry points of binaries that are loaded on a device.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, Weak};

use super::mark::Mark;
use super::parent_device::ParentDevice;
use super::slot::Slot;
use crate::backend;
use crate::compile::{Binary, Entry, Param, ParamKind, Signature};
use crate::error::{Error, Result, bail};
use crate::threads::sync::locked;

/// A compiled function that can be launched on one device. Cloning is cheap.
///
/// Kernels that are loaded from one binary onto one device share its static variables, for as long
/// as any of those kernels is alive.
#[derive(Clone)]
pub struct Kernel(pub(super) Arc<Loaded>);

/// The state that the clones of a [`Kernel`] share.
pub(super) struct Loaded {
    pub device_id: u64,
    pub mark: Mark,
    pub slots: Box<[Slot]>,
    pub code: backend::Kernel,
    /// For a kernel with no recorded signature: copies of it with the signatures that recent
    /// launches implied, most recently created first.
    pub variants: Option<Mutex<Vec<Kernel>>>,
    entry: Entry,
    module: Arc<Module>,
}

struct Module {
    code: Box<dyn backend::Module>,
    binary: Binary,
    /// The table that lists this module.
    table: Arc<Modules>,
    device: Arc<dyn ParentDevice>,
}

/// The binaries that are loaded on a device, by checksum.
#[derive(Default)]
pub(super) struct Modules(Mutex<HashMap<[u8; 32], Weak<Module>>>);

impl Drop for Module {
    fn drop(&mut self) {
        let mut modules = locked(&self.table.0);
        // Another thread may have loaded the same binary again since the last reference was
        // dropped.
        if modules.get(&self.binary.digest()).is_some_and(|module| module.strong_count() == 0) {
            modules.remove(&self.binary.digest());
        }
    }
}

impl Module {
    fn load(
        device: Arc<dyn ParentDevice>,
        table: &Arc<Modules>,
        binary: &Binary,
    ) -> Result<Arc<Self>> {
        let mut modules = locked(&table.0);
        if let Some(module) = modules.get(&binary.digest()).and_then(Weak::upgrade) {
            return Ok(module);
        }
        let module = Arc::new(Self {
            code: device.backend().load(binary)?,
            binary: binary.clone(),
            table: table.clone(),
            device,
        });
        modules.insert(binary.digest(), Arc::downgrade(&module));
        Ok(module)
    }
}

impl Kernel {
    const MAX_VARIANTS: usize = 16;

    /// `table` lists the modules of `device`.
    pub(super) fn load(
        device: Arc<dyn ParentDevice>,
        table: &Arc<Modules>,
        binary: &Binary,
        entry: &str,
    ) -> Result<Self> {
        Self::new(Module::load(device, table, binary)?, binary.entry(entry)?.clone())
    }

    fn new(module: Arc<Module>, entry: Entry) -> Result<Self> {
        let (name, info) = (&entry.name, module.device.backend().info());
        let params = match &entry.signature {
            Signature::Known(params) => &params[..],
            Signature::Unknown => &[],
            Signature::Unsupported(reason) => {
                bail!(Unsupported, "kernel {name:?} cannot be launched: {reason}")
            }
        };
        if params.len() > info.max_arguments as usize {
            bail!(
                InvalidArgument,
                "kernel {name:?} has {} parameters; the limit is {}",
                params.len(),
                info.max_arguments
            );
        }
        let code = module.code.kernel(name, params)?;
        check_required_group(name, &code.limits)?;
        let min_alignment = module.binary.buffer_alignment().min(1 << 30) as u32;
        let slots = code.slots.iter().zip(params).enumerate().map(|(index, (&word, param))| {
            Slot::new(word, param, min_alignment.max(module.code.assumed_alignment(name, index)))
        });
        Ok(Self(Arc::new(Loaded {
            device_id: module.device.id(),
            mark: Mark::default(),
            slots: slots.collect(),
            code,
            variants: (entry.signature == Signature::Unknown).then(Mutex::default),
            entry,
            module,
        })))
    }

    /// Returns the kernel's name and signature.
    pub fn entry(&self) -> &Entry {
        &self.0.entry
    }

    /// Returns the binary that the kernel was loaded from, which can be stored or disassembled.
    pub fn binary(&self) -> &Binary {
        &self.0.module.binary
    }

    /// Returns the backend's handle for the kernel. On the CPU this is the function's address.
    pub fn native(&self) -> usize {
        self.0.code.native
    }

    /// Returns the maximum number of work-items in a group of this kernel.
    pub fn max_local_size(&self) -> u32 {
        self.0.code.limits.local_size
    }

    /// Finds or creates the copy of this kernel that has `count` parameters, each of the kind and
    /// size that `implied_param` gives.
    #[cold]
    pub(super) fn variant(
        &self,
        variants: &Mutex<Vec<Self>>,
        count: usize,
        implied_param: impl Fn(usize) -> Result<(ParamKind, u16)>,
    ) -> Result<Self> {
        let matches_args = |variant: &&Self| {
            let mut slots = variant.0.slots.iter().enumerate();
            slots.len() == count
                && slots.all(|(index, slot)| {
                    implied_param(index).is_ok_and(|implied| implied == (slot.kind, slot.size))
                })
        };
        let mut variants = locked(variants);
        if let Some(variant) = variants.iter().find(matches_args) {
            return Ok(variant.clone());
        }
        let limit = self.0.module.device.backend().info().max_arguments;
        if count > limit as usize {
            bail!(InvalidArgument, "{count} arguments were passed; the limit is {limit}");
        }
        let params = (0..count).map(|index| {
            implied_param(index)
                .map(|(kind, size)| Param { read_only: true, ..Param::unnamed(kind, size.into()) })
        });
        let signature = Signature::Known(params.collect::<Result<_>>()?);
        let variant =
            Self::new(self.0.module.clone(), Entry { name: self.0.entry.name.clone(), signature })?;
        variants.truncate(Self::MAX_VARIANTS - 1);
        variants.insert(0, variant.clone());
        Ok(variant)
    }

    /// The kernel's parameters. Empty if its signature is unknown.
    pub(crate) fn params(&self) -> &[Param] {
        self.0.entry.signature.params()
    }

    /// Whether the kernel may write through parameter `index`. It cannot if the parameter is a
    /// pointer to `const`, or if the backend knows that the code only reads it.
    pub(super) fn may_write(&self, index: usize) -> bool {
        self.params().get(index).is_none_or(|param| !param.read_only)
            && !self.0.module.code.only_reads(&self.0.entry.name, index)
    }

    /// Prefixes an error with the kernel's name.
    #[cold]
    pub(super) fn name_in(&self, error: Error) -> Error {
        error.context(format_args!("kernel {:?}", self.0.entry.name))
    }

    /// The start of an error message about argument `index`, with the parameter's declaration if
    /// known.
    #[cold]
    pub(super) fn describe_argument(&self, index: usize) -> String {
        let declared =
            self.params().get(index).map(Param::to_string).filter(|declared| !declared.is_empty());
        let declared = declared.map(|declared| format!(" (`{declared}`)")).unwrap_or_default();
        format!("kernel {:?}: argument {index}{declared}", self.0.entry.name)
    }
}

/// Refuses a kernel whose required group size exceeds the device's limits, since it could never
/// run.
fn check_required_group(name: &str, limits: &backend::Limits) -> Result<()> {
    let Some(required) = limits.required_local else { return Ok(()) };
    if required.into_iter().fold(1, u32::saturating_mul) > limits.local_size
        || (0..3).any(|axis| required[axis] > limits.local[axis])
    {
        bail!(
            Unsupported,
            "kernel {name:?} requires groups of {required:?}; the limit is {:?}, and {} in all",
            limits.local,
            limits.local_size
        );
    }
    Ok(())
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kernel({})", self.entry())
    }
}
