//! `load`: many copies at once, with those from one file merged into one pipelined read.

use std::collections::BTreeMap;
use std::ptr;

use super::extent::Extents;
use super::file_reader::{BULK, read};
use super::transfer::Transfer;
use super::{Buffer, callback};
use crate::error::Result;
use crate::threads::workers;

/// Does many copies, each a destination and a source of one size, and waits for them. It is the
/// fastest way to read many ranges of files, since their reads share one pipeline.
///
/// It begins after the work on the default queues of the buffers' devices. Where copies overlap,
/// the result is that of doing them in order. `progress` is told the bytes done and
/// the total, on this thread: first, last, and at least every 64 MiB of a file. An error from it
/// stops the load, and like any other leaves the destinations partly written.
///
/// # Safety
/// It runs on no queue, so until it returns nothing else writes the sources or uses the destinations.
pub unsafe fn load(
    copies: &[(Buffer, Buffer)],
    mut progress: impl FnMut(u64, u64) -> Result<()>,
) -> Result<()> {
    callback::refuse_blocking("load")?;
    let check = |(index, (destination, source)): (usize, &(Buffer, Buffer))| {
        let transfer = Transfer::copy(destination, source);
        let transfer =
            transfer.and_then(|transfer| transfer.check_no_parameters().map(|()| transfer));
        transfer.map_err(|error| error.context(format_args!("item {index}")))
    };
    let transfers = copies.iter().enumerate().map(check).collect::<Result<Vec<_>>>()?;
    let buffers = transfers.iter().flat_map(Transfer::buffers);
    let queues: BTreeMap<_, _> =
        buffers.map(|buffer| (buffer.queue().tag(), buffer.queue())).collect();
    queues.values().try_for_each(|queue| queue.sync(None))?;

    let total = copies.iter().fold(0, |sum: u64, (to, _)| sum.saturating_add(to.size as u64));
    if total >= BULK as u64 {
        // With no workers it is only slower.
        let _ = workers::get().start();
    }
    let (tag, mut done) = (super::unique_ids(1), 0);
    let mut advance = |bytes: usize| {
        done += bytes as u64;
        progress(done, total)
    };
    advance(0)?;
    let (mut routes, is_ordered) = (BTreeMap::new(), have_overlap(copies));
    for transfer in transfers.iter().filter(|transfer| transfer.destination.size > 0) {
        let Some(mut route) = transfer.file_route().filter(|_| !is_ordered) else {
            transfer.run(tag)?;
            advance(transfer.destination.size)?;
            continue;
        };
        let pieces = std::mem::take(&mut route.pieces);
        let key = (ptr::from_ref(route.file), route.uploader.map(|device| device.id));
        routes.entry(key).or_insert(route).pieces.extend(pieces);
    }
    // SAFETY: the transfers keep each destination alive, and have checked its size.
    routes.into_values().try_for_each(|route| unsafe { read(tag, route, &mut advance) })
}

/// Whether any of `copies` writes what is also read or written.
fn have_overlap(copies: &[(Buffer, Buffer)]) -> bool {
    let written = Extents::new(copies.iter().map(|(destination, _)| ((), destination)));
    written.map_or(true, |written| copies.iter().any(|(_, source)| written.overlap(source)))
}
