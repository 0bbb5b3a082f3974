// This must not compile. A case checks the line number in the error.

KERNEL broken(GLOBAL i32 *out) { *out = never_declared; }
