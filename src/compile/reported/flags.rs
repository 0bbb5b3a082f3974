//! Recognises the flags that make clang read no file other than those that it reports.

use std::ffi::OsString;

/// Flags whose value, attached or in the next argument, is a macro, a target or a folder of headers.
const WITH_VALUE: [&str; 9] =
    ["-D", "-U", "-I", "-iquote", "-isystem", "-idirafter", "-isysroot", "--sysroot", "-target"];
/// The starts of other flags that name no file.
const HARMLESS: [&str; 11] = [
    "-O",
    "-g",
    "-m",
    "-cl-",
    "-std=",
    "-ansi",
    "-pedantic",
    "-nostd",
    "-pthread",
    "-pipe",
    "--target=",
];
/// The starts of the `-f` flags whose value is not a file.
const WITH_PLAIN_VALUE: [&str; 9] = [
    "-falign-",
    "-fcf-protection",
    "-fdenormal-fp-math",
    "-fdiagnostics-",
    "-ferror-limit",
    "-fexcess-precision",
    "-ffp-",
    "-flax-vector-conversions",
    "-fvisibility",
];
/// Words in the flags that would otherwise pass, but have default files or pass other flags on.
const EXCEPTIONS: [&str; 9] =
    ["mllvm", "mmlir", "module", "profile", "sanitize", "pch", "integrated", "-gcc", "-gen-"];

/// Whether all `flags` are known to be of that kind. Response files, `-include`, `-Xclang` and
/// plug-ins are not.
pub fn name_no_files(flags: &[OsString]) -> bool {
    let mut flags = flags.iter().map(|flag| flag.to_string_lossy());
    while let Some(flag) = flags.next() {
        let starts_with_any = |starts: &[&str]| starts.iter().any(|start| flag.starts_with(start));
        let is_known = match &*flag {
            // clang expands a response file wherever it stands.
            flag if WITH_VALUE.contains(&flag) => {
                flags.next().is_some_and(|value| !value.starts_with('@'))
            }
            _ if starts_with_any(&WITH_VALUE) => true,
            flag if flag.starts_with("-W") => !flag.contains(','),
            flag if EXCEPTIONS.iter().any(|word| flag.contains(word)) => false,
            flag if flag.starts_with("-f") => {
                !flag.contains('=') || starts_with_any(&WITH_PLAIN_VALUE)
            }
            flag => flag == "-w" || starts_with_any(&HARMLESS),
        };
        if !is_known {
            return false;
        }
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_flags_that_name_no_file_pass() {
        let pass = |text: &str| name_no_files(&Vec::from_iter(text.split(' ').map(Into::into)));
        assert!(pass("-O2 -D A=1 -Imodules -Wall -ffast-math -ffp-contract=off -mavx2 -std=c11"));
        let others =
            "@flags,-I @flags,-include a.h,-fplugin=a.so,-fprofile-use,-mllvm -Oz,--config=a,-MD";
        assert_eq!(others.split(',').chain(["-Wp,-include,a.h"]).find(|flags| pass(flags)), None);
    }
}
