//! Grids, arguments and launching.

use std::ffi::c_void;
use std::hint::black_box;

use super::boundary::boundary;
use super::convert::{self, growable};
use super::handles::{Borrow, handles};
use super::objects::{AnyQueue, DeviceKernel, tg_buffer, tg_kernel, tg_queue};
use super::status::tg_status;
use crate::error::{Error, Result, bail, error};
use crate::os::cpu::in_default_float_mode;
use crate::runtime::{Arguments, Backlog, LaunchSlot};
use crate::{Arg, Buffer, DType, Grid};

/// For OpenCL C only: `groups` counts work-items, `local` is ignored, and libtgrt chooses the group
/// size.
pub const TG_GRID_ITEMS: u32 = 1;
/// For OpenCL C only: `groups` counts work-items, in groups of `local`, as in
/// `clEnqueueNDRangeKernel`. From OpenCL C 2.0 on, `local` need not divide `groups`, and the last
/// group along an axis is then smaller.
pub const TG_GRID_ND_RANGE: u32 = 2;
/// On a recorder: `groups[0]` is the index of a parameter or expression that gives the count. The Y
/// and Z flags do the same for the other axes.
pub const TG_GRID_PARAM_GROUPS_X: u32 = 0x100;
pub const TG_GRID_PARAM_GROUPS_Y: u32 = 0x200;
pub const TG_GRID_PARAM_GROUPS_Z: u32 = 0x400;
/// On a recorder: `local[0]` is the index of a parameter or expression that gives the size. The Y
/// and Z flags do the same for the other axes.
pub const TG_GRID_PARAM_LOCAL_X: u32 = 0x800;
pub const TG_GRID_PARAM_LOCAL_Y: u32 = 0x1000;
pub const TG_GRID_PARAM_LOCAL_Z: u32 = 0x2000;
/// On a recorder: `offset[0]` is the index of a parameter or expression that gives the offset. The
/// Y and Z flags do the same for the other axes.
pub const TG_GRID_PARAM_OFFSET_X: u32 = 0x4000;
pub const TG_GRID_PARAM_OFFSET_Y: u32 = 0x8000;
pub const TG_GRID_PARAM_OFFSET_Z: u32 = 0x10000;

/// The shape of a launch. Entries past `rank` are ignored.
#[repr(C)]
pub struct tg_grid {
    pub struct_size: u32,
    /// `TG_GRID_` flags.
    pub flags: u32,
    /// The number of axes: 1, 2 or 3.
    pub rank: u32,
    /// The bytes of dynamic shared memory for each group.
    pub shared_bytes: u32,
    /// The number of groups along each axis. If any is 0, the launch succeeds and runs nothing.
    pub groups: [u32; 3],
    /// The number of work-items in a group along each axis, where 0 means 1. A kernel that is a
    /// plain C function requires 1.
    pub local: [u32; 3],
    /// For OpenCL C only: the global id of the first work-item along each axis.
    pub offset: [u32; 3],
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
/// A scalar, vector or struct of any type, such as a bool, short or half, as `size` bytes at
/// `value.bytes`.
pub const TG_ARG_BYTES: u32 = 6;
/// `size` bytes of local memory for each group.
pub const TG_ARG_LOCAL: u32 = 7;
/// The kernel receives its group's index along the axis in `value.i`, as the parameter's integer
/// type.
pub const TG_ARG_GROUP_ID: u32 = 8;
/// On a recorder: the scalar parameter or expression whose index is in `value.i`.
pub const TG_ARG_PARAM: u32 = 9;

/// An argument's value. `tg_arg.kind` says which member is in use.
#[repr(C)]
#[derive(Clone, Copy)]
pub union tg_value {
    pub buffer: *mut tg_buffer,
    pub i: i64,
    pub f: f64,
    pub bytes: *const c_void,
}

/// An argument of a launch, or a parameter of a graph replay. Build one with a `tg_arg_` function.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct tg_arg {
    /// A `TG_ARG_` value.
    pub kind: u32,
    /// For BYTES and LOCAL, the size in bytes. For a BUFFER, either 0 or the `TG_DTYPE_` of its
    /// elements, which is then checked against the kernel's parameter. Otherwise 0.
    pub size: u32,
    pub value: tg_value,
    /// For a BUFFER, the byte offset at which the kernel's pointer starts. Otherwise 0.
    pub offset: u64,
}

