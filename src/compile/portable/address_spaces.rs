//! Finds the address space of a generic pointer, for `to_global`, `get_fence` and the like.
//!
//! A CPU has one address space, so the answer must come from the address. A valid pointer is into
//! an argument or a variable of the kernel, and so into the one that starts nearest below it. The
//! same test serves every target.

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

/// An argument or a variable.
struct Object {
    name: String,
    space: u32,
    /// The number of its address space in LLVM. Generic pointers have number 0 on every target.
    llvm_space: String,
}

impl Object {
    /// `text` has LLVM's `addrspace`, unless that is 0.
    fn new(name: String, space: u32, text: &str) -> Self {
        Self { name, space, llvm_space: types::attribute(text, "addrspace").unwrap_or("0").into() }
    }
}

fn objects(module: &Module<'_>, kernel: &Kernel<'_>) -> Vec<Object> {
    let mut all = Vec::new();
    let [spaces, base_types] =
        ["addr_space", "base_type"].map(|it| module.attached(kernel, &format!("kernel_arg_{it}")));
    for (((id, text), space), base_type) in
        (0..).zip(&kernel.parameters).zip(spaces).zip(base_types)
    {
        let space = match space.parse() {
            Ok(space @ (GLOBAL | LOCAL)) if base_type.ends_with('*') => space,
            _ if types::attribute(text, "byval").is_some() => PRIVATE,
            _ => continue,
        };
        all.push(Object::new(format!("%{id}"), space, text));
    }
    for variable in kernel.instructions().filter(|it| it.opcode() == "alloca") {
        let last_operand = split(&variable.text, ',').pop().unwrap_or_default();
        all.extend(variable.result.map(|id| Object::new(format!("%{id}"), PRIVATE, last_operand)));
    }
    for line in &module.rest {
        let Some((symbol, keywords, is_local)) = ir::variable(line) else { continue };
        // Naming another kernel's `__local` variable would allocate it for this kernel too.
        if !is_local || kernel.instructions().any(|it| symbols(&it.text).any(|it| it == symbol)) {
            all.push(Object::new(symbol.into(), if is_local { LOCAL } else { GLOBAL }, keywords));
        }
    }
    all
}

/// IR that sets `result` to the space of the object nearest below `pointer`. `prefix` is unique.
fn nearest(objects: &[Object], pointer: &str, result: &str, prefix: &str) -> String {
    let mut text = format!("  {prefix} = ptrtoint ptr {pointer} to i64\n");
    let (mut distance, mut found) = (String::from("-1"), GLOBAL.to_string());
    for (index, Object { name, space, llvm_space }) in objects.iter().enumerate() {
        let n = format!("{prefix}.{index}");
        text += &match &**llvm_space {
            "0" => format!("  {n} = ptrtoint ptr {name} to i64\n"),
            _ => format!(
                "  {n}.generic = addrspacecast ptr addrspace({llvm_space}) {name} to ptr
  {n} = ptrtoint ptr {n}.generic to i64\n"
            ),
        };
        text += &format!(
            "  {n}.offset = sub i64 {prefix}, {n}
  {n}.nearer = icmp ult i64 {n}.offset, {distance}
  {n}.distance = select i1 {n}.nearer, i64 {n}.offset, i64 {distance}
  {n}.space = select i1 {n}.nearer, i32 {space}, i32 {found}\n"
        );
        (distance, found) = (format!("{n}.distance"), format!("{n}.space"));
    }
    format!("{text}  {result} = add i32 {found}, 0")
}

/// Replaces each call of the placeholder in `ir`, which is optimised and numbered.
pub fn resolve(ir: String, arch: Arch) -> Result<String> {
    if !ir.contains(PLACEHOLDER) {
        return Ok(ir);
    }
    let module = Module::parse(&ir, arch)?;
    let mut of_kernels = module.kernels.iter().map(|kernel| objects(&module, kernel));
    let (mut text, mut objects) = (String::new(), Vec::new());
    for (number, line) in ir.lines().enumerate() {
        if line.starts_with("define ") && is_kernel(line) {
            objects = of_kernels.next().unwrap_or_default();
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
            Some(nearest(&objects, &pointer, call.result, &format!("%address{number}")))
        });
        text.extend([replaced.as_deref().unwrap_or(line), "\n"]);
    }
    Ok(numbering::apply(&text))
}
