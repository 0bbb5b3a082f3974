//! `load`: many copies at once, with those from one file merged into one pipelined read.

use std::collections::BTreeMap;
use std::ptr;

use super::extent::Extents;
use super::file_reader::{BULK, read};
use super::transfer::Transfer;
use super::{Buffer, callback};
use crate::error::Result;
use crate::threads::workers::{self, LoopOwner};

/// Performs many copies and waits for them. Each is a destination and a source of the same size.
/// This is the fastest way to read many ranges of files, because their reads are pipelined
/// together.
///
/// The load starts after the work on the default queues of the buffers' devices. Overlapping copies
/// give the same result as running them in order.
///
/// `progress` receives the bytes done and the total. It is called on this thread: at the start, at
/// the end, and at least once for every 64 MiB of a file. An error from it stops the load. Any
/// error leaves the destinations partly written.
///
/// # Safety
/// The load runs on no queue, so until it returns nothing else may write the sources or use the
/// destinations.
pub unsafe fn load(
    copies: &[(Buffer, Buffer)],
    mut progress: impl FnMut(u64, u64) -> Result<()>,
) -> Result<()> {
    callback::refuse_blocking("load")?;
    let to_transfer = |(index, (destination, source)): (usize, &(Buffer, Buffer))| {
        let transfer = Transfer::copy(destination, source);
        let transfer =
            transfer.and_then(|transfer| transfer.check_no_parameters().map(|()| transfer));
        transfer.map_err(|error| error.context(format_args!("item {index}")))
    };
    let transfers = copies.iter().enumerate().map(to_transfer).collect::<Result<Vec<_>>>()?;
    let buffers = transfers.iter().flat_map(Transfer::buffers);
    let queues: BTreeMap<_, _> =
        buffers.map(|buffer| (buffer.queue().tag(), buffer.queue())).collect();
    queues.values().try_for_each(|queue| queue.sync(None))?;

    let total = copies.iter().fold(0, |sum: u64, (to, _)| sum.saturating_add(to.size as u64));
    if total >= BULK as u64 {
        // If the workers cannot start, the load still works on this thread.
        let _ = workers::get().start();
    }
    let (owner, mut done) = (&LoopOwner::new(super::unique_ids(1)), 0);
    let mut report_progress = |bytes: usize| {
        done += bytes as u64;
        progress(done, total)
    };
    report_progress(0)?;
    let (mut routes, must_keep_order) = (BTreeMap::new(), have_overlap(copies));
    for transfer in transfers.iter().filter(|transfer| transfer.destination.size > 0) {
        let Some(mut route) = transfer.file_route().filter(|_| !must_keep_order) else {
            transfer.run(owner)?;
            report_progress(transfer.destination.size)?;
            continue;
        };
        let pieces = std::mem::take(&mut route.pieces);
        let uploader = route.uploader.is_some().then(|| transfer.destination.block.device.id());
        let key = (ptr::from_ref(route.file), uploader);
        routes.entry(key).or_insert(route).pieces.extend(pieces);
    }
    // SAFETY: the transfers keep each destination alive, and have checked its size.
    routes.into_values().try_for_each(|route| unsafe { read(owner, route, &mut report_progress) })
}

/// Whether any destination overlaps another destination or any source.
fn have_overlap(copies: &[(Buffer, Buffer)]) -> bool {
    let written = Extents::new(copies.iter().map(|(destination, _)| ((), destination)));
    written.map_or(true, |written| copies.iter().any(|(_, source)| written.overlap(source)))
}