/// An array of `tg_arg`. Each is converted when the runtime checks it, so a launch allocates
/// nothing.
pub(super) struct CArguments<'a, B> {
    args: &'a [tg_arg],
    buffers: B,
}

/// Where [`CArguments`] finds the buffer behind the handle of argument `index`.
pub(super) trait Buffers {
    fn find(&self, index: usize, handle: *mut tg_buffer) -> Result<&Buffer>;
}

impl Buffers for &Borrow {
    #[inline(always)]
    fn find(&self, _: usize, handle: *mut tg_buffer) -> Result<&Buffer> {
        self.get(handle)
    }
}

/// For each argument that is a buffer, a reference to the buffer or the error of its handle.
pub(super) struct OwnedBuffers(Vec<Option<Result<Buffer>>>);

impl Buffers for OwnedBuffers {
    fn find(&self, index: usize, _: *mut tg_buffer) -> Result<&Buffer> {
        match self.0.get(index) {
            Some(Some(found)) => found.as_ref().map_err(Error::clone),
            _ => bail!(Internal, "the buffer of argument {index} was not looked up"),
        }
    }
}

impl<'a, 'b> CArguments<'a, &'b Borrow> {
    /// # Safety
    /// `args` must be readable for `count` items, and so must the bytes of each BYTES argument.
    #[inline(always)]
    pub unsafe fn new(borrow: &'b Borrow, args: *const tg_arg, count: usize) -> Result<Self> {
        // SAFETY: the caller promises that the array is valid.
        Ok(Self { args: unsafe { convert::slice("args", args, count) }?, buffers: borrow })
    }

    /// Takes a reference to each buffer, so that the borrow can end before a call that may block.
    #[inline(never)]
    pub fn with_owned_buffers(&self) -> CArguments<'a, OwnedBuffers> {
        // Look up nothing if the count is larger than this. No kernel or graph takes so many
        // arguments, so the call is refused before any is read.
        const MAX_COUNT: usize = 1 << 16;
        let look_up = |arg: &tg_arg| {
            // SAFETY: any bits are a valid handle value.
            let handle = unsafe { arg.value.buffer };
            (arg.kind == TG_ARG_BUFFER && !handle.is_null())
                .then(|| self.buffers.get(handle).cloned())
        };
        let args = if self.args.len() <= MAX_COUNT { self.args } else { &[] };
        CArguments { args: self.args, buffers: OwnedBuffers(args.iter().map(look_up).collect()) }
    }
}

impl<B: Buffers> Arguments for CArguments<'_, B> {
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
        // SAFETY: every member is 64 bits wide, and every bit pattern is valid for each.
        let (buffer, integer, float, bytes) =
            unsafe { (value.buffer, value.i, value.f, value.bytes) };
        let as_index = || {
            u32::try_from(integer)
                .map_err(|_| error!(InvalidArgument, "{integer} is not an axis or an index"))
        };
        Ok(match (kind, size, offset) {
            (TG_ARG_BUFFER, 0, 0) if buffer.is_null() => Arg::Null,
            (TG_ARG_BUFFER, _, _)
                if !buffer.is_null() && (size == 0 || DType::from_code(size).is_some()) =>
            {
                Arg::Buffer(self.buffers.find(index, buffer)?, offset as usize)
            }
            (TG_ARG_I32, 0, 0) if (i32::MIN.into()..=u32::MAX.into()).contains(&integer) => {
                Arg::I32(integer as i32)
            }
            (TG_ARG_I32, 0, 0) => bail!(InvalidArgument, "{integer} does not fit an I32"),
            (TG_ARG_I64, 0, 0) => Arg::I64(integer),
            (TG_ARG_F32, 0, 0) => Arg::F32(to_f32(float)),
            (TG_ARG_F64, 0, 0) => Arg::F64(float),
            (TG_ARG_BYTES, _, 0) => {
                // SAFETY: `new`'s caller promised that the bytes are readable.
                Arg::Bytes(unsafe { convert::slice("value.bytes", bytes.cast(), size as usize) }?)
            }
            (TG_ARG_LOCAL, _, 0) => Arg::Local(size),
            (TG_ARG_GROUP_ID, 0, 0) => Arg::GroupId(as_index()?),
            (TG_ARG_PARAM, 0, 0) => Arg::Param(as_index()?),
            _ => return Err(malformed(kind, size, offset)),
        })
    }
}

