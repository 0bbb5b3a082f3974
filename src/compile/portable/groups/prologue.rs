//! Writes the start of the function that runs one work-group. It unpacks the geometry and the
//! arguments, and allocates the group's memory.

use super::body::{Argument, Body, exchanged};
use super::liveness::SLOT_ALIGNMENT;
use super::{MAX_LOCAL_BYTES, Memory, STATIC_MEMORY, Version};
use crate::compile::ParamKind;
use crate::compile::portable::ir::emit;
use crate::compile::portable::vectorise::{LOCAL_PADDING, MAX_ID};
use crate::compile::portable::{Geometry, GroupInfo, LOCAL_ALIGNMENT};

/// Returns the lines, and the most static memory that they can use.
pub fn write(
    body: &Body,
    versions: &[Version],
    info: &GroupInfo,
    memory: Memory,
) -> (Vec<String>, u64) {
    let has_local_arguments = body.arguments.iter().any(|it| it.param.kind == ParamKind::Local);
    let static_bytes = if has_local_arguments { MAX_LOCAL_BYTES.into() } else { 0 };
    let mut writer =
        Writer { body, memory, lines: Vec::new(), static_end: "0".into(), static_bytes };
    writer.geometry(info.fixed_local(), info.row_axis);
    body.arguments.iter().fold(0, |word, argument| writer.argument(argument, word));
    writer.variables(versions, info.max_local_size);
    (writer.lines, writer.static_bytes)
}

struct Writer<'a> {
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
    fn geometry(&mut self, fixed: Option<[u32; 3]>, row_axis: usize) {
        for (word, name) in
            Geometry::NAMES.map(|name| exchanged(name, row_axis)).into_iter().enumerate()
        {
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
}
