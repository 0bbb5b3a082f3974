//! What a bundle holds, as the JSON that an exporter gives and the file keeps. `docs/reference/formats.md`
//! describes each field. Stored bundles must keep loading, so none may change its meaning.

use std::collections::HashSet;

use serde::Deserialize;

use super::scope::Scope;
use crate::error::{Result, bail, error};
use crate::runtime::size_in_bytes;
use crate::{DType, Language, Op};

/// A binary or a source is read into memory whole.
const MAX_CODE: usize = 1 << 30;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    pub modules: Vec<Module>,
    pub tensors: Vec<Declared>,
    pub functions: Vec<Function>,
}

/// One translation unit. The numbers are those of blobs.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Module {
    /// Best first.
    #[serde(default)]
    pub binaries: Vec<usize>,
    pub source: Option<usize>,
    #[serde(default)]
    pub options: Options,
}

/// How to compile a module's source.
#[derive(Default, Deserialize, PartialEq, Eq)]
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
    /// One function reads it.
    Input = 1,
    /// One function writes it.
    Output = 2,
    /// An integer that one function takes, within a range.
    Variable = 3,
    /// It lasts from run to run. Each instance has its own.
    State = 4,
    /// It never changes, and all instances share it.
    Weight = 5,
    /// Room for what a run needs along the way. Each instance has its own.
    Arena = 6,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Declared {
    #[serde(default)]
    name: String,
    role: Role,
    function: Option<usize>,
    dtype: String,
    #[serde(default)]
    shape: Vec<u64>,
    range: Option<(i64, i64)>,
    /// The blob of a weight, or of state that does not start as zeros.
    pub data: Option<usize>,
}

/// A tensor of a bundle: dense, row-major and little-endian.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BundleTensor {
    /// Its name. That of a weight, state or arena may be empty.
    pub name: String,
    /// What it is for.
    pub role: Role,
    /// For an input, output or variable: the index of its function.
    pub function: Option<usize>,
    /// The type of its elements.
    pub dtype: DType,
    /// Its length along each axis, at the most where that depends on a variable.
    pub shape: Vec<u64>,
    /// Its size in bytes.
    pub size: usize,
    /// For a variable, its least and greatest value. Otherwise zeros.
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

/// The index of a tensor, and a number of bytes into it.
pub type Place = (usize, usize);

#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Command {
    Launch(Launch),
    Copy { to: Place, from: Place, size: usize },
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
    pub args: Vec<Argument>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Argument {
    Tensor(Place),
    I32(Integer),
    I64(Integer),
    /// Any other value, floats too, so that none passes through decimal.
    Bytes(Vec<u8>),
    Local(u32),
    GroupId(u32),
}

impl Manifest {
    /// Reads it and checks all that needs no device, given the size of each blob.
    pub fn parse(json: &[u8], blobs: &[usize]) -> Result<(Self, Vec<BundleTensor>)> {
        let manifest: Self = serde_json::from_slice(json)
            .map_err(|cause| error!(InvalidArgument, "its manifest is malformed: {cause}"))?;
        let tensors = each("tensor", &manifest.tensors, |tensor| manifest.describe(tensor, blobs))?;
        each("module", &manifest.modules, |module| module.check(blobs))?;
        let named = tensors.iter().filter(|tensor| !tensor.name.is_empty());
        check_names("tensors", named.map(|tensor| (tensor.function, &*tensor.name)))?;
        check_names(
            "functions",
            manifest.functions.iter().map(|function| (None, &*function.name)),
        )?;
        for (index, function) in manifest.functions.iter().enumerate() {
            Scope { manifest: &manifest, tensors: &tensors, function: index }
                .check(function)
                .map_err(|error| error.context(format_args!("function {:?}", function.name)))?;
        }
        Ok((manifest, tensors))
    }

    /// The entries of each module that some function launches.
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

    fn describe(&self, tensor: &Declared, blobs: &[usize]) -> Result<BundleTensor> {
        let Declared { name, role, function, shape, range, data, .. } = tensor;
        let dtype = DType::from_name(&tensor.dtype)
            .ok_or_else(|| error!(Unsupported, "its dtype is {:?}", tensor.dtype))?;
        let size =
            size_in_bytes(dtype.bits().into(), shape).filter(|&size| size <= i64::MAX as u64);
        let Some(size) = size.map(|size| size as usize) else {
            bail!(InvalidArgument, "the shape {shape:?} of {dtype:?} is no size in bytes");
        };
        let is_port = matches!(role, Role::Input | Role::Output | Role::Variable);
        if function.is_some() != is_port || (is_port && name.is_empty()) {
            bail!(
                InvalidArgument,
                "inputs, outputs and variables have a name and a function; the rest have no function"
            );
        }
        function.map(|function| item("function", &self.functions, function)).transpose()?;
        if range.is_some_and(|(least, most)| least <= most) != (*role == Role::Variable) {
            bail!(
                InvalidArgument,
                "a variable has a range, from its least to its greatest; the rest have none"
            );
        }
        match (role, data.map(|blob| item("blob", blobs, blob)).transpose()?) {
            (Role::Weight | Role::State, Some(&stored)) if stored != size => {
                bail!(InvalidArgument, "it has {size} bytes, but its data has {stored}")
            }
            (Role::Weight, None) => bail!(InvalidArgument, "a weight needs data"),
            (Role::Weight | Role::State, _) | (_, None) => {}
            _ => bail!(InvalidArgument, "only weights and state have data"),
        }
        let (name, shape, range) = (name.clone(), shape.clone(), range.unwrap_or_default());
        Ok(BundleTensor { name, role: *role, function: *function, dtype, shape, size, range })
    }
}

impl Module {
    fn check(&self, blobs: &[usize]) -> Result<()> {
        if self.binaries.is_empty() && self.source.is_none() {
            bail!(InvalidArgument, "it has neither a binary nor source");
        }
        for &blob in self.binaries.iter().chain(&self.source) {
            let size = *item("blob", blobs, blob)?;
            if size > MAX_CODE {
                bail!(InvalidArgument, "blob {blob} has {size} bytes, and code has up to 1 GiB");
            }
        }
        Ok(())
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

pub fn item<'a, T>(noun: &str, items: &'a [T], index: usize) -> Result<&'a T> {
    items.get(index).ok_or_else(|| error!(InvalidArgument, "there is no {noun} {index}"))
}

/// Maps `items`, saying which one failed.
pub fn each<T, U>(noun: &str, items: &[T], mut map: impl FnMut(&T) -> Result<U>) -> Result<Vec<U>> {
    let map =
        |(index, item)| map(item).map_err(|error| error.context(format_args!("{noun} {index}")));
    items.iter().enumerate().map(map).collect()
}

fn check_names<'a>(
    nouns: &str,
    names: impl Iterator<Item = (Option<usize>, &'a str)>,
) -> Result<()> {
    let mut seen = HashSet::new();
    for (owner, name) in names {
        if name.contains('\0') {
            bail!(InvalidArgument, "the name {name:?} has a NUL, so C could not give it");
        }
        if !seen.insert((owner, name)) {
            bail!(InvalidArgument, "two {nouns} are called {name:?}");
        }
    }
    Ok(())
}
