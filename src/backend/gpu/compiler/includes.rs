//! Lists the files that compiling CUDA or HIP source could read, for the cache on a system that
//! cannot record them.
//!
//! The list may be too long, but never too short. So every `#include` counts, even in a comment or
//! a branch that is not taken, and it is looked up in every folder in which it could be. Whatever
//! cannot be followed, such as an unknown flag or an `#include` of a macro, makes the list unknown.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::compile::source::without_splices;
use crate::log::log;
use crate::os::accesses::{Access, Accesses};

/// The beginnings of the flags that make a compiler read no file. Two dashes count as one.
const PLAIN_FLAGS: &[&str] = &[
    "-D",
    "-U",
    "-O",
    "-Wno-",
    "-Wall",
    "-Werror",
    "-Wextra",
    "-std=",
    "-gpu-architecture=",
    "-offload-arch=",
    "-define-macro=",
    "-undefine-macro=",
    "-use_fast_math",
    "-fmad=",
    "-ftz=",
    "-prec-div=",
    "-prec-sqrt=",
    "-maxrregcount=",
    "-lineinfo",
    "-generate-line-info",
    "-default-device",
    "-device-",
    "-restrict",
    "-minimal",
    "-extra-device-vectorization",
    "-diag-",
    "-gdwarf",
    "-gz",
    "-gno-",
    "-gline-",
    "-fno-",
    "-ffast-math",
    "-ffp-contract=",
    "-fstandalone-debug",
    "-hiprtc-no-builtin-header",
    "-nogpuinc",
    "-mcumode",
    "-mwavefrontsize64",
];
/// Text that reads a file or the clock other than by `#include`, or that can hide a directive.
const UNKNOWABLE: [&str; 9] = [
    "__DATE__",
    "__TIME__",
    "__TIMESTAMP__",
    ".incbin",
    ".include",
    "__has_embed",
    "??=",
    "??/",
    "\0",
];
/// With more paths than this, checking a cache entry would take as long as compiling.
const MAX_PATHS: usize = 20_000;

/// The files that compiling `source` with `args` could use, or `None` if that is unknown.
///
/// The compiler has the headers `built_in`. If it `has_own_folders`, it searches those last.
pub fn predict(
    source: &[u8],
    args: &[OsString],
    built_in: &[&str],
    has_own_folders: bool,
) -> Option<Accesses> {
    let mut scan = Scan { built_in, has_own_folders, ..Scan::default() };
    scan.add_flags(args)?;
    scan.add_text(source, None)?;
    while let Some(file) = scan.unread.pop() {
        if scan.add_text(&fs::read(&file).ok()?, file.parent()).is_none() {
            log!(Debug, "cannot tell which files {} uses", file.display());
            return None;
        }
    }
    let access = |(path, exists)| (if exists { Access::Found } else { Access::Missing }, path);
    Some(Accesses { paths: scan.paths.into_iter().map(access).collect(), ..Accesses::default() })
}

#[derive(Default)]
struct Scan<'a> {
    built_in: &'a [&'a str],
    has_own_folders: bool,
    /// The folders that flags name.
    folders: Vec<PathBuf>,
    /// The names that were included in quotes, and the folders of the files that include any. On
    /// Windows, compilers search beside each file in the chain of includes, so every pair is tried.
    quoted: BTreeSet<String>,
    includers: BTreeSet<PathBuf>,
    /// Whether each path that was tried exists.
    paths: BTreeMap<PathBuf, bool>,
    unread: Vec<PathBuf>,
}

impl Scan<'_> {
    fn add_flags(&mut self, args: &[OsString]) -> Option<()> {
        let (mut args, mut first) = (args.iter().map(|arg| arg.to_str()), String::new());
        while let Some(arg) = args.next() {
            let flag = arg?.strip_prefix('-').filter(|rest| rest.starts_with('-')).unwrap_or(arg?);
            let flag = match flag {
                "-I" | "-D" | "-U" => format!("{flag}{}", args.next()??),
                "-include" => format!("{flag}={}", args.next()??),
                _ => flag.into(),
            };
            let value = |names: [&str; 2]| names.iter().find_map(|name| flag.strip_prefix(name));
            if let Some(folder) = value(["-I", "-include-path="]) {
                // The compiler may read these characters as a list, a quotation or its sysroot.
                let is_plain = !folder.contains([',', '"', '=', '$']) && folder.trim() == folder;
                self.folders.push(is_plain.then(|| folder.into())?);
            } else if let Some(name) = value(["-include=", "-pre-include="]) {
                first += &format!("#include \"{name}\"\n");
            } else if PLAIN_FLAGS.iter().any(|start| flag.starts_with(start))
                || matches!(&*flag, "-G" | "-g" | "-w")
            {
                // A macro's value may name the date.
                first += &format!("{flag}\n");
            } else {
                log!(Debug, "cannot tell whether {flag} uses a file");
                return None;
            }
        }
        self.add_text(first.as_bytes(), None)
    }

    /// Tries the includes of a file in `folder`, or of the source itself.
    fn add_text(&mut self, text: &[u8], folder: Option<&Path>) -> Option<()> {
        let text = without_splices(&String::from_utf8_lossy(text));
        let includes = includes(&text)?;
        let includer = folder.unwrap_or(Path::new(""));
        if !includes.is_empty() && self.includers.insert(includer.into()) {
            for name in self.quoted.clone() {
                self.try_path(includer.join(name))?;
            }
        }
        for (name, is_quoted) in includes {
            let mut is_found = self.built_in.contains(&name);
            if !is_found {
                for folder in self.folders.clone() {
                    is_found |= self.try_path(folder.join(name))?;
                }
            }
            if is_quoted && self.quoted.insert(name.into()) {
                for folder in self.includers.clone() {
                    self.try_path(folder.join(name))?;
                }
            }
            is_found |= is_quoted && folder.is_some() && self.try_path(includer.join(name))?;
            if Path::new(name).is_absolute() {
                is_found |= self.try_path(name.into())?;
            }
            if self.has_own_folders && !is_found {
                return None;
            }
        }
        Some(())
    }

    /// Records a path, and returns whether it is a file.
    fn try_path(&mut self, path: PathBuf) -> Option<bool> {
        if let Some(&exists) = self.paths.get(&path) {
            return Some(exists);
        }
        let exists = match path.metadata() {
            Ok(info) if info.is_file() => true,
            Err(cause)
                if matches!(
                    cause.kind(),
                    io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
                ) =>
            {
                false
            }
            _ => return None,
        };
        self.unread.extend(exists.then(|| path.clone()));
        self.paths.insert(path, exists);
        (self.paths.len() <= MAX_PATHS).then_some(exists)
    }
}

