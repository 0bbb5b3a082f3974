// Its result depends on how it was compiled.

KERNEL answer(GLOBAL i32 *out) { *out = ANSWER; }
