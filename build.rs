//! Linker settings of the shared library.

fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libtgrt.so.1");
    // Worker threads and fork handlers outlive `dlclose`, so their code must too.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    // The tests compile C with the `cc` crate, and cargo tells only build scripts for what.
    for name in ["HOST", "TARGET"] {
        println!("cargo::rustc-env=BUILD_{name}={}", std::env::var(name).unwrap_or_default());
    }
    println!("cargo::rerun-if-changed=build.rs");
}
