//! Blocks of memory, and the address space in which devices see them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, Once};

use crate::abi::Handle;
use crate::context::DEVICES;
use crate::reservation::Mappings;
use crate::status::{OUT_OF_MEMORY, Result};

/// The byte that fills new memory. Repeated, it is a NaN in every float format.
const POISON: u8 = 0xff;
/// Device memory is poisoned in pieces of this size, when each is first touched.
const PIECE: usize = 64 << 10;
/// The host accesses pinned memory directly, so it cannot be poisoned on first touch. This many
/// bytes are poisoned at allocation instead.
const PINNED_POISON: usize = 16 << 20;
/// The alignment that the drivers promise. Device addresses deliberately have no greater alignment.
const ALIGNMENT: u64 = 256;
/// The minimum unmapped space between blocks.
const GAP: u64 = 2 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Device(i32),
    /// A module's variables.
    Globals,
    Pinned,
    Registered,
    /// A range of addresses, of which only the parts in [`Block::mappings`] can be used.
    Reserved,
}

/// The flags of pinned or registered memory.
#[derive(Clone, Copy, Default)]
pub struct Access {
    /// Every context may use the memory.
    pub portable: bool,
    /// The memory has a device address that callers may query.
    pub mapped: bool,
    /// Devices may not write to the memory.
    pub read_only: bool,
}

/// One allocation, registered range or reserved range.
pub struct Block {
    pub kind: Kind,
    pub context: Handle,
    pub access: Access,
    /// Its device address.
    pub address: u64,
    /// The address of its bytes in this process.
    pub host: usize,
    pub size: usize,
    pub mappings: Mutex<Mappings>,
    /// Records which pieces have been poisoned. Empty for host memory.
    poisoned_pieces: Vec<Once>,
}

impl Block {
    pub fn is_host(&self) -> bool {
        matches!(self.kind, Kind::Pinned | Kind::Registered)
    }

    /// Returns the offset of `address` in the block, if `size` bytes from there are all inside.
    pub fn offset(&self, address: u64, size: usize) -> Option<usize> {
        let offset = address.checked_sub(self.address)? as usize;
        (offset.checked_add(size)? <= self.size).then_some(offset)
    }

    /// Returns a pointer to a range inside the block, first poisoning any untouched pieces of it.
    pub fn bytes(&self, offset: usize, size: usize) -> *mut u8 {
        let poisoned_pieces = self.poisoned_pieces.iter().enumerate();
        for (index, piece) in
            poisoned_pieces.take((offset + size).div_ceil(PIECE)).skip(offset / PIECE)
        {
            piece.call_once(|| self.poison(index * PIECE..(index + 1) * PIECE));
        }
        (self.host + offset) as *mut u8
    }

    fn poison(&self, range: Range<usize>) {
        let start = (self.host + range.start) as *mut u8;
        // SAFETY: the range is clipped to the block's own mapping, and nothing has used it yet.
        unsafe { start.write_bytes(POISON, range.end.min(self.size) - range.start) };
    }

    /// Whether the block's access flags let `context` read a range or, with `write`, write it.
    pub fn permits(&self, context: Handle, range: Range<usize>, write: bool) -> bool {
        match self.kind {
            Kind::Reserved => self.mappings.lock().unwrap().permit(context, range, write),
            _ => !(write && self.access.read_only),
        }
    }

    /// Whether the block is visible to `context`, which has peer access to `peers`.
    pub fn is_reachable_from(&self, context: Handle, peers: &[Handle]) -> bool {
        self.context == context
            || match self.kind {
                // Unified addressing makes these visible to every context, whatever their flags.
                Kind::Pinned | Kind::Reserved => true,
                Kind::Registered => self.access.portable,
                Kind::Device(_) | Kind::Globals => peers.contains(&self.context),
            }
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        if self.kind != Kind::Registered {
            // SAFETY: the block owns the mapping.
            unsafe { crate::system::unmap(self.host, self.size) };
        }
    }
}

