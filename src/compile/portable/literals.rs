//! Protects the built-in functions from `-cl-single-precision-constant`.
//!
//! That option turns every double literal into a float, but it is meant for the user's source only.

use std::f64::consts;

/// The macros of clang's header that the built-in functions use, and that are doubles.
const DOUBLE_MACROS: [(&str, f64); 9] = [
    ("DBL_MAX", f64::MAX),
    ("DBL_MIN", f64::MIN_POSITIVE),
    ("M_2_PI", consts::FRAC_2_PI),
    ("M_LN2", consts::LN_2),
    ("M_LOG10E", consts::LOG10_E),
    ("M_LOG2E", consts::LOG2_E),
    ("M_PI", consts::PI),
    ("M_PI_2", consts::FRAC_PI_2),
    ("M_SQRT1_2", consts::FRAC_1_SQRT_2),
];

/// Rewrites each double literal as a `long double` literal cast to `double`, which the option does
/// not affect.
pub fn keep_double(mut source: &str) -> String {
    let mut result = String::with_capacity(source.len());
    while !source.is_empty() {
        let (token, rest) = source.split_at(token_length(source));
        match DOUBLE_MACROS.iter().find(|(name, _)| *name == token) {
            Some((_, value)) => result += &format!("((double){value:e}L)"),
            None if is_double(token) => result += &format!("((double){token}L)"),
            None => result += token,
        }
        source = rest;
    }
    result
}

fn is_number(text: &str) -> bool {
    text.strip_prefix('.').unwrap_or(text).starts_with(|c: char| c.is_ascii_digit())
}

/// The length of the first token of `text`: a name, a number or a single other character.
fn token_length(text: &str) -> usize {
    let (is_number, mut last) = (is_number(text), ' ');
    let end = text.find(|c: char| {
        let follows_exponent = "eEpP".contains(std::mem::replace(&mut last, c));
        let continues_number = c == '.' || (follows_exponent && "+-".contains(c));
        !(c.is_ascii_alphanumeric() || c == '_' || (is_number && continues_number))
    });
    end.unwrap_or(text.len()).max(text.ceil_char_boundary(1))
}

fn is_double(token: &str) -> bool {
    let float_markers: &[char] = if token.starts_with("0x") { &['p'] } else { &['.', 'e'] };
    is_number(token) && token.contains(float_markers) && !token.ends_with(char::is_alphabetic)
}

#[cfg(test)]
mod tests {
    use super::super::library;
    use super::*;

    #[test]
    fn only_doubles_are_rewritten() {
        assert_eq!(
            keep_double("v.s0 + 1.5f * 0x1e - 2e-3 / 0x1.8p+1 ± .5"),
            "v.s0 + 1.5f * 0x1e - ((double)2e-3L) / ((double)0x1.8p+1L) ± ((double).5L)"
        );
    }

    #[test]
    fn no_double_macro_is_left_in_the_built_in_functions() {
        let text = keep_double(library::TEXT);
        let is_double = |word: &&str| {
            word.starts_with("DBL_") || (word.starts_with("M_") && !word.ends_with("_F"))
        };
        assert_eq!(library::words(&text).find(is_double), None);
    }
}
