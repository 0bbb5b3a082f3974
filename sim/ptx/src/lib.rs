//! A PTX interpreter, so that the CUDA code path can run where there is no GPU.
//!
//! [`Module::parse`] decodes the text once, and fails, naming it, on any instruction or modifier
//! that it cannot execute. [`Module::run`] then runs a grid on the calling thread.
//!
//! It is stricter than hardware. Every access is checked for bounds and alignment, fresh shared and
//! local memory hold [`POISON`], and blocks and threads run in an order drawn from a seed. The
//! lanes of a warp are not in lockstep: they synchronise only at barriers and warp-wide
//! instructions.
//!
//! Blocks run one at a time, so a block that spins until another has run may never finish.
//! Approximate instructions give the host's more accurate answer, and a separate multiply and add
//! are never fused, so results can differ from a GPU's in the last bits.

mod decode;
mod error;
mod execute;
mod parse;
mod program;
mod rounding;
mod types;

pub use error::{Error, Fault, FaultKind};
use program::{Function, Relocation, Space, Variable};

/// The byte that fills uninitialised memory. Repeated, it is a NaN in every float format.
pub const POISON: u8 = 0xff;

/// The global memory that a kernel can reach.
///
/// # Safety
/// A pointer from `resolve` must be valid for reading `size` bytes, and for writing them if `write`
/// is set, until `resolve` is next called or [`Module::run`] returns. It need not be aligned.
pub unsafe trait Memory {
    /// The host address of `size` bytes at a device address, if all of them are accessible.
    fn resolve(&self, address: u64, size: usize, write: bool) -> Option<*mut u8>;

    /// The alignment that a load or store of `size` bytes needs. An atomic always needs its size.
    fn alignment(&self, size: usize) -> usize {
        size
    }
}

/// One launch of a kernel. The driver checks it against the device's and the kernel's limits.
#[derive(Clone, Copy, Debug)]
pub struct Launch<'a> {
    /// Blocks in the grid.
    pub grid: [u32; 3],
    /// Threads in a block.
    pub block: [u32; 3],
    /// Bytes of `.extern .shared` memory for each block.
    pub dynamic_shared: usize,
    /// The arguments, packed as [`Kernel::params`] says.
    pub params: &'a [u8],
    /// The device address that holds [`Module::initial_globals`].
    pub globals_base: u64,
    /// Picks the order of blocks, and of threads within them.
    pub seed: u64,
}

/// Where one argument lies among a kernel's packed arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Param {
    /// Bytes from the start of the packed arguments.
    pub offset: usize,
    /// Its size in bytes.
    pub size: usize,
    /// Its alignment in bytes.
    pub alignment: usize,
}

/// An entry point.
#[derive(Clone, Debug, Default)]
pub struct Kernel {
    /// Its name, as mangled.
    pub name: String,
    /// Its parameters, each aligned on its own.
    pub params: Vec<Param>,
    /// Bytes of the fixed-size shared variables that it, or anything it calls, uses.
    pub static_shared: usize,
    /// `.maxntid`: a block may have as many threads as the product of these.
    pub maxntid: Option<[u32; 3]>,
    /// `.reqntid`: the only block shape allowed.
    pub reqntid: Option<[u32; 3]>,
    function: usize,
    /// The offset of each shared variable that it uses, by index in the module.
    shared_offsets: Vec<(usize, usize)>,
    dynamic_shared_offset: usize,
}

impl Kernel {
    /// Bytes of packed arguments, with no tail padding.
    pub fn params_size(&self) -> usize {
        self.params.last().map_or(0, |last| last.offset + last.size)
    }
}

/// A decoded PTX module.
#[derive(Debug, Default)]
pub struct Module {
    version: (u32, u32),
    target: u32,
    kernels: Vec<Kernel>,
    functions: Vec<Function>,
    variables: Vec<Variable>,
    relocations: Vec<Relocation>,
    globals_size: usize,
}

impl Module {
    /// Decodes PTX text.
    pub fn parse(text: &str) -> Result<Self, Error> {
        parse::module(text)
    }

    /// The architecture in `.target`: 90 for `sm_90` and `sm_90a`.
    pub fn target(&self) -> u32 {
        self.target
    }

    /// The major and minor numbers in `.version`.
    pub fn version(&self) -> (u32, u32) {
        self.version
    }

    /// The index in [`Self::kernels`] of the entry point with this name.
    pub fn kernel(&self, name: &str) -> Option<usize> {
        self.kernels.iter().position(|kernel| kernel.name == name)
    }

    /// The entry points, in the order of their definitions.
    pub fn kernels(&self) -> &[Kernel] {
        &self.kernels
    }

    /// Bytes of device memory that the `.global` and `.const` variables need.
    pub fn globals_size(&self) -> usize {
        self.globals_size
    }

    /// The offset among the globals, and the size, of a `.global` or `.const` variable.
    pub fn global(&self, name: &str) -> Option<(usize, usize)> {
        let found = self.variables.iter().find(|v| v.name == name && v.space != Space::Shared)?;
        Some((found.offset, found.size))
    }

    /// The initial contents of the globals, once they are placed at `base_address`.
    ///
    /// That address must be as aligned as any device allocation.
    pub fn initial_globals(&self, base_address: u64) -> Vec<u8> {
        let mut bytes = vec![0; self.globals_size];
        for variable in self.variables.iter().filter(|v| v.space != Space::Shared) {
            bytes[variable.offset..][..variable.initial.len()].copy_from_slice(&variable.initial);
        }
        for &Relocation { at, size, target, shift } in &self.relocations {
            let value = base_address.wrapping_add(target) >> shift;
            bytes[at..][..size].copy_from_slice(&value.to_le_bytes()[..size]);
        }
        bytes
    }

    /// Runs a whole grid, stopping at the first fault.
    ///
    /// # Panics
    /// If `kernel` is not an index into [`Self::kernels`].
    pub fn run(&self, kernel: usize, launch: &Launch, memory: &dyn Memory) -> Result<(), Fault> {
        execute::grid(self, &self.kernels[kernel], launch, memory)
    }
}
