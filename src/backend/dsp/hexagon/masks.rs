//! Turns each vector of conditions into a vector of 32-bit integers, each 0 or -1.
//!
//! LLVM's Hexagon back end crashes on constants, phis, loads and stores of such vectors, and older
//! versions cast them to the wrong integer. After this pass, a vector of conditions lives only from
//! a comparison to the next instruction. It runs after the optimiser, which would undo it.

use crate::compile::passes::text::{self, Line, constant, lanes, opaque_copy, typed_value};

pub fn widen(ir: &str) -> String {
    text::rewrite(ir, "mask", |line, text, name| {
        let mut writer = Writer { name, code: Vec::new() };
        writer.instruction(line, text.split(", !").next()?)?;
        Some(writer.code.join("\n"))
    })
}

/// The number of lanes, if `kind` is a vector of conditions.
fn mask_lanes(kind: &str) -> Option<usize> {
    lanes(kind).filter(|&(_, lane)| lane == "i1").map(|(count, _)| count)
}

/// `text` with its vectors of conditions, and their constant elements, as integers.
fn retyped(text: &str) -> String {
    let text = text.replace(" x i1>", " x i32>").replace("i1 true", "i32 -1");
    ["i1 false", "i1 poison", "i1 undef"].iter().fold(text, |text, old| text.replace(old, "i32 0"))
}

/// The bits of a lane of type `lane`, where a pointer counts as a word.
fn bits_of(lane: &str) -> u32 {
    match lane {
        "half" => 16,
        "double" => 64,
        _ => lane.strip_prefix('i').and_then(|bits| bits.parse().ok()).unwrap_or(32),
    }
}

fn list(count: usize, item: impl Fn(usize) -> i32) -> String {
    format!("<{}>", Vec::from_iter((0..count).map(|at| format!("i32 {}", item(at)))).join(", "))
}

/// Collects the replacement of one instruction.
struct Writer<'a> {
    name: &'a str,
    code: Vec<String>,
}

