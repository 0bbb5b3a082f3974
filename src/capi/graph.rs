//! Recording graphs and replaying them.

use super::boundary::boundary;
use super::convert::Out;
use super::device;
use super::handles::{self, handles};
use super::launch::{CArguments, tg_arg};
pub(super) use super::objects::{
    AnyQueue, SharedRecorder, tg_buffer, tg_device, tg_graph, tg_queue,
};
use super::status::tg_status;
use crate::error::{Result, bail};
use crate::runtime::Arguments;
use crate::{Op, Recorder};

/// `a + b`. Expressions work on 64-bit signed integers, and overflow refuses the replay.
pub const TG_OP_ADD: u32 = 1;
pub const TG_OP_SUBTRACT: u32 = 2;
pub const TG_OP_MULTIPLY: u32 = 3;
/// `a / b`, rounded towards zero.
pub const TG_OP_DIVIDE: u32 = 4;
/// `a % b`, with the sign of `a`.
pub const TG_OP_MODULO: u32 = 5;
/// `a << b`, for `b` from 0 to 63.
pub const TG_OP_SHIFT_LEFT: u32 = 6;
/// `a >> b`, keeping the sign, for `b` from 0 to 63.
pub const TG_OP_SHIFT_RIGHT: u32 = 7;
pub const TG_OP_MIN: u32 = 8;
pub const TG_OP_MAX: u32 = 9;

fn as_recorder(queue: *mut tg_queue) -> Result<SharedRecorder> {
    match handles::get(queue)? {
        AnyQueue::Recorder(recorder) => Ok(recorder),
        _ => bail!(InvalidArgument, "the queue is not a recorder; make one with tg_graph_begin"),
    }
}

/// Makes a queue that records the launches, copies and fills given to it, and refuses all else.
/// End it with `tg_graph_end`, or discard it with `tg_queue_free`.
///
/// Parameters are numbered from 0. A scalar one is `tg_arg_param(index)`, in a launch or in an
/// expression; a buffer comes from `tg_graph_buffer`.
///
/// # Safety
/// `recorder` must be valid for writing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_graph_begin(
    device: *mut tg_device,
    recorder: *mut *mut tg_queue,
) -> tg_status {
    boundary(|| {
        // SAFETY: the caller promises that `recorder` is writable.
        let out = unsafe { Out::new("recorder", recorder) }?;
        out.create(|| {
            Ok(AnyQueue::Recorder(SharedRecorder::new(Recorder::new(device::core(device)?))))
        })
    })
}

/// Makes a buffer that stands for replay parameter `index`, a buffer of at least `size` bytes, in
/// launches, views, copies and fills on this recorder. Free it with `tg_free`, at any time.
///
/// # Safety
/// `out` must be valid for writing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_graph_buffer(
    recorder: *mut tg_queue,
    index: u32,
    size: usize,
    out: *mut *mut tg_buffer,
) -> tg_status {
    boundary(|| {
        // SAFETY: the caller promises that `out` is writable.
        unsafe { Out::new("out", out) }?
            .create(|| as_recorder(recorder)?.with(|recorder| recorder.buffer(index, size)))
    })
}

/// Refuses any replay in which the integer parameter or expression `index` is below `min` or
/// above `max`.
#[unsafe(no_mangle)]
pub extern "C" fn tg_graph_range(
    recorder: *mut tg_queue,
    index: u32,
    min: i64,
    max: i64,
) -> tg_status {
    boundary(|| as_recorder(recorder)?.with(|recorder| recorder.range(index, min..=max)))
}

/// Defines the integer `a op b`, computed at each replay. Each operand is an I32, an I64 or a PARAM.
///
/// `out_index` can be used wherever a parameter's index can: in `tg_arg_param`, in a grid with a
/// `TG_GRID_PARAM_` flag, and in `tg_graph_range`. It is no parameter, so replays do not give it.
///
/// # Safety
/// `out_index` must be valid for writing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_graph_expr(
    recorder: *mut tg_queue,
    op: u32,
    a: tg_arg,
    b: tg_arg,
    out_index: *mut u32,
) -> tg_status {
    boundary(|| {
        let op = match op {
            TG_OP_ADD => Op::Add,
            TG_OP_SUBTRACT => Op::Subtract,
            TG_OP_MULTIPLY => Op::Multiply,
            TG_OP_DIVIDE => Op::Divide,
            TG_OP_MODULO => Op::Modulo,
            TG_OP_SHIFT_LEFT => Op::ShiftLeft,
            TG_OP_SHIFT_RIGHT => Op::ShiftRight,
            TG_OP_MIN => Op::Min,
            TG_OP_MAX => Op::Max,
            other => bail!(InvalidArgument, "{other} is not a TG_OP_ value"),
        };
        let (recorder, borrow, operands) = (as_recorder(recorder)?, handles().borrow(), [a, b]);
        // SAFETY: the bytes of an operand are never read, and the caller vouches for the pointer.
        let (operands, out) = unsafe {
            (CArguments::new(&borrow, operands.as_ptr(), 2)?, Out::new("out_index", out_index)?)
        };
        let index =
            recorder.with(|recorder| recorder.expression(op, operands.get(0)?, operands.get(1)?));
        drop(borrow);
        out.put(index?)
    })
}

/// Ends a recording, and with it the recorder's handle. The graph keeps alive what it uses. Free it
/// with `tg_graph_free`.
///
/// # Safety
/// `out` must be valid for writing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_graph_end(
    recorder: *mut tg_queue,
    out: *mut *mut tg_graph,
) -> tg_status {
    boundary(|| {
        // SAFETY: the caller promises that `out` is writable.
        unsafe { Out::new("out", out) }?.create(|| {
            let graph = as_recorder(recorder)?.take()?.finish();
            handles().remove(recorder).map(|()| graph)
        })
    })
}

/// Queues a replay. A NULL queue means the default queue of the graph's device.
///
/// `params` has a value for each index up to the highest that the graph uses, and is copied, so
/// replays with different parameters may be in flight together. An integer has the width of the
/// kernel parameters that take it, or else is an I32 or an I64. A parameter of the wrong kind or
/// out of range, too small a buffer, or a division by zero is `TG_ERROR_INVALID_ARGUMENT`.
///
/// # Safety
/// `params` must be readable for `count` items.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_graph_launch(
    queue: *mut tg_queue,
    graph: *mut tg_graph,
    params: *const tg_arg,
    count: usize,
) -> tg_status {
    boundary(|| {
        let borrow = handles().borrow();
        let graph = borrow.get(graph)?;
        let queue = if queue.is_null() {
            graph.queue()
        } else {
            borrow.get(queue)?.live("replay a graph")?
        };
        // SAFETY: the caller vouches for the parameters.
        let backlog =
            queue.submit_replay(graph, &unsafe { CArguments::new(&borrow, params, count) }?)?;
        drop(borrow);
        backlog.wait();
        Ok(())
    })
}

/// Frees a graph. Replays of it that are queued still run. NULL succeeds.
#[unsafe(no_mangle)]
pub extern "C" fn tg_graph_free(graph: *mut tg_graph) -> tg_status {
    boundary(|| handles().remove(graph))
}
