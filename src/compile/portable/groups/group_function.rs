//! Writes the function that runs one work-group. After its `prologue`, it chooses a version of the
//! kernel, and calls that version's regions.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::body::Body;
use super::liveness::Region;
use super::{Memory, Version, guards, prologue, region_function};
use crate::compile::portable::GroupInfo;
use crate::compile::portable::ir::emit;
use crate::compile::portable::ssa::{Function, Printer};

/// The first version's regions are inlined if there are at most this many. Beyond that, LLVM's time
/// grows faster than the function.
const MAX_INLINED_REGIONS: usize = 8;

/// Prints the function `symbol` and its regions. Returns the most static memory that it can use.
pub fn print(
    printer: &mut Printer,
    symbol: &str,
    body: &Body,
    versions: &[Version],
    info: &GroupInfo,
    memory: Memory,
) -> u64 {
    let (lines, static_bytes) = prologue::write(body, versions, info, memory);
    let mut writer = Writer { printer, symbol, body, lines };
    let failed = guards::FAILED;
    emit!(writer, "%{failed} = alloca i32", "br label %version0");
    // Whole groups must use one version, unless nothing passes from one work-item to another.
    let can_mix = versions.iter().all(|version| !version.plan.has_barriers() && !version.is_flat);
    for (number, version) in versions.iter().enumerate() {
        writer.version(number, version, can_mix, number + 1 == versions.len());
    }
    let (lines, last) = (writer.lines.join("\n  "), versions.len());
    // The first version may be inlined here.
    let attributes = if versions[0].has_own_unit { "" } else { versions[0].attributes };
    writer.printer.text += &format!(
        "\ndefine hidden void @{symbol}(ptr noalias readonly %arguments, ptr noalias readonly %geometry) nounwind {attributes} {{\n  \
         {lines}\nversion{last}:\n  br label %done\ndone:\n  ret void\n}}\n"
    );
    static_bytes
}

struct Writer<'a> {
    printer: &'a mut Printer,
    symbol: &'a str,
    body: &'a Body,
    lines: Vec<String>,
}

