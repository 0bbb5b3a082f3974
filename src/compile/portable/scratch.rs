//! Defines the `__local` memory of the work-group functions. OpenCL C lets only a kernel declare a
//! `__local` variable, so `builtins/work_groups.cl` calls a function that this pass replaces.

use super::MAX_LOCAL_SIZE;

const SYMBOL: &str = "@__tgrt_scratch";
/// The size of `struct __group_slot`, of which each sub-group needs one.
const SLOT_BYTES: u32 = 16;
/// The smallest sub-group that a GPU has, unless a kernel requires a smaller one.
const GPU_LANES: u32 = 32;

/// Returns `ir` with the function turned into a variable, and its calls into that address.
pub fn define(ir: &str) -> String {
    let function = format!("{SYMBOL}()");
    let is_declaration = |line: &str| line.starts_with("declare ") && line.contains(&function);
    let Some(declaration) = ir.lines().find(|line| is_declaration(line)) else { return ir.into() };
    // Only a GPU has an address space for local memory, and only there is that memory scarce.
    let (space, lanes) = match declaration.contains("addrspace(3)") {
        true => ("addrspace(3)", required_sizes(ir).fold(GPU_LANES, u32::min)),
        false => ("", 1),
    };
    let bytes = MAX_LOCAL_SIZE / lanes.max(1) * SLOT_BYTES;
    let rewrite = |line: &str| match line.split_once(" = ") {
        _ if is_declaration(line) => {
            format!("{SYMBOL} = internal {space} global [{bytes} x i8] undef, align 8\n")
        }
        Some((result, call)) if result.starts_with("  %") && call.contains(&function) => {
            format!("{result} = getelementptr i8, ptr {space} {SYMBOL}, i32 0\n")
        }
        _ => format!("{line}\n"),
    };
    ir.lines().map(rewrite).collect()
}

/// The sub-group sizes that the module's kernels require.
fn required_sizes(ir: &str) -> impl Iterator<Item = u32> {
    ir.split(" !intel_reqd_sub_group_size ").skip(1).filter_map(|rest| {
        let node = rest.split(' ').next()?;
        ir.split_once(&format!("\n{node} = !{{i32 "))?.1.split_once('}')?.0.parse().ok()
    })
}
