//! Chooses the versions of a kernel to compile.
//!
//! The size of a group is known only at launch. So a kernel has a list of versions, from widest to
//! narrowest. Each but the last needs a whole number of its vectors in a row of work-items.

use super::body::{self, Body};
use super::liveness::Plan;
use super::{MAX_PRIVATE_BYTES, Settings, atomics, region_function};
use crate::compile::portable::ssa::Function;
use crate::compile::portable::vectorise::{self, Lanes, Scalar};
use crate::compile::portable::{GroupInfo, MAX_LOCAL_SIZE};
use crate::error::{Result, bail};

/// The least size of a sub-group that the kernel leaves open. Kernels often have one slot of local
/// memory for each sub-group, and expect few.
const MIN_SUB_GROUP_SIZE: u32 = 8;

/// The vector versions of a kernel, or the reason why it has none.
type Vectors = Result<Vec<Version>, String>;

pub struct Version {
    /// The function that runs one chunk.
    pub function: Function,
    pub lanes: Lanes,
    /// Whether the lanes follow the linear id, through all rows.
    pub is_flat: bool,
    pub plan: Plan,
}

impl Version {
    fn new(mut function: Function, lanes: Lanes, is_flat: bool) -> Self {
        atomics::make_plain(&mut function);
        let plan = Plan::new(&mut function, region_function::varies);
        Self { function, lanes, is_flat, plan }
    }

    fn scalar(scalar: &Scalar) -> Self {
        Self::new(scalar.function.clone(), Lanes { width: 1, is_partial: false }, false)
    }

    fn vector(
        scalar: &Scalar,
        settings: &Settings,
        width: u32,
        is_flat: bool,
    ) -> Result<Self, String> {
        let lanes = Lanes { width, is_partial: is_flat };
        Ok(Self::new(vectorise::vectorise(scalar, &settings.machine, lanes)?, lanes, is_flat))
    }

    /// The bytes that each work-item saves across barriers.
    pub fn saved_bytes(&self) -> u64 {
        self.plan.chunk_bytes.div_ceil(self.lanes.width.into())
    }

    /// All the memory that each work-item needs.
    pub fn item_bytes(&self, body: &Body) -> u64 {
        self.saved_bytes() + body.privates.iter().map(|variable| variable.size).sum::<u64>()
    }
}

/// Returns the versions, and records the choice in `info`. `required` is the size of a sub-group,
/// if the kernel requires one.
pub fn choose(
    body: &mut Body,
    settings: &Settings,
    uses_sub_groups: bool,
    required: Option<u32>,
    info: &mut GroupInfo,
) -> Result<Vec<Version>> {
    let (scalar, lanes, row) =
        (body.scalar(1), settings.machine.lanes(), info.fixed_local().map(|[x, ..]| x));
    let default_size = if lanes == 1 { 1 } else { lanes.max(MIN_SUB_GROUP_SIZE) };
    let vectors = match required.or(settings.width).unwrap_or(default_size) {
        size if uses_sub_groups && size > 1 => {
            with_sub_groups(&body.scalar(size), settings, size, row)
        }
        _ if uses_sub_groups && required.is_some() => {
            Err("it requires sub-groups of one work-item".into())
        }
        _ if settings.width == Some(1) => Err("the build options turn vectorising off".into()),
        _ if settings.width.unwrap_or(lanes) == 1 => {
            Err("this processor has no vector unit".into())
        }
        _ => without_sub_groups(body, &scalar, settings, row),
    };
    let mut versions = match (vectors, required) {
        (Err(reason), Some(size @ 2..)) if uses_sub_groups => {
            bail!(Compile, "it requires sub-groups of {size} work-items, but {reason}")
        }
        (vectors, _) => vectors.map_err(|reason| info.scalar_reason = reason).unwrap_or_default(),
    };
    if !versions.last().is_some_and(|last| last.is_flat) {
        versions.push(Version::scalar(&scalar));
    }
    info.vector_width = versions[0].lanes.width;
    info.sub_group_size = required.unwrap_or(if uses_sub_groups { info.vector_width } else { 1 });
    Ok(versions)
}

/// Sub-groups are consecutive linear ids. They lie along rows only if they divide them. `row` is the
/// length of every row, if that is known.
fn with_sub_groups(scalar: &Scalar, settings: &Settings, size: u32, row: Option<u32>) -> Vectors {
    let whole = row
        .is_none_or(|row| row % size == 0)
        .then(|| Version::vector(scalar, settings, size, false));
    whole
        .into_iter()
        .chain([Version::vector(&body::flattened(scalar), settings, size, true)])
        .collect()
}

fn without_sub_groups(
    body: &Body,
    scalar: &Scalar,
    settings: &Settings,
    row: Option<u32>,
) -> Vectors {
    let has_barriers = scalar
        .function
        .instructions()
        .any(|it| scalar.function[it].placeholder() == Some("barrier"));
    let suits = |width: &u32| {
        row.is_none_or(|row| if has_barriers { row % width == 0 } else { row >= *width })
    };
    let narrowest = settings.width.unwrap_or(settings.machine.lanes());
    let is_flat = !suits(&narrowest);
    let scalar = if is_flat { &body::flattened(scalar) } else { scalar };
    let widest =
        settings.width.map_or_else(|| vectorise::width(scalar, &settings.machine, is_flat), Ok)?;
    // Each version adds to the time of compiling, so there are at most two.
    let first = std::iter::successors(Some(widest), |it| Some(it / 2))
        .take_while(|&it| it > narrowest)
        .find(suits);
    let is_enough = first.zip(row).is_some_and(|(first, row)| row % first == 0);
    let widths = first.into_iter().chain((!is_enough).then_some(narrowest));
    let versions = widths
        .map(|width| Version::vector(scalar, settings, width, is_flat))
        .collect::<Vectors>()?;
    // Vectorising must not lower the limit on the size of a group.
    let fits = |version: &Version| {
        let items = if has_barriers { MAX_LOCAL_SIZE } else { 0 } + version.lanes.width;
        version.item_bytes(body) * u64::from(items) <= MAX_PRIVATE_BYTES
    };
    if versions.iter().all(fits) {
        Ok(versions)
    } else {
        Err("a group's private memory would not fit on the stack".into())
    }
}
