//! Finds the tensors of a run that share memory. A bundle's kernels assume that none do.

use crate::Buffer;
use crate::error::{Result, bail};

/// Returns the numbers of the `inputs` that overlap one of the named tensors that a run
/// `writes`. Two of those that overlap each other have no right result, and are refused.
pub fn clobbered_inputs(
    inputs: &[(usize, &Buffer)],
    writes: &[(&str, &Buffer)],
) -> Result<Vec<usize>> {
    let mut written = Vec::with_capacity(writes.len());
    for &(name, buffer) in writes {
        written.extend(buffer.extents().map(|extent| (extent, name)));
    }
    written.sort_unstable_by_key(|&(extent, _)| extent);
    if let Some([(_, one), (_, other)]) = written.windows(2).find(|it| it[0].0.overlaps(it[1].0)) {
        bail!(
            InvalidArgument,
            "{one:?} and {other:?} are both written, and overlap; give each output its own memory"
        );
    }
    let is_clobbered = |(_, input): &&(usize, &Buffer)| {
        input.extents().any(|read| {
            let next = written.partition_point(|(extent, _)| extent.ends_before(read));
            written.get(next).is_some_and(|(extent, _)| extent.overlaps(read))
        })
    };
    Ok(inputs.iter().filter(is_clobbered).map(|&(number, _)| number).collect())
}
