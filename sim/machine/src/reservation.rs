//! Virtual memory: a reserved range of addresses, mapped one physical allocation at a time.
//!
//! The bytes belong to the range, so two mappings of one allocation do not share them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use crate::abi::Handle;
use crate::block::{Access, Block, Kind};
use crate::context::{self, DEVICES};
use crate::state::{Machine, lock};
use crate::status::{INVALID_VALUE, Result};
use crate::vendor_types::*;
use crate::{refuse, require, scheduler};

/// Every size and address in this module must be a multiple of this.
const GRANULARITY: usize = 2 << 20;
const READ: u32 = 1;
const READ_WRITE: u32 = 3;

/// A physical allocation. It holds no bytes, as those belong to the reserved range.
pub(crate) struct Physical {
    device: i32,
    size: usize,
}

struct Mapping {
    end: usize,
    device: i32,
    /// Each device's access flags. A new mapping gives no access.
    access: [u32; DEVICES as usize],
}

/// The mappings of a reserved range, by their offsets in it.
#[derive(Default)]
pub(crate) struct Mappings(BTreeMap<usize, Mapping>);

impl Mappings {
    /// The offsets and device of the mapping that `offset` is in.
    pub fn mapping_at(&self, offset: usize) -> Option<(Range<usize>, i32)> {
        let (&start, mapping) = self.0.range(..=offset).next_back()?;
        (offset < mapping.end).then_some((start..mapping.end, mapping.device))
    }

    /// Returns the start of each mapping that `range` overlaps, or `None` if part of the range is
    /// unmapped.
    fn covering(&self, mut range: Range<usize>) -> Option<Vec<usize>> {
        let mut starts = Vec::new();
        while !range.is_empty() {
            let (mapping, _) = self.mapping_at(range.start)?;
            starts.push(mapping.start);
            range.start = mapping.end;
        }
        Some(starts)
    }

    pub fn permit(&self, context: Handle, range: Range<usize>, write: bool) -> bool {
        let device = context::device_of_primary(context) as usize;
        let required_access = if write { READ_WRITE } else { READ };
        let allows = |start| self.0[&start].access[device] >= required_access;
        self.covering(range).is_some_and(|starts| starts.into_iter().all(allows))
    }

    /// As [`covering`](Self::covering), for a range that must be whole mappings.
    fn whole_mappings(&self, range: Range<usize>) -> Result<Vec<usize>> {
        let is_whole = |starts: &Vec<usize>| {
            starts[0] == range.start && self.0[&starts[starts.len() - 1]].end == range.end
        };
        let starts = self.covering(range.clone()).filter(is_whole);
        starts.ok_or_else(|| refuse(INVALID_VALUE, "the range does not consist of whole mappings"))
    }
}

