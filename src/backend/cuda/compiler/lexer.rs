//! Splits PTX into words, strings and punctuation, and skips comments.

/// The tokens of `text`, each a slice of it. A word keeps its dots, as in `ld.param.u64`.
pub fn tokens(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        loop {
            rest = rest.trim_start();
            let after = |end: &str, from: usize| {
                rest[from..].find(end).map_or(rest.len(), |at| from + at + end.len())
            };
            let (length, is_comment) = match rest.as_bytes() {
                [b'/', b'/', ..] => (after("\n", 2), true),
                [b'/', b'*', ..] => (after("*/", 2), true),
                [b'"', ..] => (after("\"", 1), false),
                _ => (word_length(rest).max(rest.chars().next()?.len_utf8()), false),
            };
            let token;
            (token, rest) = rest.split_at(length);
            if !is_comment {
                return Some(token);
            }
        }
    })
}

fn word_length(text: &str) -> usize {
    let mut length = 0;
    loop {
        length += match text.as_bytes()[length..] {
            [b':', b':', ..] => 2,
            [byte, ..] if byte.is_ascii_alphanumeric() || b"_$%.".contains(&byte) => 1,
            _ => return length,
        };
    }
}

pub fn is_word(token: &str) -> bool {
    word_length(token) > 0
}

/// The byte offset in `text` of `token`, which must be a slice of it.
pub fn offset(text: &str, token: &str) -> usize {
    token.as_ptr().addr() - text.as_ptr().addr()
}

/// The value of an integer literal.
pub fn number(token: &str) -> Option<u32> {
    match token.trim_end_matches('U').as_bytes() {
        [b'0', b'x' | b'X', digits @ ..] => u32::from_str_radix(str::from_utf8(digits).ok()?, 16),
        digits @ [b'0', ..] => u32::from_str_radix(str::from_utf8(digits).ok()?, 8),
        digits => str::from_utf8(digits).ok()?.parse(),
    }
    .ok()
}