/// Each name that `text` includes or tests for, and whether it is in quotes.
fn includes(text: &str) -> Option<Vec<(&str, bool)>> {
    if UNKNOWABLE.iter().any(|word| text.contains(word)) {
        return None;
    }
    let mut names = Vec::new();
    for (at, sign) in text.match_indices('#').chain(text.match_indices("%:")) {
        match split_word(skip_blanks(&text[at + sign.len()..])) {
            ("include" | "import", rest) => names.push(header_name(rest)?),
            ("include_next" | "embed" | "using", _) => return None,
            _ => {}
        }
    }
    for (at, _) in text.match_indices("__has_include") {
        let (word, rest) = split_word(&text[at..]);
        let before = text[..at].trim_end_matches([' ', '\t', '(']);
        match skip_blanks(rest).strip_prefix('(') {
            Some(rest) if word == "__has_include" => names.push(header_name(rest)?),
            None if ["defined", "ifdef", "ifndef"].iter().any(|test| before.ends_with(test)) => {}
            _ => return None,
        }
    }
    Some(names)
}

/// Skips spaces and block comments.
fn skip_blanks(mut text: &str) -> &str {
    loop {
        text = text.trim_start_matches([' ', '\t', '\x0b', '\x0c']);
        match text.strip_prefix("/*").and_then(|comment| comment.split_once("*/")) {
            Some((_, rest)) => text = rest,
            None => return text,
        }
    }
}

fn split_word(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(text.len()))
}

fn header_name(text: &str) -> Option<(&str, bool)> {
    let (open, rest) = skip_blanks(text).split_at_checked(1)?;
    let (name, _) = match open {
        "\"" => rest.split_once('"')?,
        "<" => rest.split_once('>')?,
        _ => return None,
    };
    (!name.contains(['\n', char::REPLACEMENT_CHARACTER])).then_some((name, open == "\""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_an_include_is_found() {
        let text = "#include <a>\n %: /* \n */ inc\\ \r\nlude\"b\"\n#if defined(__has_include) && __has_include (<c>)";
        let text = without_splices(text);
        assert_eq!(includes(&text).unwrap(), [("a", false), ("b", true), ("c", false)]);
    }

    #[test]
    fn what_cannot_be_followed_makes_the_list_unknown() {
        let is_known = |source: &str, flags: &[&str]| {
            let flags: Vec<_> = flags.iter().map(OsString::from).collect();
            predict(source.as_bytes(), &flags, &["built/in.h"], true).is_some()
        };
        assert!(is_known("#include <built/in.h>", &["--use_fast_math", "-D", "N=1", "-g", "-O3"]));
        let sources = [
            "#include NAME",
            "#include <in/the/compilers/own/folders.h>",
            "#embed \"a\"",
            "#define HAS __has_include\n",
            "__TI\\\nME__",
            "asm(\".incbin \\\"a\\\"\");",
        ];
        for source in sources {
            assert!(!is_known(source, &[]), "{source}");
        }
        for flag in ["@file", "-DNOW=__TIME__", "-isystem/a", "--gcc-toolchain=/a", "-Wp,-Ia"] {
            assert!(!is_known("", &[flag]), "{flag}");
        }
    }

    #[test]
    fn headers_are_followed_and_the_places_that_could_hide_them_are_listed() {
        let root = tempfile::tempdir().unwrap();
        let at = |name: &str| root.path().join(name);
        fs::create_dir_all(at("second/inner")).unwrap();
        fs::write(at("second/inner/a.h"), "#include \"b.h\"").unwrap();
        fs::write(at("second/inner/b.h"), "#include <inner/a.h>").unwrap();
        let flags = ["-I".into(), at("first").into(), "-I".into(), at("second").into()];
        let accesses = predict(b"#include <inner/a.h>", &flags, &[], true).unwrap();
        let found: Vec<_> = accesses.of(Access::Found).collect();
        assert_eq!(found, [at("second/inner/a.h"), at("second/inner/b.h")]);
        for hiding in [at("first/inner/a.h"), at("first/b.h"), "b.h".into()] {
            assert!(accesses.of(Access::Missing).any(|path| path == hiding), "{hiding:?}");
        }
    }
}
