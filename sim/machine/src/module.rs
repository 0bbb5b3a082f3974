//! Loaded modules and their functions. Each driver reads its own kind of image into an [`Image`].

use std::ffi::{c_char, c_int, c_uint};
use std::sync::Arc;

use tgrt_sim_ptx as ptx;

use crate::abi::{Handle, read_name};
use crate::block::{Access, Block, Kind};
use crate::scheduler::{self, Work};
use crate::state::{Vendor, lock};
use crate::status::{INVALID_VALUE, NOT_FOUND, Result};
use crate::vendor_types::*;
use crate::{refuse, require};

/// The most threads in a block.
pub const MAX_THREADS: u32 = 1024;

/// The kernels that callers see, and the PTX that runs when they are launched.
pub struct Image {
    /// The kernels.
    pub kernels: Vec<Kernel>,
    /// PTX with kernels of the same names and parameters, or why there is none.
    pub code: std::result::Result<Arc<ptx::Module>, String>,
}

/// A kernel's parameters and limits, which each launch is checked against.
pub struct Kernel {
    /// Its symbol.
    pub name: String,
    /// Where each argument goes when they are packed.
    pub params: Vec<Param>,
    /// Bytes of shared memory that it declares.
    pub static_shared: u32,
    /// The most threads that a block of it may have.
    pub max_threads: u32,
    /// The only block shape that it accepts.
    pub required_block: Option<[u32; 3]>,
}

/// One parameter of a kernel.
pub struct Param {
    /// Its offset in the packed arguments.
    pub offset: usize,
    /// Its size in bytes.
    pub size: usize,
    /// Whether the image says that it points to global memory.
    pub is_buffer: bool,
}

pub(crate) struct Module {
    pub context: Handle,
    pub image: Image,
    /// The device address of the module's variables, or 0 if it has none.
    pub globals: u64,
}

#[derive(Clone)]
pub(crate) struct Function {
    pub module: Arc<Module>,
    pub index: usize,
    pub max_dynamic_shared: u32,
}

impl Function {
    pub fn kernel(&self) -> &Kernel {
        &self.module.image.kernels[self.index]
    }
}

impl Vendor {
    /// The bytes of shared memory that a block may have by default.
    pub const fn shared_limit(self) -> u32 {
        match self {
            Self::Cuda => 48 << 10,
            Self::Hip => 64 << 10,
        }
    }

    /// The bytes of shared memory that a block may have after opting in.
    pub const fn opt_in_shared_limit(self) -> u32 {
        match self {
            Self::Cuda => 227 << 10,
            Self::Hip => self.shared_limit(),
        }
    }
}

/// Loads the image that `read` returns into the current context.
pub fn load(read: impl FnOnce() -> Result<Image>) -> Result<Handle> {
    lock()?.current()?;
    // Reading may run a compiler, so the lock is not held meanwhile.
    let image = read()?;
    let mut machine = lock()?;
    let (context, handle) = (machine.current()?, machine.new_handle());
    let mut globals = 0;
    if let Some(code) = image.code.as_ref().ok().filter(|code| code.globals_size() > 0) {
        let address_space = Arc::make_mut(&mut machine.address_space);
        let block =
            address_space.allocate(Kind::Globals, context, Access::default(), code.globals_size());
        globals = initialize_globals(&*block?, code);
    }
    machine.modules.live.insert(handle, Arc::new(Module { context, image, globals }));
    Ok(handle)
}

fn initialize_globals(block: &Block, code: &ptx::Module) -> u64 {
    let bytes = code.initial_globals(block.address);
    assert_eq!(bytes.len(), block.size);
    // SAFETY: the sizes are equal, and nothing else uses the block yet.
    unsafe { block.bytes(0, block.size).copy_from(bytes.as_ptr(), block.size) };
    block.address
}

/// Unloads a module of the current context, and with it its functions.
pub fn unload(handle: Handle) -> Result {
    let mut machine = lock()?;
    let module = machine.modules.get(handle)?.clone();
    machine.require_owner(module.context)?;
    machine = scheduler::report_and_wait_for_users(machine, "the module", |job| match &job.work {
        Work::Kernels(all) => all.iter().any(|launch| Arc::ptr_eq(&launch.module, &module)),
        _ => false,
    });
    machine.functions.live.retain(|_, function| !Arc::ptr_eq(&function.module, &module));
    let address_space = Arc::make_mut(&mut machine.address_space);
    if let Some(block) = address_space.find(module.globals, 1).map(|(block, _)| block.clone()) {
        address_space.remove(&block);
    }
    machine.modules.remove(handle)
}

/// Finds a kernel by its symbol. The same kernel always gets the same handle.
///
/// # Safety
/// `name` must be null or a C string.
pub unsafe fn function(module: Handle, name: *const c_char) -> Result<Handle> {
    // SAFETY: guaranteed by the caller.
    let name = unsafe { read_name(name) }?;
    let mut machine = lock()?;
    let module = machine.modules.get(module)?.clone();
    machine.require_current(module.context)?;
    let index = module.image.kernels.iter().position(|it| it.name == name).ok_or(NOT_FOUND)?;
    let mut known = machine.functions.live.iter();
    let same = |it: &Function| Arc::ptr_eq(&it.module, &module) && it.index == index;
    if let Some((&handle, _)) = known.find(|(_, function)| same(function)) {
        return Ok(handle);
    }
    let declared = module.image.kernels[index].static_shared;
    let max_dynamic_shared = machine.vendor.shared_limit().saturating_sub(declared);
    let handle = machine.new_handle();
    machine.functions.live.insert(handle, Function { module, index, max_dynamic_shared });
    Ok(handle)
}

/// Returns the value of one of a function's attributes.
pub fn attribute(function: Handle, attribute: c_uint) -> Result<c_int> {
    let mut machine = lock()?;
    let function = machine.functions.get(function)?.clone();
    machine.require_owner(function.module.context)?;
    let value = match attribute {
        FUNCTION_MAX_THREADS => function.kernel().max_threads,
        FUNCTION_STATIC_SHARED => function.kernel().static_shared,
        FUNCTION_MAX_DYNAMIC_SHARED => function.max_dynamic_shared,
        _ => return Err(refuse(INVALID_VALUE, format!("attribute {attribute} is not simulated"))),
    };
    Ok(value as c_int)
}

/// Raises or lowers the shared memory that a launch of the function may ask for.
pub fn set_max_dynamic_shared(handle: Handle, bytes: i32) -> Result {
    let mut machine = lock()?;
    let context = machine.functions.get(handle)?.module.context;
    machine.require_owner(context)?;
    let limit = machine.vendor.opt_in_shared_limit();
    let function = machine.functions.get(handle)?;
    let room = limit.saturating_sub(function.kernel().static_shared);
    let fits = u32::try_from(bytes).is_ok_and(|bytes| bytes <= room);
    require!(fits, INVALID_VALUE, "{bytes} bytes of shared memory, with room for {room}");
    function.max_dynamic_shared = bytes as u32;
    Ok(())
}
