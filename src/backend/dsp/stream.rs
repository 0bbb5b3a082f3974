//! Sends each launch to the DSP as one call, and waits for it.

use std::sync::Arc;

use super::call::Call;
use super::kernel::KernelState;
use super::transport::Transport;
use crate::backend::{GroupId, Kernel, Launch, Meter, Stream, work_groups};
use crate::compile::portable::{Geometry, GroupInfo};
use crate::error::{Result, bail};

/// Groups run one after another, so fewer and larger groups have less overhead.
const LARGEST_GROUP: u64 = 1 << 16;

pub struct DspStream(pub Arc<dyn Transport>);

impl Stream for DspStream {
    unsafe fn launch(&self, launches: &[Launch], words: &[u64]) -> Result<()> {
        for launch in launches.iter().filter(|launch| !launch.groups.contains(&0)) {
            // SAFETY: the caller promises that the kernel is alive.
            let kernel = unsafe { launch.kernel.as_ref() };
            let Some(state @ KernelState { library, is_buffer, group_info, .. }) =
                kernel.state.as_ref().and_then(|state| state.downcast_ref())
            else {
                bail!(Internal, "the DSP was given another device's kernel");
            };
            let result = match group_info {
                Some(group_info) => invoke_work_groups(kernel, state, group_info, launch, words),
                None => library.invoke(&Call::new(kernel.native as u32, launch, words, is_buffer)),
            };
            result.map_err(|error| error.context(format_args!("kernel {:?}", kernel.name)))?;
        }
        Ok(())
    }

    fn meter(&self) -> Meter {
        self.0.meter()
    }
}

/// Launches a kernel from OpenCL C, with the launch's geometry after its arguments.
fn invoke_work_groups(
    kernel: &Kernel,
    state: &KernelState,
    group_info: &GroupInfo,
    launch: &Launch,
    words: &[u64],
) -> Result<()> {
    let geometry =
        work_groups::geometry(launch, launch.offset(kernel, words), group_info, |_| LARGEST_GROUP);
    for (size, offset) in geometry.global_size.into_iter().zip(geometry.global_offset) {
        if size + offset > u32::MAX.into() {
            bail!(
                InvalidArgument,
                "an axis has {size} work-items from offset {offset}, but the DSP's size_t has 32 bits"
            );
        }
    }
    let arguments = &words[launch.first_word as usize..][..kernel.words.into()];
    let invoke = |geometry: Geometry| {
        state.library.invoke(&Call {
            kernel: kernel.native as u32,
            groups: geometry.num_groups.map(|count| count as u32),
            arguments: &[arguments, &geometry.words()[..Geometry::words_for(group_info)]].concat(),
            is_buffer: &state.is_buffer,
            group_ids: &[0, 1, 2].map(|axis| GroupId::new(kernel.words + axis, axis.into()).0),
        })
    };
    let Some(printer) = &state.printer else { return invoke(geometry) };
    printer.run(&kernel.name, |print_buffer| invoke(Geometry { print_buffer, ..geometry }))
}
