//! Writes functions as LLVM IR.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Write};

use super::{Block, Cfg, Constant, Flags, Function, Instruction, Op, Type, Value};

/// The metadata of [`Flags::PLAIN_LOOP`] and [`Flags::ROLLED_LOOP`], numbered far above clang's own.
const LOOP_METADATA: &str = r#"!90000000 = distinct !{!90000000, !90000002, !{!"llvm.loop.isvectorized", i32 1}}
!90000001 = distinct !{!90000001, !90000002}
!90000002 = !{!"llvm.loop.unroll.disable"}
"#;

/// Collects the text of a module's new functions.
#[derive(Default)]
pub struct Printer {
    pub text: String,
    /// The declaration of each intrinsic that was called.
    intrinsics: BTreeMap<String, String>,
}

impl Printer {
    /// Writes `function`'s body after `head`, which is its `define` line up to the brace.
    pub fn function(&mut self, head: &str, function: &Function) {
        let cfg = Cfg::new(function);
        _ = writeln!(self.text, "\n{head} {{");
        for &block in &cfg.order {
            _ = writeln!(self.text, "b{}:", block.0);
            for &value in &function[block] {
                let instruction = &function[value];
                if let (Op::Call(callee), Some(_)) = (&instruction.op, instruction.intrinsic()) {
                    self.intrinsics.entry(callee.name.clone()).or_insert_with(|| {
                        let types = list(instruction.operands.iter().map(|&it| &function[it].ty));
                        format!("declare {} {}({types})\n", instruction.ty, callee.name)
                    });
                }
                _ = writeln!(self.text, "{}", Line { function, cfg: &cfg, block, value });
            }
        }
        self.text += "}\n";
    }

    /// Returns the module: its `existing` lines, the new functions, and what those need.
    pub fn finish<'a>(mut self, existing: impl Iterator<Item = &'a str>) -> String {
        let mut module = String::new();
        for line in existing {
            if let Some(start) = line.find('@').filter(|_| line.starts_with("declare ")) {
                self.intrinsics.remove(line[start..].split('(').next().unwrap_or_default());
            }
            module.extend([line, "\n"]);
        }
        module + &self.text + LOOP_METADATA + &self.intrinsics.into_values().collect::<String>()
    }
}

fn list(items: impl Iterator<Item = impl Display>) -> String {
    Vec::from_iter(items.map(|item| item.to_string())).join(", ")
}

fn constant(ty: &Type, value: &Constant) -> String {
    match value {
        Constant::Int(number) => number.to_string(),
        Constant::Vector(elements) => {
            let ty = ty.scalar();
            format!("<{}>", list(elements.iter().map(|it| format!("{ty} {}", constant(ty, it)))))
        }
        Constant::Zero => "zeroinitializer".into(),
        Constant::Poison => "poison".into(),
        Constant::Symbol(text) | Constant::Text(text) => text.to_string(),
    }
}

/// One instruction in its place.
struct Line<'a> {
    function: &'a Function,
    cfg: &'a Cfg,
    block: Block,
    value: Value,
}

impl Line<'_> {
    fn name(&self, value: Value) -> String {
        match &self.function[value].op {
            Op::Parameter(name) => format!("%{name}"),
            Op::Constant(it) => constant(&self.function[value].ty, it),
            _ => format!("%v{}", value.0),
        }
    }

    fn typed(&self, value: Value) -> String {
        format!("{} {}", self.function[value].ty, self.name(value))
    }

    /// LLVM wants one operand for each edge, and a `switch` may have several edges to one block.
    fn phi_operands(&self, phi: &Instruction) -> String {
        let is_edge = |from: &Block| self.cfg.rank[from.0] != usize::MAX;
        let edges = phi.operands.iter().zip(&phi.blocks).filter(|(_, from)| is_edge(from));
        list(edges.flat_map(|(&value, &from)| {
            let targets = self.function.terminator(from).blocks.iter();
            let edges = targets.filter(|&&target| target == self.block);
            edges.map(move |_| format!("[ {}, %b{} ]", self.name(value), from.0))
        }))
    }

    /// A chain of `insertelement`, of which the last defines the value.
    fn build(&self, f: &mut fmt::Formatter<'_>, ty: &Type, elements: &[Value]) -> fmt::Result {
        let mut vector = String::from("poison");
        for (index, &element) in elements.iter().enumerate() {
            let (mut name, element) = (self.name(self.value), self.typed(element));
            let is_last = index + 1 == elements.len();
            name += &if is_last { String::new() } else { format!(".{index}") };
            write!(f, "  {name} = insertelement {ty} {vector}, {element}, i32 {index}")?;
            f.write_str(if is_last { "" } else { "\n" })?;
            vector = name;
        }
        Ok(())
    }

    fn terminator(&self, f: &mut fmt::Formatter<'_>, instruction: &Instruction) -> fmt::Result {
        let mut operands = instruction.operands.iter().map(|&operand| self.typed(operand));
        let mut labels = instruction.blocks.iter().map(|block| format!("label %b{}", block.0));
        match instruction.op {
            Op::Branch => write!(f, "br {}", list(operands.chain(labels)))?,
            Op::Switch => {
                write!(f, "switch {} [", list(operands.next().into_iter().chain(labels.next())))?;
                operands.zip(labels).try_for_each(|(case, label)| write!(f, " {case}, {label}"))?;
                f.write_str(" ]")?;
            }
            Op::Return => write!(f, "ret {}", operands.next().unwrap_or("void".into()))?,
            _ => f.write_str("unreachable")?,
        }
        let is_cold = |block| self.function.cold.contains(block);
        if instruction.blocks.len() > 1 && instruction.blocks.iter().any(is_cold) {
            let weights =
                instruction.blocks.iter().map(|it| if is_cold(it) { "i32 1" } else { "i32 200" });
            write!(f, ", !prof !{{!\"branch_weights\", {}}}", list(weights))?;
        }
        if instruction.flags.has(Flags::PLAIN_LOOP) {
            f.write_str(", !llvm.loop !90000000")?;
        } else if instruction.flags.has(Flags::ROLLED_LOOP) {
            f.write_str(", !llvm.loop !90000001")?;
        }
        Ok(())
    }
}

