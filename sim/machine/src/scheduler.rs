//! Runs queued work on background threads, as late and as far out of order as is allowed.
//!
//! Each job starts after a seeded random delay. A wait cancels the delay only for the jobs that it
//! depends on, so work that a caller forgot to order is usually still pending when the wait
//! returns.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Condvar, OnceLock};
use std::time::{Duration, Instant};

use crate::abi::Handle;
use crate::block::Block;
use crate::launch::{ContextMemory, Launch};
use crate::report;
use crate::settings::SETTINGS;
use crate::state::{Guard, Machine, lock_if_initialized};
use crate::status::Result;
use crate::transfer::Transfer;

/// Jobs run one at a time, except that other streams' jobs may start once a job has run this long.
const TIME_SLICE: Duration = Duration::from_millis(20);
const WORKERS: usize = 4;
/// Submitting blocks when a stream holds this many jobs, as it does in a real driver.
const MAX_QUEUED_JOBS: usize = 4096;

static WORK_CHANGED: Condvar = Condvar::new();
static POINT_REACHED: Condvar = Condvar::new();

/// What a job does when it runs.
pub enum Work {
    Nothing,
    Timestamp(Arc<OnceLock<Instant>>),
    Transfer(Transfer),
    Kernels(Vec<Arc<Launch>>),
}

/// One command in a stream.
pub struct Job {
    pub context: Handle,
    pub work: Work,
    /// The memory that it is known to use.
    pub blocks: Vec<Arc<Block>>,
    point: JobEnd,
    /// The jobs of other streams that must finish first.
    after: Vec<JobEnd>,
    /// When the job may start if no thread waits for it.
    due: Instant,
}

/// Identifies the end of one job, as a point in a stream that can be waited for.
#[derive(Clone, Copy, PartialEq)]
pub struct JobEnd {
    stream: Handle,
    number: u64,
}

#[derive(Default)]
pub struct Scheduler {
    /// The unfinished jobs of each stream that has any, destroyed streams included.
    queues: BTreeMap<Handle, VecDeque<Arc<Job>>>,
    /// The stream and start time of each running job.
    running: Vec<(Handle, Instant)>,
    /// The points that threads are blocked on.
    awaited: Vec<JobEnd>,
    submitted: u64,
    workers: usize,
}

impl Scheduler {
    pub fn reached(&self, point: JobEnd) -> bool {
        self.queues.get(&point.stream).is_none_or(|jobs| jobs[0].point.number > point.number)
    }

    /// The end of the stream's unfinished work.
    pub fn end(&self, stream: Handle) -> Option<JobEnd> {
        Some(self.queues.get(&stream)?.back()?.point)
    }

    fn unmet_dependency(&self, job: &Job) -> Option<JobEnd> {
        job.after.iter().copied().find(|&point| !self.reached(point))
    }

    /// The stream that must run next for `point` to be reached.
    fn critical_stream(&self, mut point: JobEnd) -> Option<Handle> {
        while !self.reached(point) {
            match self.unmet_dependency(&self.queues[&point.stream][0]) {
                Some(earlier) => point = earlier,
                None => return Some(point.stream),
            }
        }
        None
    }

    /// Returns the jobs whose dependencies are done, each with its earliest start time.
    fn ready(&self, now: Instant) -> Vec<(&Arc<Job>, Instant)> {
        let urgent: Vec<_> = self.awaited.iter().flat_map(|&at| self.critical_stream(at)).collect();
        let slice_end = self.running.last().map_or(now, |&(_, started)| started + TIME_SLICE);
        let idle = |stream| self.running.iter().all(|&(busy, _)| busy != stream);
        let heads = self.queues.values().map(|jobs| &jobs[0]);
        heads
            .filter(|job| idle(job.point.stream) && self.unmet_dependency(job).is_none())
            .map(|job| (job, if urgent.contains(&job.point.stream) { now } else { job.due }))
            .map(|(job, start)| (job, start.max(slice_end)))
            .collect()
    }

    fn finish(&mut self, stream: Handle) {
        self.running.retain(|&(busy, _)| busy != stream);
        if let Some(jobs) = self.queues.get_mut(&stream) {
            jobs.pop_front();
        }
        self.queues.retain(|_, jobs| !jobs.is_empty());
        if self.awaited.iter().any(|&point| self.reached(point)) {
            POINT_REACHED.notify_all();
        }
    }
}

