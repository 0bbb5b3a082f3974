//! Reads the list of included files that a compiler writes for `make`.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

/// The prerequisites of the one rule in `text`, or `None` if there is no rule.
pub fn prerequisites(text: &[u8]) -> Option<Vec<PathBuf>> {
    let mut rest = &text[text.iter().position(|&byte| byte == b':')? + 1..];
    let mut words = vec![Vec::new()];
    loop {
        let (byte, used) = match rest {
            [] | [b'\n', ..] => break,
            [b'\\', b'\n', ..] => (None, 2),
            [b'\\', quoted @ (b' ' | b'\t' | b'#' | b':'), ..] | [b'$', quoted @ b'$', ..] => {
                (Some(*quoted), 2)
            }
            [b' ', ..] => (None, 1),
            [other, ..] => (Some(*other), 1),
        };
        match byte {
            Some(byte) => words.last_mut()?.push(byte),
            None => words.push(Vec::new()),
        }
        rest = &rest[used..];
    }
    words.retain(|word| !matches!(&word[..], b"" | b"-" | b"<stdin>"));
    Some(words.into_iter().map(|word| OsString::from_vec(word).into()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_continued_lines_are_undone() {
        let found = prerequisites(b"k: <stdin> /a\\ b/c.h \\\n /d$$\\#.h e.h\n").unwrap();
        assert_eq!(found, ["/a b/c.h", "/d$#.h", "e.h"].map(PathBuf::from));
        assert_eq!(prerequisites(b""), None);
    }
}
