//! The quick run of each target. The damage is random but seeded, so a failure repeats.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::damage::Random;
use super::{Format, Scene, TARGETS};

fn run(name: &str, rounds: usize) {
    let (_, formats) = TARGETS.into_iter().find(|target| target.0 == name).unwrap();
    for format in formats {
        let (scene, mut random) = (Scene::new(), Random(0x9e37_79b9_7f4a_7c15));
        let seeds = (format.seeds)(&scene);
        for (index, seed) in seeds.iter().enumerate() {
            let checked = format.check(&scene, seed);
            checked.unwrap_or_else(|error| panic!("seed {index} of {}: {error}", format.name));
        }
        let inputs = seeds.iter().cycle().take(rounds).map(|seed| random.damage(seed));
        let accepted = inputs.filter(|input| accepts(format, &scene, input)).count();
        // Otherwise the damage stops at the first check, or is never seen.
        let is_mixed = (rounds / 200..rounds - rounds / 200).contains(&accepted);
        assert!(is_mixed, "{accepted} of {rounds} damaged inputs passed as {}", format.name);
    }
}

fn accepts(format: &Format, scene: &Scene, input: &[u8]) -> bool {
    catch_unwind(AssertUnwindSafe(|| format.check(scene, input).is_ok()))
        .unwrap_or_else(|_| panic!("a fault in {}: b\"{}\"", format.name, input.escape_ascii()))
}

#[test]
fn damaged_objects_are_refused_or_link() {
    run("elf", 4000);
}

#[test]
fn damaged_signatures_are_refused_or_can_be_stored() {
    run("signatures", 2000);
}

#[test]
fn damaged_cache_entries_are_refused_or_are_written_back_the_same() {
    run("cache", 3000);
}

#[test]
fn damaged_binaries_are_refused_or_load() {
    run("binaries", 4000);
}

#[test]
fn damaged_bundles_and_models_are_refused_or_load() {
    run("bundles", 2000);
}

#[test]
fn damaged_names_are_refused_or_have_a_canonical_form() {
    run("names", 5000);
}

#[test]
fn damaged_arrays_are_refused_or_read_whole() {
    run("npy", 10_000);
}

#[test]
fn damaged_requests_are_refused_or_get_the_reply_that_they_expect() {
    run("listener", 5000);
}

#[test]
#[should_panic = "took 4194304"]
fn memory_out_of_proportion_is_a_fault() {
    let greedy = |_: &Scene, _: &[u8]| {
        std::hint::black_box(vec![0u8; 4 << 20]);
        Ok(())
    };
    let _ = Format::new("greedy", |_| Vec::new(), greedy).check(&Scene::new(), b"small");
}
