//! Grids, arguments and launching.

use std::ffi::c_void;
use std::hint::black_box;

use super::boundary::boundary;
use super::convert::{self, growable};
use super::handles::{Borrow, handles};
use super::objects::{AnyQueue, tg_buffer, tg_kernel, tg_queue};
use super::status::tg_status;
use crate::error::{Error, Result, bail, error};
use crate::os::cpu::in_default_float_mode;
use crate::runtime::Arguments;
use crate::{Arg, DType, Grid};

/// For OpenCL C: `groups` counts work-items, `local` is ignored, and the runtime picks the grouping.
pub const TG_GRID_ITEMS: u32 = 1;
/// On a recorder: `groups[0]` is not a count, but the index of a parameter or expression.
pub const TG_GRID_PARAM_GROUPS_X: u32 = 0x100;
pub const TG_GRID_PARAM_GROUPS_Y: u32 = 0x200;
pub const TG_GRID_PARAM_GROUPS_Z: u32 = 0x400;
/// On a recorder: `local[0]` is not a size, but the index of a parameter or expression.
pub const TG_GRID_PARAM_LOCAL_X: u32 = 0x800;
pub const TG_GRID_PARAM_LOCAL_Y: u32 = 0x1000;
pub const TG_GRID_PARAM_LOCAL_Z: u32 = 0x2000;

/// The shape of a launch. Entries past `rank` are ignored.
#[repr(C)]
pub struct tg_grid {
    pub struct_size: u32,
    /// `TG_GRID_` flags.
    pub flags: u32,
    /// 1, 2 or 3.
    pub rank: u32,
    /// The dynamic shared memory of each group.
    pub shared_bytes: u32,
    /// How many groups along each axis. Zero makes the launch a no-op.
    pub groups: [u32; 3],
    /// The size of each group, where 0 means 1. A plain C function refuses more than 1.
    pub local: [u32; 3],
}
growable!(tg_grid, 40);

/// A buffer, or NULL for a null pointer, in `value.buffer`.
pub const TG_ARG_BUFFER: u32 = 1;
/// A 32-bit integer, signed or not, in `value.i`.
pub const TG_ARG_I32: u32 = 2;
/// A 64-bit integer, signed or not, in `value.i`.
pub const TG_ARG_I64: u32 = 3;
/// A float, in `value.f`.
pub const TG_ARG_F32: u32 = 4;
/// A double, in `value.f`.
pub const TG_ARG_F64: u32 = 5;
/// Any scalar, vector or struct of `size` bytes, such as a bool, short or half, at `value.bytes`.
pub const TG_ARG_BYTES: u32 = 6;
/// `size` bytes of a group's local memory.
pub const TG_ARG_LOCAL: u32 = 7;
/// The group's index along the axis in `value.i`, as the parameter's integer type.
pub const TG_ARG_GROUP_ID: u32 = 8;
/// On a recorder: the scalar parameter or expression whose index is in `value.i`.
pub const TG_ARG_PARAM: u32 = 9;

/// An argument's value. Its `kind` says which member holds it.
#[repr(C)]
#[derive(Clone, Copy)]
pub union tg_value {
    pub buffer: *mut tg_buffer,
    pub i: i64,
    pub f: f64,
    pub bytes: *const c_void,
}

/// An argument of a launch, or a parameter of a replay. Make one with a `tg_arg_` function.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct tg_arg {
    /// A `TG_ARG_` value.
    pub kind: u32,
    /// The size of BYTES or LOCAL. For a BUFFER, 0 or the `TG_DTYPE_` of its elements, which a
    /// launch or a replay then checks against the kernel's parameter. Else 0.
    pub size: u32,
    pub value: tg_value,
    /// How many bytes into a BUFFER, else 0.
    pub offset: u64,
}

/// C's arguments, converted one at a time as the runtime checks them.
pub(super) struct CArguments<'a> {
    args: &'a [tg_arg],
    borrow: &'a Borrow,
}

impl<'a> CArguments<'a> {
    /// # Safety
    /// `args` is readable for `count` items, as are the bytes of each that is BYTES.
    #[inline(always)]
    pub unsafe fn new(borrow: &'a Borrow, args: *const tg_arg, count: usize) -> Result<Self> {
        // SAFETY: the caller vouches for the array.
        Ok(Self { args: unsafe { convert::slice("args", args, count) }?, borrow })
    }
}

impl Arguments for CArguments<'_> {
    #[inline(always)]
    fn count(&self) -> usize {
        self.args.len()
    }

    #[inline(always)]
    fn dtype(&self, index: usize) -> u32 {
        self.args[index].size
    }

    #[inline(always)]
    fn get(&self, index: usize) -> Result<Arg<'_>> {
        let tg_arg { kind, size, value, offset } = self.args[index];
        // SAFETY: all the members are 64 bits, and any bits are a value of each.
        let (buffer, integer, float, bytes) =
            unsafe { (value.buffer, value.i, value.f, value.bytes) };
        let small = || {
            u32::try_from(integer)
                .map_err(|_| error!(InvalidArgument, "{integer} is not an axis or an index"))
        };
        Ok(match (kind, size, offset) {
            (TG_ARG_BUFFER, 0, 0) if buffer.is_null() => Arg::Null,
            (TG_ARG_BUFFER, _, _)
                if !buffer.is_null() && (size == 0 || DType::from_code(size).is_some()) =>
            {
                Arg::Buffer(self.borrow.get(buffer)?, offset as usize)
            }
            (TG_ARG_I32, 0, 0) if (i32::MIN.into()..=u32::MAX.into()).contains(&integer) => {
                Arg::I32(integer as i32)
            }
            (TG_ARG_I32, 0, 0) => bail!(InvalidArgument, "{integer} does not fit an I32"),
            (TG_ARG_I64, 0, 0) => Arg::I64(integer),
            (TG_ARG_F32, 0, 0) => Arg::F32(narrow(float)),
            (TG_ARG_F64, 0, 0) => Arg::F64(float),
            (TG_ARG_BYTES, _, 0) => {
                // SAFETY: `new`'s caller vouched for the bytes.
                Arg::Bytes(unsafe { convert::slice("value.bytes", bytes.cast(), size as usize) }?)
            }
            (TG_ARG_LOCAL, _, 0) => Arg::Local(size),
            (TG_ARG_GROUP_ID, 0, 0) => Arg::GroupId(small()?),
            (TG_ARG_PARAM, 0, 0) => Arg::Param(small()?),
            _ => return Err(malformed(kind, size, offset)),
        })
    }
}

