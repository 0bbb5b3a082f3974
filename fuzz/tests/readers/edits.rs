//! Gives each reader its seeds, and then copies of them with a few random edits. The random numbers
//! are the same in every run, so a failure repeats.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Command;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use tgrt_fuzz::{Context, Format, targets};

/// Generates copies of `seed` in which one or two ranges are replaced.
fn edited(seed: Vec<u8>) -> impl Strategy<Value = Vec<u8>> {
    let edge = || select(&[0, 1, 0xfff1, 1 << 29, 1 << 31, i64::MAX as u64, u64::MAX]);
    let (original, size) = (seed.clone(), seed.len());
    let excerpt = move |(at, length)| original[at..].iter().take(length).copied().collect();
    let replacement = prop_oneof![
        vec(any::<u8>(), 0..2),
        (0..size, prop_oneof![Just(1), 1..32usize]).prop_map(excerpt),
        (edge(), 1..4usize)
            .prop_map(|(edge, power)| edge.to_le_bytes()[..1usize << power].to_vec()),
        edge().prop_map(|edge| edge.to_string().into_bytes()),
    ];
    // By default an edit removes as many bytes as it inserts, which keeps offsets valid.
    let removed =
        prop_oneof![20 => Just(None), 8 => (0..4usize).prop_map(Some), 1 => Just(Some(size))];
    vec((0..size, removed, replacement), 1..3).prop_map(move |edits| {
        let mut bytes = seed.clone();
        for (at, removed, new) in edits {
            let end = (at + removed.unwrap_or(new.len())).min(bytes.len());
            bytes.splice(at.min(end)..end, new);
        }
        bytes
    })
}

fn accepts(format: &Format, context: &Context, input: &[u8]) -> bool {
    catch_unwind(AssertUnwindSafe(|| format.check(context, input).is_ok()))
        .unwrap_or_else(|_| panic!("{} failed on b\"{}\"", format.name, input.escape_ascii()))
}

fn check_edits(format: &Format, count: usize) {
    let (context, mut runner) = (Context::default(), TestRunner::deterministic());
    let seeds = (format.seeds)(&context);
    for (index, seed) in seeds.iter().enumerate() {
        let checked = format.check(&context, seed);
        checked.unwrap_or_else(|error| panic!("seed {index} of {}: {error}", format.name));
    }
    let strategies: Vec<_> = seeds.into_iter().map(edited).collect();
    let inputs = strategies.iter().cycle().map(|it| it.new_tree(&mut runner).unwrap().current());
    let accepted = inputs.take(count).filter(|input| accepts(format, &context, input)).count();
    // If nearly all are refused, the edits stop at the reader's first check. If nearly all are
    // accepted, the reader never looks at the edited bytes.
    let is_mixed = (count / 200..count - count / 200).contains(&accepted);
    assert!(is_mixed, "{accepted} of {count} edited inputs were accepted as {}", format.name);
}

/// Checks that a target's libFuzzer program writes its seeds and runs them.
fn check_program(program: &str) {
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(program);
    command.arg("-runs=0").arg(folder.path()).env("FUZZ_SEEDS", folder.path());
    let output = command.current_dir(&folder).output().unwrap();
    let log = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && log.contains("seed corpus: files"), "{log}");
}

/// Defines a test for each target, given the number of edited inputs for each of its formats.
macro_rules! tests {
    ($($target:ident: $count:literal,)*) => {$(
        #[test]
        fn $target() {
            targets::$target::FORMATS.iter().for_each(|format| check_edits(format, $count));
            check_program(env!(concat!("CARGO_BIN_EXE_", stringify!($target))));
        }
    )*};
}

tests! {
    binaries: 4000,
    bundles: 2000,
    cache: 3000,
    elf: 4000,
    ir: 400,
    listener: 5000,
    names: 5000,
    npy: 3000,
    signatures: 2000,
}

#[test]
#[should_panic = "took 4194304"]
fn a_reader_that_uses_too_much_memory_fails_the_check() {
    let greedy = |_: &Context, _: &[u8]| {
        std::hint::black_box(vec![0u8; 4 << 20]);
        Ok(())
    };
    let _ = Format::new("greedy", |_| Vec::new(), greedy).check(&Context::default(), b"small");
}
