//! Translates Linux's list of aarch64 features to the bits that `__builtin_cpu_supports` tests.

/// Pairs of a bit in `__aarch64_cpu_features` and Linux's bit for the same feature. Linux's bits 0
/// to 63 are in `AT_HWCAP`, and the rest in `AT_HWCAP2`.
const FEATURES: [(u32, u32); 48] = [
    (0, 80),   // RNG
    (1, 27),   // FLAGM
    (2, 71),   // FLAGM2
    (3, 23),   // ASIMDFHM
    (4, 20),   // ASIMDDP
    (5, 19),   // SM4
    (6, 12),   // ASIMDRDM
    (7, 8),    // ATOMICS
    (8, 0),    // FP
    (9, 1),    // ASIMD
    (10, 7),   // CRC32
    (12, 6),   // SHA2
    (13, 17),  // SHA3
    (14, 3),   // AES
    (15, 4),   // PMULL
    (16, 9),   // FPHP
    (17, 24),  // DIT
    (18, 16),  // DCPOP
    (19, 64),  // DCPODP
    (20, 13),  // JSCVT
    (21, 14),  // FCMA
    (22, 15),  // LRCPC
    (23, 26),  // ILRCPC
    (24, 72),  // FRINT
    (26, 77),  // I8MM
    (27, 78),  // BF16
    (30, 22),  // SVE
    (34, 74),  // SVEF32MM
    (35, 75),  // SVEF64MM
    (36, 65),  // SVE2
    (37, 66),  // SVEAES
    (38, 67),  // SVEPMULL
    (39, 68),  // SVEBITPERM
    (40, 69),  // SVESHA3
    (41, 70),  // SVESM4
    (42, 87),  // SME
    (43, 82),  // MTE
    (44, 82),  // MTE
    (46, 29),  // SB
    (48, 28),  // SSBS
    (49, 28),  // SSBS
    (50, 81),  // BTI
    (54, 95),  // WFXT
    (55, 89),  // SME_F64F64
    (56, 88),  // SME_I16I64
    (57, 101), // SME2
    (58, 110), // LRCPC3
    (59, 107), // MOPS
];

/// The contents of the variable called `name`, if `__builtin_cpu_supports` reads it.
pub fn variable(name: &str) -> Option<Vec<u8>> {
    (name == "__aarch64_cpu_features").then(|| {
        let (low, high) = rustix::param::linux_hwcap();
        let present = (high as u128) << 64 | low as u128;
        let bits = FEATURES.map(|(tested, linux)| ((present >> linux & 1) as u64) << tested);
        bits.into_iter().sum::<u64>().to_le_bytes().into()
    })
}
