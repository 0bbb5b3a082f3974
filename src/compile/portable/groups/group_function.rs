//! Writes the function that runs one work-group. It unpacks the arguments, allocates the group's
//! memory on the stack, and loops over the work-items once for each region between barriers.

use super::body::{Argument, Body};
use super::item_function;
use super::liveness::Plan;
use crate::compile::ParamKind;
use crate::compile::portable::ir::emit;
use crate::compile::portable::{Geometry, LOCAL_ALIGNMENT};

/// Loop metadata, numbered far above clang's own nodes. It tells LLVM that the iterations over
/// work-items are independent, and that unrolling and interleaving such short loops does not pay.
pub const METADATA: &str = "\
!90000000 = distinct !{}
!90000001 = !{!\"llvm.loop.parallel_accesses\", !90000000}
!90000002 = !{!\"llvm.loop.unroll.disable\"}
!90000003 = !{!\"llvm.loop.interleave.count\", i32 1}
!90000004 = distinct !{!90000004, !90000001, !90000002, !90000003}
!90000005 = distinct !{!90000005, !90000002}
";
const INDEPENDENT: &str = ", !llvm.access.group !90000000";
const INNER_LOOP: &str = ", !llvm.loop !90000004";
const OUTER_LOOP: &str = ", !llvm.loop !90000005";

/// The IR of the function `symbol`, which calls the item function named `item`. `required` is the
/// size of every group, if that is known.
pub fn function(
    symbol: &str,
    item: &str,
    body: &Body,
    plan: &Plan,
    required: Option<[u32; 3]>,
) -> String {
    let mut writer = Writer { item, body, plan, lines: Vec::new() };
    writer.variables();
    writer.geometry(required);
    body.arguments.iter().fold(0, |word, argument| writer.argument(argument, word));
    writer.arrays();
    if plan.has_uniform_barriers {
        writer.uniform_regions()
    } else {
        writer.divergent_regions()
    }
    let lines = writer.lines.join("\n  ");
    format!(
        "\ndefine hidden void @{symbol}(ptr noalias readonly %arguments, ptr noalias readonly %geometry) nounwind {{\n  {lines}\nend:\n  ret void\n}}\n"
    )
}

struct Writer<'a> {
    item: &'a str,
    body: &'a Body,
    plan: &'a Plan,
    lines: Vec<String>,
}

impl Writer<'_> {
    /// Allocates the memory whose size does not depend on the group's size.
    fn variables(&mut self) {
        for variable in &self.body.locals {
            let (id, type_name, alignment) =
                (variable.id, &variable.type_name, variable.alignment.max(64));
            emit!(self, "%v{id} = alloca {type_name}, align {alignment}");
        }
        for (id, saved) in self.plan.saved.iter().filter(|(_, saved)| saved.is_uniform) {
            let type_name = &saved.type_name;
            emit!(self, "%saved{id} = alloca {type_name}");
        }
    }

    /// Loads the fields of the [`Geometry`], and computes this group's extent
    /// along each axis, which is less than the local size in a partial group.
    fn geometry(&mut self, required: Option<[u32; 3]>) {
        for (field, name) in Geometry::NAMES.into_iter().enumerate() {
            match required.filter(|_| name.starts_with("local_size")).map(|sizes| sizes[field % 3])
            {
                Some(size) => emit!(self, "%{name} = add i64 {size}, 0"),
                None => emit!(
                    self,
                    "%{name}.at = getelementptr inbounds i64, ptr %geometry, i64 {field}",
                    "%{name} = load i64, ptr %{name}.at",
                ),
            }
        }
        for axis in 0..3 {
            let may_be_partial = required.is_none();
            emit!(
                self,
                "%first_{axis} = mul nuw nsw i64 %group_id_{axis}, %local_size_enqueued_{axis}",
                "%left_{axis} = sub i64 %global_size_{axis}, %first_{axis}",
                "%is_short_{axis} = icmp ult i64 %left_{axis}, %local_size_enqueued_{axis}",
                "%is_cut_{axis} = and i1 %is_short_{axis}, {may_be_partial}",
                "%local_size_{axis} = select i1 %is_cut_{axis}, i64 %left_{axis}, i64 %local_size_enqueued_{axis}",
            );
        }
        emit!(
            self,
            "%plane = mul i64 %local_size_0, %local_size_1",
            "%items = mul i64 %plane, %local_size_2"
        );
    }

    /// Loads the argument that starts at `word`, and returns the word at which the next one starts.
    fn argument(
        &mut self,
        Argument { id, type_name, param, is_indirect, .. }: &Argument,
        word: u32,
    ) -> u32 {
        let (size, alignment) = (param.size, param.alignment);
        emit!(self, "%v{id}.at = getelementptr inbounds i64, ptr %arguments, i64 {word}");
        if param.kind == ParamKind::Local {
            emit!(
                self,
                "%v{id}.size = load i32, ptr %v{id}.at",
                "%v{id} = alloca i8, i32 %v{id}.size, align {LOCAL_ALIGNMENT}",
            );
        } else if *is_indirect && alignment <= 8 {
            emit!(self, "%v{id} = getelementptr i8, ptr %v{id}.at, i64 0");
        } else if *is_indirect {
            emit!(
                self,
                "%v{id} = alloca [{size} x i8], align {alignment}",
                "%v{id}.bytes = load <{size} x i8>, ptr %v{id}.at, align 8",
                "store <{size} x i8> %v{id}.bytes, ptr %v{id}, align {alignment}",
            );
        } else {
            emit!(self, "%v{id} = load {type_name}, ptr %v{id}.at, align 8");
        }
        word + size.div_ceil(8)
    }

    /// Allocates the arrays that have one element for each work-item.
    fn arrays(&mut self) {
        for variable in self.body.privates.iter().filter(|_| !self.body.resumes.is_empty()) {
            let (id, padded, alignment) = (variable.id, variable.padded(), variable.alignment);
            emit!(self, "%all{id} = alloca {padded}, i64 %items, align {alignment}");
        }
        for (id, saved) in self.plan.saved.iter().filter(|(_, saved)| !saved.is_uniform) {
            let type_name = &saved.type_name;
            emit!(self, "%saved{id} = alloca {type_name}, i64 %items, align 128");
        }
    }

    /// Writes the block `region{n}` and three nested loops, one for each axis. `before` writes the
    /// code ahead of the loops, and `visit` the code for one work-item.
    fn loops(&mut self, n: usize, before: impl FnOnce(&mut Self), visit: impl FnOnce(&mut Self)) {
        emit!(self, "region{n}:");
        before(self);
        emit!(self, "br label %axis2.{n}");
        for axis in [2, 1, 0] {
            let outer =
                if axis == 2 { format!("region{n}") } else { format!("axis{}.{n}", axis + 1) };
            let inner =
                if axis == 0 { format!("visit{n}") } else { format!("axis{}.{n}", axis - 1) };
            emit!(
                self,
                "axis{axis}.{n}:",
                "%local_id_{axis}.{n} = phi i64 [ 0, %{outer} ], [ %next_{axis}.{n}, %step{axis}.{n} ]",
                "%global_id_{axis}.{n} = add nuw nsw i64 %first_{axis}, %local_id_{axis}.{n}",
                "br label %{inner}",
            );
        }
        emit!(
            self,
            "visit{n}:",
            "%planes.{n} = mul nuw nsw i64 %local_id_2.{n}, %plane",
            "%rows.{n} = mul nuw nsw i64 %local_id_1.{n}, %local_size_0",
            "%row.{n} = add nuw nsw i64 %planes.{n}, %rows.{n}",
            "%item.{n} = add nuw nsw i64 %row.{n}, %local_id_0.{n}",
        );
        visit(self);
        emit!(self, "br label %step0.{n}");
        for axis in 0..3 {
            let (outer, hints) = (axis + 1, if axis == 0 { INNER_LOOP } else { OUTER_LOOP });
            emit!(
                self,
                "step{axis}.{n}:",
                "%next_{axis}.{n} = add nuw nsw i64 %local_id_{axis}.{n}, 1",
                "%more_{axis}.{n} = icmp ult i64 %next_{axis}.{n}, %local_size_{axis}",
                "br i1 %more_{axis}.{n}, label %axis{axis}.{n}, label %step{outer}.{n}{hints}",
            );
        }
        emit!(self, "step3.{n}:");
    }

    /// Calls the item function from the loops of region `n`, resuming at barrier `from`.
    fn call(&mut self, n: usize, from: &str) {
        let (item, arguments) =
            (self.item, item_function::parameters(self.body, self.plan, &format!(".{n}")));
        // With no barrier, all work-items use one copy of the private variables, so the iterations
        // are not independent.
        let shares_memory = self.body.resumes.is_empty() && !self.body.privates.is_empty();
        let hint = if shares_memory { "" } else { INDEPENDENT };
        emit!(self, "%reached{n} = call i32 {item}(i32 {from}, {arguments}){hint}");
    }

    /// For a kernel in which all work-items reach the same barriers. Each region has its own loops,
    /// and the barrier that the last work-item reached selects the next region.
    fn uniform_regions(&mut self) {
        let barriers = self.body.resumes.len();
        let cases: String = (1..=barriers).map(|n| format!("i32 {n}, label %region{n} ")).collect();
        let uniform = self.plan.saved.iter().filter(|(_, saved)| saved.is_uniform);
        let uniform: Vec<_> = uniform.map(|(id, saved)| (id, &saved.type_name)).collect();
        emit!(self, "br label %region0");
        for n in 0..=barriers {
            let before = |writer: &mut Self| {
                for (id, type_name) in &uniform {
                    emit!(writer, "%before{id}.{n} = load {type_name}, ptr %saved{id}");
                }
            };
            self.loops(n, before, |writer| {
                // Overwrite each saved uniform value with `undef`. Otherwise LLVM sees a dependence
                // on the previous work-item's store, and does not vectorise.
                for (id, type_name) in &uniform {
                    emit!(writer, "store {type_name} undef, ptr %saved{id}");
                }
                writer.call(n, &n.to_string());
            });
            emit!(self, "switch i32 %reached{n}, label %end [ {cases}]");
        }
    }

    /// For a kernel whose work-items may reach different barriers. Each work-item records where it
    /// resumes, and the loops over the group repeat until all work-items have returned.
    fn divergent_regions(&mut self) {
        emit!(
            self,
            "%places = alloca i32, i64 %items",
            "%waiting = alloca i32",
            "br label %region0"
        );
        for n in 0..2 {
            let before = |writer: &mut Self| emit!(writer, "store i32 0, ptr %waiting");
            self.loops(n, before, |writer| {
                emit!(
                    writer,
                    "%place.{n} = getelementptr inbounds i32, ptr %places, i64 %item.{n}"
                );
                if n > 0 {
                    emit!(
                        writer,
                        "%from = load i32, ptr %place.{n}",
                        "%has_ended = icmp eq i32 %from, 0",
                        "br i1 %has_ended, label %step0.{n}, label %go_on",
                        "go_on:",
                    );
                }
                writer.call(n, if n > 0 { "%from" } else { "0" });
                emit!(
                    writer,
                    "store i32 %reached{n}, ptr %place.{n}",
                    "%others.{n} = load i32, ptr %waiting",
                    "%all.{n} = or i32 %others.{n}, %reached{n}",
                    "store i32 %all.{n}, ptr %waiting",
                );
            });
            emit!(
                self,
                "%waits.{n} = load i32, ptr %waiting",
                "switch i32 %waits.{n}, label %region1 [ i32 0, label %end ]"
            );
        }
    }
}
