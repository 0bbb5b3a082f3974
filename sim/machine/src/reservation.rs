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
use crate::{refuse, require, scheduler};

/// What every size and address here must be a multiple of.
pub const GRANULARITY: usize = 2 << 20;
const READ: u32 = 1;
const READ_WRITE: u32 = 3;

pub(crate) struct Physical {
    device: i32,
    size: usize,
}

struct Mapping {
    end: usize,
    device: i32,
    /// The flags of each device. A new mapping gives no access.
    access: [u32; DEVICES as usize],
}

/// The mappings of a reserved range, by their offsets in it.
#[derive(Default)]
pub(crate) struct Mappings(BTreeMap<usize, Mapping>);

impl Mappings {
    /// The offsets and device of the mapping that `offset` is in.
    pub fn around(&self, offset: usize) -> Option<(Range<usize>, i32)> {
        let (&start, mapping) = self.0.range(..=offset).next_back()?;
        (offset < mapping.end).then_some((start..mapping.end, mapping.device))
    }

    /// The starts of the mappings that `range` is in, unless some of it is not mapped.
    fn covering(&self, mut range: Range<usize>) -> Option<Vec<usize>> {
        let mut starts = Vec::new();
        while !range.is_empty() {
            let (mapping, _) = self.around(range.start)?;
            starts.push(mapping.start);
            range.start = mapping.end;
        }
        Some(starts)
    }

    pub fn permit(&self, context: Handle, range: Range<usize>, write: bool) -> bool {
        let device = context::device_of_primary(context) as usize;
        let least = if write { READ_WRITE } else { READ };
        let allows = |start| self.0[&start].access[device] >= least;
        self.covering(range).is_some_and(|starts| starts.into_iter().all(allows))
    }

    /// As [`covering`](Self::covering), for a range that must be whole mappings.
    fn exactly(&self, range: Range<usize>) -> Result<Vec<usize>> {
        let is_whole = |starts: &Vec<usize>| {
            starts[0] == range.start && self.0[&starts[starts.len() - 1]].end == range.end
        };
        let starts = self.covering(range.clone()).filter(is_whole);
        starts.ok_or_else(|| refuse(INVALID_VALUE, "the range is not whole mappings"))
    }
}

fn check_size(size: usize) -> Result {
    let is_whole = size > 0 && size.is_multiple_of(GRANULARITY);
    require!(is_whole, INVALID_VALUE, "{size} is not a multiple of the granularity");
    Ok(())
}

impl Machine {
    fn reserved(&self, address: u64, size: usize) -> Result<(Arc<Block>, Range<usize>)> {
        check_size(size)?;
        match self.space.find(address, size) {
            Some((block, at)) if block.kind == Kind::Reserved && at.is_multiple_of(GRANULARITY) => {
                Ok((block.clone(), at..at + size))
            }
            _ => Err(refuse(INVALID_VALUE, format_args!("{address:#x} is not a reserved range"))),
        }
    }
}

/// Reserves addresses, with no memory behind them.
pub fn reserve(size: usize) -> Result<u64> {
    check_size(size)?;
    let mut machine = lock()?;
    let context = machine.current()?;
    let space = Arc::make_mut(&mut machine.space);
    Ok(space.allocate(Kind::Reserved, context, Access::default(), size)?.address)
}

/// Frees what [`reserve`] returned, once nothing is mapped in it.
pub fn free(address: u64, size: usize) -> Result {
    let mut machine = lock()?;
    let (block, _) = machine.reserved(address, size)?;
    let is_free = size == block.size && block.mappings.lock().unwrap().0.is_empty();
    require!(is_free, INVALID_VALUE, "that is part of a range, or some of it is mapped");
    Arc::make_mut(&mut machine.space).remove(&block);
    Ok(())
}

/// Allocates physical memory, which has no address yet.
pub fn create(device: i32, size: usize) -> Result<Handle> {
    context::check_device(device).and_then(|()| check_size(size))?;
    let mut machine = lock()?;
    let handle = machine.new_handle();
    machine.physical.live.insert(handle, Physical { device, size });
    Ok(handle)
}

/// Gives up what [`create`] returned. Its mappings stay.
pub fn release(handle: Handle) -> Result {
    lock()?.physical.remove(handle)
}

/// Maps all of a physical allocation.
pub fn map(address: u64, size: usize, offset: usize, handle: Handle) -> Result {
    let mut machine = lock()?;
    let &mut Physical { device, size: whole } = machine.physical.get(handle)?;
    require!((offset, size) == (0, whole), INVALID_VALUE, "that is part of an allocation");
    let (block, range) = machine.reserved(address, size)?;
    let mappings = &mut block.mappings.lock().unwrap().0;
    let is_free = mappings.range(..range.end).all(|(_, other)| other.end <= range.start);
    require!(is_free, INVALID_VALUE, "some of the range is mapped already");
    mappings.insert(range.start, Mapping { end: range.end, device, access: Default::default() });
    Ok(())
}

/// Undoes [`map`], for one mapping or several.
pub fn unmap(address: u64, size: usize) -> Result {
    let machine = lock()?;
    let (block, range) = machine.reserved(address, size)?;
    let uses = |job: &scheduler::Job| job.blocks.iter().any(|used| Arc::ptr_eq(used, &block));
    drop(scheduler::finish_users(machine, "the reserved range", uses));
    let mut mappings = block.mappings.lock().unwrap();
    mappings.exactly(range)?.iter().for_each(|start| _ = mappings.0.remove(start));
    Ok(())
}

/// Says what `device` may do to whole mappings, in the vendors' flags.
pub fn set_access(address: u64, size: usize, device: i32, flags: u32) -> Result {
    context::check_device(device)?;
    require!(matches!(flags, 0 | READ | READ_WRITE), INVALID_VALUE, "the flags are {flags:#x}");
    let (block, range) = lock()?.reserved(address, size)?;
    let mut mappings = block.mappings.lock().unwrap();
    for start in mappings.exactly(range)? {
        mappings.0.entry(start).and_modify(|mapping| mapping.access[device as usize] = flags);
    }
    Ok(())
}
