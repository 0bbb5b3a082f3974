//! Gives the library the real driver's soname, and keeps it loaded, since its threads never end.

fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libcuda.so.1,-z,nodelete");
}
