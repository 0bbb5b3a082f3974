//! Reads from clang's errors which names of built-in functions a source defines itself.
//!
//! Only clang can tell: the definition may come from a macro or a header, and one that clang can
//! take as a further overload does not replace the built-in function.

/// The file name that the built-in functions have in clang's messages.
pub const BUILT_INS: &str = "<built-ins>";

/// Parts of the errors for a second declaration of a name.
const REDECLARED: [&str; 3] = ["redefinition of", "declaration of", "conflicting types for"];

/// The names whose declaration in the source conflicts with a built-in function.
pub fn names(log: &str) -> impl Iterator<Item = &str> {
    log.split(" error: ").skip(1).filter_map(|error| {
        let (message, rest) = error.split_once('\n')?;
        let has_note = |kind: &str, is_built_in: bool| {
            rest.lines()
                .any(|line| line.contains(kind) && line.starts_with(BUILT_INS) == is_built_in)
        };
        let is_clash = REDECLARED.iter().any(|part| message.contains(part))
            || (message.contains("is ambiguous") && has_note(" note: candidate", false));
        message.split('\'').nth(1).filter(|_| is_clash && has_note(" note: ", true))
    })
}
