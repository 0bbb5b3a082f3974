//! Translates macOS's list of aarch64 features to the bits that `__builtin_cpu_supports` tests.

use std::ffi::CStr;

use super::darwin;

/// Pairs of a bit in `__aarch64_cpu_features` and the kernel's variable for the same feature.
/// macOS 11 lacks the names under `hw.optional.arm`, so the older name is used where there is one.
const FEATURES: [(u32, &CStr); 33] = [
    (1, c"hw.optional.arm.FEAT_FlagM"),
    (2, c"hw.optional.arm.FEAT_FlagM2"),
    (3, c"hw.optional.armv8_2_fhm"),
    (4, c"hw.optional.arm.FEAT_DotProd"),
    (6, c"hw.optional.arm.FEAT_RDM"),
    (7, c"hw.optional.armv8_1_atomics"),
    (8, c"hw.optional.floatingpoint"),
    (9, c"hw.optional.neon"),
    (10, c"hw.optional.armv8_crc32"),
    (12, c"hw.optional.arm.FEAT_SHA256"),
    (13, c"hw.optional.armv8_2_sha3"),
    (14, c"hw.optional.arm.FEAT_AES"),
    (15, c"hw.optional.arm.FEAT_PMULL"),
    (16, c"hw.optional.neon_fp16"),
    (17, c"hw.optional.arm.FEAT_DIT"),
    (18, c"hw.optional.arm.FEAT_DPB"),
    (19, c"hw.optional.arm.FEAT_DPB2"),
    (20, c"hw.optional.arm.FEAT_JSCVT"),
    (21, c"hw.optional.armv8_3_compnum"),
    (22, c"hw.optional.arm.FEAT_LRCPC"),
    (23, c"hw.optional.arm.FEAT_LRCPC2"),
    (24, c"hw.optional.arm.FEAT_FRINTTS"),
    (26, c"hw.optional.arm.FEAT_I8MM"),
    (27, c"hw.optional.arm.FEAT_BF16"),
    (42, c"hw.optional.arm.FEAT_SME"),
    (46, c"hw.optional.arm.FEAT_SB"),
    (48, c"hw.optional.arm.FEAT_SSBS"),
    (49, c"hw.optional.arm.FEAT_SSBS"),
    (50, c"hw.optional.arm.FEAT_BTI"),
    (54, c"hw.optional.arm.FEAT_WFxT"),
    (55, c"hw.optional.arm.FEAT_SME_F64F64"),
    (56, c"hw.optional.arm.FEAT_SME_I16I64"),
    (57, c"hw.optional.arm.FEAT_SME2"),
];

/// The contents of the variable called `name`, if `__builtin_cpu_supports` reads it.
pub fn variable(name: &str) -> Option<Vec<u8>> {
    (name == "__aarch64_cpu_features").then(|| {
        let is_set = |name| darwin::sysctl(name).is_some_and(|it| it.iter().any(|&byte| byte != 0));
        let bits = FEATURES.map(|(bit, name)| u64::from(is_set(name)) << bit);
        bits.into_iter().sum::<u64>().to_le_bytes().into()
    })
}
