//! The trace file, which must be valid JSON whatever was traced and however the process ended.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use tgrt::ErrorKind::{Io, NotFound};
use tgrt::{Device, Grid, Kernel, Result};

use crate::kernel::*;
#[cfg(target_os = "linux")]
use crate::restrictions::{limit_file_size, make_fifo, mount_tmpfs};
use crate::sandbox::*;

pub fn events(path: impl AsRef<Path>) -> Vec<Value> {
    let mut trace: Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    serde_json::from_value(trace["traceEvents"].take()).unwrap()
}

/// The names of the spans of one category, in order.
pub fn names(events: &[Value], category: &str) -> Vec<String> {
    let spans = events.iter().filter(|event| event["cat"] == category);
    spans.map(|event| event["name"].as_str().unwrap().into()).collect()
}

fn trace_to(path: impl AsRef<OsStr>) -> Result<()> {
    tgrt::configure("TGRT_TRACE", Some(path.as_ref()))
}

fn empty_kernel(device: &Device, name: &str) -> Kernel {
    device.compile(format!("void {name}(void) {{}}"), name, &Default::default()).unwrap()
}

fn launch(device: &Device, kernel: &Kernel, times: usize) {
    // SAFETY: the kernel stays within its buffers, and nothing races with it.
    (0..times)
        .for_each(|_| unsafe { device.queue().launch(kernel, &Grid::new([1]), &[]) }.unwrap());
    device.sync(None).unwrap();
}

#[test]
fn each_queue_has_a_track_with_its_kernels_and_copies() {
    sandbox!();
    export("TGRT_TRACE", "trace.json");
    let device = cpu();
    let (first, second) = (empty_kernel(&device, "first"), empty_kernel(&device, "second"));
    compile_for("native", "oops", &[]).unwrap_err();
    let [a, b] = [0; 2].map(|_| device.alloc(1 << 20, Default::default()).unwrap());
    let other = device.create_queue().unwrap();
    // SAFETY: the kernel stays within its buffers, and nothing races with it.
    unsafe { device.queue().launch(&first, &Grid::new([3, 2]), &[]) }.unwrap();
    // SAFETY: the kernel stays within its buffers, and nothing races with it.
    unsafe { other.launch(&second, &Grid::new([1]), &[]) }.unwrap();
    // SAFETY: no other queue uses these bytes meanwhile.
    unsafe { other.copy(&a, &b) }.unwrap();
    device.sync(None).unwrap();
    drop(device);

    let events = events("trace.json");
    let find = |name: &str| events.iter().find(|event| event["name"] == name).unwrap();
    let (first, second, copy) = (find("first"), find("second"), find("copy"));
    let number = |value: &Value| value.as_f64().unwrap();
    assert_eq!(first["args"]["groups"], json!([3, 2, 1]));
    assert_eq!(copy["args"]["bytes"], 1 << 20);
    let rate = f64::from(1 << 20) / number(&copy["dur"]) / 1000.0;
    assert!((number(&copy["args"]["GB/s"]) - rate).abs() < 0.002, "{copy}");
    assert_eq!(copy["tid"], second["tid"]);
    assert!(number(&second["ts"]) <= number(&copy["ts"]));
    assert_eq!(names(&events, "compile"), ["compile first", "compile second", "compile"]);
    assert_eq!(find("compile")["args"]["ok"], false);

    let tracks = [first, second, find("compile")].map(|span| {
        let is_label =
            |event: &&Value| event["name"] == "thread_name" && event["tid"] == span["tid"];
        events.iter().find(is_label).unwrap()["args"]["name"].as_str().unwrap()
    });
    assert_eq!(HashSet::from(tracks).len(), 3, "{tracks:?}");
}

#[test]
fn a_replay_shows_each_of_its_kernels() {
    sandbox!();
    trace_to("trace.json").unwrap();
    let device = cpu();
    let mut recorder = device.record();
    for name in ["a", "b"] {
        recorder.launch(&empty_kernel(&device, name), &Grid::new([1]), &[]).unwrap();
    }
    let graph = recorder.finish();
    // SAFETY: the graph stays within its buffers, and nothing races with it.
    (0..2).for_each(|_| unsafe { device.queue().replay(&graph, &[]) }.unwrap());
    device.sync(None).unwrap();
    trace_to("").unwrap();
    assert_eq!(names(&events("trace.json"), "kernel"), ["a", "b", "a", "b"]);
}

