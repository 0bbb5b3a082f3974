//! Writes the function that takes every chunk of a group through one region.
//!
//! It loops over `%rows` rows, and in each over the ids from `%start` up to `%end`, which must be
//! greater. With barriers, `%start` is 0. It returns the number of the barrier that the chunks reached, or 0 if they returned.
//! Its other parameters are values of the group function, under the same names.

use std::collections::HashMap;

use super::atomics;
use super::body::{Body, LINEAR_ID};
use super::liveness::Region;
use super::region_copy::Copier;
use super::version::Version;
use crate::compile::portable::ssa::{Binary, Flags, Function, I32, I64, Instruction, Op, Value};
use crate::compile::portable::vectorise::ACTIVE_LANES;

/// With more regions than this, compiling them quickly matters more than the loops' own cost.
const MAX_NESTED: usize = 16;

pub fn function(body: &Body, version: &Version, region: &Region) -> Function {
    let mut out = Function::new(version.function.pointer.clone());
    let mut run = |out: &mut Function, ids, chunk, earlier| {
        let parameters = chunk_parameters(out, body, version, ids, chunk);
        let (records, index) = (
            out.parameter(&out.pointer.clone(), "records"),
            out.resize(chunk, out.pointer.bits(), false),
        );
        let record = out.offset(records, index, version.plan.chunk_bytes);
        let reached = Copier::new(out, version, region, parameters, record).copy(region);
        if !version.plan.tracks_each_chunk() {
            return reached;
        }
        out.store(record, reached, 4);
        out.binary(Binary::Or, earlier, reached)
    };
    // The rows of a tile are short. In nested loops, LLVM would hoist what depends on the row out of
    // a loop that runs once, and spill it. One loop is also quicker to compile.
    let is_single = version.plan.has_barriers()
        && (version.uses_rows || version.plan.regions.len() > MAX_NESTED);
    let loops = if is_single { single_loop } else { nested_loops };
    let reached = loops(&mut out, version.lanes.width, &mut run);
    out.terminate(Op::Return, &[reached], &[]);
    atomics::make_plain(&mut out);
    out.remove_dead_code();
    out
}

/// Writes the code for one chunk, given its local ids, its number, and the previous chunk's result.
type Chunk<'a> = &'a mut dyn FnMut(&mut Function, [Value; 3], Value, Value) -> Value;

fn nested_loops(out: &mut Function, width: u32, run: Chunk<'_>) -> Value {
    let [start, end, rows] = ["start", "end", "rows"].map(|name| out.parameter(&I64, name));
    let [zero, none] = [I64, I32].map(|ty| out.int(&ty, 0));
    let (row_loop, phis) = out.start_loop(&[zero, zero, zero, zero, none]);
    let [row, y, z, chunk, earlier] = std::array::from_fn(|index| phis[index]);
    let (chunk_loop, phis) = out.start_loop(&[start, chunk, earlier]);
    let reached = run(out, [phis[0], y, z], phis[1], phis[2]);
    let [x, chunk] = [(phis[0], width), (phis[1], 1)].map(|(it, step)| add(out, it, step));
    let repeats = out.compare("ult", x, end);
    out.end_loop(chunk_loop, &[x, chunk, reached], repeats, Flags::PLAIN_LOOP);
    let [row, y] = [row, y].map(|it| add(out, it, 1));
    let ([y, z], repeats) = (carry(out, y, z), out.compare("ult", row, rows));
    out.end_loop(row_loop, &[row, y, z, chunk, reached], repeats, Flags::PLAIN_LOOP);
    reached
}

fn single_loop(out: &mut Function, width: u32, run: Chunk<'_>) -> Value {
    let [end, rows] = ["end", "rows"].map(|name| out.parameter(&I64, name));
    let [zero, none] = [I64, I32].map(|ty| out.int(&ty, 0));
    let padded = add(out, end, width - 1);
    let each_row = out.binary_with(Binary::UDiv, padded, width);
    let chunks = out.binary(Binary::Mul, each_row, rows);
    let (header, phis) = out.start_loop(&[zero, zero, zero, zero, none]);
    let [x, y, z, chunk, earlier] = std::array::from_fn(|index| phis[index]);
    let reached = run(out, [x, y, z], chunk, earlier);
    let [x, next_y, chunk] = [(x, width), (y, 1), (chunk, 1)].map(|(it, step)| add(out, it, step));
    let is_same_row = out.compare("ult", x, end);
    let (x, y) = (out.select(is_same_row, x, zero), out.select(is_same_row, y, next_y));
    let ([y, z], repeats) = (carry(out, y, z), out.compare("ult", chunk, chunks));
    out.end_loop(header, &[x, y, z, chunk, reached], repeats, Flags::PLAIN_LOOP);
    reached
}

/// Moves to the next plane if `y` has reached the group's height.
fn carry(out: &mut Function, y: Value, z: Value) -> [Value; 2] {
    let (height, zero, next_z) =
        (out.parameter(&I64, "local_size_1"), out.int(&I64, 0), add(out, z, 1));
    let is_same_plane = out.compare("ult", y, height);
    [out.select(is_same_plane, y, zero), out.select(is_same_plane, z, next_z)]
}

fn add(out: &mut Function, value: Value, step: u32) -> Value {
    let operands = [value, out.int(&I64, step)];
    let flags = Flags::NO_SIGNED_WRAP | Flags::NO_UNSIGNED_WRAP;
    out.push(Instruction { flags, ..Instruction::new(I64, Op::Binary(Binary::Add), &operands) })
}

/// The values of the parameters that `body::varies` lists.
fn chunk_parameters(
    out: &mut Function,
    body: &Body,
    version: &Version,
    ids: [Value; 3],
    chunk: Value,
) -> HashMap<String, Value> {
    let end = out.parameter(&I64, "end");
    let mut parameters =
        HashMap::from([(ACTIVE_LANES.into(), out.binary(Binary::Sub, end, ids[0]))]);
    for (axis, mut id) in ids.into_iter().enumerate() {
        if axis == 0 {
            // This changes nothing, but it shows LLVM that a chunk's first id is small and aligned.
            id = out.binary_with(Binary::And, id, i32::MAX as u32 + 1 - version.lanes.width);
            parameters.insert(LINEAR_ID.into(), id);
        }
        let first = out.parameter(&I64, &format!("first_id_{axis}"));
        parameters.insert(format!("global_id_{axis}"), out.binary(Binary::Add, first, id));
        parameters.insert(format!("local_id_{axis}"), id);
    }
    // With no barrier, the chunks run one after another in the same private memory.
    for variable in body.privates.iter().filter(|_| version.plan.has_barriers()) {
        let (all, index) = (
            out.parameter(&out.pointer.clone(), &variable.name),
            out.resize(chunk, out.pointer.bits(), false),
        );
        parameters.insert(
            variable.name.clone(),
            out.offset(all, index, variable.size * u64::from(version.lanes.width)),
        );
    }
    parameters
}
