//! The real queue and signals under the loom model checker, over fake streams.
//!
//! Loom runs each model under every schedule with up to a few preemptions. A lost wake-up shows as
//! a deadlock. Only the streams, the worker pool and the locks are replaced.

use std::any::Any;
use std::ptr::NonNull;
use std::sync::Arc;
use std::time::Duration;

use loom::sync::Mutex;
use loom::thread::spawn;

use super::{LaunchSlot, Queue, QueueSet};
use crate::backend::{DriverStream, Launch, Marker, Pattern, Side, Stream};
use crate::error::{ErrorKind, Result, bail, error};
use crate::runtime::Signal;
use crate::runtime::launch_list::LaunchList;
use crate::threads::sync::{Deadline, UnsafeCell, assert_may_block};
use crate::threads::workers::scheduler;

/// A timeout that never expires. It makes a sync leave the work to the workers.
const LONG: Option<Duration> = Some(Duration::from_secs(3600));
/// The argument of a launch that fails: on the CPU as it runs, and on a driver as a fault.
const BAD: u64 = 666;

/// Runs launches in the call. Loom reports a data race if two runs are not ordered.
#[derive(Clone, Default)]
struct Cpu(Arc<UnsafeCell<Vec<u64>>>);

// SAFETY: that no two threads use the cell at once is what the models check.
unsafe impl Sync for Cpu {}
// SAFETY: as above.
unsafe impl Send for Cpu {}

impl Stream for Cpu {
    unsafe fn launch(&self, launches: &[Launch], words: &[u64]) -> Result<()> {
        assert_may_block();
        for launch in launches {
            match words[launch.first_word as usize] {
                BAD => bail!(Io, "the launch failed"),
                // SAFETY: loom checks the access.
                word => self.0.with_mut(|log| unsafe { (*log).push(word) }),
            }
        }
        Ok(())
    }
}

/// A device that is as late as a driver may be: it does nothing until a thread waits for it.
#[derive(Default)]
struct Gpu {
    streams: Vec<StreamState>,
    log: Vec<u64>,
    has_faulted: bool,
}

#[derive(Default)]
struct StreamState {
    commands: Vec<GpuCommand>,
    done: usize,
    is_destroyed: bool,
}

#[derive(Clone, Copy)]
enum GpuCommand {
    Launch(u64),
    Wait { stream: usize, end: usize },
}

impl Gpu {
    fn run(&mut self, stream: usize, end: usize) -> Result<()> {
        while self.streams[stream].done < end && !self.has_faulted {
            match self.streams[stream].commands[self.streams[stream].done] {
                GpuCommand::Launch(BAD) => self.has_faulted = true,
                GpuCommand::Launch(word) => self.log.push(word),
                GpuCommand::Wait { stream, end } => self.run(stream, end)?,
            }
            self.streams[stream].done += 1;
        }
        if self.has_faulted { Err(error!(DeviceFault, "a kernel faulted")) } else { Ok(()) }
    }
}

struct GpuStream {
    gpu: Arc<Mutex<Gpu>>,
    index: usize,
}

/// Makes a driver call, before which loom may switch threads.
fn driver_call<T>(gpu: &Mutex<Gpu>, call: impl FnOnce(&mut Gpu) -> T) -> T {
    assert_may_block();
    call(&mut gpu.lock().unwrap())
}

impl GpuStream {
    fn push(&self, command: GpuCommand) {
        driver_call(&self.gpu, |gpu| gpu.streams[self.index].commands.push(command));
    }
}

impl Drop for GpuStream {
    fn drop(&mut self) {
        driver_call(&self.gpu, |gpu| gpu.streams[self.index].is_destroyed = true);
    }
}

impl Stream for GpuStream {
    unsafe fn launch(&self, launches: &[Launch], words: &[u64]) -> Result<()> {
        let arguments = launches.iter().map(|launch| words[launch.first_word as usize]);
        arguments.for_each(|word| self.push(GpuCommand::Launch(word)));
        Ok(())
    }

    fn driver(&self) -> Option<&dyn DriverStream> {
        Some(self)
    }
}

impl DriverStream for GpuStream {
    fn native(&self) -> u64 {
        0
    }

    fn can_copy(&self, _: Side<'_>, _: Side<'_>, _: usize) -> bool {
        false
    }