impl Writer<'_> {
    /// Writes the block `version{n}`, which runs the work-items that suit `version`, and leaves the
    /// rest to the next one.
    fn version(&mut self, n: usize, version: &Version, can_mix: bool, is_last: bool) {
        let (next, low_bits, high_bits) =
            (n + 1, version.lanes.width - 1, -i64::from(version.lanes.width));
        let start = if can_mix && n > 0 { format!("%end.{}", n - 1) } else { "0".into() };
        let (length, rows) =
            if version.is_flat { ("%items", "1") } else { ("%local_size_0", "%all_rows") };
        emit!(
            self,
            "version{n}:",
            "%start.{n} = add i64 {start}, 0",
            "%rows.{n} = add i64 {rows}, 0"
        );
        if is_last {
            emit!(self, "%end.{n} = add i64 {length}, 0");
        } else {
            let needed = if can_mix { 0 } else { low_bits };
            emit!(
                self,
                "%whole.{n} = and i64 {length}, {high_bits}",
                "%rest.{n} = and i64 {length}, {needed}",
                "%divides.{n} = icmp eq i64 %rest.{n}, 0",
                "%suits.{n} = and i1 %divides.{n}, %has_small_ids",
            );
            let suits = match &version.checks {
                Some(checks) => self.checks(n, checks),
                None => format!("%suits.{n}"),
            };
            emit!(self, "%end.{n} = select i1 {suits}, i64 %whole.{n}, i64 0");
        }
        emit!(
            self,
            "br label %choose{n}",
            "choose{n}:",
            "%has_work.{n} = icmp ult i64 %start.{n}, %end.{n}",
            "br i1 %has_work.{n}, label %region{n}.0, label %version{next}",
        );
        let finish = if can_mix { format!("version{next}") } else { "done".into() };
        for (index, region) in version.plan.regions.iter().enumerate() {
            self.region((n, index), version, region, &finish);
        }
    }

    /// Runs the bounds checks that version `n` leaves out. Returns whether that version can run.
    fn checks(&mut self, n: usize, checks: &Version) -> String {
        let function = region_function::function(self.body, checks, &checks.plan.regions[0]);
        let (name, failed) =
            (format!("@\"{} checks\"", self.symbol.trim_matches('"')), guards::FAILED);
        let arguments = self.print_region(&name, &function, checks, "checks", "alwaysinline");
        emit!(
            self,
            "%start.checks = add i64 0, 0",
            "%end.checks = select i1 %suits.{n}, i64 %whole.{n}, i64 0",
            "%rows.checks = add i64 %all_rows, 0",
            "%is_checked = icmp ne i64 %end.checks, 0",
            "store i32 0, ptr %{failed}",
            "br i1 %is_checked, label %check, label %checked",
            "check:",
            "%ignored = call i32 {name}({arguments})",
            "br label %checked",
            "checked:",
            "%failures = load i32, ptr %{failed}",
            "%passed = icmp eq i32 %failures, 0",
            "%can_run = and i1 %suits.{n}, %passed",
        );
        "%can_run".into()
    }

    /// Writes the block that calls one region, and then goes to the next region or to `finish`.
    fn region(
        &mut self,
        (n, index): (usize, usize),
        version: &Version,
        region: &Region,
        finish: &str,
    ) {
        let (plan, function) =
            (&version.plan, region_function::function(self.body, version, region));
        let name = format!("@\"{} version {n} region {index}\"", self.symbol.trim_matches('"'));
        let attributes = match n {
            0 if plan.regions.len() <= MAX_INLINED_REGIONS => "alwaysinline",
            _ if version.is_rare => "noinline optnone",
            _ if n > 0 && version.lanes.width == 1 => "noinline optsize",
            _ => "noinline",
        };
        let arguments = self.print_region(&name, &function, version, &n.to_string(), attributes);
        emit!(self, "region{n}.{index}:");
        if plan.tracks_each_chunk() {
            emit!(self, "%is_first.{n} = phi i1 [ true, %choose{n} ], [ false, %region{n}.0 ]");
        }
        let targets =
            region.blocks.iter().flat_map(|&block| &version.function.terminator(block).blocks);
        let barriers: BTreeSet<_> =
            targets.filter_map(|&block| plan.barrier_before(block)).collect();
        let (default, cases) = match plan.tracks_each_chunk() {
            true => (format!("region{n}.0"), format!("i32 0, label %{finish}")),
            false => (
                finish.into(),
                barriers.iter().map(|it| format!("i32 {it}, label %region{n}.{it} ")).collect(),
            ),
        };
        emit!(
            self,
            "%reached{n}.{index} = call i32 {name}({arguments})",
            "switch i32 %reached{n}.{index}, label %{default} [ {cases} ]",
        );
    }

    /// Prints a region's function, and returns the arguments to call it with. `n` is the suffix of the
    /// values that each version has for itself.
    fn print_region(
        &mut self,
        name: &str,
        function: &Function,
        version: &Version,
        n: &str,
        attributes: &str,
    ) -> String {
        let operands = function.instructions().flat_map(|value| &function[value].operands);
        let used: BTreeMap<_, _> = operands
            .filter_map(|&it| Some((function.as_parameter(it)?, &function[it].ty)))
            .collect();
        // A pointer that was saved across a barrier aliases the parameter that it came from.
        let body = self.body;
        let separate = body.arguments.iter().filter(|it| it.is_restrict).map(|it| &it.name);
        let separate = separate.chain(body.locals.iter().chain(&body.privates).map(|it| &it.name));
        let separate = separate.filter(|_| !version.plan.has_barriers()).map(String::as_str);
        let separate: HashSet<_> =
            separate.chain(["records", "uniforms", guards::FAILED]).collect();
        let (parameters, arguments): (Vec<_>, Vec<_>) = used
            .into_iter()
            .map(|(name, ty)| {
                let attribute = if separate.contains(name) { " noalias" } else { "" };
                let suffix = if matches!(name, "start" | "end" | "rows" | "is_first") {
                    format!(".{n}")
                } else {
                    String::new()
                };
                (format!("{ty}{attribute} %{name}"), format!("{ty} %{name}{suffix}"))
            })
            .unzip();
        let (attributes, own) =
            (if version.has_own_unit { "noinline" } else { attributes }, version.attributes);
        let head = format!(
            "define internal i32 {name}({}) {attributes} nounwind {own}",
            parameters.join(", ")
        );
        self.printer.function(&head, function);
        arguments.join(", ")
    }
}
