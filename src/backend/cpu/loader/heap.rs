//! Allocates memory for images. Small images share pages, and a page is returned to the system when
//! its last image is freed.
//!
//! An arena never hands out an address twice. That costs only address space, and means that no core
//! or emulator can hold stale instructions for new code.

use std::ops::Range;
use std::sync::{Arc, Mutex, Weak};

use crate::error::{Error, Result, error};
use crate::os::code::CodeRegion;
use crate::os::fork::{self, ProcessLocal};
use crate::os::memory::page_size;
use crate::threads::sync::locked;

/// The size of an ordinary arena's code part, and of its data part. A larger image gets an arena of
/// its own.
const ARENA_SIZE: usize = 4 << 20;
/// Images never share a cache line, which avoids false sharing between their static variables.
const CACHE_LINE: usize = 64;

#[derive(Clone, Copy, Default)]
pub struct Extent {
    pub size: usize,
    pub alignment: usize,
}

impl Extent {
    /// A size in whole pages that is enough for the extent at any starting address.
    fn padded(self) -> usize {
        (self.size + self.alignment + CACHE_LINE).next_multiple_of(page_size())
    }
}

#[derive(Default)]
pub struct Request {
    pub code: Extent,
    pub data: Extent,
    /// Whether addresses must fit in 31 bits.
    pub low_addresses: bool,
}

struct Arena {
    region: CodeRegion,
    /// The offset at which the data part starts.
    code_size: usize,
    /// The fork generation that created the arena. A forked child shares the code with its parent,
    /// and must not discard any.
    generation: u32,
    usage: Mutex<Usage>,
}

struct Usage {
    /// The unallocated range of each part, as offsets into the region.
    free_code: Range<usize>,
    free_data: Range<usize>,
    /// How many images touch each page.
    images: Vec<u16>,
}

/// The arena that new images go into. The reference is weak, so it is unmapped with its last image.
static CURRENT_ARENA: ProcessLocal<Mutex<Weak<Arena>>> = ProcessLocal::new(Mutex::default);

/// The memory of one image.
pub struct ImageMemory {
    arena: Arc<Arena>,
    code: Range<usize>,
    data: Range<usize>,
}

pub fn reserve(request: &Request) -> Result<ImageMemory> {
    let (code, data) = (request.code.padded(), request.data.padded());
    if request.low_addresses || code.max(data) > ARENA_SIZE / 4 {
        return Arena::new(code, data, request.low_addresses)?
            .allocate(request)
            .ok_or_else(too_small);
    }
    let mut current = locked(CURRENT_ARENA.get());
    if let Some(memory) = current.upgrade().and_then(|arena| arena.allocate(request)) {
        return Ok(memory);
    }
    let arena = Arena::new(ARENA_SIZE, ARENA_SIZE, false)?;
    *current = Arc::downgrade(&arena);
    arena.allocate(request).ok_or_else(too_small)
}

fn too_small() -> Error {
    error!(Internal, "an image does not fit the arena that was made for it")
}

fn pages(range: &Range<usize>) -> Range<usize> {
    if range.is_empty() { 0..0 } else { range.start / page_size()..range.end.div_ceil(page_size()) }
}

impl Arena {
    fn new(code: usize, data: usize, low_addresses: bool) -> Result<Arc<Self>> {
        let region = CodeRegion::new(code, data, low_addresses)
            .map_err(|cause| Error::os("cannot map memory for code", cause))?;
        let usage = Usage {
            free_code: 0..code,
            free_data: code..code + data,
            images: vec![0; (code + data) / page_size()],
        };
        Ok(Arc::new(Self {
            region,
            code_size: code,
            generation: fork::generation(),
            usage: Mutex::new(usage),
        }))
    }

    /// What offsets into the data part are relative to. On macOS, that part is not next to the code.
    fn data_base(&self) -> *mut u8 {
        self.region.data_start().wrapping_sub(self.code_size)
    }

    fn allocate(self: Arc<Self>, request: &Request) -> Option<ImageMemory> {
        let fit = |base: usize, free: &Range<usize>, extent: Extent, least_alignment: usize| {
            let start =
                (base + free.start).next_multiple_of(extent.alignment.max(least_alignment)) - base;
            Some(start..start + extent.size).filter(|range| range.end <= free.end)
        };
        let mut usage = locked(&self.usage);
        let code = fit(
            self.region.start().addr(),
            &usage.free_code,
            request.code,
            if self.region.shares_pages() { CACHE_LINE } else { page_size() },
        )?;
        let data = fit(self.data_base().addr(), &usage.free_data, request.data, CACHE_LINE)?;
        (usage.free_code.start, usage.free_data.start) = (code.end, data.end);
        pages(&code).chain(pages(&data)).for_each(|page| usage.images[page] += 1);
        drop(usage);
        Some(ImageMemory { arena: self, code, data })
    }
}

impl ImageMemory {
    pub fn code_address(&self) -> usize {
        self.arena.region.start().expose_provenance() + self.code.start
    }

    pub fn data_address(&self) -> usize {
        self.arena.data_base().wrapping_add(self.data.start).expose_provenance()
    }

    /// Fills the code part with pieces, each at its offset. It is called once.
    pub fn write_code(&self, pieces: &[(usize, Vec<u8>)]) -> Result<()> {
        let _exclusive = locked(&self.arena.usage);
        // SAFETY: the range is this image's alone and new, and the lock keeps other writers out.
        unsafe { self.arena.region.write_code(self.code.clone(), pieces) }.map_err(|cause| {
            error!(Unavailable, "the system does not allow executable memory: {cause}")
        })
    }

    pub fn write_data(&self, offset: usize, bytes: &[u8]) {
        assert!(offset + bytes.len() <= self.data.len());
        // SAFETY: the range is inside this image's data, which no kernel uses yet.
        unsafe {
            self.arena
                .data_base()
                .wrapping_add(self.data.start + offset)
                .copy_from(bytes.as_ptr(), bytes.len())
        };
    }
}

impl Drop for ImageMemory {
    fn drop(&mut self) {
        if self.arena.generation != fork::generation() {
            return;
        }
        let mut usage = locked(&self.arena.usage);
        for part in [&self.code, &self.data] {
            // Only the first and last pages can be shared with other images, so the pages to
            // discard are contiguous.
            let mut unused = pages(part).filter(|&page| {
                usage.images[page] -= 1;
                usage.images[page] == 0
            });
            if let Some(first) = unused.next() {
                let end = unused.last().unwrap_or(first) + 1;
                // SAFETY: no image is left on these pages. A later image gets only bytes that have
                // never been written, so it finds zeros whether or not the system clears the pages.
                unsafe { self.arena.region.discard(first * page_size()..end * page_size()) };
            }
        }
    }
}