    unsafe fn copy(&self, _: Side<'_>, _: Side<'_>, _: usize) -> Result<()> {
        unreachable!("`can_copy` is false")
    }

    fn can_fill(&self, _: Side<'_>, _: &Pattern) -> bool {
        false
    }

    unsafe fn fill(&self, _: Side<'_>, _: usize, _: &Pattern) -> Result<()> {
        unreachable!("`can_fill` is false")
    }

    fn marker(&self, _timed: bool) -> Result<Arc<dyn Marker>> {
        let end = driver_call(&self.gpu, |gpu| gpu.streams[self.index].commands.len());
        Ok(Arc::new(GpuMarker { gpu: self.gpu.clone(), stream: self.index, end }))
    }

    fn wait_for(&self, marker: &dyn Marker) -> Result<bool> {
        let &GpuMarker { stream, end, .. } = (marker as &dyn Any).downcast_ref().unwrap();
        self.push(GpuCommand::Wait { stream, end });
        Ok(true)
    }

    fn has_clock(&self) -> bool {
        false
    }

    fn finish(&self) -> Result<()> {
        driver_call(&self.gpu, |gpu| gpu.run(self.index, gpu.streams[self.index].commands.len()))
    }
}

struct GpuMarker {
    gpu: Arc<Mutex<Gpu>>,
    stream: usize,
    end: usize,
}

impl Drop for GpuMarker {
    fn drop(&mut self) {
        assert_may_block();
    }
}

impl Marker for GpuMarker {
    fn is_reached(&self) -> Result<bool> {
        Ok(driver_call(&self.gpu, |gpu| gpu.streams[self.stream].done >= self.end))
    }

    fn wait(&self) -> Result<()> {
        driver_call(&self.gpu, |gpu| gpu.run(self.stream, self.end))
    }

    fn nanoseconds_since(&self, _: &dyn Marker) -> Result<i64> {
        unreachable!("`has_clock` is false")
    }
}

/// The queues of one fake device, and the arguments of the launches that they have run.
#[derive(Clone)]
struct Device {
    set: Arc<QueueSet>,
    cpu: Cpu,
    gpu: Option<Arc<Mutex<Gpu>>>,
}

impl Device {
    fn queue(&self) -> Queue {
        let stream: Box<dyn Stream> = match self.gpu.clone() {
            None => Box::new(self.cpu.clone()),
            Some(gpu) => {
                let index = driver_call(&gpu, |gpu| {
                    gpu.streams.push(StreamState::default());
                    gpu.streams.len() - 1
                });
                Box::new(GpuStream { gpu, index })
            }
        };
        Queue::new(&self.set, |_| Ok(stream)).unwrap()
    }

    fn log(&self) -> Vec<u64> {
        match &self.gpu {
            // SAFETY: loom checks the access.
            None => self.cpu.0.with(|log| unsafe { (*log).clone() }),
            Some(gpu) => gpu.lock().unwrap().log.clone(),
        }
    }

    fn streams_are_destroyed(&self) -> bool {
        self.gpu.iter().all(|gpu| gpu.lock().unwrap().streams.iter().all(|it| it.is_destroyed))
    }
}

/// The part of a launch that the C API does while pinned. The fake streams ignore the kernel.
fn begin_launch(queue: &Queue, word: u64) -> Result<LaunchSlot> {
    let append = |list: &mut LaunchList| {
        list.launches.push(Launch {
            kernel: NonNull::dangling(),
            groups: [1; 3],
            local: [1; 3],
            rank: 1,
            counts_items: false,
            has_offset: false,
            shared_bytes: 0,
            first_word: list.words.len() as u32,
            group_ids: 0,
        });
        list.words.push(word);
        Ok(true)
    };
    let mut slot = LaunchSlot::default();
    // SAFETY: the launch uses no object.
    let _never_full = unsafe { queue.push_launch(queue.lock_issuing(), &mut slot, append) }?;
    Ok(slot)
}

fn launch(queue: &Queue, word: u64) {
    begin_launch(queue, word).unwrap().issue().unwrap();
}

fn kind(outcome: Result<()>) -> ErrorKind {
    outcome.unwrap_err().kind()
}

#[derive(Clone, Copy)]
enum On {
    Cpu,
    Driver,
}

