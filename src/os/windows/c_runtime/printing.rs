//! The `printf` family. The runtime exports only the routines that Microsoft's inline versions call.

use std::ffi::{c_char, c_int, c_void};
use std::ptr::null;

use super::UCRT;

type Text = *const c_char;
/// A `va_list`: the address of the next argument.
type List = *const u64;
type File = *mut c_void;

/// The option that makes a truncated string end and count as C99 says.
const STANDARD_SNPRINTF: u64 = 2;

/// The runtime's export called `name`, as a `T`. The application may use another runtime, so this
/// library is not linked to it.
///
/// # Safety
/// `T` is a pointer to that function.
unsafe fn routine<T>(name: &str) -> Option<T> {
    // SAFETY: the caller promises the type.
    UCRT.address(name.as_bytes()).map(|address| unsafe { std::mem::transmute_copy(&address) })
}

unsafe extern "C" fn vfprintf(file: File, format: Text, list: List) -> c_int {
    type Print = unsafe extern "C" fn(u64, File, Text, *const c_void, List) -> c_int;
    // SAFETY: that is the routine's type, and the kernel passes what `vfprintf` takes.
    unsafe {
        routine::<Print>("__stdio_common_vfprintf")
            .map_or(-1, |it| it(0, file, format, null(), list))
    }
}

unsafe extern "C" fn vprintf(format: Text, list: List) -> c_int {
    type Stream = unsafe extern "C" fn(u32) -> File;
    // SAFETY: as in `vfprintf`. Stream 1 is standard output.
    unsafe { routine::<Stream>("__acrt_iob_func").map_or(-1, |it| vfprintf(it(1), format, list)) }
}

unsafe extern "C" fn vsnprintf(out: *mut c_char, size: usize, format: Text, list: List) -> c_int {
    type Print = unsafe extern "C" fn(u64, *mut c_char, usize, Text, *const c_void, List) -> c_int;
    // SAFETY: as in `vfprintf`.
    unsafe {
        let print = routine::<Print>("__stdio_common_vsprintf");
        print.map_or(-1, |it| it(STANDARD_SNPRINTF, out, size, format, null(), list))
    }
}

unsafe extern "C" fn vsprintf(out: *mut c_char, format: Text, list: List) -> c_int {
    // SAFETY: the kernel promises enough room.
    unsafe { vsnprintf(out, usize::MAX, format, list) }
}

/// Defines the variadic form of a function. It stores its register arguments in the shadow space,
/// where they adjoin those on the stack, and passes the address of the first unnamed one.
macro_rules! variadic {
    ($name:ident, $with_list:ident, $named:literal, $list_register:literal) => {
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            std::arch::naked_asm!(
                "mov [rsp + 16], rdx",
                "mov [rsp + 24], r8",
                "mov [rsp + 32], r9",
                concat!("lea ", $list_register, ", [rsp + 8 + 8 * ", $named, "]"),
                "sub rsp, 40",
                "call {}",
                "add rsp, 40",
                "ret",
                sym $with_list,
            )
        }
    };
}

variadic!(printf, vprintf, 1, "rdx");
variadic!(fprintf, vfprintf, 2, "r8");
variadic!(sprintf, vsprintf, 2, "r8");
variadic!(snprintf, vsnprintf, 3, "r9");

pub fn function(name: &str) -> Option<*const ()> {
    let prefixes = ["__mingw_", "__ms_"];
    Some(match prefixes.iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name) {
        "printf" => printf as *const (),
        "fprintf" => fprintf as *const (),
        "sprintf" => sprintf as *const (),
        "snprintf" => snprintf as *const (),
        "vprintf" => vprintf as *const (),
        "vfprintf" => vfprintf as *const (),
        "vsprintf" => vsprintf as *const (),
        "vsnprintf" => vsnprintf as *const (),
        _ => return None,
    })
}
