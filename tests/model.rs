//! Random programs over several queues give the same results as running their steps one by one.
//!
//! A program is a list of steps, each for one queue. Whenever a step touches a buffer that another
//! queue touched last, a signal orders the step after that use, as a real engine would do. Steps are
//! then submitted queue by queue, or in order, so waits often come before their signals.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use tgrt::{Arg, Buffer, Device, Graph, Grid, Kernel, Op, Queue, Signal};

const QUEUES: usize = 4;
const SLOTS: usize = 5;
const LENGTH: usize = 64;

const SOURCE: &str = "void mix(unsigned *to, const unsigned *from, unsigned k, int i) {
    to[i] = to[i] * 31 + from[i] + k;
}";

#[derive(Clone, Copy, Debug)]
enum Action {
    Launch {
        k: u32,
        groups: u32,
    },
    Copy {
        to: usize,
        from: usize,
        length: usize,
    },
    Fill(u32),
    /// Frees the destination while work on it may be queued, and allocates another.
    Replace(u32),
    Replay {
        k: u32,
        half: u32,
    },
    Callback,
}

#[derive(Clone, Copy, Debug)]
struct Step {
    queue: usize,
    destination: usize,
    source: usize,
    action: Action,
}

fn step() -> impl Strategy<Value = Step> {
    let half = LENGTH / 2;
    let action = prop_oneof![
        4 => (any::<u32>(), 0..=LENGTH as u32).prop_map(|(k, groups)| Action::Launch { k, groups }),
        2 => (0..half, 0..half, 0..half).prop_map(|(to, from, length)| Action::Copy { to, from, length }),
        1 => any::<u32>().prop_map(Action::Fill),
        2 => any::<u32>().prop_map(Action::Replace),
        2 => (0..1000_u32, 0..=half as u32).prop_map(|(k, half)| Action::Replay { k, half }),
        1 => Just(Action::Callback),
    ];
    (0..QUEUES, 0..SLOTS, 0..SLOTS, action).prop_map(|(queue, destination, source, action)| Step {
        queue,
        destination,
        source,
        action,
    })
}

fn serial_model(steps: &[Step]) -> [[u32; LENGTH]; SLOTS] {
    let mut slots = [[0_u32; LENGTH]; SLOTS];
    let mix = |slots: &mut [[u32; LENGTH]; SLOTS], to: usize, from: usize, k: u32, groups: u32| {
        let source = slots[from];
        for (value, added) in slots[to].iter_mut().zip(source).take(groups as usize) {
            *value = value.wrapping_mul(31).wrapping_add(added).wrapping_add(k);
        }
    };
    for &Step { destination, source, action, .. } in steps {
        match action {
            Action::Launch { k, groups } => mix(&mut slots, destination, source, k, groups),
            Action::Copy { to, from, length } => {
                let moved = slots[source];
                slots[destination][to..to + length].copy_from_slice(&moved[from..from + length]);
            }
            Action::Fill(value) | Action::Replace(value) => slots[destination] = [value; LENGTH],
            Action::Replay { k, half } => {
                mix(&mut slots, destination, source, k, half * 2);
                slots[source][0] = slots[destination][1];
                mix(&mut slots, source, destination, k + 1, half);
            }
            Action::Callback => {}
        }
    }
    slots
}

/// What `Action::Replay` does, over the parameters destination, source, k and half.
fn record(device: &Device, mix: &Kernel) -> tgrt::Result<Graph> {
    let mut recorder = device.record();
    let (to, from) = (recorder.buffer(0, 4 * LENGTH)?, recorder.buffer(1, 4 * LENGTH)?);
    let whole = recorder.expression(Op::ShiftLeft, Arg::Param(3), Arg::I32(1))?;
    let next = recorder.expression(Op::Add, Arg::Param(2), Arg::I32(1))?;
    let grid = |index| Grid::new([index]).groups_from_parameter(0);
    recorder.launch(
        mix,
        &grid(whole),
        &[(&to).into(), (&from).into(), Arg::Param(2), Arg::GroupId(0)],
    )?;
    recorder.copy(&from.view(0, 4)?, &to.view(4, 4)?)?;
    recorder.launch(
        mix,
        &grid(3),
        &[(&from).into(), (&to).into(), Arg::Param(next), Arg::GroupId(0)],
    )?;
    Ok(recorder.finish())
}

/// A step with its buffers chosen and its order worked out.
struct Planned {
    step: Step,
    destination: Buffer,
    source: Buffer,
    /// The queues and values to wait for first, and the value to signal afterwards.
    after: Vec<(usize, u64)>,
    number: u64,
}

