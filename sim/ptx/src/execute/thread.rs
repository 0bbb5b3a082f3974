//! The state of one GPU thread, and the interpreter's main loop.

use super::barrier::BARRIER_COUNT;
use super::call::Caller;
use super::{Context, WARP_SIZE, coordinates};
use crate::program::{Barrier, Collective, Function, Instruction, Slot, Special};
use crate::{Fault, FaultKind, POISON};

/// The most branches that a thread takes before it yields. Yielding lets a thread spin-wait for
/// another thread of its block.
const BRANCHES_PER_TURN: u32 = 1 << 14;

#[derive(Clone, Copy)]
pub enum State<'a> {
    Ready,
    Barrier(&'a Barrier),
    Collective(&'a Collective),
    Exited,
}

/// One call of a function.
pub struct Frame<'a> {
    pub function: &'a Function,
    /// The index of the next instruction.
    pub next: usize,
    pub registers: Vec<u64>,
    /// Where the function's variables start in the thread's local memory.
    pub local_base: usize,
}

pub struct Thread<'a> {
    pub index: usize,
    position: [u32; 3],
    pub state: State<'a>,
    pub frame: Frame<'a>,
    pub callers: Vec<Caller<'a>>,
    pub local: Vec<u8>,
}

impl<'a> Frame<'a> {
    pub fn new(function: &'a Function, local_base: usize) -> Self {
        Self { function, next: 0, registers: function.frame.clone(), local_base }
    }
}

impl<'a> Thread<'a> {
    pub fn new(context: &Context<'a>) -> Self {
        let frame = Frame::new(&context.module.functions[context.kernel.function], 0);
        Self {
            index: 0,
            position: [0; 3],
            state: State::Ready,
            frame,
            callers: vec![],
            local: vec![],
        }
    }

    /// Restarts the kernel as another thread. Registers keep their old contents, since their
    /// initial values are undefined.
    pub fn start(&mut self, index: usize, context: &Context) {
        if let Some(outermost) = self.callers.drain(..).next() {
            self.frame = outermost.frame;
        }
        self.index = index;
        self.position = coordinates(index as u64, context.launch.block);
        self.state = State::Ready;
        self.frame.next = 0;
        self.local.clear();
        self.local.resize(self.frame.function.local_size, POISON);
    }

    #[inline]
    pub fn get(&self, slot: Slot) -> u64 {
        self.frame.registers[slot as usize]
    }

    #[inline]
    pub fn set(&mut self, slot: Slot, value: u64) {
        self.frame.registers[slot as usize] = value;
    }

    /// The source line of the most recently started instruction.
    pub fn line(&self) -> u32 {
        self.frame.function.lines[self.frame.next.saturating_sub(1)]
    }

    pub fn location(&self) -> String {
        format!("thread {:?} at line {}", self.position, self.line())
    }

    /// Runs until the thread waits, yields or exits, and returns its new state.
    pub fn run(&mut self, context: &mut Context<'a>) -> Result<State<'a>, Fault> {
        let mut branches = 0;
        loop {
            let function = self.frame.function;
            let instruction = &function.code[self.frame.next];
            self.frame.next += 1;
            match instruction {
                Instruction::Compute { operation, mode, dst, src: [a, b, c, d] } => {
                    let sources = [self.get(*a), self.get(*b), self.get(*c), self.get(*d)];
                    self.set(*dst, operation(mode, sources));
                }
                &Instruction::Branch { predicate, when, target } => {
                    if (self.get(predicate) & 1 != 0) == when {
                        self.frame.next = target as usize;
                        branches += 1;
                        if branches == BRANCHES_PER_TURN {
                            return Ok(State::Ready);
                        }
                    }
                }
                &Instruction::Special { which, dst } => self.set(dst, self.special(which, context)),
                Instruction::Load { at, ty, dst } => self.load(context, at, *ty, dst)?,
                Instruction::Store { at, ty, src } => self.store(context, at, *ty, src)?,
                Instruction::Atomic { at, operation, ty, dst, src } => {
                    let old = self.atomic(context, at, *operation, *ty, *src)?;
                    self.set(*dst, old);
                }
                Instruction::Switch { index, targets } => {
                    let index = self.get(*index) as u32 as usize;
                    let Some(&target) = targets.get(index) else {
                        return Err(undefined("branch target", index));
                    };
                    self.frame.next = target as usize;
                }
                Instruction::Barrier(barrier) => {
                    let id = self.get(barrier.id) as u32 as usize;
                    if id >= BARRIER_COUNT {
                        return Err(undefined("barrier", id));
                    }
                    return Ok(State::Barrier(barrier));
                }
                Instruction::Collective(collective) => return Ok(State::Collective(collective)),
                Instruction::Call(call) => self.call(context, call)?,
                Instruction::Return if self.return_to_caller() => {}
                Instruction::Return | Instruction::Exit => return Ok(State::Exited),
                Instruction::Print => self.print(context)?,
                Instruction::AssertFail => return Err(self.failed_assertion(context)?),
                Instruction::Trap => return Err(Fault::new(FaultKind::Trap, "trap")),
            }
        }
    }

    fn special(&self, which: Special, context: &mut Context) -> u64 {
        match which {
            Special::Thread(axis) => self.position[usize::from(axis)].into(),
            Special::BlockSize(axis) => context.launch.block[usize::from(axis)].into(),
            Special::Block(axis) => context.block[usize::from(axis)].into(),
            Special::GridSize(axis) => context.launch.grid[usize::from(axis)].into(),
            Special::Lane => (self.index % WARP_SIZE) as u64,
            Special::Warp => (self.index / WARP_SIZE) as u64,
            Special::Clock => {
                // The clock advances only when it is read, so runs are repeatable and delay loops
                // end quickly.
                context.clock += 1000;
                context.clock
            }
            Special::DynamicShared => context.launch.dynamic_shared as u64,
            Special::TotalShared => context.shared.len() as u64,
            Special::GlobalsBase => context.launch.globals_base,
            Special::Variable(index) => context.addresses[index as usize],
            Special::Local(offset) => self.frame.local_base as u64 + u64::from(offset),
        }
    }
}

fn undefined(what: &str, number: usize) -> Fault {
    Fault::new(FaultKind::Unsupported, format_args!("there is no {what} {number}"))
}
