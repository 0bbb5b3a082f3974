//! A shared object that is loaded on the DSP, and its kernels.

use std::mem::offset_of;
use std::sync::Arc;

use super::call::MAX_ARGUMENTS;
use super::transport::{Library, Transport};
use crate::backend::printing::Printer;
use crate::backend::{Kernel, Limits, Module, work_groups};
use crate::compile::portable::{Geometry, GroupInfo};
use crate::compile::{Binary, Param, ParamKind};
use crate::error::{Result, bail, error};

pub struct DspModule {
    pub library: Arc<dyn Library>,
    pub binary: Binary,
    pub transport: Arc<dyn Transport>,
}

/// The backend's private data for one kernel.
pub struct KernelState {
    pub library: Arc<dyn Library>,
    /// For each 8-byte word of the argument block, whether it refers to a buffer.
    pub is_buffer: Vec<bool>,
    /// Set if the kernel was compiled from OpenCL C.
    pub group_info: Option<GroupInfo>,
    pub printer: Option<Printer>,
}

/// Whether the parameter's first word refers to a buffer. An image's refers to its pixels.
fn is_mapped(param: &Param) -> bool {
    matches!(param.kind, ParamKind::Buffer | ParamKind::Image)
}

impl Module for DspModule {
    fn kernel(&self, name: &str, params: &[Param]) -> Result<Kernel> {
        let is_buffer: Vec<_> = params.iter().map(is_mapped).collect();
        let (group_info, transport) = (self.binary.group_info(name), self.transport.clone());
        let printer = group_info
            .and_then(|it| Printer::new(it, move |size| transport.clone().allocate(size)));
        let buffers = is_buffer.iter().filter(|&&is_buffer| is_buffer).count()
            + usize::from(printer.is_some());
        if let Some(limit) = self.transport.max_buffers().filter(|&limit| buffers > limit) {
            bail!(
                InvalidArgument,
                "kernel {name:?} takes {buffers} buffers; FastRPC carries at most {limit}"
            );
        }
        let index = self.binary.entries().iter().position(|entry| entry.name == name);
        let index =
            index.ok_or_else(|| error!(Internal, "the binary has no entry point {name:?}"))?;
        let library = self.library.clone();
        if let Some(group_info) = group_info.cloned() {
            return work_group_kernel(name, library, index, params, group_info, printer);
        }
        Ok(Kernel {
            name: name.into(),
            native: index,
            state: Some(Box::new(KernelState { library, is_buffer, group_info: None, printer })),
            slots: (0..params.len() as u16).collect(),
            words: params.len() as u16,
            limits: Limits::PLAIN_FUNCTION,
            takes_group_ids: true,
            run_here: None,
        })
    }
}

/// Prepares a kernel that was compiled from OpenCL C. The dispatcher calls it as a plain function
/// whose parameters are the words of the argument block, then the words of a [`Geometry`].
fn work_group_kernel(
    name: &str,
    library: Arc<dyn Library>,
    index: usize,
    params: &[Param],
    group_info: GroupInfo,
    printer: Option<Printer>,
) -> Result<Kernel> {
    let ((slots, words), limits) =
        (work_groups::layout(name, params)?, work_groups::limits(&group_info));
    if usize::from(words) > MAX_ARGUMENTS {
        bail!(
            Unsupported,
            "kernel {name:?} has over {} bytes of parameters, with each parameter's size rounded up to a multiple of 8",
            8 * MAX_ARGUMENTS
        );
    }
    let mut is_buffer = vec![false; usize::from(words) + Geometry::words_for(&group_info)];
    for (&slot, param) in slots.iter().zip(params) {
        is_buffer[usize::from(slot)] = is_mapped(param);
    }
    if printer.is_some() {
        is_buffer[usize::from(words) + offset_of!(Geometry, print_buffer) / 8] = true;
    }
    Ok(Kernel {
        name: name.into(),
        native: index,
        state: Some(Box::new(KernelState {
            library,
            is_buffer,
            group_info: Some(group_info),
            printer,
        })),
        slots,
        words,
        limits,
        // The group ids arrive in the first three words of the geometry.
        takes_group_ids: false,
        run_here: None,
    })
}
