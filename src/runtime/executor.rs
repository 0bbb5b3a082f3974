//! Runs single commands on a queue's stream, and traces them. A transfer that the stream cannot do
//! is done on the host instead.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use super::timestamp::Time;
use super::trace::{self, Track};
use super::transfer::{self, Transfer};
use crate::backend::{DriverStream, Launch, NativeGraph, Side, Stream};
use crate::error::Result;
use crate::threads::sync::{assert_may_block, locked};
use crate::threads::workers::LoopOwner;

pub struct Executor {
    stream: Box<dyn Stream>,
    pub owner: Arc<LoopOwner>,
    track: Mutex<Track>,
}

impl Executor {
    pub fn new(stream: Box<dyn Stream>, owner: Arc<LoopOwner>, label: Arc<str>) -> Self {
        Self { stream, owner, track: Mutex::new(Track::new(label)) }
    }

    pub fn driver(&self) -> Option<&dyn DriverStream> {
        self.stream.driver()
    }

    /// Waits for the work that has been started.
    pub fn finish(&self) -> Result<()> {
        self.driver().map_or(Ok(()), DriverStream::finish)
    }

    /// # Safety
    /// As for [`Stream::launch`].
    #[inline]
    pub unsafe fn launch(&self, launches: &[Launch], words: &[u64]) -> Result<()> {
        assert_may_block();
        if !trace::is_on() {
            // SAFETY: the caller makes the same promise.
            return unsafe { self.stream.launch(launches, words) };
        }
        for launch in launches {
            // SAFETY: as above.
            let started =
                self.timed(|| unsafe { self.stream.launch(std::slice::from_ref(launch), words) })?;
            // SAFETY: the caller promises that the kernel is alive.
            locked(&self.track).kernel(
                started,
                &unsafe { launch.kernel.as_ref() }.name,
                launch.groups,
            );
        }
        Ok(())
    }

    /// As [`launch`](Self::launch), for a run of launches that a graph has recorded.
    ///
    /// # Safety
    /// As for [`DriverStream::replay`].
    #[inline]
    pub unsafe fn replay(
        &self,
        graph: &NativeGraph,
        launches: &[Launch],
        words: &[u64],
    ) -> Result<()> {
        // SAFETY: the caller makes the same promises.
        unsafe {
            match self.driver().filter(|_| !trace::is_on()) {
                Some(driver) if driver.replay(graph, launches, words)? => Ok(()),
                _ => self.launch(launches, words),
            }
        }
    }

    /// # Safety
    /// The buffers stay alive until the stream has done the work.
    pub unsafe fn transfer(&self, transfer: &Transfer) -> Result<()> {
        let name = if transfer.source_buffer().is_some() { "copy" } else { "fill" };
        self.traced(name, transfer.destination.size, || {
            match self.driver().filter(|&driver| transfer.suits(driver)) {
                // SAFETY: the stream can do the transfer, and the caller keeps the buffers alive.
                Some(driver) => unsafe { transfer.start(driver) },
                None => self.finish().and_then(|()| transfer.run(&self.owner)),
            }
        })
    }

    /// Copies, and waits for the copy to finish.
    ///
    /// # Safety
    /// Both sides are valid for `size` bytes, which is not zero.
    pub unsafe fn copy(&self, destination: Side<'_>, source: Side<'_>, size: usize) -> Result<()> {
        let driver = self.driver().filter(|driver| driver.can_copy(destination, source, size));
        // SAFETY: the caller keeps both sides valid until this returns.
        self.traced("copy", size, || unsafe {
            match driver {
                Some(driver) => driver.copy(destination, source, size).and(driver.finish()),
                None => self
                    .finish()
                    .and_then(|()| transfer::copy(&self.owner, destination, source, size)),
            }
        })
    }

    /// The time at which the work started so far ends.
    pub fn time(&self) -> Result<Time> {
        match self.driver().filter(|driver| driver.has_clock()) {
            Some(driver) => Ok(Time::Device(driver.marker(true)?)),
            None => self.finish().map(|()| Time::Host(Instant::now(), self.stream.meter())),
        }
    }

    fn traced(&self, name: &str, bytes: usize, work: impl FnOnce() -> Result<()>) -> Result<()> {
        if !trace::is_on() {
            return work();
        }
        self.timed(work).map(|started| locked(&self.track).transfer(started, name, bytes))
    }

    /// Runs `work` alone on the stream, waits for it, and returns the time at which it began.
    fn timed(&self, work: impl FnOnce() -> Result<()>) -> Result<Instant> {
        self.finish()?;
        let started = Instant::now();
        work()?;
        self.finish().map(|()| started)
    }
}
