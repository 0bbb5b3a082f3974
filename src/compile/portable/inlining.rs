//! Marks functions so that the optimiser inlines them all into the kernels, and then drops them.

/// The linkages and visibilities that would make LLVM keep a function, or refuse to inline it.
/// Nothing outside the source can call a function that is not a kernel, so these keywords are safe
/// to remove.
const EXTERNAL_KEYWORDS: [&str; 5] =
    ["available_externally", "weak", "dso_local", "hidden", "protected"];

/// Whether `line` starts the definition of a kernel. clang 21 and later move each kernel's body to
/// a `__clang_ocl_kern_imp_` function with the same metadata, which is not a kernel.
pub fn is_kernel(line: &str) -> bool {
    line.contains("!kernel_arg_addr_space") && !line.contains("__clang_ocl_kern_imp_")
}

/// Returns `ir` with `noinline` removed, and every function but the kernels made internal.
pub fn force(ir: &str) -> String {
    let rewrite = |line: &str| {
        if line.starts_with("attributes #") && line.contains(" noinline ") {
            // On some targets clang marks every kernel `noinline`, even one that another kernel
            // calls.
            line.replace(" optnone ", " ").replace(" noinline ", " alwaysinline ")
        } else if line.starts_with("define ") && !is_kernel(line) {
            with_internal_linkage(line)
        } else {
            line.into()
        }
    };
    // clang 20 and 21 define a kernel as a `ptx_kernel` and call it with another convention, so the
    // optimiser would remove the call as undefined. The lowering sets the convention again.
    let is_ptx = ir.contains("\ntarget triple = \"nvptx");
    let plain = |line| if is_ptx { with_ordinary_convention(line) } else { line.into() };
    ir.lines().map(|line| rewrite(&plain(line)) + "\n").collect()
}

/// Removes a kernel's calling convention from a definition or a call.
fn with_ordinary_convention(line: &str) -> String {
    match line.split_once(" ptx_kernel void @").or_else(|| line.split_once(" spir_kernel void @")) {
        Some((before, after)) if !before.contains('"') => format!("{before} void @{after}"),
        _ => line.into(),
    }
}

/// Gives the function that `line` defines internal linkage. If nothing calls it, the optimiser then
/// drops it, along with its calls of any built-in function that libtgrt lacks.
fn with_internal_linkage(line: &str) -> String {
    let mut words = line.split(' ').skip(1).peekable();
    if words.next_if(|word| EXTERNAL_KEYWORDS.contains(word)).is_none() {
        return line.into();
    }
    let rest: Vec<_> = words.skip_while(|word| EXTERNAL_KEYWORDS.contains(word)).collect();
    format!("define internal {}", rest.join(" "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calls_and_definitions_for_ptx_get_one_convention() {
        let rest = "void @__clang_ocl_kern_imp_k() #1 !kernel_arg_addr_space !4 {\n";
        let triple = "\ntarget triple = \"nvptx64\"\n";
        let ir = format!("{triple}define hidden ptx_kernel {rest}  call spir_kernel void @k()\n");
        assert_eq!(force(&ir), format!("{triple}define internal {rest}  call void @k()\n"));
    }
}
