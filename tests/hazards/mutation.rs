//! Damaged input gives an error: never a panic, a crash or a hang. Seeds are fixed, so a failure
//! repeats. What still loads is not run, as damaged code may do anything.

use std::fs;

use tgrt::{Binary, ErrorKind, Result};

use crate::binaries::{STORED, resealed};
use crate::cache::answer_from_new_process;
use crate::kernel::*;
use crate::safetensors;
use crate::sandbox::{listing, sandbox};

/// A xorshift generator.
struct Random(u64);

impl Random {
    fn below(&mut self, limit: usize) -> usize {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        (self.0 >> 16) as usize % limit
    }

    /// A copy that is cut short, or has a few bits, bytes or whole numbers changed.
    fn damage(&mut self, original: &[u8]) -> Vec<u8> {
        const EDGES: [u64; 6] = [0, 1, 0xfff1, 1 << 31, i64::MAX as u64, u64::MAX];
        let mut bytes = original.to_vec();
        while bytes == original || self.below(2) == 0 {
            let at = self.below(bytes.len());
            match self.below(16) {
                0 => return bytes[..at].into(),
                1..6 => bytes[at] ^= 1 << self.below(8),
                6..11 => bytes[at] = original[self.below(original.len())],
                _ => {
                    let width = 2 << self.below(3);
                    let edge = EDGES[self.below(EDGES.len())].to_le_bytes();
                    let field = bytes[at - at % width..].iter_mut().take(width);
                    field.zip(edge).for_each(|(byte, new)| *byte = new);
                }
            }
        }
        bytes
    }
}

/// Feeds damaged copies to `read`, and returns how many it refused.
pub fn refusals(original: &[u8], rounds: usize, read: impl Fn(Vec<u8>) -> Result<()>) -> usize {
    read(original.into()).unwrap();
    let mut random = Random(0x9e37_79b9_7f4a_7c15);
    let errors = (0..rounds).filter_map(|_| read(random.damage(original)).err());
    errors.inspect(|error| assert_ne!(error.kind(), ErrorKind::Internal, "{error}")).count()
}

#[test]
fn damaged_objects_are_refused_or_load() {
    sandbox!();
    let device = cpu();
    for compiler in each_compiler() {
        let samples = [
            ("linking.c", "k", &["-O2", "-fPIC", "-fcommon"][..]),
            ("types.c", "aligned", &["-O2", "-g"]),
            ("add.S", "add", &[]),
        ];
        for (file, entry, flags) in samples {
            let load = |bytes: Vec<u8>| device.load(&Binary::from_bytes(&bytes)?, entry).map(drop);
            let refused = refusals(&object(&compiler, file, flags), 4000, load);
            assert!((400..4000).contains(&refused), "{file}: {refused}");
        }
    }
}

#[test]
fn any_damage_to_a_binary_is_noticed() {
    sandbox!();
    assert_eq!(refusals(STORED, 5000, |bytes| Binary::from_bytes(&bytes).map(drop)), 5000);
}

#[test]
fn damaged_binaries_with_a_good_checksum_are_refused_or_load() {
    sandbox!();
    let device = cpu();
    let load = |bytes| device.load(&Binary::from_bytes(&resealed(bytes))?, "weigh").map(drop);
    assert!((1000..10_000).contains(&refusals(STORED, 10_000, load)));
}

#[test]
fn damaged_cache_entries_are_replaced() {
    sandbox!();
    let Some(gcc) = gcc() else { return };
    count_compiles(&gcc);
    fs::write("k.c", storing(8)).unwrap();
    let mut random = Random(1);
    for round in 1..=20 {
        for _ in 0..2 {
            assert_eq!((answer_from_new_process(&[]), compiles()), (8, round));
        }
        for entry in listing("cache") {
            fs::write(&entry, random.damage(&fs::read(&entry).unwrap())).unwrap();
        }
    }
}

#[test]
fn damaged_safetensors_are_refused_or_readable() {
    sandbox!();
    let original = safetensors::file(&safetensors::header(), &[7; 14]);
    let refused = refusals(&original, 4000, |bytes| {
        for tensor in safetensors::open(&bytes)?.as_slice() {
            let bits = tensor.shape.iter().product::<u64>() * u64::from(tensor.dtype.bits());
            assert_eq!(contents(&tensor.data).len() as u64 * 8, bits);
        }
        Ok(())
    });
    assert!((2000..4000).contains(&refused), "{refused}");
}
