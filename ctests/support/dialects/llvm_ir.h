#ifndef LLVM_IR_H
#define LLVM_IR_H

// Compiles C source to LLVM IR. The result is never freed.
const char *to_llvm_ir(const char *source);

#endif
