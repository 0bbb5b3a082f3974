//! Reads what `clang -v` prints ahead of its diagnostics.

use std::path::PathBuf;

const END: &str = "End of search list.";

#[derive(Debug, Default, PartialEq)]
pub struct Verbose {
    /// The program that did the compiling. Behind a wrapper, it is not the one that was run.
    pub program: PathBuf,
    /// The folders that were searched for headers.
    pub searched: Vec<PathBuf>,
    /// The folders that would have been searched if they existed.
    pub missing: Vec<PathBuf>,
    /// The folders in which any new file may matter: those of configuration files and frameworks.
    pub listed: Vec<PathBuf>,
    pub configuration: Vec<PathBuf>,
}

impl Verbose {
    /// Removes the report from `log`, which keeps the diagnostics. `None` if the report is
    /// incomplete, or has a part that cannot be tracked.
    pub fn take_from(log: &mut String) -> Option<Self> {
        let whole = std::mem::take(log);
        let Some((report, rest)) = whole.split_once(END) else {
            // The driver has failed, and printed its version among the errors.
            *log = whole;
            return None;
        };
        let is_diagnostic = |line: &&str| {
            !line.starts_with(' ')
                && ["warning: ", "error: "].iter().any(|kind| line.contains(kind))
        };
        let rest = Some(rest.trim_start_matches(['\r', '\n'])).filter(|rest| !rest.is_empty());
        *log = Vec::from_iter(report.lines().filter(is_diagnostic).chain(rest)).join("\n");
        Self::parse(report)
    }

    fn parse(report: &str) -> Option<Self> {
        // A name that is not UTF-8 has lost bytes, and a header map redirects names.
        if report.contains(char::REPLACEMENT_CHARACTER) || report.contains(" (headermap)") {
            return None;
        }
        let (head, list) = report.split_once("#include \"...\" search starts here:")?;
        let mut verbose = Self::default();
        for line in head.lines() {
            let quoted = |prefix| line.strip_prefix(prefix)?.strip_suffix('"').map(PathBuf::from);
            verbose.missing.extend(quoted("ignoring nonexistent directory \""));
            verbose.searched.extend(quoted("ignoring duplicate directory \""));
            if let Some((program, _)) =
                line.strip_prefix(" \"").and_then(|rest| rest.split_once("\" -cc1 "))
            {
                verbose.program = unescape(program).into();
            }
            match line.split_once(": ") {
                Some(("Configuration file", path)) => verbose.configuration.push(path.into()),
                Some(("InstalledDir", path)) => verbose.listed.push(path.into()),
                Some((label, path)) if label.ends_with(" configuration file directory") => {
                    verbose.listed.push(path.into());
                }
                _ => {}
            }
        }
        for line in list.lines().filter(|line| !line.is_empty() && !line.starts_with("#include <"))
        {
            let folder = line.strip_prefix(' ')?;
            match folder.strip_suffix(" (framework directory)") {
                Some(frameworks) => verbose.listed.push(frameworks.into()),
                None => verbose.searched.push(folder.into()),
            }
        }
        Some(verbose)
    }
}

/// Removes the backslashes that clang puts before `"`, `\` and `$` in a command line.
fn unescape(text: &str) -> String {
    let parts = text.split("\\\\").map(|part| part.replace('\\', ""));
    Vec::from_iter(parts).join("\\")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_report_is_read_and_the_diagnostics_are_kept() {
        let mut log = r#"clang version 22.1.8
InstalledDir: C:\my llvm
Configuration file: C:\my llvm\clang.cfg
clang: warning: argument unused
 "C:\\my llvm\\clang.exe" -cc1 -D "A=error: no"
ignoring nonexistent directory "gone"
#include "..." search starts here:
 quote
#include <...> search starts here:
 /Frameworks (framework directory)
End of search list.
<source>:1:1: warning: odd"#
            .to_owned();
        let expected = Verbose {
            program: r"C:\my llvm\clang.exe".into(),
            searched: vec!["quote".into()],
            missing: vec!["gone".into()],
            listed: vec![r"C:\my llvm".into(), "/Frameworks".into()],
            configuration: vec![r"C:\my llvm\clang.cfg".into()],
        };
        assert_eq!(Verbose::take_from(&mut log), Some(expected));
        assert_eq!(log, "clang: warning: argument unused\n<source>:1:1: warning: odd");
    }
}
