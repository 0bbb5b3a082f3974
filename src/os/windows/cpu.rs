//! What the processor reports about itself.

use std::arch::x86_64::__cpuid;

/// The processor's product name, if it has one.
pub fn name() -> Option<String> {
    let leaves = (0x8000_0002..=0x8000_0004).filter(|_| __cpuid(0x8000_0000).eax >= 0x8000_0004);
    let words = leaves.map(__cpuid).flat_map(|leaf| [leaf.eax, leaf.ebx, leaf.ecx, leaf.edx]);
    let bytes: Vec<_> = words.flat_map(u32::to_le_bytes).take_while(|&byte| byte != 0).collect();
    Some(String::from_utf8_lossy(&bytes).trim().to_owned()).filter(|name| !name.is_empty())
}
