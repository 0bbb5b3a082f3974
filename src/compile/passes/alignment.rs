//! Finds the alignment that each function's code assumes of its pointer parameters.
//!
//! A parameter's declared type does not show this when the body casts it, say from `char *` to a
//! pointer to vectors. So the analysis traces the address of every access back, through arithmetic,
//! calls and memory, to the parameters that it may come from. It ignores control flow, and
//! therefore may overestimate the alignment.
//!
//! Code that tests the low bits of an address, such as a loop that runs up to the first aligned
//! element, is assumed to handle any misalignment below the one that it tests for.

use std::collections::{HashMap, HashSet};

use super::text::{self, Function, Line, split, stated_alignment};
use crate::compile::{Entry, ParamKind, Signature};

/// Hexagon's vector (HVX) instructions round an address down to a multiple of this.
const HVX_ALIGNMENT: u64 = 128;

/// An IR value: the index of its function, and its name in that function.
type Value<'a> = (usize, &'a str);
/// One node that stands for every pointer stored in memory or passed in an indirect call.
const MEMORY: Value<'static> = (usize::MAX, "");
/// [`MEMORY`] merges unrelated pointers, so only alignments above this (those of vectors) are
/// traced through it. Missing a scalar's alignment is less harmful: a misaligned scalar access
/// faults, while a misaligned HVX access silently uses the wrong bytes.
const WIDEST_SCALAR: u64 = 8;
/// The name of a function's result.
const RESULT: &str = "ret";

/// The data-flow graph of addresses, over the whole module.
#[derive(Default)]
struct Flow<'a> {
    /// The values that each address may be computed from.
    sources: HashMap<Value<'a>, Vec<Value<'a>>>,
    /// For each integer, the values from which it takes its low bits.
    bit_sources: HashMap<Value<'a>, Vec<Value<'a>>>,
    /// Each integer that is cast from a pointer, and that pointer.
    casts: Vec<(Value<'a>, Value<'a>)>,
    /// Each pointer that an access assumes to be aligned, with that alignment.
    assumptions: Vec<(u64, Value<'a>)>,
    /// Each integer whose low bits the code tests, with the alignment that it tests for.
    bit_tests: Vec<(u64, Value<'a>)>,
}

/// Raises the recorded alignment of each buffer parameter in `entries` to what `ir` assumes of it.
/// An assumption below `min` is ignored, and the result is capped at `max`.
pub fn require(entries: &mut [Entry], ir: &str, min: u64, max: u64) {
    let assumed = of_parameters(ir);
    for entry in entries {
        let (Signature::Known(params), Some(assumed)) =
            (&mut entry.signature, assumed.get(&entry.name))
        else {
            continue;
        };
        // A struct may become several IR parameters. The lists then cannot be matched up, so every
        // buffer gets the largest alignment.
        let fallback = assumed.iter().max().filter(|_| assumed.len() != params.len());
        for (index, param) in params.iter_mut().enumerate() {
            let alignment = fallback.or(assumed.get(index)).copied().unwrap_or(1);
            if param.kind == ParamKind::Buffer && alignment >= min {
                param.alignment = param.alignment.max(alignment.min(max) as u32);
            }
        }
    }
}

/// For each function, by name, the alignment that it assumes of each parameter.
fn of_parameters(ir: &str) -> HashMap<String, Vec<u64>> {
    let (functions, mut flow) = (text::functions(ir), Flow::default());
    let indices: HashMap<_, _> =
        functions.iter().map(|function| function.symbol).zip(0..).collect();
    for (index, function) in functions.iter().enumerate() {
        let variables = simple_variables(function);
        let (flow, functions, indices) = (&mut flow, &functions[..], &indices);
        let mut builder = FlowBuilder { flow, functions, indices, index, variables };
        function.parameters.iter().for_each(|parameter| builder.attribute(parameter));
        function.instructions().for_each(|line| builder.instruction(&line));
    }
    let indirect_callees = address_taken(ir);
    for (index, function) in functions.iter().enumerate() {
        if indirect_callees.contains(function.symbol) {
            let parameters = function.parameters.iter().map(|text| (index, value_of(text)));
            parameters.for_each(|value| flow.sources.entry(value).or_default().push(MEMORY));
            flow.sources.entry(MEMORY).or_default().push((index, RESULT));
        }
    }
    let assumed = propagate(flow.assumptions, &flow.sources, WIDEST_SCALAR);
    let tested = propagate(flow.bit_tests, &flow.bit_sources, u64::MAX);
    let tested =
        flow.casts.iter().filter_map(|(cast, pointer)| Some((*tested.get(cast)?, *pointer)));
    let tested = propagate(tested.collect(), &flow.sources, u64::MAX);
    let of_function = |(index, function): (usize, &Function<'_>)| {
        let alignments = function.parameters.iter().map(|parameter| {
            let value = (index, value_of(parameter));
            let is_tested =
                |assumed: &u64| tested.get(&value).is_some_and(|tested| tested >= assumed);
            let assumed =
                assumed.get(&value).filter(|bytes| is_pointer(parameter) && !is_tested(bytes));
            assumed.copied().unwrap_or(1)
        });
        (function.name(), alignments.collect())
    };
    functions.iter().enumerate().map(of_function).collect()
}

/// Propagates each seed's number backwards along `sources`, and returns the largest number that
/// reaches each value. Only numbers above `memory_threshold` pass through [`MEMORY`].
fn propagate<'a>(
    mut seeds: Vec<(u64, Value<'a>)>,
    sources: &HashMap<Value<'a>, Vec<Value<'a>>>,
    memory_threshold: u64,
) -> HashMap<Value<'a>, u64> {
    let mut largest = HashMap::new();
    seeds.sort_unstable();
    while let Some((number, value)) = seeds.pop() {
        let passes = value != MEMORY || number > memory_threshold;
        if passes && largest.get(&value).is_none_or(|&known| known < number) {
            largest.insert(value, number);
            seeds.extend(sources.get(&value).into_iter().flatten().map(|&source| (number, source)));
        }
    }
    largest
}

