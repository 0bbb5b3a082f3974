// It does not compile, and a case looks for the line number of the mistake.

KERNEL broken(GLOBAL i32 *out) { *out = never_declared; }
