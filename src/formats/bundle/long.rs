//! Keeps the meaning of C's `long` when a module is compiled on another system than it was made for.
//!
//! `long` has 32 bits on Windows and 64 elsewhere. A module's binaries show which width its source
//! was written for. With no binary for Windows, that is 64 bits.

use crate::error::{Result, bail};
use crate::os::System;
use crate::{Binary, Target};

/// The flag, if any, that C `source` needs to keep its meaning on a CPU of `system`.
pub fn flag(
    system: System,
    source: &[u8],
    binaries: &[Result<Binary>],
) -> Result<Option<&'static str>> {
    let is_for_windows = |binary: &Binary| Target::split_name(binary.target()).1 == System::Windows;
    let for_windows: Vec<_> = binaries.iter().flatten().map(is_for_windows).collect();
    let (suits_32, suits_64) = (for_windows.contains(&true), for_windows.contains(&false));
    match system {
        System::Windows => Ok((!suits_32 && uses_long(source)).then_some(Target::WIDE_LONG)),
        _ if suits_32 && !suits_64 && uses_long(source) => bail!(
            Unsupported,
            "its binaries are only for Windows, and its source uses `long`, which is wider here; use `int` or `long long`, or add a binary for this system"
        ),
        _ => Ok(None),
    }
}

/// Whether `source` has a lone `long`, or a constant such as `1UL`. Comments count too.
fn uses_long(source: &[u8]) -> bool {
    let text = String::from_utf8_lossy(source);
    let is_in_word = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '.');
    // Punctuation leaves an empty word, which separates the two types in `f(long, long)`.
    let words: Vec<_> =
        text.split_whitespace().flat_map(|it| it.split(|c| !is_in_word(c))).collect();
    let is_long_constant = |word: &&str| {
        let suffix = &word[word.trim_end_matches(['l', 'L', 'u', 'U']).len()..];
        word.starts_with(|c: char| c.is_ascii_digit())
            && !word.contains('.')
            && suffix.matches(['l', 'L']).count() == 1
    };
    words.chunk_by(|a, b| a == b).any(|run| run == ["long"]) || words.iter().any(is_long_constant)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_lone_long_or_its_constants_count() {
        for source in ["long *x", "f(long, long)", "unsigned long\nn", "1L << 40", "x+0xfful;"] {
            assert!(uses_long(source.as_bytes()), "{source}");
        }
        for source in ["long long *x", "(unsigned long\n long)1ull", "along x1l = 1.0L + 2u;"] {
            assert!(!uses_long(source.as_bytes()), "{source}");
        }
    }

    #[test]
    fn the_binaries_say_how_wide_long_is() {
        let flag = |system, targets: &[&str]| {
            let binaries: Vec<_> = targets.iter().map(|it| Binary::new(it, 0, &[], &[])).collect();
            flag(system, b"long n;", &binaries).ok()
        };
        assert_eq!(flag(System::Windows, &[]), Some(Some("-mlong64")));
        assert_eq!(flag(System::Windows, &["x86-64", "aarch64-macos"]), Some(Some("-mlong64")));
        assert_eq!(flag(System::Windows, &["x86-64", "x86-64-windows+avx"]), Some(None));
        assert_eq!(flag(System::Linux, &["x86-64-windows"]), None);
        assert_eq!(flag(System::MacOs, &["x86-64-windows", "aarch64"]), Some(None));
    }
}
