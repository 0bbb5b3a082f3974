//! Running kernels on `DSP:SIM`.

use tgrt::{Arg, Binary, Buffer, Device, Grid};

use crate::kernel::{buffer, clang, contents};
use crate::sandbox::{program, skip_under_qemu};

/// Whether Hexagon code can be compiled here. Calls `skip` if not.
pub fn have_tools() -> bool {
    clang().is_some() && program(&["ld.lld-19", "ld.lld"]).is_some()
}

pub fn dsp() -> Option<Device> {
    let works = !skip_under_qemu("cannot share memory with a second qemu") && have_tools();
    (works && program(&["qemu-hexagon"]).is_some()).then(|| Device::open("DSP:SIM").unwrap())
}

pub fn run(device: &Device, binary: &Binary, name: &str, args: &[Arg<'_>]) {
    // SAFETY: the kernel stays within its buffers, and nothing races with it.
    unsafe { device.queue().launch(&device.load(binary, name).unwrap(), &Grid::new([1]), args) }
        .unwrap();
}

pub fn filled(device: &Device, words: &[u64]) -> Buffer {
    buffer(device, object::pod::bytes_of_slice(words))
}

pub fn words(buffer: &Buffer) -> Vec<u64> {
    contents(buffer).as_chunks().0.iter().copied().map(u64::from_le_bytes).collect()
}

/// SplitMix64, from a seed.
pub struct Random(pub u64);

impl Random {
    pub fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    pub fn below(&mut self, limit: u64) -> u64 {
        self.next() % limit
    }
}
