//! Queues report every failure, and never hang, when failures, frees and waits overlap.

use std::time::Duration;

use tgrt::{Error, ErrorKind, Queue, Signal};

use crate::kernel::{contents, cpu};
use crate::sandbox::*;

/// Turns a hang into a failure.
const TIMEOUT: Option<Duration> = Some(Duration::from_secs(20));

/// Queues a command that fails.
fn submit_failure(queue: &Queue) {
    queue.callback(|_| Err(Error::new(ErrorKind::Io, "planted failure"))).unwrap();
}

#[test]
fn freeing_a_signal_cancels_a_wait_for_a_value_that_a_reset_queue_skipped() {
    let device = cpu();
    let (producer, gate, signal) = (device.create_queue().unwrap(), Signal::new(), Signal::new());
    producer.wait(&gate, 1).unwrap();
    submit_failure(&producer);
    producer.signal(&signal, 5).unwrap();
    gate.set(1);
    assert_fails(producer.sync(None), ErrorKind::Io, &["planted failure"]);
    producer.reset().unwrap();

    // A lower value is still to come, and a wait for that one must succeed.
    let consumer = device.create_queue().unwrap();
    producer.wait(&gate, 2).unwrap();
    producer.signal(&signal, 1).unwrap();
    consumer.wait(&signal, 1).unwrap();
    device.queue().wait(&signal, 5).unwrap();
    drop(signal);
    gate.set(2);
    consumer.sync(TIMEOUT).unwrap();
    assert_fails(device.queue().sync(TIMEOUT), ErrorKind::Cancelled, &["freed"]);
}

/// Fails `queue` and waits for that, without any call returning the error.
fn fail_unreported(queue: &Queue) {
    let (gate, (sender, skipped)) = (Signal::new(), std::sync::mpsc::channel());
    queue.wait(&gate, 1).unwrap();
    submit_failure(queue);
    queue.callback(move |_| sender.send(()).or(Ok(()))).unwrap();
    gate.set(1);
    skipped.recv().unwrap();
}

