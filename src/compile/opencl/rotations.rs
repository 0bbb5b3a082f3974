//! Rotations by a variable, which two of LLVM's back ends get wrong.
//!
//! IR takes the count modulo the width, so LLVM drops the source's own mask. Older versions of its
//! back end for NVIDIA then use the count as it is, and Hexagon's is wrong for some counts.

use super::ir::{hidden, lanes, parenthesised, split};

/// A call of `llvm.fshl` or `llvm.fshr` whose count is not a constant.
pub struct Rotation<'a> {
    result: &'a str,
    function: &'a str,
    kind: &'a str,
    bits: u32,
    upper: String,
    lower: String,
    count: String,
}

impl<'a> Rotation<'a> {
    pub fn parse(line: &'a str) -> Option<Self> {
        let (result, text) = line.split_once(" = ").filter(|_| line.starts_with("  %"))?;
        let (function, arguments, _) = parenthesised(text.split_once("@llvm.fsh")?.1)?;
        // A value may be several words, as in `splat (i32 1)`.
        let words = |argument| {
            let is_attribute = |word: &&str| *word == "noundef" || word.starts_with("range(");
            let mut words = split(argument, ' ').into_iter();
            Some((words.next()?, words.skip_while(is_attribute).collect::<Vec<_>>().join(" ")))
        };
        let [upper, lower, count] = split(arguments, ',')[..] else { return None };
        let ((kind, upper), (_, lower), (_, count)) = (words(upper)?, words(lower)?, words(count)?);
        let bits = lanes(kind).map_or(kind, |(_, lane)| lane).strip_prefix('i')?.parse().ok()?;
        (matches!(bits, 8 | 16 | 32 | 64) && count.starts_with('%')).then_some(Self {
            result,
            function,
            kind,
            bits,
            upper,
            lower,
            count,
        })
    }

    /// Lines that set `name` to the mask, and `name.count` to the masked count. The mask's value
    /// is hidden, or it would be dropped again.
    fn mask(&self, name: &str) -> String {
        let Self { kind, bits, ref count, .. } = *self;
        let cast = match bits {
            32 => "bitcast",
            64 => "zext",
            _ => "trunc",
        };
        let spread = match lanes(kind) {
            None => format!("  {name} = {cast} i32 {name}.word to {kind}"),
            Some((width, lane)) => format!(
                "  {name}.lane = {cast} i32 {name}.word to {lane}\n  \
                 {name}.first = insertelement {kind} poison, {lane} {name}.lane, i32 0\n  \
                 {name} = shufflevector {kind} {name}.first, {kind} poison, <{width} x i32> zeroinitializer"
            ),
        };
        let word = hidden(&format!("{name}.word"), bits - 1);
        format!("{word}{spread}\n  {name}.count = and {kind} {count}, {name}\n")
    }

    /// The same call with its count masked. New names start with `name`.
    fn masked(&self, name: &str) -> String {
        let Self { result, function, kind, upper, lower, .. } = self;
        format!(
            "{}{result} = call {kind} @llvm.fsh{function}({kind} {upper}, {kind} {lower}, {kind} {name}.count)",
            self.mask(name)
        )
    }

    /// Plain shifts with the same result.
    pub fn as_shifts(&self, name: &str) -> String {
        let Self { result, kind, upper, lower, .. } = self;
        let ((toward, main), (away, other)) = match self.function.starts_with('l') {
            true => (("shl", upper), ("lshr", lower)),
            false => (("lshr", lower), ("shl", upper)),
        };
        // The other word moves in two steps, since a shift by the whole width is undefined.
        format!(
            "{}  {name}.rest = xor {kind} {name}.count, {name}\n  \
             {name}.negated = sub {kind} zeroinitializer, {name}\n  \
             {name}.one = and {kind} {name}, {name}.negated\n  \
             {name}.main = {toward} {kind} {main}, {name}.count\n  \
             {name}.step = {away} {kind} {other}, {name}.one\n  \
             {name}.other = {away} {kind} {name}.step, {name}.rest\n\
             {result} = or {kind} {name}.main, {name}.other",
            self.mask(name)
        )
    }
}

/// For NVIDIA, whose instructions rotate 32 and 64 bits.
pub fn mask_counts(ir: &str) -> String {
    let line = |(number, line)| match Rotation::parse(line).filter(|it| it.bits >= 32) {
        Some(rotation) => rotation.masked(&format!("%mask{number}")) + "\n",
        None => format!("{line}\n"),
    };
    ir.lines().enumerate().map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_constant_of_several_words_is_kept_whole() {
        let line = "  %3 = tail call <2 x i32> @llvm.fshl.v2i32(<2 x i32> splat (i32 1), \
                    <2 x i32> noundef %1, <2 x i32> %2)";
        let shifts = Rotation::parse(line).unwrap().as_shifts("%r");
        assert!(shifts.contains("shl <2 x i32> splat (i32 1), %r.count"), "{shifts}");
        assert!(shifts.contains("lshr <2 x i32> %1, %r.one"), "{shifts}");
    }
}
