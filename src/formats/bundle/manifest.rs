//! The manifest: the JSON that describes a bundle's modules, tensors and functions. An exporter
//! writes it, and `docs/reference/formats.md` documents each field. Stored bundles must keep
//! loading, so no field may change its meaning.

use serde::Deserialize;

use crate::error::Result;
use crate::{DType, Language, Op};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    pub modules: Vec<Module>,
    pub tensors: Vec<TensorDeclaration>,
    pub functions: Vec<Function>,
}

/// One translation unit. `binaries` and `source` are indices of blobs.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Module {
    /// In order of preference.
    #[serde(default)]
    pub binaries: Vec<usize>,
    pub source: Option<usize>,
    #[serde(default)]
    pub options: Options,
}

/// How to compile a module's source.
#[derive(Clone, Default, Deserialize, PartialEq, Eq)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    #[serde(with = "LanguageName")]
    pub language: Language,
    pub flags: Vec<String>,
    pub buffer_alignment: u64,
}

#[derive(Deserialize)]
#[serde(remote = "Language", rename_all = "snake_case")]
enum LanguageName {
    Native,
    C,
    #[serde(alias = "llvm", alias = "llvm-ir")]
    LlvmIr,
    Cuda,
    Ptx,
    Hip,
    #[serde(rename = "opencl")]
    OpenCl,
}

/// What a tensor of a bundle is for. Each value equals the `TG_ROLE_` of the same name.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    /// A tensor that one function reads.
    Input = 1,
    /// A tensor that one function writes.
    Output = 2,
    /// An integer that one function takes, within a range.
    Variable = 3,
    /// A tensor that persists between runs. Each instance has its own copy.
    State = 4,
    /// A constant tensor that all instances share.
    Weight = 5,
    /// Scratch memory for intermediate results. Each instance has its own.
    Arena = 6,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TensorDeclaration {
    #[serde(default)]
    pub name: String,
    pub role: Role,
    pub function: Option<usize>,
    pub dtype: String,
    #[serde(default)]
    pub shape: Vec<u64>,
    /// The actual length of each axis of an input or output. `shape` is then the largest shape.
    pub lengths: Option<Vec<Integer>>,
    pub range: Option<(i64, i64)>,
    /// The blob of a weight, or of state that does not start as zeros.
    pub data: Option<usize>,
}

/// What gives an axis of an input or output its length.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BundleAxis {
    /// The length is always the one in the tensor's `shape`.
    Fixed,
    /// The length is the value of the variable that has this tensor index.
    Variable(usize),
    /// The length is another term, whose value [`crate::Bundle::shape`] gives.
    Computed,
}

/// A tensor of a bundle: dense, row-major and little-endian.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BundleTensor {
    /// The tensor's name. It may be empty for a weight, state or arena.
    pub name: String,
    /// What the tensor is used for.
    pub role: Role,
    /// For an input, output or variable: the index of its function.
    pub function: Option<usize>,
    /// The element type.
    pub dtype: DType,
    /// The length of each axis. Where a length depends on a variable, this is its maximum.
    pub shape: Vec<u64>,
    /// What gives each axis its length in a run. This is empty if the shape is always `shape`.
    pub axes: Vec<BundleAxis>,
    /// The size in bytes, at `shape`.
    pub size: usize,
    /// For a variable, its minimum and maximum value. Otherwise zeros.
    pub range: (i64, i64),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Function {
    pub name: String,
    #[serde(default)]
    pub expressions: Vec<Expression>,
    pub commands: Vec<Command>,
}

#[derive(Deserialize)]
pub struct Expression(#[serde(with = "OpName")] pub Op, pub Integer, pub Integer);

#[derive(Deserialize)]
#[serde(remote = "Op", rename_all = "snake_case")]
enum OpName {
    Add,
    Subtract,
    Multiply,
    Divide,
    Modulo,
    ShiftLeft,
    ShiftRight,
    Min,
    Max,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Integer {
    /// The index of a tensor.
    Variable(usize),
    /// The index of an earlier expression of the function.
    Expression(usize),
    #[serde(untagged)]
    Constant(i64),
}

/// The index of a tensor, and a byte offset into that tensor.
pub type TensorOffset = (usize, usize);

#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Command {
    Launch(Launch),
    Copy { to: TensorOffset, from: TensorOffset, size: usize },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Launch {
    pub module: usize,
    pub entry: String,
    pub groups: Vec<Integer>,
    #[serde(default)]
    pub local: Vec<Integer>,
    #[serde(default)]
    pub shared_bytes: u32,
    #[serde(default)]
    pub counts_items: bool,
    #[serde(default)]
    pub nd_range: bool,
    #[serde(default)]
    pub offset: Vec<Integer>,
    pub args: Vec<Argument>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Argument {
    Tensor(TensorOffset),
    I32(Integer),
    I64(Integer),
    /// Any other value. Floats are stored as bytes too, so that decimal text cannot round them.
    Bytes(Vec<u8>),
    Local(u32),
    GroupId(u32),
}

impl Manifest {
    /// Returns, for each module, the names of the kernels that any function launches.
    pub fn entries(&self) -> Vec<Vec<&str>> {
        let mut entries = vec![Vec::new(); self.modules.len()];
        for launch in self.functions.iter().flat_map(Function::launches) {
            entries[launch.module].push(&*launch.entry);
        }
        for names in &mut entries {
            names.sort_unstable();
            names.dedup();
        }
        entries
    }
}

impl Function {
    pub fn launches(&self) -> impl Iterator<Item = &Launch> {
        self.commands.iter().filter_map(|command| match command {
            Command::Launch(launch) => Some(launch),
            Command::Copy { .. } => None,
        })
    }
}

/// Maps `items`. An error gets `noun` and the failing item's index as context.
pub fn each<T, U>(noun: &str, items: &[T], mut map: impl FnMut(&T) -> Result<U>) -> Result<Vec<U>> {
    let map =
        |(index, item)| map(item).map_err(|error| error.context(format_args!("{noun} {index}")));
    items.iter().enumerate().map(map).collect()
}
