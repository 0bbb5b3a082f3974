//! What libFuzzer calls. `scripts/fuzz.sh` links the test build with it, and sets the variables.
//!
//! An input's first byte picks one of the target's formats. Time is the processor's, so that a busy
//! machine neither shortens a run nor makes an input seem slow.

use std::cell::{Cell, LazyCell};
use std::ffi::c_int;
use std::time::Duration;
use std::{env, fs, panic, process, slice};

use rustix::time::{ClockId, clock_gettime};

use super::{Scene, TARGETS, Target};

/// A thousand times what an ordinary input takes.
const HANG: Duration = Duration::from_secs(1);

struct Run {
    formats: Target,
    scene: Scene,
    budget: Duration,
    /// For each format, how many inputs it has had, and how many it accepted.
    counts: Vec<Cell<(u64, u64)>>,
}

thread_local! {
    static RUN: LazyCell<Run> = const { LazyCell::new(Run::new) };
}

fn processor_time() -> Duration {
    clock_gettime(ClockId::ProcessCPUTime).try_into().unwrap()
}

impl Run {
    fn new() -> Self {
        let name = env::var("FUZZ_TARGET").unwrap_or_default();
        let Some((_, formats)) = TARGETS.into_iter().find(|target| target.0 == name) else {
            println!("{}", TARGETS.map(|target| target.0).join(" "));
            process::exit(i32::from(!name.is_empty()));
        };
        let seconds = env::var("FUZZ_SECONDS").map_or(u64::MAX, |text| text.parse().unwrap());
        let (budget, counts) = (Duration::from_secs(seconds), vec![Cell::default(); formats.len()]);
        Self { formats, scene: Scene::new(), budget, counts }
    }

    fn sow(&self) {
        let corpus = env::var_os("FUZZ_CORPUS").map(std::path::PathBuf::from);
        for (format, choice) in self.formats.iter().zip(0..) {
            // Making seeds also makes the files that a reader needs.
            for (index, seed) in (format.seeds)(&self.scene).iter().enumerate() {
                let Some(corpus) = &corpus else { continue };
                let path = corpus.join(format!("seed-{choice}-{index}"));
                fs::write(path, [&[choice], &seed[..]].concat()).unwrap();
            }
        }
    }

    fn test(&self, choice: u8, input: &[u8]) {
        let (index, started) = (usize::from(choice) % self.formats.len(), processor_time());
        let is_accepted = self.formats[index].check(&self.scene, input).is_ok();
        self.counts[index].update(|(all, accepted)| (all + 1, accepted + u64::from(is_accepted)));
        let now = processor_time();
        assert!(now - started < HANG, "{} took {:?}", self.formats[index].name, now - started);
        if now >= self.budget {
            self.finish();
        }
    }

    fn finish(&self) {
        for (format, count) in self.formats.iter().zip(&self.counts) {
            let (all, accepted) = count.get();
            eprintln!(
                "format {}: {all} inputs, {}% accepted",
                format.name,
                100 * accepted / all.max(1)
            );
        }
        // SAFETY: libFuzzer handles it, by printing its figures and leaving.
        unsafe { libc::raise(libc::SIGUSR1) };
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
    RUN.with(|run| run.sow());
    0
}

/// # Safety
/// `bytes` is readable for `size` bytes.
#[unsafe(no_mangle)]
unsafe extern "C" fn LLVMFuzzerTestOneInput(bytes: *const u8, size: usize) -> c_int {
    // SAFETY: the caller promises the bytes.
    if let [choice, input @ ..] = unsafe { slice::from_raw_parts(bytes, size) } {
        RUN.with(|run| run.test(*choice, input));
    }
    0
}

/// libFuzzer's own changes seldom leave text well-formed, so half are ours.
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
    let mut random = super::damage::Random(u64::from(seed) << 16 | 0x7c15);
    if size < 2 || size > room || random.below(2) == 0 {
        // SAFETY: the caller makes the same promise.
        return unsafe { LLVMFuzzerMutate(bytes, size, room) };
    }
    // SAFETY: the caller promises the room.
    let (_, input) = unsafe { slice::from_raw_parts_mut(bytes, room) }.split_at_mut(1);
    let damaged = random.damage(&input[..size - 1]);
    1 + input.iter_mut().zip(damaged).map(|(byte, new)| *byte = new).count()
}
