//! Writes the function that runs one work-item through one region.
//!
//! The function starts after barrier number `%from`, or at the kernel's entry if `%from` is 0. It
//! returns the number of the next barrier that it reaches, or 0 if the kernel returns.
//!
//! A value that is live across a barrier is held in a stack variable, which LLVM promotes back to a
//! register. The variable is saved to the group's memory before the barrier, and reloaded after it.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::body::Body;
use super::liveness::{self, Plan, Saved};
use crate::compile::portable::Geometry;
use crate::compile::portable::ir::{self, Block, Id, Instruction};

/// The item function's parameters after `%from`. The group function names its values the same, so
/// this also serves as its argument list, with `suffix` added to the values that each of its loops
/// defines separately.
pub fn parameters(body: &Body, plan: &Plan, suffix: &str) -> String {
    let mut list = vec![format!("i64 %item{suffix}")];
    list.extend(Geometry::NAMES.map(|name| format!("i64 %{name}")));
    for (name, suffix) in [("local_size", ""), ("local_id", suffix), ("global_id", suffix)] {
        list.extend([0, 1, 2].map(|axis| format!("i64 %{name}_{axis}{suffix}")));
    }
    for argument in &body.arguments {
        let attribute =
            if argument.is_restrict && body.resumes.is_empty() { " noalias" } else { "" };
        list.push(format!("{}{attribute} %v{}", argument.type_name, argument.id));
    }
    list.extend(body.locals.iter().map(|variable| format!("ptr %v{}", variable.id)));
    if !body.resumes.is_empty() {
        list.extend(body.privates.iter().map(|variable| format!("ptr %all{}", variable.id)));
    }
    for (id, saved) in &plan.saved {
        list.push(format!("ptr %saved{id}"));
        if saved.is_uniform {
            list.push(format!("{} %before{id}{suffix}", saved.type_name));
        }
    }
    list.join(", ")
}

pub fn function(name: &str, body: &Body, plan: &Plan) -> String {
    let mut writer = Writer { body, plan, lines: Vec::new(), phi_inputs: HashMap::new() };
    for phi in body.instructions().filter(|instruction| instruction.opcode() == "phi") {
        for (id, from) in liveness::incoming(phi).filter(|(id, _)| plan.saved.contains_key(id)) {
            writer.phi_inputs.entry(from).or_default().insert(id);
        }
    }
    writer.start();
    let recomputed = plan.recomputed.iter().copied().collect();
    body.blocks.iter().for_each(|block| writer.block(block, &recomputed));
    let (parameters, lines) = (parameters(body, plan, ""), writer.lines.join("\n  "));
    format!(
        "\ndefine internal i32 {name}(i32 %from, {parameters}) alwaysinline nounwind {{\n  {lines}\n}}\n"
    )
}

struct Writer<'a> {
    body: &'a Body,
    plan: &'a Plan,
    lines: Vec<String>,
    /// For each block, the saved values that a successor's phi takes from that block.
    phi_inputs: HashMap<Id, BTreeSet<Id>>,
}

