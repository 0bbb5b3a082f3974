//! Queues stay truthful and keep moving when failures, frees and waits cross.

use std::time::Duration;

use tgrt::{Error, ErrorKind, Queue, Signal};

use crate::kernel::cpu;
use crate::sandbox::*;

/// Only there to turn a hang into a failure.
const PATIENCE: Option<Duration> = Some(Duration::from_secs(20));

/// Queues a command that fails.
fn sabotage(queue: &Queue) {
    queue.callback(|_| Err(Error::new(ErrorKind::Io, "sabotage"))).unwrap();
}

#[test]
fn freeing_a_signal_cancels_a_wait_for_a_value_that_a_reset_queue_skipped() {
    let device = cpu();
    let (producer, gate, signal) = (device.create_queue().unwrap(), Signal::new(), Signal::new());
    producer.wait(&gate, 1).unwrap();
    sabotage(&producer);
    producer.signal(&signal, 5).unwrap();
    gate.set(1);
    assert_fails(producer.sync(None), ErrorKind::Io, &["sabotage"]);
    producer.reset().unwrap();

    // A lower value is still to come, and a wait for that one must succeed.
    let patient = device.create_queue().unwrap();
    producer.wait(&gate, 2).unwrap();
    producer.signal(&signal, 1).unwrap();
    patient.wait(&signal, 1).unwrap();
    device.queue().wait(&signal, 5).unwrap();
    drop(signal);
    gate.set(2);
    patient.sync(PATIENCE).unwrap();
    assert_fails(device.queue().sync(PATIENCE), ErrorKind::Cancelled, &["freed"]);
}

/// Fails `queue` and waits for that, in a way that does not count as being told.
fn fail_unheard(queue: &Queue) {
    let (gate, (sender, skipped)) = (Signal::new(), std::sync::mpsc::channel());
    queue.wait(&gate, 1).unwrap();
    sabotage(queue);
    queue.callback(move |_| sender.send(()).or(Ok(()))).unwrap();
    gate.set(1);
    skipped.recv().unwrap();
}

#[test]
fn a_sync_that_times_out_hides_no_failure() {
    let (device, gate) = (cpu(), Signal::new());
    let (failed, blocked) = (device.create_queue().unwrap(), device.create_queue().unwrap());
    fail_unheard(&failed);
    blocked.wait(&gate, 1).unwrap();
    assert_fails(device.sync(Some(Duration::from_millis(50))), ErrorKind::Timeout, &[]);
    drop(failed);
    gate.set(1);
    assert_fails(device.sync(None), ErrorKind::Io, &["sabotage"]);
}

#[test]
fn a_refused_allocation_hides_no_failure() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    sandbox!();
    if emulator("ignores limits on the address space") {
        return;
    }
    let device = cpu();
    fail_unheard(&device.create_queue().unwrap());
    let (size, before) = (device.info().unwrap().max_buffer_size, getrlimit(Resource::As));
    setrlimit(Resource::As, Rlimit { current: Some(size), ..before }).unwrap();
    let refused = device.alloc(size as usize, Default::default());
    setrlimit(Resource::As, before).unwrap();
    assert_fails(refused, ErrorKind::OutOfMemory, &[]);
    assert_fails(device.sync(None), ErrorKind::Io, &["sabotage"]);
}
