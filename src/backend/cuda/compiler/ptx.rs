//! Reads the target and the kernels of PTX. Checking the rest is left to the driver.

use std::borrow::Cow;

use super::{lexer, signature};
use crate::backend::cuda::sm::Sm;
use crate::compile::{Binary, CompileOptions, Entry, Format};
use crate::error::{Error, Result, bail, error};

/// For each architecture, the oldest PTX version that supports both it and tinygrad's output. The
/// oldest is best, because a driver refuses PTX that is newer than itself, but always accepts the
/// version that introduced its GPU.
const VERSIONS: &[(&[u32], &str)] = &[
    (&[50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87], "7.5"),
    (&[89, 90], "7.8"),
    (&[100], "8.6"),
    (&[120], "8.7"),
    (&[103, 121], "8.8"),
    (&[110], "9.0"),
];

pub fn compile(sm: Sm, source: &[u8], options: &CompileOptions) -> Result<Binary> {
    if let Some(flag) = options.flags.first() {
        bail!(InvalidArgument, "PTX takes no flags, but {flag:?} was given");
    }
    let text = String::from_utf8_lossy(source);
    let text = text.trim_end_matches('\0');
    if let Some(at) = text.find('\0') {
        return Err(syntax_error(text, &text[at..], "there is a NUL byte"));
    }
    let text = fill_placeholders(text, sm);
    let (needed, entries) = describe(&text)?;
    if !sm.runs(needed) {
        bail!(Unsupported, "the PTX has `.target {needed}`, which {sm} cannot run");
    }
    let code = [(Format::Ptx, text.as_bytes())];
    Binary::new(&needed.to_string(), options.buffer_alignment, &entries, &code)
}

/// The token after the first `directive`.
fn operand<'a>(text: &'a str, directive: &str) -> Option<&'a str> {
    lexer::tokens(text).skip_while(|&token| token != directive).nth(1)
}

/// The newest architecture in `VERSIONS` that is not newer than `sm`, and its PTX version.
fn nearest(sm: Sm) -> (Sm, &'static str) {
    let known = VERSIONS.iter().flat_map(|&(all, version)| all.iter().map(move |&n| (n, version)));
    match known.filter(|&(number, _)| number <= sm.number).max() {
        Some((number, version)) if number == sm.number => match sm.suffix {
            Some('a') => (sm, version.max("8.0")),
            Some(_) => (sm, version.max("8.8")),
            None => (sm, version),
        },
        Some((number, version)) => (Sm { number, suffix: None }, version),
        None => (sm, VERSIONS[0].1),
    }
}

/// Fills in `.target TARGET` and `.version VERSION`, and leaves those words alone elsewhere.
fn fill_placeholders(text: &str, sm: Sm) -> Cow<'_, str> {
    let (sm, version) = nearest(operand(text, ".target").and_then(Sm::parse).unwrap_or(sm));
    let mut text = Cow::from(text);
    for (directive, placeholder, value) in
        [(".target", "TARGET", &*sm.to_string()), (".version", "VERSION", version)]
    {
        if let Some(token) = operand(&text, directive).filter(|&token| token == placeholder) {
            let at = lexer::offset(&text, token);
            text.to_mut().replace_range(at..at + placeholder.len(), value);
        }
    }
    text
}

/// The architecture that `text` needs, and its kernels.
pub fn describe(text: &str) -> Result<(Sm, Vec<Entry>)> {
    let tokens: Vec<_> = lexer::tokens(text).collect();
    let first = tokens.first().copied().unwrap_or(text);
    if first != ".version" {
        return Err(syntax_error(text, first, "PTX must start with `.version`"));
    }
    let target = operand(text, ".target").unwrap_or(first);
    let sm = Sm::parse(&target.replace("compute_", "sm_"))
        .ok_or_else(|| syntax_error(text, target, "expected `.target` and a name such as sm_90"))?;
    let (mut entries, mut rest) = (Vec::new(), &tokens[..]);
    while let Some(at) = rest.iter().position(|&token| token == ".entry") {
        let entry;
        (entry, rest) = kernel(&rest[at + 1..]).map_err(|why| syntax_error(text, rest[at], why))?;
        entries.extend(entry);
    }
    Ok((sm, entries))
}

type Tokens<'a> = &'a [&'a str];

/// Parses the kernel that follows `.entry`, and returns it with the remaining tokens. A declaration
/// with no body gives `None`.
fn kernel(tokens: Tokens<'_>) -> Result<(Option<Entry>, Tokens<'_>), &'static str> {
    let (name, rest) = (tokens.split_first().filter(|(name, _)| lexer::is_word(name)))
        .ok_or("the kernel has no name")?;
    let (params, mut rest) = match rest {
        ["(", ..] => enclosed(rest, "(", ")").ok_or("the kernel's parameters have no `)`")?,
        _ => (&[][..], rest),
    };
    loop {
        rest = match rest {
            ["{", ..] => break,
            [";", after @ ..] => return Ok((None, after)),
            [string, ";", after @ ..] if string.starts_with('"') => after,
            [] | [".entry", ..] => return Err("the kernel has no body"),
            [_, after @ ..] => after,
        };
    }
    let (body, rest) = enclosed(rest, "{", "}").ok_or("the kernel's body has no `}`")?;
    let signature = signature::read(name, params, body)?;
    Ok((Some(Entry { name: (*name).into(), signature }), rest))
}

/// `tokens` starts with `open`. Returns the tokens inside that bracket, and those after its
/// `close`.
fn enclosed<'a>(tokens: Tokens<'a>, open: &str, close: &str) -> Option<(Tokens<'a>, Tokens<'a>)> {
    let mut depth = 0;
    let end = tokens.iter().position(|&token| {
        depth += i32::from(token == open) - i32::from(token == close);
        depth == 0
    })?;
    Some((tokens.get(1..end)?, &tokens[end + 1..]))
}

/// An error at the line of `place`, which must be a slice of `text`.
fn syntax_error(text: &str, place: &str, why: &str) -> Error {
    let line = text[..lexer::offset(text, place)].matches('\n').count() + 1;
    error!(Compile, "<source>:{line}: error: {why}")
}