impl Writer<'_> {
    /// Writes the entry block, which recomputes values and then jumps to the region `%from`.
    fn start(&mut self) {
        let (body, lines) = (self.body, &mut self.lines);
        for (id, Saved { type_name, is_uniform, .. }) in &self.plan.saved {
            let index = if *is_uniform { "0" } else { "%item" };
            lines.push(format!("%variable{id} = alloca {type_name}"));
            lines.push(format!(
                "%place{id} = getelementptr inbounds {type_name}, ptr %saved{id}, i64 {index}"
            ));
        }
        for variable in &body.privates {
            let (id, padded) = (variable.id, variable.padded());
            lines.push(match body.resumes.is_empty() {
                true => format!("%v{id} = alloca {padded}, align {}", variable.alignment),
                false => {
                    format!("%v{id} = getelementptr inbounds {padded}, ptr %all{id}, i64 %item")
                }
            });
        }
        let definitions = body.definitions();
        self.plan.recomputed.iter().for_each(|id| self.instruction(definitions[id]));
        let cases = body
            .resumes
            .iter()
            .zip(1..)
            .map(|(resume, number)| format!("i32 {number}, label %v{resume} "));
        let (first, cases) = (body.blocks[0].label, cases.collect::<String>());
        self.lines.push(format!("switch i32 %from, label %v{first} [ {cases}]"));
    }

    fn block(&mut self, Block { label, instructions }: &Block, recomputed: &HashSet<Id>) {
        self.lines.push(format!("v{label}:"));
        for (id, saved) in self.plan.saved.iter().filter(|(_, saved)| saved.resumes.contains(label))
        {
            let (type_name, mut value) = (&saved.type_name, format!("%before{id}"));
            if !saved.is_uniform {
                value = format!("%back{id}.{label}");
                self.lines.push(format!("{value} = load {type_name}, ptr %place{id}"));
            }
            self.lines.push(format!("store {type_name} {value}, ptr %variable{id}"));
        }
        let Some((last, instructions)) = instructions.split_last() else { return };
        let (phis, rest) = instructions
            .split_at(instructions.partition_point(|instruction| instruction.opcode() == "phi"));
        phis.iter().for_each(|phi| self.phi(phi));
        phis.iter().for_each(|phi| self.store_result(phi));
        let is_recomputed = |id| recomputed.contains(&id);
        for instruction in rest.iter().filter(|line| !line.result.is_some_and(is_recomputed)) {
            self.instruction(instruction);
            self.store_result(instruction);
        }
        for id in self.phi_inputs.remove(label).unwrap_or_default() {
            self.load_value(id, format!("%end{id}.{label}"));
        }
        self.terminator(last);
    }

    /// Loads the saved value `id` from its stack variable into `name`, and returns `name`.
    fn load_value(&mut self, id: Id, name: String) -> String {
        self.lines
            .push(format!("{name} = load {}, ptr %variable{id}", self.plan.saved[&id].type_name));
        name
    }

    /// Stores the instruction's result in its stack variable, if it is a saved value.
    fn store_result(&mut self, instruction: &Instruction) {
        if let Some((id, saved)) =
            instruction.result.and_then(|id| self.plan.saved.get_key_value(&id))
        {
            self.lines.push(format!("store {} %v{id}, ptr %variable{id}", saved.type_name));
        }
    }

    fn push(&mut self, result: Option<Id>, text: String) {
        self.lines.push(result.map_or_else(|| text.clone(), |id| format!("%v{id} = {text}")));
    }

    fn phi(&mut self, phi: &Instruction) {
        let mut sources =
            liveness::incoming(phi).filter(|(id, _)| self.plan.saved.contains_key(id));
        let text = ir::renamed(&phi.text, |id| {
            match self.plan.saved.contains_key(&id).then(|| sources.next()) {
                Some(Some((_, from))) => format!("%end{id}.{from}"),
                _ => format!("%v{id}"),
            }
        });
        self.push(phi.result, text);
    }

    fn instruction(&mut self, instruction: &Instruction) {
        let text = match instruction.placeholder() {
            Some("fence") => "fence seq_cst".into(),
            Some(called) => format!("add i64 %{called}, 0"),
            None => ir::renamed(&instruction.text, |id| match self.plan.saved.contains_key(&id) {
                true => self.load_value(id, format!("%use{}", self.lines.len())),
                false => format!("%v{id}"),
            }),
        };
        self.push(instruction.result, text);
    }

    /// Writes a block's last instruction. A branch across a barrier saves the live values and
    /// returns.
    fn terminator(&mut self, last: &Instruction) {
        let target = ir::ids(&last.text).next();
        let Some(index) = self.body.resumes.iter().position(|&resume| Some(resume) == target)
        else {
            return if last.opcode() == "ret" {
                self.lines.push("ret i32 0".into())
            } else {
                self.instruction(last)
            };
        };
        let resume = self.body.resumes[index];
        for (&id, saved) in
            self.plan.saved.iter().filter(|(_, saved)| saved.resumes.contains(&resume))
        {
            let value = self.load_value(id, format!("%save{id}.{resume}"));
            self.lines.push(format!("store {} {value}, ptr %place{id}", saved.type_name));
        }
        self.lines.push(format!("ret i32 {}", index + 1));
    }
}
