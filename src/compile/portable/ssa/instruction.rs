//! The operations of the IR. They are LLVM's, except for [`Op::Offset`] and [`Op::Build`].

use std::ops::BitOr;
use std::rc::Rc;

use super::{Block, Type, Value};

/// The definition of one value.
#[derive(Clone, Debug)]
pub struct Instruction {
    pub ty: Type,
    pub op: Op,
    pub flags: Flags,
    pub operands: Vec<Value>,
    /// The targets of a branch, or the block that each operand of a phi comes from.
    pub blocks: Vec<Block>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// A value that the function receives, by name. Like a constant, it belongs to no block.
    Parameter(Rc<str>),
    Constant(Constant),
    Binary(Binary),
    Negate,
    /// A comparison of integers, pointers or floats, with LLVM's name for the predicate.
    Compare(&'static str),
    Cast(Cast),
    Select,
    Freeze,
    Phi,
    /// A pointer plus an index times this many bytes. A `getelementptr` is a chain of these.
    Offset(u64),
    /// A vector made of its operands.
    Build,
    ExtractElement,
    InsertElement,
    /// Chooses elements from two vectors. `None` leaves an element undefined.
    Shuffle(Rc<[Option<u32>]>),
    ExtractValue(u32),
    InsertValue(u32),
    /// Stack memory of this size and alignment.
    Alloca {
        size: u64,
        alignment: u64,
    },
    /// The operand is the address.
    Load(Access),
    /// The operands are the address and the value.
    Store(Access),
    /// `atomicrmw` with this operation. The operands are the address and the value.
    Update(Rc<str>, Access),
    /// `cmpxchg`. The operands are the address, the expected value and the new value.
    Exchange(Access),
    Fence(Rc<str>),
    Call(Rc<Callee>),
    /// With no operand, a jump. Otherwise goes to the first block if the operand is true.
    Branch,
    /// The operands are the value and the cases. The first block is the default.
    Switch,
    Return,
    Unreachable,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Constant {
    /// An integer, sign-extended from its type. So `true` is -1.
    Int(i128),
    Vector(Rc<[Constant]>),
    /// All bits zero, in a type that is not an integer or a vector.
    Zero,
    Poison,
    /// The address of a global, with its `@`.
    Symbol(Rc<str>),
    /// A float, `undef` or an aggregate, as clang wrote it.
    Text(Rc<str>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub alignment: u64,
    /// The scope and the ordering of an atomic access.
    pub ordering: Option<Rc<str>>,
}

impl Access {
    pub fn plain(alignment: u64) -> Self {
        Self { alignment, ordering: None }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Callee {
    /// A symbol with its `@`, or inline assembly.
    pub name: String,
    /// The calling convention and the result's attributes.
    pub prefix: String,
    /// The attributes of each argument. Missing ones are empty.
    pub attributes: Vec<String>,
    pub effect: Effect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Effect {
    /// Writes no memory, so equal arguments give equal results.
    None,
    Writes,
    /// May also wait for another work-item, as a lock does.
    Waits,
}

/// Defines an enum whose variants are LLVM's keywords.
macro_rules! keywords {
    ($name:ident: $($variant:ident $keyword:literal),+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name { $($variant),+ }

        impl $name {
            pub fn parse(word: &str) -> Option<Self> {
                match word { $($keyword => Some(Self::$variant),)+ _ => None }
            }

            pub fn keyword(self) -> &'static str {
                match self { $(Self::$variant => $keyword),+ }
            }
        }
    };
}

keywords!(Binary: Add "add", Sub "sub", Mul "mul", UDiv "udiv", SDiv "sdiv", URem "urem",
    SRem "srem", Shl "shl", LShr "lshr", AShr "ashr", And "and", Or "or", Xor "xor", FAdd "fadd",
    FSub "fsub", FMul "fmul", FDiv "fdiv", FRem "frem");
keywords!(Cast: Trunc "trunc", ZExt "zext", SExt "sext", FpTrunc "fptrunc", FpExt "fpext",
    FpToUi "fptoui", FpToSi "fptosi", UiToFp "uitofp", SiToFp "sitofp", PtrToInt "ptrtoint",
    PtrToAddr "ptrtoaddr", IntToPtr "inttoptr", Bits "bitcast");

impl Binary {
    pub fn is_integer_division(self) -> bool {
        matches!(self, Self::UDiv | Self::SDiv | Self::URem | Self::SRem)
    }
}

/// A set of the keywords that qualify an operation, such as `nsw` and `fast`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Flags(u32);

impl Flags {
    /// In the order in which LLVM accepts them.
    const KEYWORDS: [&str; 18] = [
        "inbounds", "nusw", "nuw", "nsw", "disjoint", "nneg", "weak", "volatile", "fast",
        "reassoc", "exact", "samesign", "nnan", "ninf", "nsz", "arcp", "contract", "afn",
    ];
    pub const NONE: Self = Self(0);
    pub const NO_UNSIGNED_WRAP: Self = Self(1 << 2);
    pub const NO_SIGNED_WRAP: Self = Self(1 << 3);
    pub const DISJOINT: Self = Self(1 << 4);
    pub const NOT_NEGATIVE: Self = Self(1 << 5);
    pub const VOLATILE: Self = Self(1 << 7);
    pub const REASSOCIATES: Self = Self(1 << 8 | 1 << 9);
    /// On a loop's last branch: LLVM must not unroll the loop.
    pub const ROLLED_LOOP: Self = Self(1 << 29);
    /// On a loop's last branch: LLVM must neither unroll nor vectorise the loop.
    pub const PLAIN_LOOP: Self = Self(1 << 30);
    /// On an atomic access: no other thread can reach the memory.
    pub const UNSHARED: Self = Self(1 << 31);

    pub fn parse(word: &str) -> Option<Self> {
        Self::KEYWORDS.iter().position(|&keyword| keyword == word).map(|bit| Self(1 << bit))
    }

    /// Whether any of `flags` is set.
    pub fn has(self, flags: Self) -> bool {
        self.0 & flags.0 != 0
    }

    pub fn keywords(self) -> impl Iterator<Item = &'static str> {
        let numbered = Self::KEYWORDS.into_iter().enumerate();
        numbered.filter(move |(bit, _)| self.0 >> bit & 1 != 0).map(|(_, keyword)| keyword)
    }
}

impl BitOr for Flags {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Instruction {
    pub fn new(ty: Type, op: Op, operands: &[Value]) -> Self {
        Self { ty, op, flags: Flags::NONE, operands: operands.into(), blocks: Vec::new() }
    }

    /// The same operation with another result type and other operands.
    pub fn with(&self, ty: Type, operands: Vec<Value>) -> Self {
        Self { ty, op: self.op.clone(), flags: self.flags, operands, blocks: Vec::new() }
    }

    /// Whether this is a parameter or a constant.
    pub fn is_leaf(&self) -> bool {
        matches!(self.op, Op::Parameter(_) | Op::Constant(_))
    }

    pub fn is_terminator(&self) -> bool {
        matches!(self.op, Op::Branch | Op::Switch | Op::Return | Op::Unreachable)
    }

    fn callee_after(&self, prefix: &str) -> Option<&str> {
        if let Op::Call(callee) = &self.op { callee.name.strip_prefix(prefix) } else { None }
    }

    /// The name of the intrinsic that this calls, without `llvm.` and with its type suffixes.
    pub fn intrinsic(&self) -> Option<&str> {
        self.callee_after("@llvm.")
    }

    /// The name of the placeholder that this calls, such as `barrier`.
    pub fn placeholder(&self) -> Option<&str> {
        self.callee_after("@__tgrt_")
    }

    /// Whether this is an atomic or volatile access, which must happen once for each work-item.
    pub fn is_ordered_access(&self) -> bool {
        match &self.op {
            Op::Load(access) | Op::Store(access) => {
                access.ordering.is_some() || self.flags.has(Flags::VOLATILE)
            }
            op => matches!(op, Op::Update(..) | Op::Exchange(_)),
        }
    }

    /// Whether this must run even if its result is unused.
    pub fn has_effect(&self) -> bool {
        match &self.op {
            Op::Call(callee) => callee.effect != Effect::None,
            Op::Store(_) | Op::Fence(_) => true,
            _ => self.is_ordered_access() || self.is_terminator(),
        }
    }

    /// Whether this may run where the program would not have run it: it cannot trap, and it does
    /// not touch memory.
    pub fn is_speculatable(&self) -> bool {
        match &self.op {
            Op::Binary(op) => !op.is_integer_division(),
            Op::Call(_) => {
                !self.has_effect()
                    && self.intrinsic().is_some_and(|name| !name.starts_with("masked."))
            }
            Op::Load(_) | Op::Alloca { .. } | Op::Phi => false,
            _ => !self.has_effect(),
        }
    }

    /// The operand of a phi for the edge from `block`.
    pub fn incoming(&self, block: Block) -> Option<Value> {
        self.blocks.iter().position(|&from| from == block).map(|index| self.operands[index])
    }
}
