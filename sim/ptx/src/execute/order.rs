//! A seeded permutation that takes no memory, as a grid can have billions of blocks.

/// Visits `0..count` from a random start, in a random stride that is coprime to the count.
pub struct Order {
    count: u64,
    stride: u64,
    next: u64,
    left: u64,
}

/// SplitMix64's output function, so that neighbouring seeds give unrelated orders.
fn mix(seed: u64) -> u64 {
    let x = seed.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let x = (x ^ x >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let x = (x ^ x >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ x >> 31
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

impl Order {
    /// `count` must be below 2^63.
    pub fn new(count: u64, seed: u64) -> Self {
        let modulus = count.max(1);
        let mut stride = mix(seed) % modulus;
        while gcd(stride, modulus) != 1 {
            stride += 1;
        }
        Self { count, stride, next: mix(mix(seed)) % modulus, left: count }
    }
}

impl Iterator for Order {
    type Item = u64;

    fn next(&mut self) -> Option<u64> {
        self.left = self.left.checked_sub(1)?;
        self.next = (self.next + self.stride) % self.count;
        Some(self.next)
    }
}
