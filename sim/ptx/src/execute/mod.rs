//! Runs a grid, one block after another.

mod barrier;
mod block;
mod call;
mod order;
mod print;
mod spaces;
mod thread;
mod warp;

use crate::program::Space;
use crate::{Fault, FaultKind, Kernel, Launch, Memory, Module, POISON};
use block::Block;
use order::Order;

const WARP_SIZE: usize = 32;
const MAX_BLOCK_SIZE: u128 = 1024;

/// What the threads of the running block have in common.
struct Context<'a> {
    module: &'a Module,
    kernel: &'a Kernel,
    launch: &'a Launch<'a>,
    memory: &'a dyn Memory,
    /// The address of each of the module's variables, in its own space.
    addresses: Vec<u64>,
    block: [u32; 3],
    shared: Vec<u8>,
    clock: u64,
}

fn volume(shape: [u32; 3]) -> u128 {
    shape.map(u128::from).iter().product()
}

fn coordinates(index: u64, shape: [u32; 3]) -> [u32; 3] {
    let [x, y, _] = shape.map(u64::from);
    [index % x, index / x % y, index / x / y].map(|coordinate| coordinate as u32)
}

pub fn grid(
    module: &Module,
    kernel: &Kernel,
    launch: &Launch,
    memory: &dyn Memory,
) -> Result<(), Fault> {
    let (blocks, threads) = (volume(launch.grid), volume(launch.block));
    if blocks > i64::MAX as u128 || threads > MAX_BLOCK_SIZE {
        let message = format!(
            "a grid of {:?} blocks of {:?} threads is too large for any GPU",
            launch.grid, launch.block
        );
        return Err(Fault::new(FaultKind::Unsupported, message));
    }
    let base = |space| if space == Space::Global { launch.globals_base } else { 0 };
    let mut addresses: Vec<_> =
        module.variables.iter().map(|v| base(v.space).wrapping_add(v.offset as u64)).collect();
    for &(index, offset) in &kernel.shared_offsets {
        addresses[index] = offset as u64;
    }
    let shared = vec![POISON; kernel.dynamic_shared_offset + launch.dynamic_shared];
    let mut context =
        Context { module, kernel, launch, memory, addresses, block: [0; 3], shared, clock: 0 };

    let mut block =
        Block::new(Order::new(threads as u64, !launch.seed).map(|i| i as usize).collect());
    for index in Order::new(blocks as u64, launch.seed) {
        context.block = coordinates(index, launch.grid);
        context.shared.fill(POISON);
        block.run(&mut context).map_err(|fault| {
            fault.context(format_args!("kernel \"{}\", block {:?}", kernel.name, context.block))
        })?;
    }
    Ok(())
}
