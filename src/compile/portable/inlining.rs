//! Prepares IR so that optimising it leaves nothing but kernels, with all that they call inlined.

/// Linkages and visibilities under which a function is kept, or not inlined, though nothing outside
/// the source can call it.
const VISIBLE: [&str; 5] = ["available_externally", "weak", "dso_local", "hidden", "protected"];

/// Whether the `define` in `line` is of a kernel. From version 21 clang puts the body of each in a
/// plain function, which has the same metadata.
pub fn is_kernel(line: &str) -> bool {
    line.contains("!kernel_arg_addr_space") && !line.contains("__clang_ocl_kern_imp_")
}

pub fn force(ir: &str) -> String {
    let line = |line: &str| {
        if line.starts_with("attributes #") && line.contains(" noinline ") {
            // For NVIDIA, clang marks every kernel so, even one that another calls.
            line.replace(" optnone ", " ").replace(" noinline ", " alwaysinline ")
        } else if line.starts_with("define ") && !is_kernel(line) {
            internal(line)
        } else {
            line.into()
        }
    };
    ir.lines().map(|text| line(text) + "\n").collect()
}

/// The optimiser drops an internal function that nothing calls, and with it any use that it makes
/// of a built-in function which we do not have.
fn internal(line: &str) -> String {
    let mut words = line.split(' ').skip(1).peekable();
    if words.next_if(|word| VISIBLE.contains(word)).is_none() {
        return line.into();
    }
    let rest: Vec<_> = words.skip_while(|word| VISIBLE.contains(word)).collect();
    format!("define internal {}", rest.join(" "))
}
