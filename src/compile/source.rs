//! Checks source text and options before any compiler sees them, and has what the cache's scans of
//! source share.

use std::borrow::Cow;

use super::CompileOptions;
use crate::error::{Result, bail};

/// The size limit of one translation unit, in bytes.
pub const MAX_SOURCE: usize = 64 << 20;

pub const DATE_MACROS: [&str; 3] = ["__DATE__", "__TIME__", "__TIMESTAMP__"];

/// Validates `source` and `options`. Returns the source with no byte-order mark and with `\n` line
/// endings, so that every compiler and the cache see the same text however the file was saved.
pub fn prepare<'a>(source: &'a [u8], options: &CompileOptions) -> Result<Cow<'a, [u8]>> {
    if source.len() > MAX_SOURCE {
        bail!(InvalidArgument, "the source is longer than the limit of 64 MiB");
    }
    let alignment = options.buffer_alignment;
    if alignment != 0 && (!alignment.is_power_of_two() || alignment > 1 << 30) {
        bail!(
            InvalidArgument,
            "buffer_alignment is {alignment}; it must be 0 or a power of two up to 2^30"
        );
    }
    if let Some(flag) = options.flags.iter().find(|flag| flag.as_encoded_bytes().contains(&0)) {
        bail!(InvalidArgument, "the flag {flag:?} contains a NUL byte");
    }
    // Without a byte-order mark the bytes go to the compiler as they are, so that a string literal
    // in any 8-bit encoding keeps its value.
    let source = match encoding_rs::Encoding::for_bom(source) {
        Some((encoding, _)) => Cow::Owned(encoding.decode(source).0.into_owned().into()),
        None => Cow::Borrowed(source),
    };
    if !source.contains(&b'\r') {
        return Ok(source);
    }
    let ends_crlf = |at: usize| source.get(at + 1) == Some(&b'\n');
    let bytes = source.iter().enumerate().filter(|&(at, &byte)| byte != b'\r' || !ends_crlf(at));
    Ok(bytes.map(|(_, &byte)| if byte == b'\r' { b'\n' } else { byte }).collect())
}

/// Joins the lines that end in a backslash. Compilers allow spaces after the backslash.
pub fn without_splices(text: &str) -> String {
    let mut parts = text.split('\\');
    let mut joined = String::from(parts.next().unwrap_or_default());
    for part in parts {
        let rest = part.trim_start_matches([' ', '\t', '\x0b', '\x0c']);
        match rest.strip_prefix("\r\n").or_else(|| rest.strip_prefix(['\n', '\r'])) {
            Some(next_line) => joined += next_line,
            None => joined.extend(["\\", part]),
        }
    }
    joined
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_that_are_not_utf8_are_kept() {
        let latin1 = b"char e[] = \"\xe9\";";
        assert_eq!(&*prepare(latin1, &CompileOptions::default()).unwrap(), latin1);
    }
}