#[test]
fn configuring_finishes_one_trace_and_starts_the_next() {
    sandbox!();
    let device = cpu();
    let kernel = empty_kernel(&device, "k");
    launch(&device, &kernel, 1);
    // The second is long enough to be written in several parts.
    for (path, launches) in [("one", 2), ("two-%p", 10_000), ("", 3)] {
        trace_to(path).unwrap();
        launch(&device, &kernel, launches);
    }
    for (path, launches) in [("one".into(), 2), (format!("two-{}", std::process::id()), 10_000)] {
        let events = events(path);
        assert_eq!(names(&events, "kernel").len(), launches);
        assert_eq!(events.iter().filter(|event| event["name"] == "thread_name").count(), 1);
    }
}

#[cfg(feature = "disk")]
#[test]
fn awkward_names_and_paths_are_escaped() {
    use std::ffi::OsString;

    use crate::source::awkward_names;

    sandbox!();
    let Some(clang) = clang() else { return };
    export("TGRT_CC", clang);
    let entry = "a\"b\\c\tö";
    let source = format!("void k(int *out) __asm__({entry:?}); {}", storing(1));
    for name in awkward_names() {
        let path = OsString::from_iter([name, ".json".as_ref()]);
        trace_to(&path).unwrap();
        let device = cpu();
        let kernel = device.compile(&source, entry, &Default::default()).unwrap();
        let out = device.alloc(4, Default::default()).unwrap();
        // SAFETY: the kernel stays within its buffers, and nothing races with it.
        unsafe { device.queue().launch(&kernel, &Grid::new([1]), &[(&out).into()]) }.unwrap();
        device.sync(None).unwrap();
        fs::write(name, "data").unwrap();
        let disk = Device::open(OsString::from_iter(["DISK:".as_ref(), name])).unwrap();
        // SAFETY: no other queue uses these bytes meanwhile.
        unsafe { disk.queue().copy(&out, &disk.alloc(4, Default::default()).unwrap()) }.unwrap();
        disk.sync(None).unwrap();
        trace_to("").unwrap();

        let events = events(&path);
        assert_eq!(names(&events, "kernel"), [entry]);
        let mut labels = events.iter().filter_map(|event| event["args"]["name"].as_str());
        assert!(labels.any(|label| label.contains(&*name.to_string_lossy())), "{events:?}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn an_unwritable_path_is_an_error_that_changes_nothing() {
    sandbox!();
    export("TGRT_TRACE", "absent/trace.json");
    assert_fails(Device::open("CPU"), NotFound, &["TGRT_TRACE", "absent/trace.json"]);
    trace_to("good").unwrap();
    make_fifo("pipe");
    for path in ["tmp", "pipe", "/dev/full"] {
        assert_fails(trace_to(path), Io, &[path]);
    }
    let device = cpu();
    launch(&device, &empty_kernel(&device, "k"), 1);
    drop(device);
    assert_eq!(names(&events("good"), "kernel"), ["k"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_ends_the_trace_and_not_the_work() {
    sandbox!();
    if mount_tmpfs("small", 0, c"size=400k") {
        trace_to("small/trace.json").unwrap();
        let device = cpu();
        launch(&device, &empty_kernel(&device, "k"), 20_000);
        assert!((1..20_000).contains(&names(&events("small/trace.json"), "kernel").len()));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_limit_on_file_size_ends_the_trace_and_not_the_process() {
    sandbox!();
    let device = cpu();
    let kernel = empty_kernel(&device, "k");
    trace_to("trace.json").unwrap();
    limit_file_size(0);
    launch(&device, &kernel, 20_000);
    assert!(names(&events("trace.json"), "kernel").is_empty());
    assert_fails(trace_to("next.json"), Io, &["too large"]);
}