/// The last word of an operand or a parameter.
fn value_of(operand: &str) -> &str {
    operand.rsplit(' ').next().unwrap_or(operand)
}

/// Whether the type in `operand` is, or has, a pointer. Before version 15 clang writes `i8*`.
fn is_pointer(operand: &str) -> bool {
    operand.contains('*') || operand.split([' ', '>', ',', ']']).any(|word| word == "ptr")
}

/// The symbols that `ir` names other than to call or define them.
fn address_taken(ir: &str) -> HashSet<&str> {
    let mentions = ir.match_indices('@').map(|(at, _)| &ir[at..]);
    let ends = mentions
        .filter_map(|rest| Some(rest.split_at(rest.find([' ', ',', '(', ')', ']', '\n'])?)));
    ends.filter(|(_, after)| !after.starts_with('(')).map(|(symbol, _)| symbol).collect()
}

/// The stack variables that are only loaded and stored whole, as most are in unoptimised code. Each
/// gets a node of its own instead of [`MEMORY`].
fn simple_variables<'a>(function: &Function<'a>) -> HashSet<&'a str> {
    let declared = function.instructions().filter(|line| line.opcode == "alloca");
    let mut variables: HashSet<_> = declared.map(|line| line.result).collect();
    for line in function.instructions() {
        let other_uses = match line.opcode {
            _ if variables.is_empty() => break,
            // A debug record is indented further, and so has no opcode.
            "load" | "" => "",
            "store" => line.operands().first().copied().unwrap_or_default(),
            _ if line.rest.contains("@llvm.dbg.") || line.rest.contains("@llvm.lifetime.") => "",
            _ => line.rest,
        };
        text::local_names(other_uses).for_each(|at| _ = variables.remove(&other_uses[at]));
    }
    variables
}

/// Adds one function's instructions to the [`Flow`].
struct FlowBuilder<'a, 'b> {
    flow: &'b mut Flow<'a>,
    functions: &'b [Function<'a>],
    indices: &'b HashMap<&'a str, usize>,
    index: usize,
    variables: HashSet<&'a str>,
}

