//! Writes the function that runs one work-group. It unpacks the arguments, allocates the group's
//! memory, chooses a version of the kernel, and calls that version's regions.

use std::collections::{BTreeMap, BTreeSet};

use super::body::{Argument, Body};
use super::liveness::{Region, SLOT_ALIGNMENT};
use super::{MAX_LOCAL_BYTES, Memory, STATIC_MEMORY, Version, guards, region_function};
use crate::compile::ParamKind;
use crate::compile::portable::ir::emit;
use crate::compile::portable::ssa::{Function, Printer};
use crate::compile::portable::vectorise::{LOCAL_PADDING, MAX_ID};
use crate::compile::portable::{Geometry, GroupInfo, LOCAL_ALIGNMENT};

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
    let (lines, end) = (Vec::new(), "0".into());
    let mut writer =
        Writer { printer, symbol, body, memory, lines, static_end: end, static_bytes: 0 };
    writer.geometry(info.fixed_local());
    body.arguments.iter().fold(0, |word, argument| writer.argument(argument, word));
    writer.variables(versions, info.max_local_size);
    let failed = guards::FAILED;
    emit!(writer, "%{failed} = alloca i32", "br label %version0");
    // Whole groups must use one version, unless nothing passes from one work-item to another.
    let can_mix = versions.iter().all(|version| !version.plan.has_barriers() && !version.is_flat);
    for (number, version) in versions.iter().enumerate() {
        writer.version(number, version, can_mix, number + 1 == versions.len());
    }
    let (lines, last) = (writer.lines.join("\n  "), versions.len());
    writer.printer.text += &format!(
        "\ndefine hidden void @{symbol}(ptr noalias readonly %arguments, ptr noalias readonly %geometry) nounwind {{\n  \
         {lines}\nversion{last}:\n  br label %done\ndone:\n  ret void\n}}\n"
    );
    writer.static_bytes
        + if body.arguments.iter().any(|it| it.param.kind == ParamKind::Local) {
            MAX_LOCAL_BYTES.into()
        } else {
            0
        }
}

struct Writer<'a> {
    printer: &'a mut Printer,
    symbol: &'a str,
    body: &'a Body,
    memory: Memory,
    lines: Vec<String>,
    /// The offset after the last allocation in static memory, and its upper bound.
    static_end: String,
    static_bytes: u64,
}

