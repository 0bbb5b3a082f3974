//! What libFuzzer calls. `scripts/fuzz.sh` links the test build with it, and sets the variables.
//!
//! An input's first byte picks one of the target's formats. Time is the processor's, so that a busy
//! machine neither shortens a run nor makes an input seem slow.

use std::cell::RefCell;
use std::ffi::c_int;
use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs, panic, process, slice};

use rustix::time::{ClockId, clock_gettime};

use super::damage::Random;
use super::{Format, Scene, TARGETS};

/// A thousand times what an ordinary input takes.
const HANG: Duration = Duration::from_secs(1);
/// How many of the latest inputs that a format accepted are kept.
const RECENT: usize = 64;

struct Run {
    scene: Scene,
    budget: Duration,
    records: Vec<Record>,
}

/// What has been seen of one format.
struct Record {
    format: &'static Format,
    /// Its seeds, and then the recent ones.
    valid: Vec<Vec<u8>>,
    seeds: usize,
    inputs: usize,
    accepted: usize,
}

thread_local! {
    static RUN: RefCell<Run> = RefCell::new(Run::new());
}

fn processor_time() -> Duration {
    clock_gettime(ClockId::ProcessCPUTime).try_into().unwrap()
}

impl Record {
    fn new(format: &'static Format, scene: &Scene) -> Self {
        let valid = (format.seeds)(scene);
        Self { format, seeds: valid.len(), valid, inputs: 0, accepted: 0 }
    }

    fn test(&mut self, scene: &Scene, input: &[u8]) {
        self.inputs += 1;
        if self.format.check(scene, input).is_ok() {
            match self.valid.get_mut(self.seeds + self.accepted % RECENT) {
                Some(oldest) => *oldest = input.into(),
                None => self.valid.push(input.into()),
            }
            self.accepted += 1;
        }
    }
}

impl Run {
    fn new() -> Self {
        let name = env::var("FUZZ_TARGET").unwrap_or_default();
        let Some((_, formats)) = TARGETS.into_iter().find(|target| target.0 == name) else {
            println!("{}", TARGETS.map(|target| target.0).join(" "));
            process::exit(i32::from(!name.is_empty()));
        };
        let seconds = env::var("FUZZ_SECONDS").map_or(u64::MAX, |text| text.parse().unwrap());
        let scene = Scene::new();
        let records = formats.iter().map(|format| Record::new(format, &scene)).collect();
        Self { scene, budget: Duration::from_secs(seconds), records }
    }

    fn sow(&self) {
        let Some(corpus) = env::var_os("FUZZ_CORPUS").map(PathBuf::from) else { return };
        for (record, choice) in self.records.iter().zip(0..) {
            for (index, seed) in record.valid.iter().enumerate() {
                let path = corpus.join(format!("seed-{choice}-{index}"));
                fs::write(path, [&[choice], &seed[..]].concat()).unwrap();
            }
        }
    }

    fn test(&mut self, choice: u8, input: &[u8]) {
        let (index, started) = (usize::from(choice) % self.records.len(), processor_time());
        self.records[index].test(&self.scene, input);
        let (name, now) = (self.records[index].format.name, processor_time());
        assert!(now - started < HANG, "{name} took {:?}", now - started);
        if now >= self.budget {
            self.finish();
        }
    }

    fn finish(&mut self) {
        // libFuzzer first reads the rest of its corpus.
        self.budget = Duration::MAX;
        for Record { format, inputs, accepted, .. } in &self.records {
            let share = 100 * accepted / inputs.max(&1);
            eprintln!("format {}: {inputs} inputs, {share}% accepted", format.name);
        }
        // SAFETY: libFuzzer handles it, by printing its figures and leaving.
        unsafe { libc::raise(libc::SIGUSR1) };
    }

    /// Most of a corpus is inputs that are each refused in their own way, and changing those seldom
    /// gets further. So this starts from a valid one half the time.
    #[cfg_attr(not(fuzzing), expect(dead_code))]
    fn damage(&self, random: &mut Random, choice: u8, input: &[u8]) -> Vec<u8> {
        let index = random.below(self.records.len());
        let Record { valid, seeds, .. } = &self.records[index];
        let (choice, input) = match random.below(4) {
            0 => (index as u8, &valid[random.below(*seeds)][..]),
            1 => (index as u8, &valid[random.below(valid.len())][..]),
            _ => (choice, input),
        };
        [vec![choice], random.damage(input)].concat()
    }
}

#[unsafe(no_mangle)]
extern "C" fn LLVMFuzzerInitialize(_count: *mut c_int, _arguments: *mut *mut *mut u8) -> c_int {
    // Even a panic that the library would contain is a fault.
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        report(panic);
        process::abort();
    }));
    RUN.with_borrow(Run::sow);
    0
}

/// # Safety
/// `bytes` is readable for `size` bytes.
#[unsafe(no_mangle)]
unsafe extern "C" fn LLVMFuzzerTestOneInput(bytes: *const u8, size: usize) -> c_int {
    // SAFETY: the caller promises the bytes.
    if let [choice, input @ ..] = unsafe { slice::from_raw_parts(bytes, size) } {
        RUN.with_borrow_mut(|run| run.test(*choice, input));
    }
    0
}

/// libFuzzer's own changes seldom leave text well-formed, so most are ours.
///
/// # Safety
/// `bytes` holds `size` bytes, and is writable for `room`.
#[cfg(fuzzing)]
#[unsafe(no_mangle)]
unsafe extern "C" fn LLVMFuzzerCustomMutator(
    bytes: *mut u8,
    size: usize,
    room: usize,
    seed: u32,
) -> usize {
    unsafe extern "C" {
        fn LLVMFuzzerMutate(bytes: *mut u8, size: usize, room: usize) -> usize;
    }
    let mut random = Random(u64::from(seed) << 16 | 0x7c15);
    if size < 2 || size > room || random.below(3) == 0 {
        // SAFETY: the caller makes the same promise.
        return unsafe { LLVMFuzzerMutate(bytes, size, room) };
    }
    // SAFETY: the caller promises the room.
    let bytes = unsafe { slice::from_raw_parts_mut(bytes, room) };
    let damaged = RUN.with_borrow(|run| run.damage(&mut random, bytes[0], &bytes[1..size]));
    bytes.iter_mut().zip(damaged).map(|(byte, new)| *byte = new).count()
}
