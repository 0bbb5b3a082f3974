//! Runs the C tests of `ctests/host_process`, which check that libtgrt does not disturb its host.

use std::fs;
use std::process::Command;
use std::sync::LazyLock;

use tempfile::TempDir;

use crate::kernel::gcc;
use crate::sandbox::{listing, output_of, skip_under_qemu, text};
use crate::support::{Program, ctests};
use crate::trace::{events, names};

const NO_FORKS: &str = "cannot start a thread in the fork of a threaded process";

static CASES: LazyLock<Program> = LazyLock::new(|| Program::build("host_process"));

/// Returns a command with its own working folder, empty cache and temporary folder.
fn in_new_folder(program: &Program) -> (Command, TempDir) {
    let (mut command, folder) = (program.command(), tempfile::tempdir().unwrap());
    fs::create_dir(folder.path().join("tmp")).unwrap();
    command.current_dir(&folder).env("TMPDIR", folder.path().join("tmp"));
    command.env("TGRT_CACHE_DIR", folder.path().join("cache"));
    (command, folder)
}

/// Runs a case that must pass and leave no temporary file. Returns its folder and standard error.
fn run(case: &str, variables: &[(&str, &str)]) -> (TempDir, String) {
    let (mut command, folder) = in_new_folder(&CASES);
    let output = command.arg(case).envs(variables.iter().copied()).output().unwrap();
    let (stdout, stderr) = (text(&output.stdout), text(&output.stderr));
    assert!(output.status.success(), "{}\n{stdout}{stderr}", output.status);
    assert_eq!(stdout, format!("{case} ... ok\n1 passed, 0 failed, 0 skipped\n"));
    assert!(listing(folder.path().join("tmp")).is_empty(), "{case}");
    (folder, stderr)
}

fn assert_cases_pass_silently(file: &str, variables: &[(&str, &str)]) {
    let source = fs::read_to_string(ctests().join("host_process").join(file)).unwrap();
    let cases = source.lines().filter_map(|line| line.strip_prefix("CASE(")?.split_once(','));
    let cases: Vec<_> = cases.collect();
    assert_eq!(cases.len(), source.matches("CASE(").count());
    for (case, needs) in cases {
        if !(needs.contains("FORKS") && skip_under_qemu(NO_FORKS)) {
            assert_eq!(run(case, variables).1, "", "{case}");
        }
    }
}

#[test]
fn every_case_passes_and_prints_nothing() {
    for file in listing(ctests().join("host_process")) {
        if file.extension() == Some("c".as_ref()) {
            assert_cases_pass_silently(file.to_str().unwrap(), &[]);
        }
    }
}

/// gcc differs from clang: it starts child processes, and writes its output to a path.
#[test]
fn the_hosts_signals_and_descriptors_do_not_matter_to_gcc_either() {
    let Some(gcc) = gcc() else { return };
    for file in ["signals.c", "descriptors.c"] {
        assert_cases_pass_silently(file, &[("TGRT_CC", gcc.to_str().unwrap())]);
    }
}

#[test]
fn each_log_level_prints_its_own_and_more_severe_messages() {
    let lines = ["tgrt error: ", "heed this", "tgrt info: ", "tgrt debug: "];
    for (level, count) in [("off", 0), ("error", 1), ("warn", 2), ("3", 3), ("DEBUG", 4)] {
        let (_, log) = run("no_descriptor_outlives_its_object", &[("TGRT_LOG", level)]);
        for (index, line) in lines.iter().enumerate() {
            assert_eq!(log.contains(line), index < count, "{level}: {log}");
        }
    }
}

#[test]
fn the_library_loads_quietly_and_survives_dlclose() {
    let program = Program::build("host_process/unload");
    let (mut command, folder) = in_new_folder(&program);
    assert_eq!(output_of(&mut command), "");
    assert_eq!(names(&events(folder.path().join("trace.json")), "compile").len(), 2);
}

#[test]
fn the_trace_is_written_at_exit_and_a_forked_child_leaves_it_alone() {
    if skip_under_qemu(NO_FORKS) {
        return;
    }
    let traced = |setting| {
        let (folder, _) = run("launches_around_a_fork", &[("TGRT_TRACE", setting)]);
        let files = listing(&folder).into_iter().filter(|path| path.is_file());
        let mut kernels: Vec<_> =
            files.map(|path| names(&events(path), "kernel").join(" ")).collect();
        kernels.sort();
        kernels
    };
    assert_eq!(traced("trace.json"), ["number number"]);
    assert_eq!(traced("trace-%p.json"), ["number number", "who"]);
}

#[test]
fn the_trace_is_valid_after_an_exit_with_work_in_flight() {
    if skip_under_qemu(NO_FORKS) {
        return;
    }
    let (folder, _) = run("exit_does_not_wait_for_work_in_flight", &[("TGRT_TRACE", "trace.json")]);
    assert_eq!(names(&events(folder.path().join("trace.json")), "compile").len(), 1);
}