impl<'a> FlowBuilder<'a, '_> {
    fn value(&self, operand: &'a str) -> Value<'a> {
        (self.index, value_of(operand))
    }

    fn link(&mut self, to: Value<'a>, from: Value<'a>) {
        self.flow.sources.entry(to).or_default().push(from);
    }

    fn assume(&mut self, pointer: &'a str, alignment: Option<u64>) {
        let value = self.value(pointer);
        self.flow.assumptions.extend(alignment.filter(|n| n.is_power_of_two()).map(|n| (n, value)));
    }

    /// Records an `align` attribute on a parameter or an argument.
    fn attribute(&mut self, operand: &'a str) {
        self.assume(operand, stated_alignment(operand));
    }

    /// The node for the values that are stored at `address`.
    fn contents(&self, address: &'a str) -> Value<'a> {
        let name = value_of(address);
        // Name the variable's contents by dropping the `%`, which cannot clash with any IR value.
        if self.variables.contains(&name) { (self.index, &name[1..]) } else { MEMORY }
    }

    fn instruction(&mut self, line: &Line<'a>) {
        let (result, operands) = ((self.index, line.result), line.operands());
        match (line.opcode, &operands[..]) {
            ("load" | "store", &[content, address, ..]) => {
                // An atomic access has its ordering after the address.
                let address = split(address, ' ').into_iter().rfind(|word| word.starts_with('%'));
                let address = address.unwrap_or("a constant");
                self.assume(address, stated_alignment(line.rest));
                match (line.opcode, self.contents(address)) {
                    (_, MEMORY) if !is_pointer(content) => {}
                    ("load", contents) => self.link(result, contents),
                    (_, contents) => self.link(contents, self.value(content)),
                }
            }
            ("atomicrmw" | "cmpxchg", &[address, ..]) => {
                self.assume(address, stated_alignment(line.rest));
            }
            ("getelementptr", &[_, base, ..]) => self.link(result, self.value(base)),
            ("ret", &[value, ..]) => self.link((self.index, RESULT), self.value(value)),
            ("call", _) => self.call(line),
            ("and", &[value, mask, ..]) => {
                // Both `address & 127` and `address & -128` test for an alignment of 128.
                let mask =
                    mask.parse::<i64>().map_or(0, |mask| if mask < 0 { !mask } else { mask });
                if mask > 0 {
                    self.flow
                        .bit_tests
                        .push(((mask as u64 + 1).next_power_of_two(), self.value(value)));
                }
            }
            ("urem" | "srem", &[value, divisor, ..]) => {
                let divisor = divisor.parse().ok().filter(|n: &u64| n.is_power_of_two());
                self.flow.bit_tests.extend(divisor.map(|n| (n, (self.index, value_of(value)))));
            }
            ("sub", &[first, second, ..]) if value_of(first) == "0" => {
                self.flow.bit_sources.insert(result, vec![(self.index, second)]);
            }
            ("sub", &[first, ..]) => self.link(result, self.value(first)),
            (
                "ptrtoint" | "inttoptr" | "bitcast" | "addrspacecast" | "trunc" | "zext" | "add"
                | "or" | "phi" | "select" | "freeze" | "insertelement" | "extractelement"
                | "shufflevector" | "insertvalue" | "extractvalue",
                _,
            ) => self.combination(line),
            _ => {}
        }
    }

    /// Handles an instruction whose result may derive from any of its operands.
    fn combination(&mut self, line: &Line<'a>) {
        let result = (self.index, line.result);
        let sources = text::local_names(line.rest).map(|at| (self.index, &line.rest[at]));
        let sources: Vec<_> = sources.collect();
        match (line.opcode, &sources[..]) {
            ("ptrtoint", &[pointer]) => self.flow.casts.push((result, pointer)),
            ("trunc" | "zext" | "or", _) | ("add", [_]) => {
                self.flow.bit_sources.insert(result, sources.clone());
            }
            _ => {}
        }
        self.flow.sources.insert(result, sources);
    }

    fn call(&mut self, line: &Line<'a>) {
        let Some((callee, arguments)) = line.call() else { return };
        let result = (self.index, line.result);
        arguments.iter().for_each(|argument| self.attribute(argument));
        let pointers = arguments.iter().copied().filter(|argument| is_pointer(argument));
        if let Some(&index) = self.indices.get(callee) {
            for (&parameter, &argument) in self.functions[index].parameters.iter().zip(&arguments) {
                self.link((index, value_of(parameter)), self.value(argument));
            }
            self.link(result, (index, RESULT));
        } else if callee.starts_with('%') {
            pointers.for_each(|pointer| self.link(MEMORY, self.value(pointer)));
            self.link(result, MEMORY);
        } else if callee.starts_with("@llvm.hexagon.V6.") || line.rest.contains("vmem(") {
            pointers.for_each(|pointer| self.assume(pointer, Some(HVX_ALIGNMENT)));
            // These intrinsics take the address in order to shift or mask the aligned vectors
            // around it, so the code handles misalignment.
            if callee.contains("align") || callee.contains("pred.scalar2") {
                let address = arguments.last().map(|&last| (HVX_ALIGNMENT, self.value(last)));
                self.flow.bit_tests.extend(address);
            }
        } else if callee.starts_with("@llvm.masked.") {
            // Before version 22 the alignment is the argument after the pointer.
            for pair in arguments.windows(2).filter(|pair| is_pointer(pair[0])) {
                self.assume(pair[0], value_of(pair[1]).parse().ok());
            }
        } else if let Some((_, bundle)) = line.rest.split_once("[ \"align\"")
            && let Some((_, operands, _)) = text::parenthesised(bundle)
            && let [pointer, alignment] = split(operands, ',')[..]
        {
            self.assume(pointer, value_of(alignment).parse().ok());
        }
    }
}