impl Machine {
    /// Queues work at the end of a live stream, ordered also after the point `after`.
    pub fn submit(&mut self, stream: Handle, work: Work, after: Option<JobEnd>) -> JobEnd {
        let blocks = match &work {
            Work::Transfer(transfer) => transfer.blocks(),
            Work::Kernels(all) => {
                all.iter().flat_map(|one| one.blocks(&self.address_space)).collect()
            }
            Work::Nothing | Work::Timestamp(_) => Vec::new(),
        };
        let after = self.implicit_order(stream).into_iter().chain(after).collect();
        // The delay is 25% to 100% of the configured one.
        let due = Instant::now() + SETTINGS.delay * (25 + self.random.below(76) as u32) / 100;
        let context = self.streams.live[&stream].context;
        let scheduler = &mut self.scheduler;
        scheduler.submitted += 1;
        let point = JobEnd { stream, number: scheduler.submitted };
        let jobs = scheduler.queues.entry(stream).or_default();
        jobs.push_back(Arc::new(Job { context, work, blocks, point, after, due }));
        if jobs.len() == 1 {
            if scheduler.workers < scheduler.queues.len().min(WORKERS) {
                scheduler.workers += 1;
                spawn_worker();
            }
            WORK_CHANGED.notify_all();
        }
        point
    }
}

/// Blocks until `point` is reached. Other threads may change the machine meanwhile.
pub fn wait(mut machine: Guard, point: JobEnd) -> Guard {
    if machine.scheduler.reached(point) {
        return machine;
    }
    machine.scheduler.awaited.push(point);
    WORK_CHANGED.notify_all();
    machine = POINT_REACHED.wait_while(machine, |now| !now.scheduler.reached(point)).unwrap();
    machine.scheduler.awaited.retain(|&other| other != point);
    machine
}

/// Called after submitting the job that ends at `point`. Waits for room if its stream is full.
pub fn throttle(machine: Guard, point: JobEnd) {
    let jobs = &machine.scheduler.queues[&point.stream];
    if jobs.len() >= MAX_QUEUED_JOBS {
        let halfway = jobs[MAX_QUEUED_JOBS / 2].point;
        drop(wait(machine, halfway));
    }
}

/// Called before `what` is destroyed. Reports a violation if an unfinished job uses it, and waits
/// for every such job.
pub fn report_and_wait_for_users(machine: Guard, what: &str, uses: impl Fn(&Job) -> bool) -> Guard {
    let is_violation = |job: &Job| {
        matches!(job.work, Work::Transfer(_) | Work::Kernels(_))
            && machine.contexts[&job.context].fault.is_none()
    };
    if machine.scheduler.queues.values().flatten().any(|job| uses(job) && is_violation(job)) {
        report::violation(format_args!("queued work still uses {what}"));
    }
    wait_for_jobs(machine, uses)
}

/// Waits for the currently unfinished jobs that pass `filter`.
pub fn wait_for_jobs(mut machine: Guard, filter: impl Fn(&Job) -> bool) -> Guard {
    let jobs = machine.scheduler.queues.values().flatten().rev();
    let points: Vec<_> = jobs.filter(|job| filter(job)).map(|job| job.point).collect();
    for point in points {
        machine = wait(machine, point);
    }
    machine
}

fn spawn_worker() {
    crate::system::with_signals_blocked(|| {
        let builder = std::thread::Builder::new().name("stand-in".into());
        // A worker that died quietly would leave every wait hanging.
        let body = || std::panic::catch_unwind(work).map_err(|_| std::process::abort());
        builder.spawn(body).expect("cannot start a worker");
    });
}

/// The loop of a worker thread: picks a random job among those that may start, and runs it.
fn work() {
    crate::system::reset_float_mode();
    let lock = || lock_if_initialized().expect("workers start after the machine");
    let mut machine = lock();
    loop {
        let (now, seed) = (Instant::now(), machine.random.next());
        let ready = machine.scheduler.ready(now);
        let Some(earliest) = ready.iter().map(|&(_, start)| start).min() else {
            machine = WORK_CHANGED.wait(machine).unwrap();
            continue;
        };
        if earliest > now {
            machine = WORK_CHANGED.wait_timeout(machine, earliest - now).unwrap().0;
            continue;
        }
        let due: Vec<_> = ready.iter().filter(|&&(_, start)| start <= now).collect();
        let job = due[seed as usize % due.len()].0.clone();
        if ready.len() > 1 {
            // Wake another worker, in case this job exceeds its time slice.
            WORK_CHANGED.notify_one();
        }
        machine.scheduler.running.push((job.point.stream, now));
        let context = &machine.contexts[&job.context];
        if context.fault.is_none() {
            let view = ContextMemory::new(
                machine.address_space.clone(),
                job.context,
                context.peers.clone(),
                machine.vendor,
            );
            drop(machine);
            let outcome = run(&job.work, view, seed);
            machine = lock();
            if let Err(status) = outcome {
                let status = machine.vendor.fault_status(status);
                machine.contexts.entry(job.context).and_modify(|it| it.fault = Some(status));
            }
        }
        machine.scheduler.finish(job.point.stream);
    }
}

fn run(work: &Work, view: ContextMemory, seed: u64) -> Result {
    match work {
        Work::Nothing => {}
        Work::Timestamp(time) => drop(time.set(Instant::now())),
        Work::Transfer(transfer) => transfer.run(),
        Work::Kernels(all) => all.iter().try_for_each(|launch| launch.run(&view, seed))?,
    }
    Ok(())
}
