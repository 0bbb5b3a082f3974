//! Analyses and rewrites of the text of LLVM IR, which C and OpenCL C share.
