//! Handles: what C holds in place of pointers to objects, so that a stale or made-up one is an
//! error and not a crash.
//!
//! `table` maps handles to objects. `readers` keeps an object alive while a call borrows it, even
//! if another thread frees its handle meanwhile.

mod readers;
mod table;

use std::cell::{Cell, UnsafeCell};
use std::marker::PhantomData;
use std::ptr;
use std::sync::Arc;

use readers::{Pin, Reader, Readers};
use table::{Slot, Table};

use super::objects::{
    AnyQueue, Described, DeviceKernel, OpenDevice, tg_binary, tg_buffer, tg_bundle, tg_device,
    tg_graph, tg_instance, tg_kernel, tg_queue, tg_signal, tg_tensors, tg_timestamp,
};
use crate::error::{Error, Result, error};
use crate::os::fork::{self, ProcessLocal};
use crate::runtime::BlockPool;
use crate::{Binary, Buffer, Bundle, Graph, Instance, Signal, Tensors, Timestamp};

/// A C type whose pointers are handles.
pub trait Handle: Sized + 'static {
    type Object: Send + Sync;
    const KIND: usize;
    fn table(tables: &Tables) -> &Table<Self::Object>;
}

macro_rules! tables {
    ($($kind:literal $handle:ident: $object:ty,)*) => {
        pub struct Tables {
            process: u32,
            readers: Readers<ThreadCache>,
            $($handle: Table<$object>,)*
        }

        static TABLES: ProcessLocal<Tables> = ProcessLocal::new(|| {
            super::boundary::route_panics_to_log();
            let process = fork::generation();
            Tables { process, readers: Readers::default(), $($handle: Table::new($kind, process),)* }
        });

        fn type_name(kind: u64) -> Option<&'static str> {
            match kind {
                $($kind => Some(stringify!($handle)),)*
                _ => None,
            }
        }

        $(impl Handle for $handle {
            type Object = $object;
            const KIND: usize = $kind;
            #[inline(always)]
            fn table(tables: &Tables) -> &Table<$object> {
                &tables.$handle
            }
        })*
    };
}

tables! {
    1 tg_device: OpenDevice,
    2 tg_buffer: Buffer,
    3 tg_kernel: DeviceKernel,
    4 tg_queue: AnyQueue,
    5 tg_signal: Signal,
    6 tg_graph: Graph,
    7 tg_binary: Described<Binary>,
    8 tg_timestamp: Timestamp,
    9 tg_tensors: Described<Arc<Tensors>>,
    10 tg_bundle: Described<Bundle>,
    11 tg_instance: Arc<Instance>,
}

/// The calling thread's access to the tables.
#[derive(Clone, Copy)]
pub struct Handles {
    tables: &'static Tables,
    reader: &'static Reader<ThreadCache>,
    /// Makes the type neither `Send` nor `Sync`.
    _local: PhantomData<*mut ()>,
}

/// What a thread caches in its [`Reader`], so that allocating and freeing take no table lock.
#[derive(Default)]
struct ThreadCache {
    /// For each kind of handle, one reserved handle, or 0.
    spare: [Cell<u64>; 16],
    /// The handle of the device that the thread last allocated on, and that device's pool.
    last_pool: UnsafeCell<Option<(usize, Arc<BlockPool>)>>,
}

// SAFETY: the cache is reached only through `Handles`, by the thread that has claimed the reader.
unsafe impl Sync for ThreadCache {}

/// Releases the thread's [`Reader`] for reuse when the thread exits.
struct ThreadExitGuard;

thread_local! {
    static CURRENT: Cell<Option<Handles>> = const { Cell::new(None) };
    static EXIT_GUARD: ThreadExitGuard = const { ThreadExitGuard };
}

impl Drop for ThreadExitGuard {
    fn drop(&mut self) {
        CURRENT.take().inspect(|handles| handles.reader.release());
    }
}

#[inline(always)]
pub fn handles() -> Handles {
    #[cold]
    fn register_thread() -> Handles {
        let tables = TABLES.get();
        let handles = Handles { tables, reader: tables.readers.claim(), _local: PhantomData };
        // This fails in a thread-local destructor that runs after ours. The reader then leaks.
        let _ = EXIT_GUARD.try_with(|_| ());
        CURRENT.set(Some(handles));
        handles
    }
    CURRENT
        .get()
        .filter(|handles| handles.tables.process == fork::generation())
        .unwrap_or_else(register_thread)
}

/// Returns a clone of the object behind `handle`. The caller may block while it holds the clone.
#[inline(always)]
pub fn get<H: Handle<Object: Clone>>(handle: *mut H) -> Result<H::Object> {
    handles().borrow().get(handle).cloned()
}

