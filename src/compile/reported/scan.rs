//! Looks through C source for what makes its meaning depend on more than the files that it includes.
//!
//! The scan does not preprocess, so it errs towards finding too much: comments and skipped branches
//! count, and so does a name that `##` could paste together from other words.

use std::collections::BTreeSet;

use crate::compile::source::{DATE_MACROS, without_splices};

const FILE_TESTS: [&str; 3] = ["__has_include", "__has_include_next", "__has_embed"];
const ASSEMBLY: [&str; 3] = ["asm", "__asm", "__asm__"];

#[derive(Default)]
pub struct Scan {
    /// The names of the files whose existence is tested.
    pub tested: BTreeSet<String>,
    /// The user's words that are all or part of a date macro or `asm`, or part of a file test.
    pieces: BTreeSet<String>,
    /// Whether a file is tested whose name only the preprocessor knows.
    has_hidden_test: bool,
}

impl Scan {
    pub fn add_system_header(&mut self, text: &[u8]) {
        self.add_tests(&String::from_utf8_lossy(text));
    }

    pub fn add_user_text(&mut self, text: &[u8]) {
        // clang also accepts the trigraph for a backslash.
        let text = without_splices(&String::from_utf8_lossy(text).replace("??/", "\\"));
        let text = text.replace('\r', "\n");
        self.has_hidden_test |= !self.add_tests(&text);
        let words: BTreeSet<_> = text.split(|c| !is_word_part(c)).collect();
        let is_piece = |word: &&str| {
            let mut names = DATE_MACROS.iter().chain(&ASSEMBLY).chain(&FILE_TESTS);
            !word.is_empty() && !FILE_TESTS.contains(word) && names.any(|name| name.contains(word))
        };
        self.pieces.extend(words.into_iter().filter(is_piece).map(String::from));
    }

    /// Whether the text uses no date, and tests no file other than those in `tested`.
    pub fn is_conclusive(&self) -> bool {
        !self.has_hidden_test
            && !DATE_MACROS.iter().chain(&FILE_TESTS).any(|name| self.can_spell(name))
    }

    pub fn may_have_assembly(&self) -> bool {
        ASSEMBLY.iter().any(|name| self.can_spell(name))
    }

    fn can_spell(&self, name: &str) -> bool {
        let mut rests = self.pieces.iter().filter_map(|piece| name.strip_prefix(piece));
        name.is_empty() || rests.any(|rest| self.can_spell(rest))
    }

    /// Adds the names that `text` tests. Returns whether all of them are written out.
    fn add_tests(&mut self, text: &str) -> bool {
        let mut are_literal = true;
        for (at, _) in text.match_indices("__has_") {
            let (before, rest) = text.split_at(at);
            let (word, after) =
                rest.split_at(rest.find(|c| !is_word_part(c)).unwrap_or(rest.len()));
            if !FILE_TESTS.contains(&word) {
                continue;
            }
            let line =
                before.rsplit('\n').next().unwrap_or_default().trim_end_matches([' ', '\t', '(']);
            let directive = line.trim_start().strip_prefix('#').unwrap_or_default().trim_start();
            let is_condition = directive.starts_with("if") || directive.starts_with("elif");
            let is_only_named = matches!(directive, "ifdef" | "ifndef" | "define")
                || (is_condition && directive.ends_with("defined"));
            match operand(after) {
                // In a macro's definition, the words between `<` and `>` may be replaced.
                Some(name) => {
                    self.tested.insert(name.into());
                    are_literal &= is_condition;
                }
                None => are_literal &= is_only_named,
            }
        }
        are_literal
    }
}

/// The name in `(<name>` or `("name"`.
fn operand(text: &str) -> Option<&str> {
    let text = text.trim_start().strip_prefix('(')?.trim_start();
    let end = if text.starts_with('<') { '>' } else { '"' };
    Some(text.strip_prefix(['<', '"'])?.lines().next()?.split_once(end)?.0)
}

fn is_word_part(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// Whether the assembly in LLVM IR has a directive that reads a file, or one that can build such a
/// directive from pieces.
pub fn assembler_may_read_files(ir: &[u8]) -> bool {
    let ir = String::from_utf8_lossy(ir);
    // Newer versions of LLVM print a module's assembly as strings on lines of their own.
    let has_assembly = |line: &&str| line.contains("asm ") || line.trim_start().starts_with('"');
    ir.lines().filter(has_assembly).map(str::to_ascii_lowercase).any(|line| {
        [".inc", ".macro", ".irp", "$(", "${:"].iter().any(|directive| line.contains(directive))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scan(text: &str) -> Scan {
        let mut scan = Scan::default();
        scan.add_user_text(text.as_bytes());
        scan
    }

    #[test]
    fn tests_of_files_that_are_written_out_are_collected() {
        let found = scan(
            "#ifndef __has_include\n#define __has_include(x) 0\n#endif\n\
             # if defined(__has_include) && __has_include ( <a/b.h> ) || \\\n __has_embed(\"c\" limit(1))",
        );
        assert!(found.is_conclusive() && !found.may_have_assembly());
        assert_eq!(Vec::from_iter(found.tested), ["a/b.h", "c"]);
    }

    #[test]
    fn what_macros_could_hide_is_inconclusive() {
        let texts = [
            "#if __has_include(NAME)",
            "#define HAS(name) __has_include(<name>)",
            "#define HAS __has_include",
            "#if JOIN(__has, _include)(<a.h>)",
            "__DA\\ \r\nTE__",
            "JOIN(__TI, ME__)",
        ];
        assert_eq!(texts.into_iter().find(|text| scan(text).is_conclusive()), None);
    }
}
