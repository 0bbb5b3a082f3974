//! The IR that clang prints for OpenCL C: its parser, each backend's lowering, and the passes that
//! rewrite it line by line. No compiler runs on the result.

use tgrt::fuzzing;

use super::binaries::assert_stores;
use crate::format::{Format, Outcome};

pub const FORMATS: &[Format] = &[
    CPU,
    Format::new("IR for the DSP", |_| seeds("hexagonv65"), |_, ir| lower("hexagonv65", ir)),
    Format::new("IR for CUDA", |_| seeds("sm_80"), |_, ir| lower("sm_80", ir)),
    Format::new("IR for HIP", |_| seeds("gfx1100"), |_, ir| lower("gfx1100", ir)),
    PASSES,
];
pub const CPU: Format =
    Format::new("IR for a CPU", |_| seeds("x86-64"), |_, ir| lower("x86-64", ir));
pub const PASSES: Format =
    Format::new("IR for the text passes", |_| seeds("hexagonv65"), |_, ir| run_passes(ir));

fn seeds(target: &str) -> Vec<Vec<u8>> {
    let sources: [&[u8]; 2] =
        [include_bytes!("ir.cl"), include_bytes!("../../../benches/kernels/portable/reduce.cl")];
    sources.map(|source| fuzzing::opencl_ir(&target.parse().unwrap(), source).unwrap()).into()
}

fn lower(target: &str, ir: &[u8]) -> Outcome {
    let entries = fuzzing::lower_ir(&target.parse().unwrap(), &String::from_utf8_lossy(ir))?;
    assert_stores(&fuzzing::new_binary(target, &entries, &[])?);
    Ok(())
}

/// The passes skip a line that they do not understand, so they refuse nothing themselves.
fn run_passes(ir: &[u8]) -> Outcome {
    let ir = str::from_utf8(ir)?;
    // The passes write a constant for each lane, so a long vector type rightly takes much memory.
    let lanes = ir.split('<').filter_map(|rest| rest.split_once(" x ")?.0.parse::<u16>().ok());
    if lanes.max() > Some(128) {
        return Err("it has a long vector".into());
    }
    assert_eq!(fuzzing::run_text_passes(ir).matches('\n').count(), ir.matches('\n').count());
    Ok(())
}
