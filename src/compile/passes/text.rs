//! Helpers that read and write the text of LLVM IR as clang prints it, with each instruction on one
//! indented line.
//!
//! A variable called `kind` holds the text of a type, such as `i32` or `<4 x float>`.

use std::ops::Range;

use crate::error::{Error, error};

/// The error for a piece of IR that cannot be parsed.
pub fn unexpected(text: &str) -> Error {
    error!(Compile, "this version of clang made IR that libtgrt does not understand: {text}")
}

/// The characters of `text` outside quotes, each with its position and its bracket depth.
pub fn structure(text: &str) -> impl Iterator<Item = (usize, char, i32)> {
    let (mut depth, mut is_quoted) = (0, false);
    text.char_indices().filter_map(move |(at, c)| {
        is_quoted ^= c == '"';
        if is_quoted || c == '"' {
            return None;
        }
        depth -= i32::from(matches!(c, ')' | ']' | '}' | '>'));
        let outer_depth = depth;
        depth += i32::from(matches!(c, '(' | '[' | '{' | '<'));
        Some((at, c, outer_depth))
    })
}

/// Splits `text` at each `separator` that is outside brackets and quotes.
pub fn split(text: &str, separator: char) -> Vec<&str> {
    let cuts = structure(text).filter(|&(_, c, depth)| c == separator && depth == 0);
    let mut start = 0;
    let parts = cuts
        .map(|(at, ..)| at)
        .chain([text.len()])
        .map(|end| text[std::mem::replace(&mut start, end + 1)..end].trim());
    parts.filter(|part| !part.is_empty()).collect()
}

/// Splits `text` into the parts before, inside and after its first pair of parentheses.
pub fn parenthesised(text: &str) -> Option<(&str, &str, &str)> {
    let mut edges = structure(text).filter(|&(_, c, depth)| matches!(c, '(' | ')') && depth == 0);
    let (open, close) = (edges.next()?.0, edges.next()?.0);
    Some((&text[..open], &text[open + 1..close], &text[close + 1..]))
}

/// Removes the quotes of a name or a string, and decodes its escapes.
pub fn unquoted(text: &str) -> String {
    let mut parts = text.trim_matches('"').split('\\');
    let mut bytes = Vec::from(parts.next().unwrap_or_default());
    for part in parts {
        let escaped = part
            .split_at_checked(2)
            .and_then(|(hex, rest)| Some((u8::from_str_radix(hex, 16).ok()?, rest)));
        let (byte, rest) = escaped.unwrap_or((b'\\', part));
        bytes.extend([byte].iter().chain(rest.as_bytes()));
    }
    String::from_utf8_lossy(&bytes).into()
}

/// The lane count and lane type of a vector type such as `<4 x float>`.
pub fn lanes(kind: &str) -> Option<(usize, &str)> {
    let (count, lane) = kind.strip_prefix('<')?.strip_suffix('>')?.split_once(" x ")?;
    Some((count.parse::<u16>().ok()?.into(), lane))
}

/// `kind` itself if it is a scalar, or else the type of its lanes.
pub fn lane_type(kind: &str) -> &str {
    lanes(kind).map_or(kind, |(_, lane)| lane)
}

/// The type with as many lanes as `kind`, each of type `lane`.
pub fn with_lanes(kind: &str, lane: &str) -> String {
    lanes(kind).map_or(lane.into(), |(count, _)| format!("<{count} x {lane}>"))
}

/// The integer constant of type `kind` that has `value` in every lane.
pub fn constant(kind: &str, value: i64) -> String {
    match lanes(kind) {
        Some((count, lane)) => format!("<{}>", vec![format!("{lane} {value}"); count].join(", ")),
        None => value.to_string(),
    }
}

/// The position of each local name in `text`, such as `%12` or `%sum.i`. Named types match too.
pub fn local_names(text: &str) -> impl Iterator<Item = Range<usize>> {
    names(text, '%')
}

/// The position of each name in `text` that starts with `sigil`.
pub fn names(text: &str, sigil: char) -> impl Iterator<Item = Range<usize>> {
    structure(text).filter(move |&(_, c, _)| c == sigil).map(|(at, ..)| {
        let rest = &text[at + 1..];
        let is_end = |c: char| !c.is_ascii_alphanumeric() && !"-$._".contains(c);
        let length = match rest.strip_prefix('"') {
            Some(quoted) => quoted.find('"').map(|end| end + 2),
            None => rest.find(is_end),
        };
        at..at + 1 + length.unwrap_or(rest.len())
    })
}

/// The number after `align` in a parameter, a variable or an instruction.
pub fn stated_alignment(text: &str) -> Option<u64> {
    let digits = text.rsplit_once("align ")?.1.split([' ', ',']).next()?;
    digits.parse().ok().filter(|&bytes| bytes <= 1 << 32)
}

/// The type and the value of an operand such as `nsw <2 x i32> noundef splat (i32 1)`, whose type
/// is a number or a vector.
pub fn typed_value(operand: &str) -> Option<(&str, String)> {
    let is_type = |word: &str| {
        word.starts_with('<')
            || word.strip_prefix('i').is_some_and(|bits| bits.parse::<u32>().is_ok())
            || matches!(word, "half" | "bfloat" | "float" | "double")
    };
    let is_attribute = |word: &&str| *word == "noundef" || word.starts_with("range(");
    let mut words = split(operand, ' ').into_iter().skip_while(|word| !is_type(word));
    Some((words.next()?, words.skip_while(is_attribute).collect::<Vec<_>>().join(" ")))
}

