//! The size of the thread pool matches the processors that the process may use, and a queue
//! may limit how much of the pool it uses.

use std::collections::HashSet;
use std::fs;

use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use tgrt::{Arg, Device, Grid, Queue};

use crate::kernel::{buffer, contents, cpu};
use crate::restrictions::mount_tmpfs;
use crate::sandbox::*;

/// Checks the thread count that the device reports, and that no more threads than that run a grid.
fn assert_pool_size(width: u32) {
    let device = cpu();
    assert_eq!(device.info().unwrap().compute_units, width);
    let source = "#include <pthread.h>\n#include <unistd.h>\n\
                  void k(pthread_t *who, int group) { who[group] = pthread_self(); usleep(500); }";
    let kernel = device.compile(source, "k", &Default::default()).unwrap();
    let who = buffer(&device, &[0; 8 * 100]);
    // SAFETY: the kernel stays within its buffers, and nothing races with it.
    unsafe {
        device.queue().launch(&kernel, &Grid::new([100]), &[Arg::from(&who), Arg::GroupId(0)])
    }
    .unwrap();
    let who = contents(&who);
    let threads: HashSet<_> = who.chunks(8).collect();
    assert!(!threads.contains(&[0; 8][..]));
    assert!(threads.len() <= width as usize, "{} threads", threads.len());
}

fn has_several_cores() -> bool {
    let several = std::thread::available_parallelism().unwrap().get() > 1;
    if !several {
        skip("there is only one core");
    }
    several
}

#[test]
fn the_pool_matches_an_affinity_mask() {
    sandbox!();
    if has_several_cores() {
        let (allowed, mut one) = (sched_getaffinity(None).unwrap(), CpuSet::new());
        one.set((0..CpuSet::MAX_CPU).find(|&core| allowed.is_set(core)).unwrap());
        sched_setaffinity(None, &one).unwrap();
        assert_pool_size(1);
    }
}

/// The quota is written to a private mount, so the real control groups are not changed.
#[test]
fn the_pool_matches_a_cpu_quota() {
    sandbox!();
    if !has_several_cores() || !mount_tmpfs("/sys/fs/cgroup", 0, c"") {
        return;
    }
    for line in fs::read_to_string("/proc/self/cgroup").unwrap().lines() {
        let group = line.splitn(3, ':').last().unwrap();
        for (controller, name, value) in [
            ("", "cgroup.controllers", "cpu"),
            ("", "cpu.max", "100000 100000"),
            ("/cpu", "cpu.cfs_quota_us", "100000"),
            ("/cpu", "cpu.cfs_period_us", "100000"),
        ] {
            let folder = format!("/sys/fs/cgroup{controller}{group}");
            fs::create_dir_all(&folder).unwrap();
            fs::write(format!("{folder}/{name}"), value).unwrap();
        }
    }
    assert_pool_size(1);
}

#[test]
fn the_setting_overrides_the_core_count() {
    sandbox!();
    export("TGRT_THREADS", "many");
    assert_fails(tgrt::Device::open("CPU"), tgrt::ErrorKind::InvalidArgument, &["TGRT_THREADS"]);
    export("TGRT_THREADS", "5");
    assert_pool_size(5);
    tgrt::configure("TGRT_THREADS", Some("1".as_ref())).unwrap();
    assert_pool_size(1);
}

/// Checks that exactly `threads` threads run a grid on `queue`, as a launch and in a replay. If too
/// few take part the kernel never ends, and the sandbox's watchdog fails the test.
fn assert_threads_used(device: &Device, queue: &Queue, threads: usize) {
    let source = include_str!("kernels/thread_ids.c");
    let kernel = device.compile(source, "record_thread", &Default::default()).unwrap();
    for is_replay in [false, true] {
        let (who, started) = (buffer(device, &[0; 8 * 100]), buffer(device, &[0; 4]));
        let grid = Grid::new([100]);
        let args =
            [Arg::from(&who), Arg::from(&started), Arg::I32(threads as i32), Arg::GroupId(0)];
        if is_replay {
            let mut recorder = device.record();
            recorder.launch(&kernel, &grid, &args).unwrap();
            // SAFETY: the kernel stays within its buffers, and nothing races with it.
            unsafe { queue.replay(&recorder.finish(), &[]) }.unwrap();
        } else {
            // SAFETY: as above.
            unsafe { queue.launch(&kernel, &grid, &args) }.unwrap();
        }
        queue.sync(None).unwrap();
        let who = contents(&who);
        let seen: HashSet<_> = who.chunks(8).collect();
        assert!(!seen.contains(&[0; 8][..]));
        assert_eq!(seen.len(), threads);
    }
}

#[test]
fn a_queue_uses_no_more_threads_than_its_limit_or_the_pool() {
    sandbox!();
    export("TGRT_THREADS", "4");
    let device = cpu();
    let queue = device.create_queue().unwrap();
    for (limit, used) in [(1, 1), (3, 3), (2, 2), (0, 4), (9, 4), (1, 1)] {
        queue.set_threads(limit);
        assert_threads_used(&device, &queue, used);
    }
    assert_threads_used(&device, device.queue(), 4);
}

#[test]
fn a_limit_of_one_thread_starts_no_helpers_for_a_large_fill_or_copy() {
    sandbox!();
    export("TGRT_THREADS", "8");
    let device = cpu();
    let [from, to] = [0, 0].map(|byte| buffer(&device, &vec![byte; 32 << 20]));
    let threads_after_transfers = |limit| {
        device.queue().set_threads(limit);
        // SAFETY: nothing else uses the buffers.
        unsafe { device.queue().fill(&from, &[7]) }.unwrap();
        to.copy_from(&from).unwrap();
        assert!(contents(&to).iter().all(|&byte| byte == 7));
        listing("/proc/self/task").len()
    };
    // The pool starts a worker for each helper that a loop may use, and keeps up to 8.
    let limited = threads_after_transfers(1);
    assert!(threads_after_transfers(0) >= limited + 4);
}

#[test]
fn workers_beyond_the_pool_size_exit_when_idle() {
    sandbox!();
    export("TGRT_THREADS", "2");
    let workers = || {
        let name = |task: &std::path::PathBuf| fs::read_to_string(task.join("comm"));
        listing("/proc/self/task").iter().flat_map(name).filter(|it| it == "tgrt-worker\n").count()
    };
    let device = cpu();
    for _ in 0..2 {
        // Each callback occupies a worker until all have started.
        let all = std::sync::Arc::new(std::sync::Barrier::new(21));
        for _ in 0..20 {
            let all = all.clone();
            let meet = move |_: Option<&tgrt::Error>| {
                all.wait();
                all.wait();
                Ok(())
            };
            device.create_queue().unwrap().callback(meet).unwrap();
        }
        all.wait();
        assert!(workers() >= 20);
        all.wait();
        // If the workers never exit, the sandbox's watchdog fails the test.
        while workers() > 2 {
            std::thread::sleep(std::time::Duration::from_millis(5));
        }
    }
}
