//! Checks a kernel launch, and later runs it in the PTX interpreter.

use std::ffi::c_void;
use std::sync::Arc;

use tgrt_sim_ptx as ptx;

use crate::abi::Handle;
use crate::block::{AddressSpace, Block};
use crate::module::{Function, Kernel, Module};
use crate::scheduler::{self, Work};
use crate::state::{Machine, Vendor, lock};
use crate::status::*;
use crate::{arguments, refuse, report, require};

/// The most blocks along each axis.
pub const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65535, 65535];

/// A launch as the caller describes it.
pub struct Request {
    /// The kernel.
    pub function: Handle,
    /// Blocks along each axis.
    pub grid: [u32; 3],
    /// Threads of a block along each axis.
    pub block: [u32; 3],
    /// Bytes of dynamic shared memory.
    pub shared: u32,
    /// The vendor's `kernelParams`.
    pub params: *const *mut c_void,
    /// The vendor's `extra`.
    pub extra: *const *mut c_void,
}

/// A checked launch, with its own copy of the arguments.
pub(crate) struct Launch {
    pub module: Arc<Module>,
    function: Handle,
    code: Arc<ptx::Module>,
    entry: usize,
    grid: [u32; 3],
    block: [u32; 3],
    shared: u32,
    /// In the layout of the PTX kernel.
    params: Vec<u8>,
    /// The index and value of each argument that is known to be a pointer.
    buffers: Vec<(usize, u64)>,
}

impl Vendor {
    /// The most threads of a block along each axis.
    pub const fn max_block(self) -> [u32; 3] {
        match self {
            Self::Cuda => [1024, 1024, 64],
            Self::Hip => [1024; 3],
        }
    }

    /// Converts a kernel's fault to the status that this vendor reports. HIP has no status for a
    /// misaligned address.
    pub(crate) fn fault_status(self, status: Status) -> Status {
        if self == Self::Hip && status == MISALIGNED_ADDRESS { ILLEGAL_ADDRESS } else { status }
    }
}

fn check_shape(vendor: Vendor, function: &Function, request: &Request) -> Result {
    let (&Request { grid, block, shared, .. }, kernel) = (request, function.kernel());
    let within =
        |sizes: [u32; 3], limit: [u32; 3]| (0..3).all(|i| (1..=limit[i]).contains(&sizes[i]));
    require!(within(grid, MAX_GRID), INVALID_VALUE, "the grid {grid:?} is empty or too large");
    require!(
        within(block, vendor.max_block()),
        INVALID_VALUE,
        "the block {block:?} is out of range"
    );
    let (threads, limit) = (block.iter().product::<u32>(), kernel.max_threads);
    // HIP's status for this is the same as for a fault, but nothing has run.
    let status = if vendor == Vendor::Hip { LAUNCH_FAILED } else { INVALID_VALUE };
    require!(threads <= limit, status, "a block of {threads} threads, but the limit is {limit}");
    let required = kernel.required_block.unwrap_or(block);
    require!(block == required, INVALID_VALUE, "the block is {block:?}, but must be {required:?}");
    let thread_count_fits =
        vendor == Vendor::Cuda || (0..3).all(|i| grid[i].checked_mul(block[i]).is_some());
    require!(thread_count_fits, INVALID_CONFIGURATION, "2^32 or more threads along one axis");
    let limit = function.max_dynamic_shared;
    require!(
        shared <= limit,
        INVALID_VALUE,
        "{shared} bytes of shared memory, but the limit is {limit}"
    );
    Ok(())
}

/// Moves each argument to where the PTX kernel expects it. On HIP that kernel is the twin: PTX
/// compiled from the same source as the AMD code, with a layout that may differ.
fn repack(kernel: &Kernel, twin: &ptx::Kernel, packed: &[u8]) -> Result<Vec<u8>> {
    let image_sizes: Vec<_> = kernel.params.iter().map(|param| param.size).collect();
    let twin_sizes: Vec<_> = twin.params.iter().map(|param| param.size).collect();
    require!(
        image_sizes == twin_sizes,
        NOT_SUPPORTED,
        "the parameter sizes {image_sizes:?} are {twin_sizes:?} in the twin"
    );
    let mut params = Vec::new();
    for (from, to) in kernel.params.iter().zip(&twin.params) {
        params.resize(to.offset, 0);
        params.extend(&packed[from.offset..][..from.size]);
    }
    Ok(params)
}

fn as_u64s(bytes: &[u8]) -> impl Iterator<Item = u64> {
    bytes.as_chunks().0.iter().map(|&word| u64::from_ne_bytes(word))
}

