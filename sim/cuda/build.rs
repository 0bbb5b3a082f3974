//! Gives the library the real driver's soname, and keeps it loaded, since its threads never end.

fn main() {
    // On Windows the file's name is all that matters, and the DLL pins itself.
    if std::env::var_os("CARGO_CFG_WINDOWS").is_none() {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libcuda.so.1,-z,nodelete");
    }
}