/// One instruction.
pub struct Line<'a> {
    /// The name of the result, with its `%`; empty if the instruction has no result.
    pub result: &'a str,
    pub opcode: &'a str,
    /// All that follows the opcode.
    pub rest: &'a str,
}

impl<'a> Line<'a> {
    pub fn parse(line: &'a str) -> Option<Self> {
        let text = line.strip_prefix("  ")?;
        let assignment = text.split_once(" = ").filter(|_| text.starts_with('%'));
        let (result, text) = assignment.unwrap_or(("", text));
        let prefixes = ["tail ", "notail ", "musttail "];
        let text = prefixes.iter().find_map(|prefix| text.strip_prefix(prefix)).unwrap_or(text);
        let (opcode, rest) = text.split_once(' ').unwrap_or((text, ""));
        Some(Self { result, opcode, rest })
    }

    pub fn operands(&self) -> Vec<&'a str> {
        split(self.rest, ',')
    }

    /// The type and the two operands of an instruction such as `add`, `shl` or `fcmp`.
    pub fn binary(&self) -> Option<(&'a str, String, &'a str)> {
        let [first, second, ..] = self.operands()[..] else { return None };
        typed_value(first).map(|(kind, first)| (kind, first, second))
    }

    /// The callee and the arguments of a call. The callee starts with `@` if it is a function, `%`
    /// if it is a pointer, and `"` if it is assembly.
    pub fn call(&self) -> Option<(&'a str, Vec<&'a str>)> {
        let words = if self.opcode == "call" { split(self.rest, ' ') } else { Vec::new() };
        let mut candidates = words.into_iter().filter(|word| word.starts_with(['@', '%', '"']));
        let (callee, arguments, _) = candidates.find_map(parenthesised)?;
        Some((callee, split(arguments, ',')))
    }
}

/// The definition of a function.
pub struct Function<'a> {
    /// The function's symbol, with its `@` and any quotes.
    pub symbol: &'a str,
    pub parameters: Vec<&'a str>,
    pub body: Vec<&'a str>,
}

impl<'a> Function<'a> {
    /// Parses a `define` line. The body is left empty.
    pub fn start(line: &'a str) -> Option<Self> {
        let head = line.strip_prefix("define ")?;
        let (symbol, list, _) = parenthesised(&head[head.find('@')?..])?;
        Some(Self { symbol, parameters: split(list, ','), body: Vec::new() })
    }

    /// The function's name in the object file.
    pub fn name(&self) -> String {
        unquoted(&self.symbol[1..]).trim_start_matches('\u{1}').into()
    }

    pub fn instructions(&self) -> impl Iterator<Item = Line<'a>> {
        self.body.iter().copied().filter_map(Line::parse)
    }
}

pub fn functions(text: &str) -> Vec<Function<'_>> {
    let (mut all, mut lines) = (Vec::new(), text.lines());
    while let Some(function) = lines.find_map(Function::start) {
        let body = lines.by_ref().take_while(|&line| line != "}").collect();
        all.push(Function { body, ..function });
    }
    all
}

/// Calls `replace` on each instruction of `text`, and substitutes the lines that it returns, if
/// any. `replace` receives the parsed instruction, its text, and a unique prefix for new value
/// names that is made from `tag`.
pub fn rewrite(
    text: &str,
    tag: &str,
    mut replace: impl FnMut(&Line<'_>, &str, &str) -> Option<String>,
) -> String {
    let mut result = String::with_capacity(text.len());
    for (number, line) in text.lines().enumerate() {
        let replaced = Line::parse(line)
            .and_then(|instruction| replace(&instruction, line, &format!("%{tag}{number}")));
        result.extend([replaced.as_deref().unwrap_or(line), "\n"]);
    }
    result
}

/// IR that copies `value` to `name` through empty inline assembly, so that LLVM cannot tell that
/// the two are equal. `kind` is an integer type or a vector of integers.
pub fn opaque_copy(name: &str, kind: &str, value: &str) -> String {
    let through_assembly = |name: &str, value: &str| {
        format!("  {name} = call i32 asm \"\", \"=r,0\"(i32 {value}) nounwind readnone\n")
    };
    // Only `i32` has a register constraint on every target. Other types are XORed with a zero that
    // went through the assembly.
    let lane = lane_type(kind);
    let cast = match lane.get(1..).and_then(|bits| bits.parse().ok()).unwrap_or(32) {
        _ if kind == "i32" => return through_assembly(name, value),
        0..32 => "trunc",
        32 => "bitcast",
        _ => "zext",
    };
    let zero = match lanes(kind) {
        None => format!("{name}.zero = {cast} i32 {name}.word to {kind}"),
        Some((count, _)) => format!(
            "{name}.lane = {cast} i32 {name}.word to {lane}
  {name}.first = insertelement {kind} undef, {lane} {name}.lane, i32 0
  {name}.zero = shufflevector {kind} {name}.first, {kind} undef, <{count} x i32> zeroinitializer"
        ),
    };
    let word = through_assembly(&format!("{name}.word"), "0");
    format!("{word}  {zero}\n  {name} = xor {kind} {value}, {name}.zero\n")
}
