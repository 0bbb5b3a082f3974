//! Writes the function that runs one work-item from the barrier `%from`, or from its start if that
//! is 0. It returns the barrier that it reaches, or 0 at its end.
//!
//! A value that crosses a barrier lives in a variable, which LLVM turns back into a register. The
//! variable is saved before the barrier, and filled again after it.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::body::Body;
use super::flow::{self, Kept, Plan};
use crate::compile::portable::ir::{self, Block, Id, Instruction};

/// What a kernel can ask for along each axis.
pub const PER_AXIS: [&str; 6] =
    ["group_id", "num_groups", "local_size", "global_size", "local_id", "global_id"];

/// The parameters after `%from`. The driver's values have the same names, with `suffix` after
/// those that each of its loops makes afresh.
pub fn parameters(body: &Body, plan: &Plan, suffix: &str) -> String {
    let mut list = vec!["i64 %work_dim".into(), format!("i64 %item{suffix}")];
    for (name, axis) in PER_AXIS.iter().flat_map(|name| [0, 1, 2].map(|axis| (name, axis))) {
        let suffix = if matches!(*name, "local_id" | "global_id") { suffix } else { "" };
        list.push(format!("i64 %{name}_{axis}{suffix}"));
    }
    for argument in &body.arguments {
        let promise =
            if argument.is_restricted && body.resumes.is_empty() { " noalias" } else { "" };
        list.push(format!("{}{promise} %v{}", argument.type_name, argument.id));
    }
    list.extend(body.locals.iter().map(|variable| format!("ptr %v{}", variable.id)));
    if !body.resumes.is_empty() {
        list.extend(body.privates.iter().map(|variable| format!("ptr %all{}", variable.id)));
    }
    for (id, kept) in &plan.kept {
        list.push(format!("ptr %kept{id}"));
        if kept.is_uniform {
            list.push(format!("{} %before{id}{suffix}", kept.type_name));
        }
    }
    list.join(", ")
}

pub fn function(name: &str, body: &Body, plan: &Plan) -> String {
    let mut writer = Writer { body, plan, lines: Vec::new(), at_ends: HashMap::new() };
    for phi in body.instructions().filter(|instruction| instruction.opcode() == "phi") {
        for (id, from) in flow::incoming(phi).filter(|(id, _)| plan.kept.contains_key(id)) {
            writer.at_ends.entry(from).or_default().insert(id);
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
    /// For each block, the kept values that phis take from it.
    at_ends: HashMap<Id, BTreeSet<Id>>,
}

impl Writer<'_> {
    fn start(&mut self) {
        let (body, lines) = (self.body, &mut self.lines);
        for (id, Kept { type_name, is_uniform, .. }) in &self.plan.kept {
            let index = if *is_uniform { "0" } else { "%item" };
            lines.push(format!("%variable{id} = alloca {type_name}"));
            lines.push(format!(
                "%place{id} = getelementptr inbounds {type_name}, ptr %kept{id}, i64 {index}"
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
        let definitions: HashMap<_, _> =
            body.instructions().filter_map(|step| Some((step.result?, step))).collect();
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
        for (id, kept) in self.plan.kept.iter().filter(|(_, kept)| kept.resumes.contains(label)) {
            let (type_name, mut value) = (&kept.type_name, format!("%before{id}"));
            if !kept.is_uniform {
                value = format!("%back{id}.{label}");
                self.lines.push(format!("{value} = load {type_name}, ptr %place{id}"));
            }
            self.lines.push(format!("store {type_name} {value}, ptr %variable{id}"));
        }
        let Some((last, instructions)) = instructions.split_last() else { return };
        let (phis, rest) =
            instructions.split_at(instructions.partition_point(|step| step.opcode() == "phi"));
        phis.iter().for_each(|phi| self.phi(phi));
        phis.iter().for_each(|phi| self.remember(phi));
        for instruction in
            rest.iter().filter(|step| !step.result.is_some_and(|id| recomputed.contains(&id)))
        {
            self.instruction(instruction);
            self.remember(instruction);
        }
        for id in self.at_ends.remove(label).unwrap_or_default() {
            self.recall(id, format!("%end{id}.{label}"));
        }
        self.leave(last);
    }

    fn recall(&mut self, id: Id, name: String) -> String {
        self.lines
            .push(format!("{name} = load {}, ptr %variable{id}", self.plan.kept[&id].type_name));
        name
    }

    fn remember(&mut self, instruction: &Instruction) {
        if let Some((id, kept)) =
            instruction.result.and_then(|id| self.plan.kept.get_key_value(&id))
        {
            self.lines.push(format!("store {} %v{id}, ptr %variable{id}", kept.type_name));
        }
    }

    fn push(&mut self, result: Option<Id>, text: String) {
        self.lines.push(result.map_or_else(|| text.clone(), |id| format!("%v{id} = {text}")));
    }

    fn phi(&mut self, phi: &Instruction) {
        let mut sources = flow::incoming(phi).filter(|(id, _)| self.plan.kept.contains_key(id));
        let text = ir::renamed(&phi.text, |id| {
            match self.plan.kept.contains_key(&id).then(|| sources.next()) {
                Some(Some((_, from))) => format!("%end{id}.{from}"),
                _ => format!("%v{id}"),
            }
        });
        self.push(phi.result, text);
    }

    fn instruction(&mut self, instruction: &Instruction) {
        let text = match instruction.request() {
            Some("fence") => "fence seq_cst".into(),
            Some(asked) => format!("add i64 %{asked}, 0"),
            None => ir::renamed(&instruction.text, |id| match self.plan.kept.contains_key(&id) {
                true => self.recall(id, format!("%use{}", self.lines.len())),
                false => format!("%v{id}"),
            }),
        };
        self.push(instruction.result, text);
    }

    fn leave(&mut self, last: &Instruction) {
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
        for (&id, kept) in self.plan.kept.iter().filter(|(_, kept)| kept.resumes.contains(&resume))
        {
            let value = self.recall(id, format!("%save{id}.{resume}"));
            self.lines.push(format!("store {} {value}, ptr %place{id}", kept.type_name));
        }
        self.lines.push(format!("ret i32 {}", index + 1));
    }
}