/// Converts to a float whatever the host's rounding, flush-to-zero and trap settings are.
#[inline(always)]
fn narrow(value: f64) -> f32 {
    let bits = value.to_bits();
    let is_normal = (1023 - 126..=1023 + 127).contains(&(bits >> 52 & 0x7ff));
    if bits.trailing_zeros() >= 29 && (is_normal || bits << 1 == 0) {
        // The compiler would otherwise convert arguments of any kind, which can trap.
        black_box(value) as f32
    } else {
        round_to_float(value)
    }
}

#[cold]
fn round_to_float(value: f64) -> f32 {
    in_default_float_mode(value, |value| value as f32)
}

#[cold]
fn malformed(kind: u32, size: u32, offset: u64) -> Error {
    match kind {
        TG_ARG_BUFFER..=TG_ARG_PARAM => error!(
            InvalidArgument,
            "it has size {size} and offset {offset}; only BYTES and LOCAL have a size, and only a buffer that is not NULL has an offset, or a TG_DTYPE_ value as its size"
        ),
        _ => error!(InvalidArgument, "{kind} is not a TG_ARG_ kind"),
    }
}

/// # Safety
/// `grid` is null or valid.
#[inline(always)]
unsafe fn read_grid(grid: *const tg_grid) -> Result<Grid> {
    const GROUPS: u32 = TG_GRID_PARAM_GROUPS_X | TG_GRID_PARAM_GROUPS_Y | TG_GRID_PARAM_GROUPS_Z;
    const LOCAL: u32 = TG_GRID_PARAM_LOCAL_X | TG_GRID_PARAM_LOCAL_Y | TG_GRID_PARAM_LOCAL_Z;
    if grid.is_null() {
        return Ok(Grid::default());
    }
    // SAFETY: the caller vouches for the struct.
    let tg_grid { flags, rank, shared_bytes, groups, local, .. } =
        unsafe { convert::options(grid) }?;
    let flags = convert::flags("tg_grid", flags, TG_GRID_ITEMS | GROUPS | LOCAL)?;
    let (parameters, items) = (flags / TG_GRID_PARAM_GROUPS_X, flags & TG_GRID_ITEMS != 0);
    Grid::from_parts(rank, groups, local, parameters, shared_bytes, items)
}

/// Queues a run of `kernel` for each group of `grid`. A NULL queue means the default queue of the
/// kernel's device, and a NULL grid is one group of one.
///
/// The arguments are copied, and checked against the kernel's signature: a mismatch is
/// `TG_ERROR_INVALID_ARGUMENT`. It returns at once unless the device is far behind. A kernel is
/// native code, and one that indexes out of bounds can crash the process.
///
/// # Safety
/// `grid` is NULL or valid, and `args` is readable for `count` items.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_launch(
    queue: *mut tg_queue,
    kernel: *mut tg_kernel,
    grid: *const tg_grid,
    args: *const tg_arg,
    count: usize,
) -> tg_status {
    boundary(|| {
        let borrow = handles().borrow();
        let kernel = &borrow.get(kernel)?.object;
        // SAFETY: the caller vouches for both pointers.
        let (grid, args) = unsafe { (read_grid(grid)?, CArguments::new(&borrow, args, count)?) };
        let queue = match (!queue.is_null()).then(|| borrow.get(queue)).transpose()? {
            None => kernel.queue(),
            Some(AnyQueue::Default(queue) | AnyQueue::Created(queue)) => queue,
            Some(AnyQueue::Recorder(recorder)) => {
                return recorder.with(|recorder| recorder.record_launch(kernel, &grid, &args));
            }
        };
        let backlog = queue.submit_launch(kernel, &grid, &args)?;
        drop(borrow);
        backlog.wait();
        Ok(())
    })
}

/// Runs `group_count` of a CPU launch's groups, from `first_group`, now and on this thread, with
/// its stack and floating-point mode. Groups are numbered with the first axis fastest.
///
/// With `TG_GRID_ITEMS` the range is of work-items. If the kernel requires a size of group, each
/// group runs whole, in the call whose range has its first item.
///
/// It uses no queue and starts no thread, so that an engine's own pool can drive a kernel; sync
/// first if queued work uses the buffers. It checks what `tg_launch` does, and the range.
///
/// # Safety
/// `grid` is NULL or valid, and `args` is readable for `count` items.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_kernel_run(
    kernel: *mut tg_kernel,
    grid: *const tg_grid,
    args: *const tg_arg,
    count: usize,
    first_group: u64,
    group_count: u64,
) -> tg_status {
    boundary(|| {
        let borrow = handles().borrow();
        // SAFETY: the caller vouches for both pointers.
        let (grid, args) = unsafe { (read_grid(grid)?, CArguments::new(&borrow, args, count)?) };
        let run = borrow.get(kernel)?.object.prepare_run(
            &grid,
            &args,
            first_group..first_group.saturating_add(group_count),
        )?;
        drop(borrow);
        run.now();
        Ok(())
    })
}
