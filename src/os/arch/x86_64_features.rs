//! What `__builtin_cpu_supports` reads on x86-64, for systems that have no libgcc.

use std::arch::x86_64::__cpuid;

macro_rules! detected {
    ($($bit:literal $name:tt)*) => {
        [$(($bit, is_x86_feature_detected!($name))),*]
    };
}

/// The bit that gcc and clang test for each feature, and whether this machine has the feature.
fn features() -> Vec<(u32, bool)> {
    let mut features = Vec::from(detected! {
        1 "mmx" 2 "popcnt" 3 "sse" 4 "sse2" 5 "sse3" 6 "ssse3" 7 "sse4.1" 8 "sse4.2" 9 "avx"
        10 "avx2" 11 "sse4a" 14 "fma" 15 "avx512f" 16 "bmi1" 17 "bmi2" 18 "aes" 19 "pclmulqdq"
        20 "avx512vl" 21 "avx512bw" 22 "avx512dq" 23 "avx512cd" 26 "avx512vbmi" 27 "avx512ifma"
        30 "avx512vpopcntdq" 31 "avx512vbmi2" 32 "gfni" 33 "vpclmulqdq" 34 "avx512vnni"
        35 "avx512bitalg" 36 "avx512bf16" 37 "avx512vp2intersect" 40 "adx" 46 "cmpxchg16b"
        49 "f16c" 57 "lzcnt" 58 "movbe" 69 "rdrand" 70 "rdseed" 74 "sha" 76 "tbm" 78 "vaes"
        81 "xsave" 93 "avxvnni" 94 "avx512fp16"
    });
    let has = |bits: &[u32]| bits.iter().all(|&bit| features.contains(&(bit, true)));
    let v2 = has(&[2, 8, 46]);
    let v3 = v2 && has(&[10, 14, 16, 17, 49, 57, 58]);
    let v4 = v3 && has(&[20, 21, 22, 23]);
    // `cmov`, and the psABI's four levels.
    features.extend([(0, true), (95, true), (96, v2), (97, v3), (98, v4)]);
    features
}

/// The contents of a variable that `__builtin_cpu_supports` and `__builtin_cpu_is` read. The latter
/// learns only the vendor.
pub fn runtime_variable(name: &str) -> Option<Vec<u8>> {
    let bits = || features().iter().map(|&(bit, has)| u128::from(has) << bit).sum::<u128>();
    let vendor = || match &__cpuid(0).ebx.to_le_bytes() {
        b"Genu" => 1,
        b"Auth" => 2,
        _ => 0,
    };
    let contents = match name {
        // The vendor, the type, the subtype and the first 32 features.
        "__cpu_model" => vendor() | bits() << 96,
        "__cpu_features2" => bits() >> 32,
        _ => return None,
    };
    // A newer compiler may know more words of features, which then read as absent.
    Some([contents.to_le_bytes(), [0; 16]].concat())
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    #[test]
    fn the_vendor_and_each_feature_agree_with_libgcc() {
        let [ours, libgcc] =
            [super::runtime_variable, super::super::runtime_variable].map(|read| {
                [&read("__cpu_model").unwrap()[..16], &read("__cpu_features2").unwrap()].concat()
            });
        assert_eq!(ours[..4], libgcc[..4]);
        // libgcc knows all of these from version 12.
        for (bit, _) in super::features() {
            let test = |bytes: &[u8]| bytes[12 + bit as usize / 8] >> (bit % 8) & 1;
            assert_eq!(test(&ours), test(&libgcc), "bit {bit}");
        }
    }
}
