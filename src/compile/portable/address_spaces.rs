//! Finds the address space of a generic pointer, for `to_global`, `get_fence` and the like.
//!
//! A CPU has one address space, so the answer must come from the address. All private and local
//! memory is an argument or a variable of the kernel, and any other address is global. The same test
//! serves every target.

use std::collections::BTreeSet;

use super::call_graph::{is_kernel, symbols};
use super::ir::{self, Kernel, Module};
use super::{numbering, types};
use crate::compile::passes::text::{Line, split};
use crate::compile::target::Arch;
use crate::error::Result;

const PLACEHOLDER: &str = "@__tgrt_address_space";
/// The placeholder's results, which are also the numbers in `kernel_arg_addr_space`.
const PRIVATE: u32 = 0;
const GLOBAL: u32 = 1;
const LOCAL: u32 = 3;

/// An argument or a variable in private or local memory.
struct Object {
    name: String,
    space: u32,
    /// The number of its address space in LLVM. Generic pointers have number 0 on every target.
    llvm_space: String,
    size: Size,
}

enum Size {
    Bytes(u64),
    /// The launch sets the size of a `__local` argument. This placeholder returns it.
    Placeholder(String),
}

impl Object {
    /// `text` has LLVM's `addrspace`, unless that is 0.
    fn new(name: String, space: u32, text: &str, size: Size) -> Self {
        let llvm_space = types::attribute(text, "addrspace").unwrap_or("0").into();
        Self { name, space, llvm_space, size }
    }
}

fn objects(module: &Module<'_>, kernel: &Kernel<'_>) -> Result<Vec<Object>> {
    let size_of = |text: &str| module.types.parse(text).map(|it| Size::Bytes(it.size()));
    let (mut all, spaces) = (Vec::new(), module.attached(kernel, "kernel_arg_addr_space"));
    for ((id, text), space) in (0..).zip(&kernel.parameters).zip(spaces) {
        if space.parse() == Ok(LOCAL) {
            let size = Size::Placeholder(format!("@__tgrt_argument{id}.bytes"));
            all.push(Object::new(format!("%{id}"), LOCAL, text, size));
        } else if let Some(type_name) = types::attribute(text, "byval") {
            all.push(Object::new(format!("%{id}"), PRIVATE, text, size_of(type_name)?));
        }
    }
    for variable in kernel.instructions() {
        let Some((id, operands)) = variable.result.zip(variable.text.strip_prefix("alloca "))
        else {
            continue;
        };
        let last_operand = split(operands, ',').pop().unwrap_or_default();
        all.push(Object::new(format!("%{id}"), PRIVATE, last_operand, size_of(operands)?));
    }
    for line in &module.rest {
        let Some((symbol, keywords, true)) = ir::variable(line) else { continue };
        // Naming another kernel's `__local` variable would allocate it for this kernel too.
        if kernel.instructions().any(|it| symbols(&it.text).any(|it| it == symbol)) {
            let (_, definition) =
                line.split_once(" global ").ok_or_else(|| ir::unexpected(line))?;
            all.push(Object::new(symbol.into(), LOCAL, keywords, size_of(definition)?));
        }
    }
    Ok(all)
}

/// IR that sets `result` to the space of the object that `pointer` is in. `prefix` is unique.
///
/// A pointer just past the end of an object belongs to it. That is not ambiguous, because the
/// spaces never adjoin: a GPU has a window for each, and `groups` pads each variable.
fn containing(objects: &[Object], pointer: &str, result: &str, prefix: &str) -> String {
    let mut text = format!("  {prefix} = ptrtoint ptr {pointer} to i64\n");
    let mut found = GLOBAL.to_string();
    for (index, Object { name, space, llvm_space, size }) in objects.iter().enumerate() {
        let n = format!("{prefix}.{index}");
        text += &match &**llvm_space {
            "0" => format!("  {n} = ptrtoint ptr {name} to i64\n"),
            _ => format!(
                "  {n}.generic = addrspacecast ptr addrspace({llvm_space}) {name} to ptr
  {n} = ptrtoint ptr {n}.generic to i64\n"
            ),
        };
        let size = match size {
            Size::Bytes(bytes) => format!("add i64 {bytes}, 0"),
            Size::Placeholder(symbol) => format!("call i64 {symbol}()"),
        };
        text += &format!(
            "  {n}.size = {size}
  {n}.offset = sub i64 {prefix}, {n}
  {n}.is_inside = icmp ule i64 {n}.offset, {n}.size
  {n}.space = select i1 {n}.is_inside, i32 {space}, i32 {found}\n"
        );
        found = format!("{n}.space");
    }
    format!("{text}  {result} = add i32 {found}, 0")
}

/// Replaces each call of the placeholder in `ir`, which is optimised and numbered.
pub fn resolve(ir: String, arch: Arch) -> Result<String> {
    if !ir.contains(PLACEHOLDER) {
        return Ok(ir);
    }
    let module = Module::parse(&ir, arch)?;
    let all = module.kernels.iter().map(|it| objects(&module, it)).collect::<Result<Vec<_>>>()?;
    let (mut text, mut of_kernels, mut objects) = (String::new(), all.iter(), &[][..]);
    for (number, line) in ir.lines().enumerate() {
        if line.starts_with("define ") && is_kernel(line) {
            objects = of_kernels.next().map_or(&[], Vec::as_slice);
        }
        let replaced = Line::parse(line).and_then(|call| {
            let (_, arguments) = call.call().filter(|(callee, _)| *callee == PLACEHOLDER)?;
            // The pointer follows its type and attributes. It may be a constant expression.
            let words = split(arguments.first()?, ' ');
            let is_value = |word: &&str| {
                word.starts_with(['%', '@'])
                    || ["addrspacecast", "getelementptr", "inttoptr", "null", "poison", "undef"]
                        .contains(word)
            };
            let pointer = words[words.iter().position(is_value)?..].join(" ");
            Some(containing(objects, &pointer, call.result, &format!("%address{number}")))
        });
        text.extend([replaced.as_deref().unwrap_or(line), "\n"]);
    }
    let placeholders = all.iter().flatten().filter_map(|object| match &object.size {
        Size::Placeholder(symbol) => Some(symbol),
        Size::Bytes(_) => None,
    });
    for symbol in BTreeSet::from_iter(placeholders) {
        text += &format!("declare i64 {symbol}() nounwind readnone willreturn\n");
    }
    Ok(numbering::apply(&text))
}