impl Display for Line<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let instruction = &self.function[self.value];
        let Instruction { ty, op, operands, .. } = instruction;
        match (op, ty) {
            (Op::Build, _) => return self.build(f, ty, operands),
            (_, Type::Void) => f.write_str("  ")?,
            _ => write!(f, "  {} = ", self.name(self.value))?,
        }
        let flags: String = instruction.flags.keywords().flat_map(|flag| [flag, " "]).collect();
        let typed = |index: usize| self.typed(operands[index]);
        let all = || list((0..operands.len()).map(typed));
        let pair = || format!("{}, {}", typed(0), self.name(operands[1]));
        let atomic =
            |access: &super::Access| if access.ordering.is_some() { "atomic " } else { "" };
        let tail = |access: &super::Access| match &access.ordering {
            Some(ordering) => format!(" {ordering}, align {}", access.alignment),
            None => format!(", align {}", access.alignment),
        };
        match op {
            Op::Binary(op) => write!(f, "{} {flags}{}", op.keyword(), pair()),
            Op::Negate => write!(f, "fneg {flags}{}", all()),
            Op::Compare(predicate) => {
                let is_float = matches!(self.function[operands[0]].ty.scalar(), Type::Float(_));
                write!(f, "{}cmp {flags}{predicate} {}", if is_float { 'f' } else { 'i' }, pair())
            }
            Op::Cast(cast) => write!(f, "{} {flags}{} to {ty}", cast.keyword(), all()),
            Op::Select => write!(f, "select {flags}{}", all()),
            Op::Freeze => write!(f, "freeze {}", all()),
            Op::Phi => write!(f, "phi {flags}{ty} {}", self.phi_operands(instruction)),
            Op::Offset(1) => write!(f, "getelementptr {flags}i8, {}", all()),
            Op::Offset(scale) => write!(f, "getelementptr {flags}[{scale} x i8], {}", all()),
            Op::ExtractElement => write!(f, "extractelement {}", all()),
            Op::InsertElement => write!(f, "insertelement {}", all()),
            Op::Shuffle(sources) => {
                let index =
                    |it: &Option<u32>| it.map_or("i32 undef".into(), |it| format!("i32 {it}"));
                let (length, indices) = (sources.len(), list(sources.iter().map(index)));
                write!(f, "shufflevector {}, <{length} x i32> <{indices}>", all())
            }
            Op::ExtractValue(index) => write!(f, "extractvalue {}, {index}", all()),
            Op::InsertValue(index) => write!(f, "insertvalue {}, {index}", all()),
            Op::Alloca { size, alignment } => write!(f, "alloca [{size} x i8], align {alignment}"),
            Op::Load(access) => {
                write!(f, "load {}{flags}{ty}, {}{}", atomic(access), all(), tail(access))
            }
            Op::Store(access) => {
                write!(
                    f,
                    "store {}{flags}{}, {}{}",
                    atomic(access),
                    typed(1),
                    typed(0),
                    tail(access)
                )
            }
            Op::Update(name, access) => {
                write!(f, "atomicrmw {flags}{name} {}{}", all(), tail(access))
            }
            Op::Exchange(access) => write!(f, "cmpxchg {flags}{}{}", all(), tail(access)),
            Op::Fence(ordering) => write!(f, "fence {ordering}"),
            Op::Call(callee) => {
                let arguments = list(operands.iter().enumerate().map(|(index, &argument)| {
                    let attributes = callee.attributes.get(index).map_or("", String::as_str);
                    format!("{} {attributes}{}", self.function[argument].ty, self.name(argument))
                }));
                write!(f, "call {flags}{}{ty} {}({arguments})", callee.prefix, callee.name)
            }
            _ => self.terminator(f, instruction),
        }
    }
}