impl Handles {
    /// Pins the thread. Until the result is dropped, the thread must not block, call a driver or
    /// call the application, because every free in the process is deferred meanwhile.
    #[inline(always)]
    pub fn borrow(self) -> Borrow {
        Borrow { tables: self.tables, _pin: self.reader.pin() }
    }

    /// Makes a handle for the object that `make` returns. If no handle is free, `make` is not
    /// called.
    #[inline(always)]
    pub fn insert<H: Handle>(self, make: impl FnOnce() -> Result<H::Object>) -> Result<*mut H> {
        let (table, spare) = (H::table(self.tables), &self.reader.local.spare[H::KIND]);
        let handle = match spare.get() {
            0 => table.reserve()?,
            handle => handle,
        };
        spare.set(0);
        let object = make().inspect_err(|_| table.release_unused(handle))?;
        // SAFETY: the handle is reserved, and this is its one use.
        unsafe { table.put(handle, object) };
        Ok(ptr::without_provenance_mut(handle as usize))
    }

    /// Lets [`reuse_buffer`](Self::reuse_buffer) serve this thread from `device`'s pool.
    pub fn remember_pool(self, device: *mut tg_device, pool: Arc<BlockPool>) {
        // SAFETY: this thread owns the cache, and is not inside `reuse_buffer`.
        unsafe { *self.reader.local.last_pool.get() = Some((device.addr(), pool)) };
    }

    /// The fast path of allocation, which needs no pin and no table lock. A closed device's pool is
    /// empty, so a stale device handle gets `None`.
    #[inline(always)]
    pub fn reuse_buffer(
        self,
        device: *mut tg_device,
        size: usize,
        host: bool,
    ) -> Option<*mut tg_buffer> {
        let spare = &self.reader.local.spare[tg_buffer::KIND];
        // SAFETY: this thread owns the cache, and nothing below changes it.
        let (owner, pool) = unsafe { &*self.reader.local.last_pool.get() }.as_ref()?;
        let handle = spare.get();
        let slot = self.tables.tg_buffer.slot(handle).filter(|_| *owner == device.addr())?;
        // SAFETY: a spare handle is reserved, and this is its one use.
        unsafe { slot.fill(handle, Buffer::reuse(pool, size, host)?) };
        spare.set(0);
        Some(ptr::without_provenance_mut(handle as usize))
    }

    /// Frees a handle. Its object is dropped now, or as soon as no other thread is borrowing.
    #[inline(always)]
    pub fn remove<H: Handle>(self, handle: *mut H) -> Result<()> {
        let (table, handle) = (H::table(self.tables), handle.addr() as u64);
        let Some(slot) = table.invalidate(handle) else {
            return if handle == 0 { Ok(()) } else { Err(invalid(H::KIND, handle)) };
        };
        if self.tables.readers.any_pinned() {
            self.tables.readers.defer_drop(DeferredFree { table, slot, handle });
        // SAFETY: this thread invalidated the handle, and no thread was pinned afterwards.
        } else if let Some(next) = unsafe { slot.empty(handle) } {
            let spare = &self.reader.local.spare[H::KIND];
            if spare.get() == 0 { spare.set(next) } else { table.release_unused(next) }
        }
        Ok(())
    }
}

/// Empties a slot when dropped, which the last thread to unpin does.
struct DeferredFree<T: 'static> {
    table: &'static Table<T>,
    slot: &'static Slot<T>,
    handle: u64,
}

impl<T> Drop for DeferredFree<T> {
    fn drop(&mut self) {
        // SAFETY: `defer_drop` drops this only after every pinned thread has unpinned.
        unsafe { self.slot.empty(self.handle) }.inspect(|&next| self.table.release_unused(next));
    }
}

/// While this lives, no object that the thread looks up is dropped.
pub struct Borrow {
    tables: &'static Tables,
    _pin: Pin<'static, ThreadCache>,
}

impl Borrow {
    #[inline(always)]
    pub fn get<H: Handle>(&self, handle: *mut H) -> Result<&H::Object> {
        let bits = handle.addr() as u64;
        // SAFETY: the result cannot outlive the pin.
        unsafe { H::table(self.tables).get(bits) }.ok_or_else(|| invalid(H::KIND, bits))
    }
}

#[cold]
fn invalid(kind: usize, handle: u64) -> Error {
    let expected = type_name(kind as u64).unwrap_or_default();
    match type_name(table::kind_of(handle)) {
        _ if handle == 0 => error!(InvalidHandle, "the {expected} is NULL"),
        Some(given) if given != expected => {
            error!(InvalidHandle, "a {expected} is needed, but {handle:#x} looks like a {given}")
        }
        Some(_) => error!(
            InvalidHandle,
            "the {expected} {handle:#x} has been freed, or was made before a fork"
        ),
        None => error!(InvalidHandle, "{handle:#x} is not a {expected} that libtgrt made"),
    }
}
