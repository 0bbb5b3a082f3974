//! Runs kernels that were compiled from OpenCL C. Each call of such a function runs one work-group.

use std::ops::Range;

use super::grid::each_group;
use super::memory::HostMemory;
use crate::backend::printing::Printer;
use crate::backend::{Kernel, Launch, work_groups};
use crate::compile::Param;
use crate::compile::portable::{Geometry, GroupInfo};
use crate::error::{Result, bail};
use crate::os::kernel_context::flushing_subnormals;

/// The most work-items that libtgrt puts in a group. It is large enough to amortise the cost of a
/// call, and small enough to balance the load between threads.
const LARGEST_GROUP: u64 = 4096;
const GROUPS_PER_THREAD: u64 = 8;

/// The backend's private data for such a kernel.
pub struct KernelState {
    group_info: GroupInfo,
    printer: Option<Printer>,
}

pub fn kernel(
    name: &str,
    native: usize,
    params: &[Param],
    group_info: &GroupInfo,
) -> Result<Kernel> {
    let (slots, words) = work_groups::layout(name, params)?;
    let printer = Printer::new(group_info, |size| Ok(Box::new(HostMemory::allocate(size, true)?)));
    Ok(Kernel {
        name: name.into(),
        native,
        slots,
        words,
        state: Some(Box::new(KernelState { group_info: group_info.clone(), printer })),
        limits: work_groups::limits(group_info),
        takes_group_ids: false,
        run_here: Some(run_range),
    })
}

impl KernelState {
    /// Chooses the groups of a launch for that many `threads`, and has `run` run them.
    #[inline]
    pub fn launch(
        &self,
        kernel: &Kernel,
        launch: &Launch,
        words: &[u64],
        threads: u32,
        run: impl FnOnce(&Geometry) -> Result<()>,
    ) -> Result<()> {
        if launch.groups.contains(&0) {
            return Ok(());
        }
        let preferred_size = |items: u64| {
            let share = items / (GROUPS_PER_THREAD * u64::from(threads));
            // A power of two is a whole number of vectors.
            1 << share.clamp(1, LARGEST_GROUP).ilog2()
        };
        let offset = launch.offset(kernel, words);
        let geometry = work_groups::geometry(launch, offset, &self.group_info, preferred_size);
        self.with_print_buffer(kernel, &geometry, run)
    }

    #[inline]
    fn with_print_buffer(
        &self,
        kernel: &Kernel,
        geometry: &Geometry,
        run: impl FnOnce(&Geometry) -> Result<()>,
    ) -> Result<()> {
        let Some(printer) = &self.printer else { return run(geometry) };
        printer.run(&kernel.name, |print_buffer| run(&Geometry { print_buffer, ..*geometry }))
    }
}

/// Runs `range` on this thread. If the grid counts work-items, so does the range, and a group runs
/// when the range contains its first work-item. Each work-item is its own group unless the grid or
/// the kernel gives a group size.
unsafe fn run_range(launch: &Launch, words: &[u64], range: Range<u64>) -> Result<()> {
    // SAFETY: the caller promises that the kernel is alive.
    let kernel = unsafe { launch.kernel.as_ref() };
    let Some(state) = kernel.state.as_ref().and_then(|it| it.downcast_ref::<KernelState>()) else {
        bail!(Internal, "the kernel is not a work-group function");
    };
    let required_local = kernel.limits.required_local;
    let as_given = GroupInfo { required_local, max_local_size: 1, ..GroupInfo::default() };
    let geometry = work_groups::geometry(launch, launch.offset(kernel, words), &as_given, |_| 1);
    let range = match launch.counts_items {
        true => groups_before(range.start, &geometry)..groups_before(range.end, &geometry),
        false => range,
    };
    state.with_print_buffer(kernel, &geometry, |&geometry| {
        // SAFETY: the caller promises a valid launch, and the range is within the groups.
        unsafe { run_groups(state, launch, words, geometry, std::iter::once(range)) };
        Ok(())
    })
}

/// How many groups have a first work-item whose number is below `item`.
fn groups_before(item: u64, geometry: &Geometry) -> u64 {
    let [width, height, _] = geometry.global_size.map(|size| size.max(1));
    let (mut before, mut stride) = (0, 1);
    for (axis, at) in
        [item % width, item / width % height, item / width / height].into_iter().enumerate()
    {
        let size = geometry.local_size[axis];
        // The position on the faster axes matters only in a row or plane where groups begin.
        before = at.div_ceil(size) * stride + if at.is_multiple_of(size) { before } else { 0 };
        stride *= geometry.num_groups[axis];
    }
    before
}

/// # Safety
/// The kernel is a live work-group function, `words` holds checked arguments for it, and the ranges
/// lie within `geometry`'s groups.
pub unsafe fn run_groups(
    state: &KernelState,
    launch: &Launch,
    words: &[u64],
    mut geometry: Geometry,
    ranges: impl Iterator<Item = Range<u64>>,
) {
    type Function = unsafe extern "C" fn(*const u64, &Geometry);
    // SAFETY: the caller promises a live kernel of that type.
    let function = unsafe { std::mem::transmute::<usize, Function>(launch.kernel.as_ref().native) };
    let arguments = words[launch.first_word as usize..].as_ptr();
    let run = || {
        each_group(geometry.num_groups, ranges, |group| {
            geometry.group_id = group;
            // SAFETY: the arguments have been checked.
            unsafe { function(arguments, &geometry) };
        })
    };
    if state.group_info.flushes_subnormals { flushing_subnormals(run) } else { run() }
}
