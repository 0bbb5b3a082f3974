//! Recording graphs and replaying them.

use super::boundary::boundary;
use super::convert::Out;
use super::device;
use super::handles::{self, handles};
use super::launch::{CArguments, tg_arg};
use super::objects::{AnyQueue, SharedRecorder, tg_buffer, tg_device, tg_graph, tg_queue};
use super::status::tg_status;
use crate::error::{Result, bail};
use crate::runtime::{Arguments, Backlog};
use crate::{Op, Recorder};

/// `a + b`. Expressions use 64-bit signed integers, and a replay in which one overflows is refused.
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

/// Creates a recorder: a queue that records launches, copies and fills, and refuses every other
/// command. Finish the recording with `tg_graph_end`, or discard it with `tg_queue_free`.
///
/// A graph can have parameters, numbered from 0, whose values are given at each replay. Refer to a
/// scalar parameter with `tg_arg_param(index)`, in a launch or in an expression. Declare a buffer
/// parameter with `tg_graph_buffer`.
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

/// Declares parameter `index` as a buffer of at least `size` bytes, and returns a placeholder for
/// it. Use the placeholder in launches, views, copies and fills on this recorder. Free it with
/// `tg_free` at any time.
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

/// Limits the integer parameter or expression `index` to the range from `min` to `max`, inclusive.
/// A replay with a value outside that range is refused.
#[unsafe(no_mangle)]
pub extern "C" fn tg_graph_range(
    recorder: *mut tg_queue,
    index: u32,
    min: i64,
    max: i64,
) -> tg_status {
    boundary(|| as_recorder(recorder)?.with(|recorder| recorder.range(index, min..=max)))
}

/// Defines the integer expression `a op b`, which is evaluated at each replay. Each operand is an
/// I32, I64 or PARAM argument.
///
/// `out_index` receives an index that can be used like a parameter's: in `tg_arg_param`, in a grid
/// with a `TG_GRID_PARAM_` flag, and in `tg_graph_range`. A replay does not pass a value for it.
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
        // SAFETY: the bytes of an operand are never read, and `out_index` is writable.
        let (operands, out) = unsafe {
            (CArguments::new(&borrow, operands.as_ptr(), 2)?, Out::new("out_index", out_index)?)
        };
        let operands = operands.with_owned_buffers();
        drop(borrow);
        let index =
            recorder.with(|recorder| recorder.expression(op, operands.get(0)?, operands.get(1)?));
        out.put(index?)
    })
}

/// Finishes a recording and returns the graph. The recorder's handle becomes invalid. The graph
/// keeps its kernels and buffers alive. Free it with `tg_graph_free`.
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

/// Queues a replay of the graph. A NULL `queue` means the default queue of the graph's device.
///
/// `params` needs a value for every index up to the highest that the graph uses. The values are
/// copied, so replays with different parameters can be in flight together. An integer must have the
/// width of the kernel parameters that it is passed to; if it is passed to none, it may be an I32
/// or an I64.
///
/// A parameter of the wrong kind, a value out of range, a buffer that is too small, or a division
/// by zero is `TG_ERROR_INVALID_ARGUMENT`.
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
        // SAFETY: the caller promises that the parameters are valid.
        let params = unsafe { CArguments::new(&borrow, params, count) }?;
        if queue.has_driver() {
            let (queue, graph, params) =
                (queue.clone(), graph.clone(), params.with_owned_buffers());
            drop(borrow);
            return queue.submit_replay(&graph, &params).map(Backlog::wait);
        }
        let backlog = queue.submit_replay(graph, &params)?;
        drop(borrow);
        backlog.wait();
        Ok(())
    })
}

/// Frees a graph. Replays that are already queued still run. Freeing NULL succeeds.
#[unsafe(no_mangle)]
pub extern "C" fn tg_graph_free(graph: *mut tg_graph) -> tg_status {
    boundary(|| handles().remove(graph))
}
