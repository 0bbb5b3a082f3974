//! What `__builtin_cpu_supports` reads on x86-64, copied from libgcc.

use std::ffi::c_int;
use std::sync::Once;

#[link(name = "gcc")]
unsafe extern "C" {
    static mut __cpu_model: [u32; 4];
    static mut __cpu_features2: [u32; 3];
    fn __cpu_indicator_init() -> c_int;
}

/// The contents of a variable that `__builtin_cpu_supports` and `__builtin_cpu_is` read.
pub fn runtime_variable(name: &str) -> Option<Vec<u8>> {
    static INITIALISED: Once = Once::new();
    let is_model = name == "__cpu_model";
    if !is_model && name != "__cpu_features2" {
        return None;
    }
    // SAFETY: the function writes the variables only the first time that it is called.
    let mut words = unsafe {
        INITIALISED.call_once(|| _ = __cpu_indicator_init());
        if is_model { { __cpu_model }.to_vec() } else { { __cpu_features2 }.to_vec() }
    };
    // A newer compiler may know more words of features, which then read as absent.
    words.resize(8, 0);
    Some(words.into_iter().flat_map(u32::to_le_bytes).collect())
}