/// Returns the number of the device that `location` names.
pub fn device_at(location: &Location) -> Result<i32> {
    require!(location.r#type == LOCATION_DEVICE, INVALID_VALUE, "the location is not a device");
    Ok(location.id)
}

fn device_of(properties: Option<&AllocationProperties>) -> Result<i32> {
    let pinned = properties.filter(|it| it.r#type == ALLOCATION_PINNED);
    let pinned = pinned.ok_or_else(|| refuse(INVALID_VALUE, "the allocation is not pinned"))?;
    device_at(&pinned.location)
}

/// Returns what the size of an allocation with these properties must be a multiple of.
pub fn granularity(properties: Option<&AllocationProperties>) -> Result<usize> {
    device_of(properties).map(|_| GRANULARITY)
}

fn check_size(size: usize) -> Result {
    let is_whole = size > 0 && size.is_multiple_of(GRANULARITY);
    require!(is_whole, INVALID_VALUE, "{size} is not a multiple of the granularity");
    Ok(())
}

impl Machine {
    fn find_reserved(&self, address: u64, size: usize) -> Result<(Arc<Block>, Range<usize>)> {
        check_size(size)?;
        match self.address_space.find(address, size) {
            Some((block, at)) if block.kind == Kind::Reserved && at.is_multiple_of(GRANULARITY) => {
                Ok((block.clone(), at..at + size))
            }
            _ => Err(refuse(INVALID_VALUE, format_args!("{address:#x} is not a reserved range"))),
        }
    }
}

/// Reserves addresses, with no memory behind them.
pub fn reserve(size: usize, alignment: usize) -> Result<u64> {
    require!(alignment <= GRANULARITY, INVALID_VALUE, "alignment {alignment} is not simulated");
    check_size(size)?;
    let mut machine = lock()?;
    let context = machine.current()?;
    let address_space = Arc::make_mut(&mut machine.address_space);
    Ok(address_space.allocate(Kind::Reserved, context, Access::default(), size)?.address)
}

/// Frees what [`reserve`] returned, once nothing is mapped in it.
pub fn free(address: u64, size: usize) -> Result {
    let mut machine = lock()?;
    let (block, _) = machine.find_reserved(address, size)?;
    let is_free = size == block.size && block.mappings.lock().unwrap().0.is_empty();
    require!(is_free, INVALID_VALUE, "the range is only part of a reservation, or is still mapped");
    Arc::make_mut(&mut machine.address_space).remove(&block);
    Ok(())
}

/// Allocates physical memory, which has no address yet.
pub fn create(properties: Option<&AllocationProperties>, size: usize) -> Result<Handle> {
    let device = device_of(properties)?;
    context::check_device(device).and_then(|()| check_size(size))?;
    let mut machine = lock()?;
    let handle = machine.new_handle();
    machine.physical.live.insert(handle, Physical { device, size });
    Ok(handle)
}

/// Releases a handle from [`create`]. Its mappings remain.
pub fn release(handle: Handle) -> Result {
    lock()?.physical.remove(handle)
}

/// Maps all of a physical allocation.
pub fn map(address: u64, size: usize, offset: usize, handle: Handle) -> Result {
    let mut machine = lock()?;
    let &mut Physical { device, size: whole } = machine.physical.get(handle)?;
    require!(
        (offset, size) == (0, whole),
        INVALID_VALUE,
        "only a whole physical allocation can be mapped"
    );
    let (block, range) = machine.find_reserved(address, size)?;
    let mappings = &mut block.mappings.lock().unwrap().0;
    let is_free = mappings.range(..range.end).all(|(_, other)| other.end <= range.start);
    require!(is_free, INVALID_VALUE, "some of the range is mapped already");
    mappings.insert(range.start, Mapping { end: range.end, device, access: Default::default() });
    Ok(())
}

/// Undoes [`map`], for one mapping or several.
pub fn unmap(address: u64, size: usize) -> Result {
    let machine = lock()?;
    let (block, range) = machine.find_reserved(address, size)?;
    let uses = |job: &scheduler::Job| job.blocks.iter().any(|used| Arc::ptr_eq(used, &block));
    drop(scheduler::report_and_wait_for_users(machine, "the reserved range", uses));
    let mut mappings = block.mappings.lock().unwrap();
    mappings.whole_mappings(range)?.iter().for_each(|start| _ = mappings.0.remove(start));
    Ok(())
}

/// Sets what devices may do to a range of whole mappings.
///
/// # Safety
/// `grants` must be null or point to `count` elements.
pub unsafe fn set_access(
    address: u64,
    size: usize,
    grants: *const AccessGrant,
    count: usize,
) -> Result {
    require!(!grants.is_null() && count > 0, INVALID_VALUE, "the list of access grants is empty");
    // SAFETY: guaranteed by the caller.
    let grants = unsafe { std::slice::from_raw_parts(grants, count) };
    grants.iter().try_for_each(|it| grant(address, size, device_at(&it.location)?, it.flags))
}

fn grant(address: u64, size: usize, device: i32, flags: u32) -> Result {
    context::check_device(device)?;
    require!(matches!(flags, 0 | READ | READ_WRITE), INVALID_VALUE, "the flags are {flags:#x}");
    let (block, range) = lock()?.find_reserved(address, size)?;
    let mut mappings = block.mappings.lock().unwrap();
    for start in mappings.whole_mappings(range)? {
        mappings.0.entry(start).and_modify(|mapping| mapping.access[device as usize] = flags);
    }
    Ok(())
}
