//! The instruction-set extensions of x86-64 and aarch64, and how to detect them on the host.

/// An extension of an instruction set.
pub struct Feature {
    /// The name that gcc and clang use in flags.
    pub name: &'static str,
    /// The macro that those compilers define when the feature is enabled.
    pub macro_name: &'static str,
    /// The first major version of each compiler that supports it.
    pub since_gcc: u32,
    pub since_clang: u32,
    /// Whether this machine has it.
    pub on_host: fn() -> bool,
}

macro_rules! features {
    ($arch:literal, $detect:ident: $($name:literal $macro:literal $gcc:literal $clang:literal $rust:tt,)*) => {
        &[$(Feature {
            name: $name,
            macro_name: $macro,
            since_gcc: $gcc,
            since_clang: $clang,
            #[cfg(target_arch = $arch)]
            on_host: || std::arch::$detect!($rust),
            #[cfg(not(target_arch = $arch))]
            on_host: || false,
        }),*]
    };
}

/// The psABI's levels 2, 3 and 4 are the first 6, 15 and 20 of these.
pub static X86_64: &[Feature] = features! { "x86_64", is_x86_feature_detected:
    "sse3" "__SSE3__" 0 0 "sse3",
    "ssse3" "__SSSE3__" 0 0 "ssse3",
    "sse4.1" "__SSE4_1__" 0 0 "sse4.1",
    "sse4.2" "__SSE4_2__" 0 0 "sse4.2",
    "popcnt" "__POPCNT__" 0 0 "popcnt",
    "cx16" "__GCC_HAVE_SYNC_COMPARE_AND_SWAP_16" 0 0 "cmpxchg16b",
    "xsave" "__XSAVE__" 0 0 "xsave",
    "avx" "__AVX__" 0 0 "avx",
    "avx2" "__AVX2__" 0 0 "avx2",
    "fma" "__FMA__" 0 0 "fma",
    "f16c" "__F16C__" 0 0 "f16c",
    "bmi" "__BMI__" 0 0 "bmi1",
    "bmi2" "__BMI2__" 0 0 "bmi2",
    "lzcnt" "__LZCNT__" 0 0 "lzcnt",
    "movbe" "__MOVBE__" 0 0 "movbe",
    "avx512f" "__AVX512F__" 0 0 "avx512f",
    "avx512cd" "__AVX512CD__" 0 0 "avx512cd",
    "avx512bw" "__AVX512BW__" 0 0 "avx512bw",
    "avx512dq" "__AVX512DQ__" 0 0 "avx512dq",
    "avx512vl" "__AVX512VL__" 0 0 "avx512vl",
    "avx512ifma" "__AVX512IFMA__" 0 0 "avx512ifma",
    "avx512vbmi" "__AVX512VBMI__" 0 0 "avx512vbmi",
    "avx512vbmi2" "__AVX512VBMI2__" 8 6 "avx512vbmi2",
    "avx512vnni" "__AVX512VNNI__" 8 6 "avx512vnni",
    "avx512bitalg" "__AVX512BITALG__" 8 6 "avx512bitalg",
    "avx512vpopcntdq" "__AVX512VPOPCNTDQ__" 8 6 "avx512vpopcntdq",
    "avx512bf16" "__AVX512BF16__" 10 9 "avx512bf16",
    "avx512fp16" "__AVX512FP16__" 12 14 "avx512fp16",
    "avx512vp2intersect" "__AVX512VP2INTERSECT__" 10 9 "avx512vp2intersect",
    "avxvnni" "__AVXVNNI__" 11 12 "avxvnni",
    "avxifma" "__AVXIFMA__" 13 16 "avxifma",
    "avxvnniint8" "__AVXVNNIINT8__" 13 16 "avxvnniint8",
    "avxvnniint16" "__AVXVNNIINT16__" 14 17 "avxvnniint16",
    "avxneconvert" "__AVXNECONVERT__" 13 16 "avxneconvert",
    "adx" "__ADX__" 0 0 "adx",
    "aes" "__AES__" 0 0 "aes",
    "pclmul" "__PCLMUL__" 0 0 "pclmulqdq",
    "sha" "__SHA__" 0 0 "sha",
    "gfni" "__GFNI__" 8 6 "gfni",
    "vaes" "__VAES__" 8 6 "vaes",
    "vpclmulqdq" "__VPCLMULQDQ__" 8 6 "vpclmulqdq",
    "rdrnd" "__RDRND__" 0 0 "rdrand",
    "rdseed" "__RDSEED__" 0 0 "rdseed",
    "sse4a" "__SSE4A__" 0 0 "sse4a",
    "tbm" "__TBM__" 0 0 "tbm",
};

pub static AARCH64: &[Feature] = features! { "aarch64", is_aarch64_feature_detected:
    "crc" "__ARM_FEATURE_CRC32" 0 0 "crc",
    "lse" "__ARM_FEATURE_ATOMICS" 0 0 "lse",
    "aes" "__ARM_FEATURE_AES" 8 7 "aes",
    "sha2" "__ARM_FEATURE_SHA2" 8 7 "sha2",
    "sha3" "__ARM_FEATURE_SHA3" 8 7 "sha3",
    "rcpc" "__ARM_FEATURE_RCPC" 8 6 "rcpc",
    "fp16" "__ARM_FEATURE_FP16_VECTOR_ARITHMETIC" 7 6 "fp16",
    "fp16fml" "__ARM_FEATURE_FP16_FML" 8 8 "fhm",
    "dotprod" "__ARM_FEATURE_DOTPROD" 8 6 "dotprod",
    "bf16" "__ARM_FEATURE_BF16_VECTOR_ARITHMETIC" 10 11 "bf16",
    "i8mm" "__ARM_FEATURE_MATMUL_INT8" 10 11 "i8mm",
    "sve" "__ARM_FEATURE_SVE" 10 11 "sve",
    "sve2" "__ARM_FEATURE_SVE2" 10 11 "sve2",
};