/// Every live block. Device addresses are beyond what the host can map, and are never reused.
#[derive(Clone)]
pub struct AddressSpace {
    by_address: BTreeMap<u64, Arc<Block>>,
    by_host: BTreeMap<usize, Arc<Block>>,
    /// The bytes allocated on each device.
    used: [usize; DEVICES as usize],
    used_addresses: Range<u64>,
}

impl AddressSpace {
    pub fn starting_at(start: u64) -> Self {
        let (by_address, by_host) = Default::default();
        Self { by_address, by_host, used: Default::default(), used_addresses: start..start }
    }

    pub fn blocks(&self) -> impl Iterator<Item = &Arc<Block>> {
        self.by_address.values()
    }

    pub fn used(&self, device: i32) -> usize {
        self.used[device as usize]
    }

    /// Whether the address is in the range given to blocks so far, including freed blocks.
    pub fn is_device_address(&self, address: u64) -> bool {
        self.used_addresses.contains(&address)
    }

    /// The block that holds `size` bytes at a device address, and their offset in it.
    pub fn find(&self, address: u64, size: usize) -> Option<(&Arc<Block>, usize)> {
        let (_, block) = self.by_address.range(..=address).next_back()?;
        Some((block, block.offset(address, size)?))
    }

    /// A pinned or registered block that overlaps a range of host memory.
    pub fn find_host(&self, start: usize, size: usize) -> Option<&Arc<Block>> {
        let (_, block) = self.by_host.range(..start.saturating_add(size)).next_back()?;
        (block.host + block.size > start).then_some(block)
    }

    pub fn allocate(
        &mut self,
        kind: Kind,
        context: Handle,
        access: Access,
        size: usize,
    ) -> Result<Arc<Block>> {
        let host = crate::system::map(size).ok_or(OUT_OF_MEMORY)?;
        let (address, (mappings, poisoned_pieces)) = (host as u64, Default::default());
        let mut block =
            Block { kind, context, access, address, host, size, mappings, poisoned_pieces };
        if kind == Kind::Pinned {
            block.poison(0..PINNED_POISON);
        } else {
            block.address =
                self.take_addresses(size) + if kind == Kind::Reserved { 0 } else { ALIGNMENT };
            block.poisoned_pieces.resize_with(size.div_ceil(PIECE), Once::new);
        }
        Ok(self.insert(block))
    }

    pub fn register(&mut self, context: Handle, access: Access, host: usize, size: usize) {
        let address = self.take_addresses(size) + host as u64 % 4096;
        let (kind, (mappings, poisoned_pieces)) = (Kind::Registered, Default::default());
        self.insert(Block {
            kind,
            context,
            access,
            address,
            host,
            size,
            mappings,
            poisoned_pieces,
        });
    }

    /// Returns the start of an unused address range of `size` bytes, with a gap after it.
    fn take_addresses(&mut self, size: usize) -> u64 {
        let start = self.used_addresses.end;
        self.used_addresses.end += (size as u64).next_multiple_of(GAP) + 2 * GAP;
        start
    }

    fn insert(&mut self, block: Block) -> Arc<Block> {
        let block = Arc::new(block);
        self.by_address.insert(block.address, block.clone());
        if let Kind::Device(device) = block.kind {
            self.used[device as usize] += block.size;
        } else if block.is_host() {
            self.by_host.insert(block.host, block.clone());
        }
        block
    }

    pub fn remove(&mut self, block: &Block) {
        if self.by_address.remove(&block.address).is_none() {
            return;
        }
        if let Kind::Device(device) = block.kind {
            self.used[device as usize] -= block.size;
        } else if block.is_host() {
            self.by_host.remove(&block.host);
        }
    }

    pub fn remove_context(&mut self, context: Handle) {
        let owned: Vec<_> =
            self.blocks().filter(|block| block.context == context).cloned().collect();
        owned.iter().for_each(|block| self.remove(block));
    }
}