/// Checks `model` with one worker, and that it leaves no queue or stream behind.
fn check(on: On, preemptions: usize, model: fn(&Device)) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(preemptions);
    builder.check(move || {
        let gpu = matches!(on, On::Driver).then(Arc::default);
        let device = Device { set: QueueSet::new(0, "fake".into()), cpu: Cpu::default(), gpu };
        scheduler().serve(|| model(&device));
        assert!(device.set.each().next().is_none() && device.streams_are_destroyed());
    });
}

/// Makes a test on each kind of stream for a model, given its limit of preemptions.
macro_rules! on_both {
    ($($model:ident: $preemptions:literal,)*) => {$(
        mod $model {
            #[test]
            fn on_the_cpu() {
                super::check(super::On::Cpu, $preemptions, super::$model);
            }

            #[test]
            fn on_a_driver() {
                super::check(super::On::Driver, $preemptions, super::$model);
            }
        }
    )*};
}

on_both! {
    a_sync_sees_every_launch_in_order: 4,
    a_worker_finishes_what_no_caller_runs: 3,
    launches_do_not_overtake_a_wait: 3,
    a_signal_orders_two_queues: 3,
    a_wait_may_come_before_its_signal: 3,
    a_failure_reaches_waiters_until_the_reset: 3,
    closing_cancels_a_wait_that_nothing_will_end: 2,
    closing_lets_a_promised_wait_end: 2,
    closing_cancels_queues_that_wait_for_each_other: 2,
    freeing_a_signal_cancels_a_wait_for_it: 4,
    two_threads_launch_and_sync: 2,
}

fn a_sync_sees_every_launch_in_order(device: &Device) {
    let queue = device.queue();
    launch(&queue, 1);
    launch(&queue, 2);
    queue.sync(None).unwrap();
    assert_eq!(device.log(), [1, 2]);
    drop(queue);
    assert!(device.streams_are_destroyed());
}

fn a_worker_finishes_what_no_caller_runs(device: &Device) {
    let (queue, done) = (device.queue(), Signal::new());
    launch(&queue, 1);
    queue.sync(LONG).unwrap();
    launch(&queue, 2);
    queue.signal(&done, 1).unwrap();
    done.wait(1, None).unwrap();
    assert_eq!(device.log(), [1, 2]);
}

fn launches_do_not_overtake_a_wait(device: &Device) {
    let (queue, gate) = (device.queue(), Signal::new());
    queue.wait(&gate, 1).unwrap();
    launch(&queue, 1);
    assert!(device.log().is_empty());
    gate.set(1);
    launch(&queue, 2);
    queue.sync(None).unwrap();
    assert_eq!(device.log(), [1, 2]);
}

/// On a driver, the wait becomes a wait for the signal's marker, if that is still pending.
fn a_signal_orders_two_queues(device: &Device) {
    let (first, second, signal) = (device.queue(), device.queue(), Signal::new());
    launch(&first, 1);
    first.signal(&signal, 1).unwrap();
    second.wait(&signal, 1).unwrap();
    launch(&second, 2);
    second.sync(None).unwrap();
    assert_eq!((device.log(), signal.value()), (vec![1, 2], 1));
}

fn a_wait_may_come_before_its_signal(device: &Device) {
    let (first, second, signal) = (device.queue(), device.queue(), Signal::new());
    second.wait(&signal, 1).unwrap();
    launch(&second, 2);
    launch(&first, 1);
    first.signal(&signal, 1).unwrap();
    second.sync(None).unwrap();
    assert_eq!(device.log(), [1, 2]);
}

fn a_failure_reaches_waiters_until_the_reset(device: &Device) {
    let (queue, gate, done) = (device.queue(), Signal::new(), Signal::new());
    queue.wait(&gate, 1).unwrap();
    queue.callback(|_| Err(error!(Io, "the callback failed"))).unwrap();
    launch(&queue, 1);
    queue.signal(&done, 1).unwrap();
    gate.set(1);
    assert_eq!(kind(done.wait(1, None)), ErrorKind::Io);
    assert_eq!(kind(begin_launch(&queue, 2).map(drop)), ErrorKind::Io);
    queue.reset().unwrap();
    assert_eq!(kind(done.wait(1, Some(Duration::ZERO))), ErrorKind::Timeout);
    launch(&queue, 3);
    queue.sync(None).unwrap();
    assert_eq!(device.log(), [3]);
}

