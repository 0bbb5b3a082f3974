//! Turns each kernel into a function that runs one whole work-group, for a processor with no
//! hardware work-items (the CPU and the DSP).
//!
//! 1. `body` makes the function that runs one work-item.
//! 2. `choice` has it vectorised, and picks the *versions* to keep.
//! 3. `liveness` divides each version at its barriers into *regions*. Every work-item must finish
//!    one region before any starts the next.
//! 4. `region_function` writes the loops that take a group's work-items through one region.
//! 5. `group_function` writes the function that chooses a version and calls its regions.
//!
//! The result is `void kernel(const uint64_t *arguments, const Geometry *geometry)`. Each argument
//! takes a whole number of 64-bit words. The argument for a `__local` parameter is its size.

mod atomics;
mod body;
mod choice;
mod group_function;
mod guards;
mod liveness;
mod prologue;
mod region_copy;
mod region_function;
mod version;

use std::ffi::OsString;

use super::ir::{Kernel, Module};
use super::options::Options;
use super::ssa::{Parser, Printer};
use super::vectorise::Machine;
use super::{GroupInfo, MAX_LOCAL_SIZE};
use crate::error::{Result, bail};
use body::Body;
use version::Version;

/// The limit on a kernel's `__local` variables, in bytes. Its `__local` arguments have a separate
/// limit of the same size.
pub const MAX_LOCAL_BYTES: u32 = 256 << 10;
/// The limit on the private memory of a whole group. Together with the `__local` memory, it fits in
/// the 8 MiB of stack that a kernel gets.
const MAX_PRIVATE_BYTES: u64 = 6 << 20;

const STATIC_MEMORY: &str = "@__tgrt_group_memory";
/// The alignment of that array, which every loader can give.
const PAGE: u64 = 4096;

/// Where a group's local and private memory is.
#[derive(Clone, Copy, PartialEq)]
pub enum Memory {
    Stack,
    /// In one array, for a processor that has a small stack and runs one group at a time.
    #[cfg_attr(not(feature = "dsp"), allow(dead_code))]
    Static,
}

/// What to lower for.
pub struct Settings {
    machine: Machine,
    memory: Memory,
    /// The number of lanes that the build options ask for, if they do. 1 asks for scalar code.
    width: Option<u32>,
}

impl Settings {
    pub fn new(machine: Machine, memory: Memory, flags: &[OsString]) -> Result<Self> {
        Ok(Self { machine, memory, width: Options::parse(flags)?.vector_width })
    }
}

/// Returns the IR of the whole module, and the work-group properties of each kernel.
pub fn lower(module: &Module<'_>, settings: &Settings) -> Result<(String, Vec<GroupInfo>)> {
    let (parser, mut printer) = (Parser::new(module), Printer::default());
    let (mut all, mut static_bytes) = (Vec::new(), 0);
    for kernel in &module.kernels {
        let (body, versions, info) = prepare(module, &parser, kernel, settings)
            .map_err(|error| error.context(format_args!("kernel {:?}", kernel.name())))?;
        let bytes = group_function::print(
            &mut printer,
            kernel.symbol,
            &body,
            &versions,
            &info,
            settings.memory,
        );
        static_bytes = static_bytes.max(bytes);
        all.push(info);
    }
    if settings.memory == Memory::Static {
        printer.text += &format!(
            "{STATIC_MEMORY} = internal global [{static_bytes} x i8] zeroinitializer, align {PAGE}\n"
        );
    }
    Ok((
        printer.finish(
            module.rest.iter().copied().filter(|line| body::local_variable(line).is_none()),
        ),
        all,
    ))
}

fn prepare(
    module: &Module<'_>,
    parser: &Parser<'_>,
    kernel: &Kernel<'_>,
    settings: &Settings,
) -> Result<(Body, Vec<Version>, GroupInfo)> {
    let (mut body, mut info) = (Body::new(module, parser, kernel)?, GroupInfo::new(module, kernel));
    let local: u64 = body.locals.iter().map(|local| local.size).sum();
    if local > MAX_LOCAL_BYTES.into() {
        bail!(Compile, "it has {local} bytes of __local variables; the limit is {MAX_LOCAL_BYTES}");
    }
    let uses_sub_groups = kernel
        .instructions()
        .any(|it| it.placeholder().is_some_and(|name| name.starts_with("sub_group_")));
    let required = module.required_sub_group_size(kernel)?;
    let versions = choice::versions(&mut body, settings, uses_sub_groups, required, &mut info)?;
    let private = versions.iter().map(|version| version.item_bytes(&body)).max().unwrap_or(0);
    let width = u64::from(info.vector_width);
    // With no barrier, the work-items run one chunk after another in the same private memory.
    let needed = if versions[0].plan.has_barriers() { MAX_LOCAL_SIZE.into() } else { width };
    match MAX_PRIVATE_BYTES / private.max(1) {
        items if items < width => {
            bail!(
                Compile,
                "it has {private} bytes of private variables; the limit is {}",
                MAX_PRIVATE_BYTES / width
            )
        }
        items if items < needed => info.max_local_size = (items + 1 - width) as u32,
        _ => {}
    }
    Ok((body, versions, info))
}