impl Machine {
    /// # Safety
    /// The request's arguments must be as the vendor specifies.
    pub(crate) unsafe fn prepare(&mut self, request: &Request) -> Result<Arc<Launch>> {
        let &Request { function: handle, grid, block, shared, params, extra } = request;
        let function = self.functions.get(handle)?.clone();
        self.require_current(function.module.context)?;
        check_shape(self.vendor, &function, request)?;
        let kernel = function.kernel();
        // SAFETY: guaranteed by the caller.
        let packed = unsafe { arguments::pack(self.vendor, kernel, params, extra) }?;
        let unrunnable =
            |why: &str| refuse(NOT_SUPPORTED, format!("cannot run {}: {why}", kernel.name));
        let code = function.module.image.code.clone().map_err(|why| unrunnable(&why))?;
        let entry = code
            .kernel(&kernel.name)
            .ok_or_else(|| unrunnable("the twin has no kernel of that name"))?;
        let params = repack(kernel, &code.kernels()[entry], &packed)?;
        let buffers = kernel.params.iter().enumerate().filter(|(_, param)| param.is_buffer);
        let buffers = buffers
            .filter_map(|(index, param)| Some((index, as_u64s(&packed[param.offset..]).next()?)))
            .collect();
        let (module, function) = (function.module, handle);
        Ok(Arc::new(Launch { module, function, code, entry, grid, block, shared, params, buffers }))
    }

    /// Makes the checks that are deferred until a launch is queued, because a graph's node may be
    /// updated before then.
    pub(crate) fn check_runnable(&mut self, launch: &Launch, context: Handle) -> Result {
        let loaded = self.functions.live.contains_key(&launch.function);
        require!(loaded, INVALID_HANDLE, "the kernel's module has been unloaded");
        let same = launch.module.context == context;
        require!(same, INVALID_HANDLE, "the kernel and the stream belong to different contexts");
        for &(index, address) in &launch.buffers {
            let live = address == 0 || self.address_space.find(address, 0).is_some();
            require!(live, INVALID_VALUE, "argument {index}, {address:#x}, is not a live pointer");
        }
        Ok(())
    }
}

/// Queues a kernel.
///
/// # Safety
/// The request's arguments must be as the vendor specifies.
pub unsafe fn kernel(request: &Request, stream: Handle) -> Result {
    let mut machine = lock()?;
    let (stream, context) = machine.find_stream(stream)?;
    // SAFETY: guaranteed by the caller.
    let launch = unsafe { machine.prepare(request) }?;
    machine.check_runnable(&launch, context)?;
    let point = machine.submit(stream, Work::Kernels(vec![launch]), None);
    scheduler::throttle(machine, point);
    Ok(())
}

impl Launch {
    /// Returns the blocks that the arguments point into. PTX does not mark pointers, so every
    /// 8-byte value is tried as an address.
    pub fn blocks<'a>(
        &'a self,
        address_space: &'a AddressSpace,
    ) -> impl Iterator<Item = Arc<Block>> + 'a {
        as_u64s(&self.params).filter_map(|word| Some(address_space.find(word, 1)?.0.clone()))
    }

    pub fn run(&self, view: &ContextMemory, seed: u64) -> Result {
        let launch = ptx::Launch {
            grid: self.grid,
            block: self.block,
            dynamic_shared: self.shared as usize,
            params: &self.params,
            globals_base: self.module.globals,
            seed,
        };
        self.code.run(self.entry, &launch, view).map_err(|fault| {
            let name = &self.code.kernels()[self.entry].name;
            report::line("fault", format_args!("kernel {name}: {fault}"));
            match fault.kind {
                ptx::FaultKind::IllegalAddress => ILLEGAL_ADDRESS,
                ptx::FaultKind::MisalignedAddress => MISALIGNED_ADDRESS,
                ptx::FaultKind::Assert => ASSERT,
                _ => LAUNCH_FAILED,
            }
        })
    }
}

/// The memory that one context can reach.
pub(crate) struct ContextMemory {
    address_space: Arc<AddressSpace>,
    context: Handle,
    peers: Vec<Handle>,
    vendor: Vendor,
}

impl ContextMemory {
    pub fn new(
        address_space: Arc<AddressSpace>,
        context: Handle,
        peers: Vec<Handle>,
        vendor: Vendor,
    ) -> Self {
        Self { address_space, context, peers, vendor }
    }
}

// SAFETY: the view keeps every block alive, and `find` checks the whole range.
unsafe impl ptx::Memory for ContextMemory {
    fn resolve(&self, address: u64, size: usize, write: bool) -> Option<*mut u8> {
        let (block, offset) = self.address_space.find(address, size)?;
        let allowed = block.is_reachable_from(self.context, &self.peers)
            && block.permits(self.context, offset..offset + size, write);
        allowed.then(|| block.bytes(offset, size))
    }

    /// AMD's vector instructions take any address, but its scalar loads drop the two lowest bits.
    fn alignment(&self, size: usize) -> usize {
        if self.vendor == Vendor::Hip { size.min(4) } else { size }
    }
}