fn closing_cancels_a_wait_that_nothing_will_end(device: &Device) {
    let (queue, never) = (device.queue(), Signal::new());
    launch(&queue, 1);
    queue.wait(&never, 1).unwrap();
    launch(&queue, 2);
    device.set.close();
    assert_eq!(kind(queue.sync(None)), ErrorKind::Cancelled);
    assert_eq!(device.log(), [1]);
}

fn closing_lets_a_promised_wait_end(device: &Device) {
    let (first, second, signal) = (device.queue(), device.queue(), Signal::new());
    second.wait(&signal, 1).unwrap();
    first.signal(&signal, 1).unwrap();
    device.set.close();
    second.sync(None).unwrap();
}

fn closing_cancels_queues_that_wait_for_each_other(device: &Device) {
    let (queues, signals) = ([device.queue(), device.queue()], [Signal::new(), Signal::new()]);
    for (own, other) in [(0, 1), (1, 0)] {
        queues[own].wait(&signals[other], 1).unwrap();
        queues[own].signal(&signals[own], 1).unwrap();
    }
    device.set.close();
    queues.iter().for_each(|queue| assert_eq!(kind(queue.sync(None)), ErrorKind::Cancelled));
}

fn freeing_a_signal_cancels_a_wait_for_it(device: &Device) {
    let (queue, signal) = (device.queue(), Signal::new());
    queue.wait(&signal, 1).unwrap();
    drop(signal);
    assert_eq!(kind(queue.sync(None)), ErrorKind::Cancelled);
}

#[test]
fn a_failure_spreads_to_a_queue_that_waits_for_it() {
    check(On::Cpu, 3, |device| {
        let (first, second, signal) = (device.queue(), device.queue(), Signal::new());
        second.wait(&signal, 1).unwrap();
        launch(&second, 2);
        launch(&first, BAD);
        // The signal is refused if the launch has failed already, and is then never promised.
        let expected = first.signal(&signal, 1).map_or(ErrorKind::Cancelled, |()| ErrorKind::Io);
        drop(signal);
        assert_eq!(kind(second.sync(None)), expected);
        assert!(device.log().is_empty());
    });
}

#[test]
fn a_fault_fails_a_blocked_queue_of_the_device_for_good() {
    check(On::Driver, 3, |device| {
        let (faulty, blocked, never) = (device.queue(), device.queue(), Signal::new());
        blocked.wait(&never, 1).unwrap();
        launch(&faulty, BAD);
        assert_eq!(kind(faulty.sync(None)), ErrorKind::DeviceFault);
        assert_eq!(kind(blocked.sync(None)), ErrorKind::DeviceFault);
        assert_eq!(kind(blocked.reset()), ErrorKind::DeviceFault);
    });
}

/// The launch is numbered, and its queue freed, before the driver call is made.
#[test]
fn a_launch_outlives_the_handle_that_it_was_submitted_through() {
    check(On::Driver, 3, |device| {
        let queue = device.queue();
        let mut slot = begin_launch(&queue, 1).unwrap();
        drop(queue);
        assert!(device.set.each().next().is_some() && !device.streams_are_destroyed());
        slot.issue().unwrap();
        device.set.drain(Deadline::NEVER).unwrap();
        assert_eq!(device.log(), [1]);
    });
}

fn two_threads_launch_and_sync(device: &Device) {
    let queue = device.queue();
    let other = queue.clone();
    let thread = spawn(move || {
        launch(&other, 1);
        other.sync(None).unwrap();
    });
    launch(&queue, 2);
    queue.sync(None).unwrap();
    // On the CPU, reading the log now would race with the other thread's launch.
    assert!(device.gpu.is_none() || device.log().contains(&2));
    thread.join().unwrap();
    assert!(matches!(device.log()[..], [1, 2] | [2, 1]));
}

#[test]
fn a_host_waiter_is_woken_by_its_value_or_by_the_free() {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(3);
    builder.check(|| {
        let signal = Signal::new();
        let timeline = signal.timeline().clone();
        let waiter = spawn(move || {
            timeline.wait(2, None).unwrap();
            assert_eq!(kind(timeline.wait(3, None)), ErrorKind::Cancelled);
        });
        [2, 1].into_iter().for_each(|value| signal.set(value));
        drop(signal);
        waiter.join().unwrap();
    });
}
