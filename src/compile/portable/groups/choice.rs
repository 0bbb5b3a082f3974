//! Chooses the versions of a kernel to compile.
//!
//! The size of a group is known only at launch. So a kernel has a list of versions, from widest to
//! narrowest. Each but the last needs a whole number of its vectors in a row of work-items.

use super::body::{self, Body};
use super::version::Version;
use super::{MAX_PRIVATE_BYTES, Settings, guards};
use crate::compile::portable::ssa::I64;
use crate::compile::portable::vectorise::{self, Scalar};
use crate::compile::portable::{GroupInfo, MAX_LOCAL_SIZE};
use crate::error::{Result, bail};

/// The least size of a sub-group that the kernel leaves open. Kernels often have one slot of local
/// memory for each sub-group, and expect few.
const MIN_SUB_GROUP_SIZE: u32 = 8;

/// The widest vector that the callers' groups are likely to fill: in a kernel that works on
/// two-dimensional tiles, in any other, and in one whose groups are known or are libtgrt's to choose.
const SHORT_TILE: u32 = 16;
const SHORT_ROW: u32 = 32;
const MAX_WIDTH: u32 = 64;

/// The vector versions of a kernel, or the reason why it has none.
type Vectors = Result<Vec<Version>, String>;

/// Returns the versions, and records the choice in `info`. `required` is the size of a sub-group,
/// if the kernel requires one.
pub fn versions(
    body: &mut Body,
    settings: &Settings,
    uses_sub_groups: bool,
    required: Option<u32>,
    info: &mut GroupInfo,
) -> Result<Vec<Version>> {
    if info.ignores_groups
        && !uses_sub_groups
        && settings.width != Some(1)
        && settings.machine.lanes() > 1
    {
        info.row_axis = body.put_best_axis_first(settings.machine.lanes());
    }
    let (mut scalar, lanes, row) =
        (body.scalar(1), settings.machine.lanes(), info.fixed_local().map(|[x, ..]| x));
    let default_size = if lanes == 1 || settings.machine.integer_unit.is_some() {
        1
    } else {
        lanes.max(MIN_SUB_GROUP_SIZE)
    };
    let vectors = match required.or(settings.width).unwrap_or(default_size) {
        size if uses_sub_groups && size > 1 => {
            with_sub_groups(&body.scalar(size), settings, size, row)
        }
        _ if uses_sub_groups && required.is_some() => {
            Err("it requires sub-groups of one work-item".into())
        }
        _ if settings.width == Some(1) => Err("the build options turn vectorising off".into()),
        _ if settings.width.unwrap_or(lanes) == 1 => {
            Err("this version of clang cannot use this processor's vector unit".into())
        }
        _ if uses_sub_groups => Err("it uses sub-groups, and requires no size for them".into()),
        _ => without_sub_groups(body, &scalar, settings, info),
    };
    let mut versions = match (vectors, required) {
        (Err(reason), Some(size @ 2..)) if uses_sub_groups => {
            bail!(Compile, "it requires sub-groups of {size} work-items, but {reason}")
        }
        (vectors, _) => vectors.map_err(|reason| info.scalar_reason = reason).unwrap_or_default(),
    };
    let fills_rows = |last: &Version| row.is_some_and(|row| row % last.lanes.width == 0);
    match versions.last() {
        Some(last)
            if last.is_flat
                || (fills_rows(last) && !scalar.function.has_parameter("global_id_0")) => {}
        // Only ids near 2^31 and above reach the scalar version then.
        Some(last) if fills_rows(last) => {
            versions.push(Version { is_rare: true, ..Version::scalar(&scalar) })
        }
        _ => versions.push(Version::scalar(&scalar)),
    }
    info.vector_width = versions[0].lanes.width;
    let row_id = scalar.function.parameter(&I64, "global_id_1");
    info.streams = info.ignores_groups && vectorise::streams(&scalar, row_id, info.vector_width);
    info.sub_group_size = required.unwrap_or(if uses_sub_groups { info.vector_width } else { 1 });
    Ok(versions)
}

/// Sub-groups are consecutive linear ids. They lie along rows only if they divide them. `row` is the
/// length of every row, if that is known.
fn with_sub_groups(scalar: &Scalar, settings: &Settings, size: u32, row: Option<u32>) -> Vectors {
    let whole = row
        .is_none_or(|row| row % size == 0)
        .then(|| Version::vector(scalar, &settings.machine, size, false));
    whole
        .into_iter()
        .chain([Version::vector(&body::flattened(scalar), &settings.machine, size, true)])
        .collect()
}

fn without_sub_groups(
    body: &Body,
    scalar: &Scalar,
    settings: &Settings,
    info: &GroupInfo,
) -> Vectors {
    let (function, row) = (&scalar.function, info.fixed_local().map(|[x, ..]| x));
    let has_barriers =
        function.instructions().any(|it| function[it].placeholder() == Some("barrier"));
    let suits = |width: &u32| {
        row.is_none_or(|row| if has_barriers { row % width == 0 } else { row >= *width })
    };
    let narrowest = settings.width.unwrap_or(settings.machine.lanes());
    let is_flat = !suits(&narrowest);
    let scalar = if is_flat { &body::flattened(scalar) } else { scalar };
    let separated = guards::separate(scalar).filter(|_| !is_flat);
    let unchecked = separated.as_ref().map_or(scalar, |[_, without]| without);
    let mut widest = settings
        .width
        .map_or_else(|| vectorise::width(unchecked, &settings.machine, is_flat), Ok)?;
    if settings.width.is_none() {
        let likely = match row {
            None if !info.ignores_groups && body::uses_rows(function) => SHORT_TILE,
            None if !info.ignores_groups => SHORT_ROW,
            _ => MAX_WIDTH,
        };
        widest = widest.min(likely.max(narrowest));
    }
    let narrowest = narrowest.min(widest);
    // Each version adds to the time of compiling, so there are at most two.
    let wider = std::iter::successors(Some(widest), |it| Some(it / 2))
        .take_while(|&it| it > narrowest)
        .find(suits);
    let wider = wider.or(settings.width.filter(|_| separated.is_some()));
    let mut versions = Vec::new();
    if let Some(width) = wider {
        let checks = separated
            .as_ref()
            .map(|[only, _]| Version::vector(only, &settings.machine, width, false))
            .transpose()?;
        versions.push(Version {
            checks: checks.map(Box::new),
            ..Version::vector(unchecked, &settings.machine, width, is_flat)?
        });
    }
    let is_enough = separated.is_none()
        && wider.is_some_and(|width| is_flat || row.is_some_and(|row| row % width == 0));
    if !is_enough {
        versions.push(Version::vector(scalar, &settings.machine, narrowest, is_flat)?);
    }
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