impl Writer<'_> {
    fn value(&mut self, definition: String) -> String {
        let name = format!("{}.{}", self.name, self.code.len());
        self.code.push(format!("  {name} = {definition}"));
        name
    }

    /// Sign-extends or truncates each lane.
    fn resize(&mut self, value: &str, count: usize, from: u32, to: u32) -> String {
        let cast = ["trunc", "bitcast", "sext"][(to.cmp(&from) as i8 + 1) as usize];
        self.value(format!("{cast} <{count} x i{from}> {value} to <{count} x i{to}>"))
    }

    /// The integers for the conditions that `definition` computes from lanes of `bits` bits. They
    /// are hidden from instruction selection, which would turn them back into conditions.
    fn produce(&mut self, definition: String, count: usize, bits: u32) -> (String, String) {
        let (conditions, bits) = (self.value(definition), bits.clamp(8, 32));
        let (integers, hidden) =
            (self.resize(&conditions, count, 1, bits), format!("{}.", self.name));
        self.code.push(opaque_copy(&hidden, &format!("<{count} x i{bits}>"), &integers));
        (format!("<{count} x i32>"), self.resize(&hidden, count, bits, 32))
    }

    /// The conditions of `mask`, for use with lanes of `bits` bits.
    fn consume(&mut self, mask: &str, count: usize, bits: u32) -> String {
        let bits = bits.clamp(8, 32);
        let integers = self.resize(&retyped(mask), count, 32, bits);
        self.value(format!("icmp ne <{count} x i{bits}> {integers}, zeroinitializer"))
    }

    /// An integer with a bit for each lane of `mask`.
    fn pack(&mut self, mask: &str, count: usize) -> String {
        let (words, span) = (format!("<{count} x i32>"), count.min(32));
        let bits = list(count, |at| 1 << (at % 32));
        let mut all = self.value(format!("and {words} {}, {bits}", retyped(mask)));
        for step in (0..span.next_power_of_two().ilog2()).rev().map(|power| 1 << power) {
            let sources =
                list(count, |at| ((at / span * span + (at + step) % span) % count) as i32);
            let turned = self
                .value(format!("shufflevector {words} {all}, {words} undef, {words} {sources}"));
            all = self.value(format!("or {words} {all}, {turned}"));
        }
        (0..count).step_by(32).fold("0".into(), |packed, first| {
            let word = self.value(format!("extractelement {words} {all}, i32 {first}"));
            let cast = ["trunc", "bitcast", "zext"][(count.cmp(&32) as i8 + 1) as usize];
            let word = self.value(format!("{cast} i32 {word} to i{count}"));
            let word = self.value(format!("shl i{count} {word}, {first}"));
            self.value(format!("or i{count} {packed}, {word}"))
        })
    }

    /// The mask that has a lane for each bit of `packed`.
    fn unpack(&mut self, packed: &str, count: usize) -> (String, String) {
        let (words, length) = (format!("<{count} x i32>"), count.div_ceil(32));
        let (cast, bits) = (if count.is_multiple_of(32) { "bitcast" } else { "zext" }, 32 * length);
        let padded = self.value(format!("{cast} i{count} {packed} to i{bits}"));
        let short = format!("<{length} x i32>");
        let parts = self.value(format!("bitcast i{bits} {padded} to {short}"));
        let sources = list(count, |at| at as i32 / 32);
        let spread =
            self.value(format!("shufflevector {short} {parts}, {short} undef, {words} {sources}"));
        let counts = list(count, |at| 31 - at as i32 % 32);
        let signs = self.value(format!("shl {words} {spread}, {counts}"));
        (words.clone(), self.value(format!("ashr {words} {signs}, {}", constant(&words, 31))))
    }

    /// Writes the replacement, or returns `None` if the instruction stays.
    fn instruction(&mut self, line: &Line<'_>, text: &str) -> Option<()> {
        let (opcode, rest) = (line.opcode, line.rest.split(", !").next()?);
        let is_comparison = matches!(opcode, "icmp" | "fcmp");
        if !rest.contains(" x i1>") && !is_comparison {
            return None;
        }
        let (operands, cast) = (text::split(rest, ','), rest.rsplit_once(" to "));
        let first = typed_value(cast.map_or(*operands.first()?, |(operand, _)| operand));
        let (kind, value) = first.unwrap_or_default();
        let (target, whole) = (cast.map_or("", |(_, target)| target), format!("{opcode} {rest}"));
        let (kind, result) = match (opcode, mask_lanes(kind), mask_lanes(target)) {
            _ if is_comparison => {
                let (count, lane) = lanes(kind)?;
                self.produce(retyped(&whole), count, bits_of(lane))
            }
            ("load", Some(count), _) => {
                let packed = self.value(whole.replacen(kind, &format!("i{count}"), 1));
                self.unpack(&packed, count)
            }
            ("store", Some(count), _) => {
                let packed = self.pack(&value, count);
                self.code.push(format!("  store i{count} {packed}, {}", operands[1..].join(", ")));
                return Some(());
            }
            ("bitcast", Some(count), _) => {
                let packed = self.pack(&value, count);
                (target.into(), self.value(format!("bitcast i{count} {packed} to {target}")))
            }
            ("bitcast", _, Some(count)) => {
                let packed = self.value(format!("bitcast {kind} {value} to i{count}"));
                self.unpack(&packed, count)
            }
            ("trunc", _, Some(count)) => {
                let low = self.value(format!("and {kind} {value}, {}", constant(kind, 1)));
                let test = format!("icmp ne {kind} {low}, zeroinitializer");
                self.produce(test, count, bits_of(text::lane_type(kind)))
            }
            ("sext" | "zext", Some(count), _) => {
                let all = self.resize(&value, count, 32, bits_of(text::lane_type(target)));
                let kept = constant(target, if opcode == "zext" { 1 } else { -1 });
                (target.into(), self.value(format!("and {target} {all}, {kept}")))
            }
            ("select", Some(count), _) => {
                let chosen = retyped(&operands[1..].join(", "));
                let kind = text::split(&chosen, ' ').first()?.to_string();
                let conditions = self.consume(&value, count, bits_of(text::lane_type(&kind)));
                (kind, self.value(format!("select <{count} x i1> {conditions}, {chosen}")))
            }
            ("extractelement", Some(_), _) => {
                let word = self.value(retyped(&whole));
                ("i1".into(), self.value(format!("trunc i32 {word} to i1")))
            }
            ("insertelement", Some(count), _) => {
                let word = self.value(format!("sext {} to i32", operands.get(1)?));
                let (into, at) = (retyped(operands[0]), operands.get(2)?);
                let result = self.value(format!("insertelement {into}, i32 {word}, {at}"));
                (format!("<{count} x i32>"), result)
            }
            // A pair from an intrinsic such as `uadd.with.overflow` keeps its type.
            ("extractvalue", ..) if rest.ends_with(" 1") => {
                let member = rest.split_once(" }")?.0.rsplit_once(", ")?.1;
                self.produce(whole, mask_lanes(member)?, 32)
            }
            _ if rest.contains(" x i1> }") && opcode != "insertvalue" => return None,
            ("and" | "or" | "xor" | "phi" | "freeze" | "shufflevector" | "select", ..) => {
                self.code.push(retyped(text));
                return Some(());
            }
            _ => return self.other(line, whole, mask_lanes(kind).filter(|_| opcode == "call")),
        };
        self.code.push(format!("  {} = bitcast {kind} {result} to {kind}", line.result));
        Some(())
    }

    /// Gives conditions to an instruction that needs them. `result` is the number of conditions
    /// that it returns, if it does.
    fn other(&mut self, line: &Line<'_>, mut whole: String, result: Option<usize>) -> Option<()> {
        for range in Vec::from_iter(text::local_names(&whole)).into_iter().rev() {
            let before = whole[..range.start].trim_end().trim_end_matches(" noundef");
            if let Some(count) = before.rfind('<').and_then(|start| mask_lanes(&before[start..])) {
                let conditions = self.consume(&whole[range.clone()], count, 32);
                whole.replace_range(range, &conditions);
            }
        }
        if let Some(count) = result {
            let (kind, integers) = self.produce(whole, count, 32);
            whole = format!("bitcast {kind} {integers} to {kind}");
        }
        let equals = if line.result.is_empty() { "" } else { " = " };
        self.code.push(format!("  {}{equals}{whole}", line.result));
        Some(())
    }
}
