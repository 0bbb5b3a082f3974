//! Handles: what C holds in place of pointers to objects.

mod readers;
mod table;

use std::cell::{Cell, UnsafeCell};
use std::marker::PhantomData;
use std::ptr;
use std::sync::Arc;

use readers::{Pin, Reader, Readers};
use table::{Slot, Table};

use super::objects::{
    AnyQueue, Described, OpenDevice, tg_binary, tg_buffer, tg_bundle, tg_device, tg_graph,
    tg_instance, tg_kernel, tg_queue, tg_signal, tg_tensors, tg_timestamp,
};
use crate::error::{Error, Result, error};
use crate::os::fork::{self, ProcessLocal};
use crate::runtime::Pool;
use crate::{Binary, Buffer, Bundle, Graph, Instance, Kernel, Signal, Tensors, Timestamp};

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
            readers: Readers<Own>,
            $($handle: Table<$object>,)*
        }

        static TABLES: ProcessLocal<Tables> = ProcessLocal::new(|| {
            super::boundary::silence_panics();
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
    3 tg_kernel: Described<Kernel>,
    4 tg_queue: AnyQueue,
    5 tg_signal: Signal,
    6 tg_graph: Graph,
    7 tg_binary: Described<Binary>,
    8 tg_timestamp: Timestamp,
    9 tg_tensors: Described<Arc<Tensors>>,
    10 tg_bundle: Described<Bundle>,
    11 tg_instance: Arc<Instance>,
}

/// The calling thread's way into the tables.
#[derive(Clone, Copy)]
pub struct Handles {
    tables: &'static Tables,
    reader: &'static Reader<Own>,
    /// It must stay on its thread.
    _local: PhantomData<*mut ()>,
}

/// What a thread keeps in its record.
#[derive(Default)]
struct Own {
    /// For each kind of handle, a vacancy or 0.
    spare: [Cell<u64>; 16],
    /// The handle of the device that it last allocated on, and that device's pool.
    last_pool: UnsafeCell<Option<(usize, Arc<Pool>)>>,
}

// SAFETY: it is reached only through `Handles`, by the thread that has claimed the record.
unsafe impl Sync for Own {}

/// Gives up the thread's record when the thread ends.
struct Farewell;

thread_local! {
    static CURRENT: Cell<Option<Handles>> = const { Cell::new(None) };
    static FAREWELL: Farewell = const { Farewell };
}

impl Drop for Farewell {
    fn drop(&mut self) {
        CURRENT.take().inspect(|handles| handles.reader.release());
    }
}

#[inline(always)]
pub fn handles() -> Handles {
    #[cold]
    fn join() -> Handles {
        let tables = TABLES.get();
        let handles = Handles { tables, reader: tables.readers.claim(), _local: PhantomData };
        // A call from a later destructor of the thread works too, and merely keeps its record.
        let _ = FAREWELL.try_with(|_| ());
        CURRENT.set(Some(handles));
        handles
    }
    CURRENT
        .get()
        .filter(|handles| handles.tables.process == fork::generation())
        .unwrap_or_else(join)
}

/// A copy of what `handle` stands for, which lasts however long the call takes.
#[inline(always)]
pub fn get<H: Handle<Object: Clone>>(handle: *mut H) -> Result<H::Object> {
    handles().borrow().get(handle).cloned()
}

impl Handles {
    /// Starts borrowing. Until the result is dropped the thread must not block or call the host.
    #[inline(always)]
    pub fn borrow(self) -> Borrow {
        Borrow { tables: self.tables, _pin: self.reader.pin() }
    }

    /// Makes a handle for what `make` gives. If there can be no handle, it is not called.
    #[inline(always)]
    pub fn insert<H: Handle>(self, make: impl FnOnce() -> Result<H::Object>) -> Result<*mut H> {
        let (table, spare) = (H::table(self.tables), &self.reader.own.spare[H::KIND]);
        let handle = match spare.get() {
            0 => table.vacancy()?,
            handle => handle,
        };
        spare.set(0);
        let object = make().inspect_err(|_| table.add_vacancy(handle))?;
        // SAFETY: the handle is a vacancy, and this is its one use.
        unsafe { table.put(handle, object) };
        Ok(ptr::without_provenance_mut(handle as usize))
    }

    /// Lets [`reuse_buffer`](Self::reuse_buffer) serve this thread from `device`'s pool.
    pub fn remember_pool(self, device: *mut tg_device, pool: Arc<Pool>) {
        // SAFETY: this thread owns the record, and is not inside `reuse_buffer`.
        unsafe { *self.reader.own.last_pool.get() = Some((device.addr(), pool)) };
    }

    /// The short way to allocate, which borrows no device and takes no lock of the table's. A
    /// closed device's pool is empty, so its handle gets nothing here.
    #[inline(always)]
    pub fn reuse_buffer(
        self,
        device: *mut tg_device,
        size: usize,
        host: bool,
    ) -> Option<*mut tg_buffer> {
        let spare = &self.reader.own.spare[tg_buffer::KIND];
        // SAFETY: this thread owns the record, and nothing below comes back to it.
        let (owner, pool) = unsafe { &*self.reader.own.last_pool.get() }.as_ref()?;
        let handle = spare.get();
        let slot = self.tables.tg_buffer.slot(handle).filter(|_| *owner == device.addr())?;
        // SAFETY: a spare handle is a vacancy, and this is its one use.
        unsafe { slot.fill(handle, Buffer::reuse(pool, size, host)?) };
        spare.set(0);
        Some(ptr::without_provenance_mut(handle as usize))
    }

    /// Ends a handle. Its object is dropped now, or as soon as no other thread is borrowing.
    #[inline(always)]
    pub fn remove<H: Handle>(self, handle: *mut H) -> Result<()> {
        let (table, handle) = (H::table(self.tables), handle.addr() as u64);
        let Some(slot) = table.withdraw(handle) else {
            return if handle == 0 { Ok(()) } else { Err(invalid(H::KIND, handle)) };
        };
        if self.tables.readers.any_pinned() {
            self.tables.readers.drop_later(Withdrawn { table, slot, handle });
        // SAFETY: this thread withdrew the handle, and nobody was borrowing afterwards.
        } else if let Some(next) = unsafe { slot.empty(handle) } {
            let spare = &self.reader.own.spare[H::KIND];
            if spare.get() == 0 { spare.set(next) } else { table.add_vacancy(next) }
        }
        Ok(())
    }
}

/// Empties a slot when dropped, on whichever thread that is.
struct Withdrawn<T: 'static> {
    table: &'static Table<T>,
    slot: &'static Slot<T>,
    handle: u64,
}

impl<T> Drop for Withdrawn<T> {
    fn drop(&mut self) {
        // SAFETY: `drop_later` has waited out every reader.
        unsafe { self.slot.empty(self.handle) }.inspect(|&next| self.table.add_vacancy(next));
    }
}

/// While this lives, no object that the thread looks up is dropped.
pub struct Borrow {
    tables: &'static Tables,
    _pin: Pin<'static, Own>,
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
