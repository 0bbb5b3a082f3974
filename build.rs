//! Linker settings of the shared library.

fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libtgrt.so.1");
    // Worker threads and fork handlers outlive `dlclose`, so their code must too.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    println!("cargo::rerun-if-changed=build.rs");
}