/// Converts to `f32` with a result that does not depend on the calling thread's rounding,
/// flush-to-zero or trap settings. A value that is exactly representable needs no change of mode.
#[inline(always)]
fn to_f32(value: f64) -> f32 {
    // An `f32` has exponents from -126 to 127, and 29 fewer bits of mantissa than an `f64`.
    let bits = value.to_bits();
    let is_normal = (1023 - 126..=1023 + 127).contains(&(bits >> 52 & 0x7ff));
    if bits.trailing_zeros() >= 29 && (is_normal || bits << 1 == 0) {
        // Without `black_box` the compiler hoists this conversion, and applies it to arguments of
        // other kinds, which can trap.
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
            "the tg_arg has size {size} and offset {offset}; only BYTES and LOCAL have a size, except that a non-NULL buffer may have a TG_DTYPE_ value there, and only a non-NULL buffer has an offset"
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
    const OFFSET: u32 = TG_GRID_PARAM_OFFSET_X | TG_GRID_PARAM_OFFSET_Y | TG_GRID_PARAM_OFFSET_Z;
    const KNOWN: u32 = TG_GRID_ITEMS | TG_GRID_ND_RANGE | GROUPS | LOCAL | OFFSET;
    const { assert!(KNOWN == Grid::ITEMS | Grid::ND_RANGE | (0o777 * Grid::PARAMETER)) };
    if grid.is_null() {
        return Ok(Grid::default());
    }
    // SAFETY: the caller promises that the struct is valid.
    let tg_grid { flags, rank, shared_bytes, groups, local, offset, .. } =
        unsafe { convert::options(grid) }?;
    let flags = convert::flags("tg_grid", flags, KNOWN)?;
    Grid::from_parts(rank, [groups, local, offset], flags, shared_bytes)
}

/// Queues a launch, which runs `kernel` once for each group of `grid`. A NULL `queue` means the
/// default queue of the kernel's device. A NULL `grid` means one group of one work-item.
///
/// The arguments are copied before this returns, and checked against the kernel's signature. A
/// mismatch is `TG_ERROR_INVALID_ARGUMENT`. The call blocks only if the queue has a large backlog.
/// A kernel is native code, so one that indexes out of bounds can crash the process.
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
        let DeviceKernel { kernel, device, .. } = borrow.get(kernel)?;
        // SAFETY: the caller promises that the pointers are valid.
        let (grid, args) = unsafe { (read_grid(grid)?, CArguments::new(&borrow, args, count)?) };
        let queue = match (!queue.is_null()).then(|| borrow.get(queue)).transpose()? {
            None => device.queue(),
            Some(AnyQueue::Default(queue) | AnyQueue::Created(queue)) => queue,
            Some(AnyQueue::Recorder(recorder)) => {
                let (recorder, kernel, args) =
                    (recorder.clone(), kernel.clone(), args.with_owned_buffers());
                drop(borrow);
                return recorder.with(|recorder| recorder.record_launch(&kernel, &grid, &args));
            }
        };
        let mut slot = LaunchSlot::default();
        let Some(backlog) = queue.try_launch_into(kernel, &grid, &args, &mut slot)? else {
            let (queue, kernel, args) = (queue.clone(), kernel.clone(), args.with_owned_buffers());
            drop(borrow);
            return queue.submit_launch(&kernel, &grid, &args).map(Backlog::wait);
        };
        drop(borrow);
        slot.issue().map(|()| backlog.wait())
    })
}

/// Runs part of a CPU launch on the calling thread, and returns when that part is done. This lets
/// an application run a kernel from its own thread pool. It runs `group_count` groups starting at
/// `first_group`, where groups are numbered with the first axis varying fastest. The kernel uses
/// the calling thread's stack and floating-point mode.
///
/// With `TG_GRID_ITEMS` or `TG_GRID_ND_RANGE` the range counts work-items. If the grid or the
/// kernel gives a group size, each group runs in full in the call whose range contains the group's
/// first work-item.
///
/// No queue is involved, so sync first if queued work uses the buffers. The arguments are checked
/// as in `tg_launch`, and the range must lie inside the grid.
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
        // SAFETY: the caller promises that the pointers are valid.
        let (grid, args) = unsafe { (read_grid(grid)?, CArguments::new(&borrow, args, count)?) };
        let groups = first_group..first_group.saturating_add(group_count);
        let run = borrow.get(kernel)?.kernel.prepare_run(&grid, &args, groups)?;
        drop(borrow);
        run.now()
    })
}
