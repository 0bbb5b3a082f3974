//! Works around LLVM back ends that miscompile rotations and funnel shifts by a variable count.
//!
//! In IR the count is taken modulo the width, so the optimiser drops the source's own mask. The
//! Hexagon back end, and older versions of the NVPTX back end, then use the count unreduced.

use super::text::{self, Line, constant, lane_type, opaque_copy, typed_value};

/// A call of `llvm.fshl` or `llvm.fshr` whose count is not a constant.
pub struct Rotation<'a> {
    result: &'a str,
    function: &'a str,
    kind: &'a str,
    bits: i64,
    upper: String,
    lower: String,
    count: String,
}

impl<'a> Rotation<'a> {
    pub fn parse(line: &Line<'a>) -> Option<Self> {
        let (function, arguments) = line.call().filter(|call| call.0.starts_with("@llvm.fsh"))?;
        let [upper, lower, count] = arguments[..] else { return None };
        let ((kind, upper), (_, lower)) = (typed_value(upper)?, typed_value(lower)?);
        let (_, count) = typed_value(count).filter(|(_, count)| count.starts_with('%'))?;
        let bits = lane_type(kind).strip_prefix('i')?.parse::<u32>().ok()?.into();
        Some(Self { result: line.result, function, kind, bits, upper, lower, count })
    }

    /// IR that sets `name` to the count modulo the width, hidden from LLVM's optimisations.
    fn reduced_count(&self, name: &str) -> String {
        let Self { kind, count, .. } = self;
        format!("  {name}.reduced = urem {kind} {count}, {}\n", constant(kind, self.bits))
            + &opaque_copy(name, kind, &format!("{name}.reduced"))
    }

    /// The same call with its count reduced. New names start with `name`.
    fn reduced(&self, name: &str) -> String {
        let Self { result, function, kind, upper, lower, .. } = self;
        format!(
            "{}  {result} = call {kind} {function}({kind} {upper}, {kind} {lower}, {kind} {name})",
            self.reduced_count(name)
        )
    }

    /// IR that computes the same result with plain shifts. New names start with `name`.
    pub fn as_shifts(&self, name: &str) -> String {
        let Self { result, kind, upper, lower, .. } = self;
        let ((toward, main), (away, other)) = match self.function.starts_with("@llvm.fshl") {
            true => (("shl", upper), ("lshr", lower)),
            false => (("lshr", lower), ("shl", upper)),
        };
        let (one, last) = (constant(kind, 1), constant(kind, self.bits - 1));
        // Shift the second operand in two steps, because a shift by the full width is undefined.
        format!(
            "{}  {name}.rest = sub {kind} {last}, {name}.reduced
  {name}.main = {toward} {kind} {main}, {name}
  {name}.step = {away} {kind} {other}, {one}
  {name}.other = {away} {kind} {name}.step, {name}.rest
  {result} = or {kind} {name}.main, {name}.other",
            self.reduced_count(name)
        )
    }
}

/// Reduces the count of every rotation, for a target that has an instruction for 32 bits. Wider ones
/// become shifts, because the optimiser drops the reduction again, and older back ends need it.
pub fn reduce_counts(ir: &str) -> String {
    text::rewrite(ir, "count", |line, _, name| {
        let rotation = Rotation::parse(line)?;
        match rotation.bits {
            32 => Some(rotation.reduced(name)),
            64.. => Some(rotation.as_shifts(name)),
            _ => None,
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_constant_of_several_words_is_kept_whole() {
        let line = "  %3 = tail call <2 x i32> @llvm.fshl.v2i32(<2 x i32> splat (i32 1), \
                    <2 x i32> noundef %1, <2 x i32> %2)";
        let shifts = Rotation::parse(&Line::parse(line).unwrap()).unwrap().as_shifts("%r");
        assert!(shifts.contains("shl <2 x i32> splat (i32 1), %r\n"), "{shifts}");
        assert!(shifts.contains("lshr <2 x i32> %1, <i32 1, i32 1>"), "{shifts}");
    }
}
