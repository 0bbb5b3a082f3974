//! Chains of buffers in which each keeps the previous one alive. They are too long to free
//! recursively.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tgrt::{AllocOptions, HostMemory, MapOptions};

use crate::kernel::{contents, cpu};

const LINKS: usize = 100_000;

#[test]
fn a_long_chain_of_maps_keeps_its_offset_and_is_freed() {
    let device = cpu();
    let mut last = device.alloc(LINKS + 4, AllocOptions::default()).unwrap();
    last.write(LINKS, b"tail").unwrap();
    for _ in 0..LINKS {
        // SAFETY: nothing races with the mapping.
        last =
            unsafe { device.map(&last.view(1, last.size() - 1).unwrap(), MapOptions::default()) }
                .unwrap();
    }
    assert!(device.pool_stats().used_bytes > 0);
    assert_eq!(contents(&last), b"tail");
    drop(last);
    assert_eq!(device.pool_stats().used_bytes, 0);
}

/// DLPack round trips make such a chain.
#[test]
fn every_release_function_in_a_long_chain_is_called() {
    let (device, released) = (cpu(), Arc::new(AtomicUsize::new(0)));
    let mut last = device.alloc(4, AllocOptions::default()).unwrap();
    for _ in 0..LINKS {
        let (mut memory, released) =
            (HostMemory::new(last.host_pointer().unwrap(), 4), released.clone());
        memory.release = Some(Box::new(move || {
            drop(last);
            released.fetch_add(1, Ordering::Relaxed);
        }));
        // SAFETY: the release function holds the buffer that has the bytes.
        last = unsafe { device.wrap(memory) }.unwrap();
    }
    drop(last);
    assert_eq!(released.load(Ordering::Relaxed), LINKS);
    assert_eq!(device.pool_stats().used_bytes, 0);
}
