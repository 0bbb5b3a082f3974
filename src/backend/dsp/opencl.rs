//! Runs kernels that came from OpenCL C. To the shared object's entry, each is a plain function of
//! the words of its arguments and of a [`Geometry`], the first three of which are group ids.

use std::sync::Arc;

use super::call::{Call, MAX_ARGUMENTS};
use super::{Function, Library};
use crate::backend::{GroupId, Kernel, Launch, work_groups};
use crate::compile::portable::{Geometry, Traits};
use crate::compile::{Param, ParamKind};
use crate::error::{Result, bail};

/// Groups run one after another, so the fewer the better.
const LARGEST_GROUP: u64 = 1 << 16;

pub fn kernel(
    name: &str,
    (library, index): (Arc<dyn Library>, usize),
    params: &[Param],
    traits: Traits,
) -> Result<Kernel> {
    let ((slots, words), limits) =
        (work_groups::layout(name, params)?, work_groups::limits(&traits));
    if usize::from(words) > MAX_ARGUMENTS {
        bail!(
            Unsupported,
            "kernel {name:?} has over {} bytes of parameters, each counted as a multiple of 8",
            8 * MAX_ARGUMENTS
        );
    }
    let mut is_buffer = vec![false; usize::from(words) + Geometry::WORDS];
    for (&slot, param) in slots.iter().zip(params) {
        is_buffer[usize::from(slot)] = param.kind == ParamKind::Buffer;
    }
    Ok(Kernel {
        name: name.into(),
        native: index,
        state: Some(Box::new(Function { library, is_buffer, traits: Some(traits) })),
        slots,
        words,
        limits,
        takes_group_ids: false,
        run_here: None,
    })
}

pub fn invoke(
    kernel: &Kernel,
    function: &Function,
    traits: &Traits,
    launch: &Launch,
    words: &[u64],
) -> Result<()> {
    let geometry = work_groups::geometry(launch, traits, |_| LARGEST_GROUP);
    if let Some(size) = geometry.global_size.into_iter().find(|&size| size > u32::MAX.into()) {
        bail!(InvalidArgument, "an axis has {size} work-items, but the DSP's size_t has 32 bits");
    }
    let arguments = &words[launch.first_word as usize..][..kernel.words.into()];
    function.library.invoke(&Call {
        kernel: kernel.native as u32,
        groups: geometry.num_groups.map(|count| count as u32),
        arguments: &[arguments, &geometry.words()].concat(),
        is_buffer: &function.is_buffer,
        group_ids: &[0, 1, 2].map(|axis| GroupId::new(kernel.words + axis, axis.into()).0),
    })
}