struct Machine {
    device: Device,
    mix: Kernel,
    graph: Graph,
    queues: Vec<Queue>,
    progress: Vec<Signal>,
}

impl Machine {
    fn new() -> tgrt::Result<Self> {
        let device = Device::open("CPU")?;
        let mix = device.compile(SOURCE, "mix", &Default::default())?;
        let mut queues = vec![device.queue().clone()];
        for _ in 1..QUEUES {
            queues.push(device.create_queue()?);
        }
        let progress = (0..QUEUES).map(|_| Signal::new()).collect();
        Ok(Self { graph: record(&device, &mix)?, device, mix, queues, progress })
    }

    fn submit(
        &self,
        Planned { step, destination, source, after, number }: Planned,
    ) -> tgrt::Result<()> {
        let queue = &self.queues[step.queue];
        for (other, value) in after {
            queue.wait(&self.progress[other], value)?;
        }
        let (to, from) = (Arg::from(&destination), Arg::from(&source));
        match step.action {
            // SAFETY: the kernel stays within its buffers, and nothing races with it.
            Action::Launch { k, groups } => unsafe {
                queue.launch(
                    &self.mix,
                    &Grid::new([groups]),
                    &[to, from, Arg::I32(k as i32), Arg::GroupId(0)],
                )
            },
            // SAFETY: no other queue uses these bytes meanwhile.
            Action::Copy { to, from, length } => unsafe {
                queue.copy(
                    &destination.view(4 * to, 4 * length)?,
                    &source.view(4 * from, 4 * length)?,
                )
            },
            Action::Fill(value) | Action::Replace(value) => {
                // SAFETY: no other queue uses these bytes meanwhile.
                unsafe { queue.fill(&destination, &value.to_ne_bytes()) }
            }
            Action::Replay { k, half } => {
                // SAFETY: the graph stays within its buffers, and nothing races with it.
                unsafe {
                    queue
                        .replay(&self.graph, &[to, from, Arg::I32(k as i32), Arg::I64(half.into())])
                }
            }
            Action::Callback => queue.callback(|_| {
                std::thread::yield_now();
                Ok(())
            }),
        }?;
        queue.signal(&self.progress[step.queue], number)
    }

    fn run(&self, steps: &[Step], queue_by_queue: bool) -> tgrt::Result<Vec<Vec<u32>>> {
        let allocate = || self.device.alloc(4 * LENGTH, Default::default());
        let mut slots = Vec::new();
        for _ in 0..SLOTS {
            let buffer = allocate()?;
            buffer.write(0, &[0; 4 * LENGTH])?;
            slots.push((buffer, None));
        }
        let mut held_back = Vec::new();
        for (&step, number) in steps.iter().zip(1..) {
            if let Action::Replace(_) = step.action {
                slots[step.destination] = (allocate()?, None);
            }
            let last_users = [step.destination, step.source]
                .map(|slot| slots[slot].1.replace((step.queue, number)));
            let after = last_users
                .into_iter()
                .flatten()
                .filter(|&(queue, _)| queue != step.queue)
                .collect();
            let (destination, source) =
                (slots[step.destination].0.clone(), slots[step.source].0.clone());
            let planned = Planned { step, destination, source, after, number };
            if queue_by_queue { held_back.push(planned) } else { self.submit(planned)? }
        }
        held_back.sort_by_key(|planned| planned.step.queue);
        held_back.into_iter().try_for_each(|planned| self.submit(planned))?;
        self.device.sync(None)?;
        let contents = |(buffer, _): &(Buffer, _)| {
            let mut bytes = [0; 4 * LENGTH];
            buffer.read(0, &mut bytes)?;
            Ok(bytes.as_chunks().0.iter().map(|&word| u32::from_ne_bytes(word)).collect())
        };
        slots.iter().map(contents).collect()
    }
}

proptest! {
    #![proptest_config(Config { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn random_programs_match_a_serial_model(steps in prop::collection::vec(step(), 0..200), queue_by_queue: bool) {
        let cache = concat!(env!("CARGO_TARGET_TMPDIR"), "/model-cache");
        tgrt::configure("TGRT_CACHE_DIR", Some(cache.as_ref()))?;
        let machine = Machine::new()?;
        prop_assert_eq!(machine.run(&steps, queue_by_queue)?, serial_model(&steps));
        prop_assert_eq!(machine.device.pool_stats().used_bytes, 0);
    }
}