impl Writer<'_> {
    /// Loads the words of the [`Geometry`], and computes this group's first id and its size along
    /// each axis. `fixed` is the size of every group, if that is known.
    fn geometry(&mut self, fixed: Option<[u32; 3]>) {
        for (word, name) in Geometry::NAMES.into_iter().enumerate() {
            match fixed.filter(|_| name.starts_with("local_size")).map(|sizes| sizes[word % 3]) {
                Some(size) => emit!(self, "%{name} = add i64 {size}, 0"),
                None => emit!(
                    self,
                    "%{name}.at = getelementptr inbounds i64, ptr %geometry, i64 {word}",
                    "%{name} = load i64, ptr %{name}.at",
                ),
            }
        }
        let may_be_partial = fixed.is_none();
        for axis in 0..3 {
            emit!(
                self,
                "%before_{axis} = mul nuw nsw i64 %group_id_{axis}, %local_size_enqueued_{axis}",
                "%first_id_{axis} = add i64 %before_{axis}, %global_offset_{axis}",
                "%left_{axis} = sub i64 %global_size_{axis}, %before_{axis}",
                "%is_short_{axis} = icmp ult i64 %left_{axis}, %local_size_enqueued_{axis}",
                "%is_cut_{axis} = and i1 %is_short_{axis}, {may_be_partial}",
                "%local_size_{axis} = select i1 %is_cut_{axis}, i64 %left_{axis}, i64 %local_size_enqueued_{axis}",
            );
        }
        let last_first = MAX_ID - (1 << 24);
        emit!(
            self,
            "%all_rows = mul i64 %local_size_1, %local_size_2",
            "%items = mul i64 %all_rows, %local_size_0",
            "%has_small_ids = icmp ult i64 %first_id_0, {last_first}",
        );
    }

    /// Defines `%name` as the address of `bytes` bytes, which are at most `max_bytes`.
    fn allocate(&mut self, name: &str, bytes: &str, max_bytes: u64, alignment: u64) {
        if self.memory == Memory::Stack {
            return emit!(self, "%{name} = alloca i8, i64 {bytes}, align {alignment}");
        }
        let (end, padding, mask) = (&self.static_end, alignment - 1, -(alignment as i64));
        emit!(
            self,
            "%{name}.padded = add i64 {end}, {padding}",
            "%{name}.start = and i64 %{name}.padded, {mask}",
            "%{name}.end = add i64 %{name}.start, {bytes}",
            "%{name} = getelementptr i8, ptr {STATIC_MEMORY}, i64 %{name}.start",
        );
        self.static_end = format!("%{name}.end");
        self.static_bytes += max_bytes + alignment;
    }

    /// As [`allocate`](Self::allocate), with the padding that vector code needs on each side.
    fn allocate_padded(&mut self, name: &str, bytes: &str, max_bytes: u64, alignment: u64) {
        let padding = LOCAL_PADDING.max(alignment);
        emit!(
            self,
            "%{name}.half = add i64 {bytes}, {padding}",
            "%{name}.all = add i64 %{name}.half, {padding}"
        );
        self.allocate(
            &format!("{name}.memory"),
            &format!("%{name}.all"),
            max_bytes + 2 * padding,
            alignment,
        );
        emit!(self, "%{name} = getelementptr inbounds i8, ptr %{name}.memory, i64 {padding}");
    }

    /// Loads the argument that starts at `word`, and returns the word at which the next one starts.
    fn argument(
        &mut self,
        Argument { name, ty, param, is_indirect, .. }: &Argument,
        word: u32,
    ) -> u32 {
        let (size, alignment) = (param.size, param.alignment);
        emit!(self, "%{name}.at = getelementptr inbounds i64, ptr %arguments, i64 {word}");
        if param.kind == ParamKind::Local {
            emit!(
                self,
                "%{name}.size = load i32, ptr %{name}.at",
                "%{name}.bytes = zext i32 %{name}.size to i64"
            );
            // All `__local` arguments together have one limit.
            self.allocate_padded(name, &format!("%{name}.bytes"), 0, LOCAL_ALIGNMENT.into());
        } else if *is_indirect && alignment <= 8 {
            emit!(self, "%{name} = getelementptr i8, ptr %{name}.at, i64 0");
        } else if *is_indirect {
            self.allocate(name, &size.to_string(), size.into(), alignment.into());
            emit!(
                self,
                "%{name}.bytes = load <{size} x i8>, ptr %{name}.at, align 8",
                "store <{size} x i8> %{name}.bytes, ptr %{name}, align {alignment}",
            );
        } else {
            emit!(self, "%{name} = load {ty}, ptr %{name}.at, align 8");
        }
        word + size.div_ceil(8)
    }

    /// Allocates memory that is enough for any of the versions.
    fn variables(&mut self, versions: &[Version], max_items: u32) {
        let most = |size: fn(&Version) -> u64| versions.iter().map(size).max().unwrap_or(0);
        for variable in &self.body.locals {
            self.allocate_padded(
                &variable.name,
                &variable.size.to_string(),
                variable.size,
                variable.alignment.max(SLOT_ALIGNMENT),
            );
        }
        let (uniform_bytes, width) =
            (most(|it| it.plan.uniform_bytes), most(|it| it.lanes.width.into()));
        let privates = self
            .body
            .privates
            .iter()
            .map(|it| (&*it.name, it.size, it.alignment.max(SLOT_ALIGNMENT)));
        if !versions.iter().any(|version| version.plan.has_barriers()) {
            for (name, size, alignment) in privates {
                self.allocate_padded(name, &(size * width).to_string(), size * width, alignment);
            }
            return;
        }
        self.allocate("uniforms", &uniform_bytes.to_string(), uniform_bytes, SLOT_ALIGNMENT);
        // A partial chunk needs as much memory as a whole one.
        let spare = width - 1;
        emit!(self, "%lanes = add i64 %items, {spare}");
        for (name, size, alignment) in
            privates.chain([("records", most(Version::saved_bytes), SLOT_ALIGNMENT)])
        {
            emit!(self, "%{name}.bytes = mul i64 %lanes, {size}");
            self.allocate_padded(
                name,
                &format!("%{name}.bytes"),
                size * (u64::from(max_items) + spare),
                alignment,
            );
        }
    }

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
        let separate: BTreeSet<_> =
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
        // A function that turns the vector unit on cannot be inlined into one that does not.
        let attributes = if version.attributes.is_empty() { attributes } else { "noinline" };
        self.printer.function(
            &format!(
                "define internal i32 {name}({}) {attributes} nounwind {}",
                parameters.join(", "),
                version.attributes
            ),
            function,
        );
        arguments.join(", ")
    }
}
