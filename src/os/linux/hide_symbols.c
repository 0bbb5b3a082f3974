// Linked into the shared library on aarch64, where the blake3 crate has a function with a C name.
// rustc would export it, but a linker gives a symbol the least visibility that any object asks for.
__asm__(".hidden blake3_compress_in_place_portable");
