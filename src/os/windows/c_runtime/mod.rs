//! The C library, as kernels see it: the Universal C Runtime, and the functions that a Windows
//! program gets from headers and static libraries instead.

mod arithmetic;
mod exit;
mod math;
mod printing;

pub use exit::{REGISTRARS, release_handler};

use windows_sys::Win32::System::Memory::{
    MEMORY_BASIC_INFORMATION, PAGE_EXECUTE, PAGE_EXECUTE_READ, PAGE_EXECUTE_READWRITE,
    PAGE_EXECUTE_WRITECOPY, VirtualQuery,
};

use crate::os::library::LazyLibrary;

static UCRT: LazyLibrary = LazyLibrary::new("ucrtbase.dll");

/// `_sleep` would pass for POSIX's `sleep`, but counts milliseconds. The others unwind the stack,
/// and a kernel has no unwind information.
const WITHHELD: [&str; 6] =
    ["_sleep", "setjmp", "_setjmp", "_setjmpex", "__intrinsic_setjmpex", "longjmp"];

/// The function called `name`, if libtgrt supplies it.
pub fn function(name: &str) -> Option<*const ()> {
    match name {
        "___chkstk_ms" | "__chkstk" => Some(probe_stack as *const ()),
        "atexit" => Some(exit::atexit as *const ()),
        _ => arithmetic::function(name)
            .or_else(|| math::function(name))
            .or_else(|| printing::function(name)),
    }
}

/// The address of the function that the runtime exports as `name`, or under an equivalent name.
pub fn exported(name: &str) -> Option<usize> {
    // MinGW's headers ask for its own versions of a few functions, such as `strtod`.
    let name = name.strip_prefix("__mingw_").unwrap_or(name);
    let export = |name: &str| {
        UCRT.address(name.as_bytes()).filter(|&at| is_code(at) && !WITHHELD.contains(&name))
    };
    // `long double` is `double`, so the runtime lacks many functions such as `sinl`.
    let for_double = || {
        let stem = name.strip_suffix('l').filter(|stem| math::has_long_double_form(stem))?;
        function(stem).map(|function| function.expose_provenance()).or_else(|| export(stem))
    };
    // The runtime puts an underscore before names that are not standard C, such as `strdup`.
    export(name).or_else(for_double).or_else(|| export(&format!("_{name}")))
}

/// Whether `address` is in executable memory. Code for Windows reaches an import through a jump
/// stub, so an imported variable would read as the stub's bytes, and must be refused.
fn is_code(address: usize) -> bool {
    let mut region = MEMORY_BASIC_INFORMATION::default();
    // SAFETY: the call accepts any address, and `region` has the stated size.
    unsafe {
        VirtualQuery(std::ptr::without_provenance(address), &mut region, size_of_val(&region))
    };
    region.Protect
        & (PAGE_EXECUTE | PAGE_EXECUTE_READ | PAGE_EXECUTE_READWRITE | PAGE_EXECUTE_WRITECOPY)
        != 0
}

/// Touches each page of a new frame of `rax` bytes, from the top down, so that the frame cannot
/// skip the stack's guard page. It preserves every register.
#[unsafe(naked)]
unsafe extern "C" fn probe_stack() {
    std::arch::naked_asm!(
        "push rax",
        "push rcx",
        "lea rcx, [rsp + 24]",
        "2:",
        "cmp rax, 4096",
        "jb 3f",
        "sub rcx, 4096",
        "sub rax, 4096",
        "test [rcx], al",
        "jmp 2b",
        "3:",
        "sub rcx, rax",
        "test [rcx], al",
        "pop rcx",
        "pop rax",
        "ret",
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variable_of_the_runtime_cannot_be_imported() {
        assert!(UCRT.address(b"_wctype").is_some() && exported("_wctype").is_none());
        assert!(exported("sinf").is_some());
    }
}
