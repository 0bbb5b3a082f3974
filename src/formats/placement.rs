//! Places a model's tensors in device memory. Tensors are aligned views of a few large allocations
//! (arenas), because allocating each tensor separately is slow and wastes memory.

use std::cmp::Reverse;
use std::sync::Arc;

use crate::backend::AllocOptions;
use crate::error::{Result, bail};
use crate::runtime::{Buffer, DeviceCore};

/// GPU libraries assume this alignment, and no vector instruction needs more.
const MIN_ALIGNMENT: usize = 256;

/// Allocates an aligned buffer on `device` for each tensor, given its name and size.
pub fn allocate_aligned(
    device: &Arc<DeviceCore>,
    tensors: &[(&str, usize)],
) -> Result<Vec<Buffer>> {
    let info = device.info()?;
    if !device.capabilities.has_own_memory {
        bail!(
            InvalidArgument,
            "tensors cannot be loaded into DISK, which has no memory of its own; choose another device"
        );
    }
    let (name, memory) = (info.name.display(), info.memory_size);
    let total: u64 = tensors.iter().map(|&(_, size)| size as u64).sum();
    if total > memory {
        bail!(OutOfMemory, "its tensors have {total} bytes, and {name} has {memory}");
    }
    let alignment = MIN_ALIGNMENT.max(info.alignment as usize);
    // Host allocations have a smaller alignment, so each gets spare bytes to skip at its start.
    let slack = if info.host_visible { alignment - info.alignment as usize } else { 0 };
    let capacity = (info.max_buffer_size as usize).saturating_sub(slack);
    if let Some((large, size)) = tensors.iter().find(|&&(_, size)| size > capacity) {
        bail!(
            OutOfMemory,
            "tensor {large:?} has {size} bytes, and the largest buffer of {name} has {capacity}"
        );
    }
    let sizes: Vec<_> = tensors.iter().map(|&(_, size)| size).collect();
    let Layout { arenas, places } = Layout::new(&sizes, alignment, capacity);
    let arenas = arenas.into_iter().map(|size| {
        let options = AllocOptions { unpooled: true, ..AllocOptions::default() };
        let arena = device.allocate(size + slack, options)?;
        let address = arena.host_pointer().map_or(0, |start| start.addr().get());
        arena.view((address.wrapping_neg() % alignment).min(slack), size)
    });
    let arenas = arenas.collect::<Result<Vec<_>>>()?;
    places.into_iter().zip(sizes).map(|((arena, at), size)| arenas[arena].view(at, size)).collect()
}

struct Layout {
    /// The size of each arena.
    arenas: Vec<usize>,
    /// For each tensor, the index of its arena and its offset in that arena.
    places: Vec<(usize, usize)>,
}

impl Layout {
    /// Assigns tensors to arenas by first-fit decreasing. Within an arena, tensors keep their order,
    /// so that reading the file sequentially also writes the arena sequentially.
    fn new(sizes: &[usize], alignment: usize, capacity: usize) -> Self {
        let mut largest_first: Vec<_> = (0..sizes.len()).collect();
        largest_first.sort_by_key(|&tensor| Reverse(sizes[tensor]));
        let (mut arenas, mut places) = (Vec::new(), vec![(0, 0); sizes.len()]);
        for tensor in largest_first {
            let padded = sizes[tensor].next_multiple_of(alignment);
            let has_room = |&used: &usize| padded <= capacity.saturating_sub(used);
            let arena = arenas.iter().position(has_room).unwrap_or_else(|| {
                arenas.push(0);
                arenas.len() - 1
            });
            arenas[arena] += padded;
            places[tensor].0 = arena;
        }
        arenas.fill(0);
        for ((arena, offset), &size) in places.iter_mut().zip(sizes).filter(|&(_, &size)| size > 0)
        {
            *offset = arenas[*arena].next_multiple_of(alignment);
            arenas[*arena] = *offset + size;
        }
        Self { arenas, places }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tensors_that_fit_one_arena_keep_their_order() {
        let layout = Layout::new(&[1, 0, 300, 256], 256, 1024);
        assert_eq!(layout.arenas, [1024]);
        assert_eq!(layout.places, [(0, 0), (0, 0), (0, 256), (0, 768)]);
    }

    #[test]
    fn small_tensors_fill_the_room_that_large_ones_leave() {
        let layout = Layout::new(&[4, 4, 6, 6], 2, 10);
        assert_eq!(layout.arenas, [10, 10]);
        assert_eq!(layout.places, [(0, 0), (1, 0), (0, 4), (1, 4)]);
    }

    #[test]
    fn padding_never_takes_an_arena_past_its_capacity() {
        assert_eq!(Layout::new(&[0, 1001, 1, 0], 256, 1001).arenas, [1001, 1]);
    }
}
