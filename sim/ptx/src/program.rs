//! The decoded form of a module.
//!
//! Every operand is a slot in the function's frame, literals included, and all arithmetic is one
//! instruction that points at a Rust function. Guards, carries, packed pairs and the like are
//! lowered to several instructions, which keeps the interpreter's loop small.

use crate::rounding::Round;
use crate::types::Type;

/// An index into a function's frame of 64-bit registers.
pub type Slot = u32;

/// The slot that always holds zero.
pub const ZERO: Slot = 0;
/// The slot that receives discarded results.
pub const SINK: Slot = 1;
/// The slot of the carry flag.
pub const CARRY: Slot = 2;

/// The address of the function with index 0. Function `n` has this address plus `n`.
pub const FUNCTION_ADDRESS_BASE: u64 = 0xfeed_f000_0000_0000;

/// A state space. The parameters of device functions are local.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Generic,
    Global,
    Const,
    Shared,
    Local,
    Param,
}

impl Space {
    /// Where the spaces that are not in device memory appear among generic addresses.
    pub const WINDOWS: [(u64, Self); 3] = [
        (0xfeed_1000_0000_0000, Self::Shared),
        (0xfeed_2000_0000_0000, Self::Local),
        (0xfeed_3000_0000_0000, Self::Param),
    ];

    /// The space that a generic address points into, and the address there.
    pub fn of(generic: u64) -> (Self, u64) {
        let window = Self::WINDOWS.iter().find(|(base, _)| base >> 32 == generic >> 32);
        window.map_or((Self::Global, generic), |&(base, space)| (space, generic - base))
    }
}

/// The modifiers of an arithmetic instruction.
#[derive(Clone, Copy, Debug, Default)]
pub struct Mode {
    pub ty: Type,
    /// The second type, of an instruction that has one.
    pub from: Type,
    pub round: Round,
    /// `.ftz`: flush subnormals to zero.
    pub ftz: bool,
    /// `.sat`: clamp the result, to 0..=1 for a float or to the type's range for an integer. Bit
    /// operations use it for `.clamp`.
    pub sat: bool,
    /// `.relu`: replace a negative result with zero.
    pub relu: bool,
    /// Further options, whose meaning depends on the operation.
    pub variant: u8,
}

/// Computes an instruction's result from its modifiers and up to four sources.
pub type Operation = fn(&Mode, [u64; 4]) -> u64;

/// A memory operand.
#[derive(Clone, Copy, Debug)]
pub struct Address {
    pub space: Space,
    pub base: Slot,
    /// Whether the base is a 32-bit register, so that the sum wraps.
    pub is_32_bit: bool,
    pub offset: i32,
}

/// A value that is known only once a thread runs.
#[derive(Clone, Copy, Debug)]
pub enum Special {
    Thread(u8),
    BlockSize(u8),
    Block(u8),
    GridSize(u8),
    Lane,
    Warp,
    Clock,
    DynamicShared,
    TotalShared,
    GlobalsBase,
    /// The address of the variable with this index, in its own space.
    Variable(u32),
    /// The address of this offset in the running function's local memory.
    Local(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BarrierOp {
    Sync,
    Arrive,
    Count,
    All,
    Any,
}

#[derive(Clone, Copy, Debug)]
pub struct Barrier {
    pub op: BarrierOp,
    pub id: Slot,
    /// How many threads take part; zero for the whole block.
    pub threads: Slot,
    pub predicate: Slot,
    pub dst: Slot,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WarpOp {
    Sync,
    ActiveMask,
    Up,
    Down,
    Butterfly,
    Index,
    All,
    Any,
    Uniform,
    Ballot,
    MatchAny,
    MatchAll,
    Sum,
    Min,
    Max,
    And,
    Or,
    Xor,
}

/// An instruction that the lanes of a warp execute together.
#[derive(Clone, Copy, Debug)]
pub struct Collective {
    pub op: WarpOp,
    pub ty: Type,
    /// The lanes to wait for. With no mask, the lanes that are at the same instruction take part.
    pub mask: Option<Slot>,
    pub dst: [Slot; 2],
    pub src: [Slot; 3],
}

/// Where an argument or result of a device function is kept.
#[derive(Clone, Copy, Debug)]
pub enum Place {
    Register(Slot),
    Local { offset: usize, size: usize },
}

#[derive(Debug)]
pub struct Call {
    /// Holds the callee's address.
    pub target: Slot,
    pub arguments: Vec<Place>,
    pub results: Vec<Place>,
}

#[derive(Debug)]
pub enum Instruction {
    Compute {
        operation: Operation,
        mode: Mode,
        dst: Slot,
        src: [Slot; 4],
    },
    Special {
        which: Special,
        dst: Slot,
    },
    Load {
        at: Address,
        ty: Type,
        dst: Box<[Slot]>,
    },
    Store {
        at: Address,
        ty: Type,
        src: Box<[Slot]>,
    },
    Atomic {
        at: Address,
        operation: Operation,
        ty: Type,
        dst: Slot,
        src: [Slot; 2],
    },
    Branch {
        predicate: Slot,
        when: bool,
        target: u32,
    },
    Switch {
        index: Slot,
        targets: Box<[u32]>,
    },
    Call(Box<Call>),
    Barrier(Barrier),
    Collective(Collective),
    /// The body of `__assertfail`.
    AssertFail,
    /// The body of `vprintf`.
    Print,
    Return,
    Exit,
    Trap,
}

#[derive(Debug, Default)]
pub struct Function {
    pub name: String,
    pub is_kernel: bool,
    /// Empty until the function is defined.
    pub code: Vec<Instruction>,
    /// The source line of each instruction.
    pub lines: Vec<u32>,
    /// A fresh frame: literals in their slots, and poison in the registers.
    pub frame: Vec<u64>,
    pub local_size: usize,
    pub local_alignment: usize,
    pub params: Vec<Place>,
    pub results: Vec<Place>,
    /// The module's variables and functions that this function refers to. They determine its shared
    /// memory layout.
    pub variables: Vec<usize>,
    pub callees: Vec<usize>,
    pub calls_indirectly: bool,
}

/// A global, constant or shared variable.
#[derive(Debug)]
pub struct Variable {
    pub name: String,
    pub space: Space,
    /// Its place among the globals, which for a constant is also its address in its own space.
    pub offset: usize,
    /// Zero for dynamic shared memory.
    pub size: usize,
    pub alignment: usize,
    pub initial: Vec<u8>,
}

/// A place in the globals that holds the address of `target`, or the part of it above `shift`.
#[derive(Debug)]
pub struct Relocation {
    pub at: usize,
    pub size: usize,
    pub target: u64,
    pub shift: u32,
}
