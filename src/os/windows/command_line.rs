//! Writes arguments so that a program reads back exactly the same words.
//!
//! A Windows program gets one string, which its C runtime splits. Compilers also take arguments
//! from a response file (`@FILE`), which they split by the rules of GNU's tools.

use std::ffi::OsString;
use std::io;
use std::iter::repeat_n;
use std::path::Path;

use super::wide;

/// The most UTF-16 units that a command line can have, including its NUL.
pub const MAX_LENGTH: usize = 32_767;

const QUOTE: u16 = b'"' as u16;
const BACKSLASH: u16 = b'\\' as u16;

/// The command line, with its NUL.
pub fn join(program: &Path, args: &[OsString]) -> io::Result<Vec<u16>> {
    // The first word has no escapes, and a path has no quotes.
    let mut line = [&[QUOTE][..], &wide(program.as_os_str())?].concat();
    line.insert(line.len() - 1, QUOTE);
    for arg in args {
        line.pop();
        // Every word is quoted, which also keeps most C runtimes from expanding `*` and `?`.
        line.extend([b' '.into(), QUOTE]);
        let mut backslashes = 0;
        for unit in wide(arg)? {
            // Backslashes are special only before a quote.
            match unit {
                QUOTE => line.extend(repeat_n(BACKSLASH, backslashes + 1)),
                0 => line.extend(repeat_n(BACKSLASH, backslashes).chain([QUOTE])),
                _ => {}
            }
            backslashes = if unit == BACKSLASH { backslashes + 1 } else { 0 };
            line.push(unit);
        }
    }
    Ok(line)
}

/// The text of a response file that holds `args`.
pub fn response_file(args: &[OsString]) -> Vec<u8> {
    let mut text = Vec::new();
    for arg in args {
        text.push(b'"');
        for &byte in arg.as_encoded_bytes() {
            text.extend(matches!(byte, b'"' | b'\\').then_some(b'\\'));
            text.push(byte);
        }
        text.extend(b"\" ");
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_and_the_backslashes_before_them_are_escaped() {
        let args =
            ["", "a b", r#"-DS="x""#, r"C:\dir\", r#"a\"b"#, r"\\host\ë"].map(OsString::from);
        let line = join(r"C:\my tools\cc.exe".as_ref(), &args).unwrap();
        let expected =
            r#""C:\my tools\cc.exe" "" "a b" "-DS=\"x\"" "C:\dir\\" "a\\\"b" "\\host\ë""#;
        assert_eq!(String::from_utf16(&line).unwrap(), format!("{expected}\0"));
    }
}