#[test]
fn a_sync_that_times_out_hides_no_failure() {
    let (device, gate) = (cpu(), Signal::new());
    let (failed, blocked) = (device.create_queue().unwrap(), device.create_queue().unwrap());
    fail_unreported(&failed);
    blocked.wait(&gate, 1).unwrap();
    assert_fails(device.sync(Some(Duration::from_millis(50))), ErrorKind::Timeout, &[]);
    drop(failed);
    gate.set(1);
    assert_fails(device.sync(None), ErrorKind::Io, &["planted failure"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_refused_allocation_hides_no_failure() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    sandbox!();
    if skip_under_qemu("ignores limits on the address space") {
        return;
    }
    let device = cpu();
    fail_unreported(&device.create_queue().unwrap());
    let (size, before) = (device.info().unwrap().max_buffer_size, getrlimit(Resource::As));
    setrlimit(Resource::As, Rlimit { current: Some(size), ..before }).unwrap();
    let refused = device.alloc(size as usize, Default::default());
    setrlimit(Resource::As, before).unwrap();
    assert_fails(refused, ErrorKind::OutOfMemory, &[]);
    assert_fails(device.sync(None), ErrorKind::Io, &["planted failure"]);
}

/// Only a handle can be freed during a call, so this goes through the C API.
#[test]
fn a_replay_that_races_with_a_free_is_refused_or_keeps_the_buffer() {
    use std::ffi::c_char;
    use std::sync::atomic::{AtomicI32, Ordering::SeqCst};

    /// The kind, the size, the value and the offset.
    #[repr(C)]
    #[derive(Clone, Copy)]
    struct Arg(u32, u32, usize, u64);
    /// The struct's size, the flags, the release callback and its argument.
    #[repr(C)]
    struct Wrap<'a>(u32, u32, extern "C" fn(&AtomicI32), &'a AtomicI32);
    unsafe extern "C" {
        fn tg_device_open(name: *const c_char, out: &mut usize) -> i32;
        fn tg_compile(_: usize, _: *const c_char, _: *const c_char, _: usize, _: &mut usize)
        -> i32;
        fn tg_wrap(_: usize, _: *const AtomicI32, _: usize, _: &Wrap, out: &mut usize) -> i32;
        fn tg_free(buffer: usize) -> i32;
        fn tg_sync(device: usize) -> i32;
        fn tg_launch(queue: usize, kernel: usize, grid: usize, _: *const Arg, count: usize) -> i32;
        fn tg_graph_begin(device: usize, out: &mut usize) -> i32;
        fn tg_graph_buffer(recorder: usize, index: u32, size: usize, out: &mut usize) -> i32;
        fn tg_graph_end(recorder: usize, out: &mut usize) -> i32;
        fn tg_graph_launch(queue: usize, graph: usize, params: *const Arg, count: usize) -> i32;
    }
    extern "C" fn release(released: &AtomicI32) {
        released.store(1, SeqCst);
    }
    const INVALID_HANDLE: i32 = 2;
    // The unused parameters before it widen the race.
    const LAST: usize = 1000;

    sandbox!();
    let source = c"void k(volatile int *cells) { cells[1] |= cells[0]; }";
    let (mut device, mut kernel, mut recorder, mut buffer, mut graph) = (0, 0, 0, 0, 0);
    let cells @ [released, used_after_release] = &[AtomicI32::new(0), AtomicI32::new(0)];
    let options = Wrap(size_of::<Wrap>() as u32, 0, release, released);
    // SAFETY: the declarations match the header, and `cells` outlives each buffer over it.
    unsafe {
        assert_eq!(tg_device_open(c"CPU".as_ptr(), &mut device), 0);
        assert_eq!(tg_compile(device, source.as_ptr(), c"k".as_ptr(), 0, &mut kernel), 0);
        assert_eq!(tg_graph_begin(device, &mut recorder), 0);
        assert_eq!(tg_graph_buffer(recorder, LAST as u32, 8, &mut buffer), 0);
        assert_eq!(tg_launch(recorder, kernel, 0, &Arg(1, 0, buffer, 0), 1), 0);
        assert_eq!(tg_graph_end(recorder, &mut graph), 0);
        for _ in 0..200 {
            released.store(0, SeqCst);
            assert_eq!(tg_wrap(device, cells.as_ptr(), 8, &options, &mut buffer), 0);
            let mut parameters = [Arg(2, 0, 0, 0); LAST + 1];
            parameters[LAST] = Arg(1, 0, buffer, 0);
            let freer = std::thread::spawn(move || tg_free(buffer));
            let mut status = 0;
            while status == 0 {
                status = tg_graph_launch(0, graph, parameters.as_ptr(), parameters.len());
                assert_eq!(tg_sync(device), 0);
            }
            assert_eq!((status, freer.join().unwrap()), (INVALID_HANDLE, 0));
            assert_eq!(used_after_release.load(SeqCst), 0);
            while released.load(SeqCst) == 0 {
                std::thread::yield_now();
            }
        }
    }
}

#[test]
fn closing_cancels_thousands_of_blocked_queues() {
    sandbox!();
    let (device, never, ring) = (cpu(), Signal::new(), Signal::new());
    let queues: Vec<_> = (0..4000).map(|_| device.create_queue().unwrap()).collect();
    // Half of the queues wait for a signal that nothing sets, and the rest for each other.
    for [lone, circular] in queues.as_chunks().0 {
        lone.wait(&never, 1).unwrap();
        circular.wait(&ring, 1).unwrap();
        circular.signal(&ring, 1).unwrap();
    }
    drop(device);
    for queue in &queues {
        assert_fails(queue.sync(TIMEOUT), ErrorKind::Cancelled, &["closed"]);
    }
}

#[test]
fn a_new_buffer_never_shows_what_the_heap_held() {
    sandbox!();
    let device = cpu();
    for size in [64, 4096, 100_000] {
        drop(std::hint::black_box(vec![0xa5_u8; 2 * size]));
        assert_eq!(contents(&device.alloc(size, Default::default()).unwrap()), vec![0; size]);
    }
}
