//! Deferred frees, which let a call borrow any number of handles for two atomic operations in all.
//!
//! A thread *pins* itself while it borrows. A thread that frees a handle invalidates it, and then
//! looks for pinned threads. If there are any, it gives each a reference to the object, and the
//! last to unpin drops the object. No thread ever waits, but a long pin delays every free.

use std::any::Any;
use std::ptr;
use std::sync::Arc;

use crate::threads::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, Ordering};
use crate::threads::sync::{Lock, NoBlocking, store_load_order};

const PINNED: u32 = 1;
/// The thread must drop its `deferred` list when it unpins.
const HAS_DEFERRED: u32 = 2;

/// One thread's pin state. When the thread exits, a new thread can reuse it.
#[repr(align(128))]
pub struct Reader<T> {
    state: AtomicU32,
    claimed: AtomicBool,
    next: AtomicPtr<Self>,
    deferred: Lock<Vec<Arc<dyn Any + Send + Sync>>>,
    /// Other data of the thread.
    pub local: T,
}

/// All the readers, in a list that only grows.
#[derive(Default)]
pub struct Readers<T>(AtomicPtr<Reader<T>>);

impl<T: Default + Sync + 'static> Readers<T> {
    #[inline(always)]
    fn iter(&self) -> impl Iterator<Item = &'static Reader<T>> {
        // SAFETY: a published reader is never freed.
        let follow = |link: &AtomicPtr<Reader<T>>| unsafe { link.load(Ordering::SeqCst).as_ref() };
        std::iter::successors(follow(&self.0), move |reader| follow(&reader.next))
    }

    /// Returns a reader for the calling thread: an unused one, or else a new one.
    pub fn claim(&self) -> &'static Reader<T> {
        let unused = |reader: &&Reader<T>| {
            !reader.claimed.load(Ordering::Relaxed) && !reader.claimed.swap(true, Ordering::Acquire)
        };
        self.iter().find(unused).unwrap_or_else(|| {
            let reader: &Reader<T> = Box::leak(Box::new(Reader {
                state: AtomicU32::new(0),
                claimed: AtomicBool::new(true),
                next: AtomicPtr::new(ptr::null_mut()),
                deferred: Lock::default(),
                local: T::default(),
            }));
            let _ = self.0.fetch_update(Ordering::SeqCst, Ordering::SeqCst, |first| {
                reader.next.store(first, Ordering::Relaxed);
                Some(ptr::from_ref(reader).cast_mut())
            });
            reader
        })
    }

    /// Whether a thread may still be borrowing an object whose handle has just been invalidated.
    #[inline(always)]
    pub fn any_pinned(&self) -> bool {
        store_load_order();
        self.iter().any(|reader| reader.state.load(Ordering::SeqCst) != 0)
    }

    /// Drops `object` once every thread that is pinned now has unpinned.
    #[cold]
    pub fn defer_drop(&self, object: impl Any + Send + Sync) {
        let object = Arc::new(object);
        for reader in self.iter().filter(|reader| reader.state.load(Ordering::SeqCst) != 0) {
            let mut deferred = reader.deferred.lock();
            let flag = |state| (state != 0).then_some(state | HAS_DEFERRED);
            if reader.state.fetch_update(Ordering::AcqRel, Ordering::Acquire, flag).is_ok() {
                deferred.push(object.clone());
            }
        }
    }
}

impl<T> Reader<T> {
    pub fn release(&self) {
        self.claimed.store(false, Ordering::Release);
    }

    #[inline(always)]
    pub fn pin(&self) -> Pin<'_, T> {
        let before = self.state.swap(PINNED, Ordering::SeqCst);
        debug_assert_eq!(before, 0, "pins do not nest");
        store_load_order();
        Pin { _no_blocking: NoBlocking::begin(), _unpin: UnpinOnDrop(self) }
    }

    #[cold]
    fn drop_deferred(&self) {
        let deferred = std::mem::take(&mut *self.deferred.lock());
        drop(deferred);
    }
}

pub struct Pin<'a, T> {
    /// Declared, and so dropped, first: the deferred frees may call a driver or the application.
    _no_blocking: NoBlocking,
    _unpin: UnpinOnDrop<'a, T>,
}

struct UnpinOnDrop<'a, T>(&'a Reader<T>);

impl<T> Drop for UnpinOnDrop<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.0.state.swap(0, Ordering::AcqRel) & HAS_DEFERRED != 0 {
            self.0.drop_deferred();
        }
    }
}

#[cfg(all(test, debug_assertions, not(feature = "loom")))]
mod tests {
    use super::*;
    use crate::threads::sync::assert_may_block;

    #[test]
    fn a_pinned_thread_may_not_block_but_its_deferred_frees_may() {
        struct Blocks(Arc<AtomicBool>);
        impl Drop for Blocks {
            fn drop(&mut self) {
                assert_may_block();
                self.0.store(true, Ordering::Relaxed);
            }
        }
        let readers: &Readers<()> = Box::leak(Box::default());
        let (pin, is_dropped) = (readers.claim().pin(), Arc::<AtomicBool>::default());
        readers.defer_drop(Blocks(is_dropped.clone()));
        assert!(std::panic::catch_unwind(assert_may_block).is_err());
        assert!(!is_dropped.load(Ordering::Relaxed));
        drop(pin);
        assert!(is_dropped.load(Ordering::Relaxed));
    }
}

#[cfg(all(test, feature = "loom"))]
mod model {
    use super::super::table::{Slot, Table};
    use super::*;

    /// Adds its number to the count when dropped.
    struct Counted(u32, Arc<AtomicU32>);

    impl Drop for Counted {
        fn drop(&mut self) {
            self.1.fetch_add(self.0, Ordering::Relaxed);
        }
    }

    /// Empties a slot and uses it again.
    struct Reuser(&'static Table<Counted>, &'static Slot<Counted>, u64, Arc<AtomicU32>);

    impl Drop for Reuser {
        fn drop(&mut self) {
            // SAFETY: that no reader is left is what the model checks.
            let next = unsafe { self.1.empty(self.2) }.unwrap();
            // SAFETY: `next` is the slot's reserved handle.
            unsafe { self.0.put(next, Counted(1000, self.3.clone())) };
        }
    }

    #[test]
    fn an_object_outlives_its_borrowers_and_is_dropped_once() {
        let mut model = loom::model::Builder::new();
        model.preemption_bound = Some(4);
        model.check(|| {
            let (readers, table) =
                (Arc::new(Readers::<()>::default()), &*Box::leak(Box::new(Table::new(1, 0))));
            let (handle, dropped) = (table.reserve().unwrap(), Arc::new(AtomicU32::new(0)));
            // SAFETY: the handle is reserved.
            unsafe { table.put(handle, Counted(7, dropped.clone())) };
            let shared_readers = readers.clone();
            let borrower = loom::thread::spawn(move || {
                let reader = shared_readers.claim();
                for _ in 0..2 {
                    let _pin = reader.pin();
                    // SAFETY: the thread is pinned.
                    assert!(unsafe { table.get(handle) }.is_none_or(|value| value.0 == 7));
                }
            });
            let reuser = Reuser(table, table.invalidate(handle).unwrap(), handle, dropped.clone());
            if readers.any_pinned() {
                readers.defer_drop(reuser)
            } else {
                drop(reuser)
            }
            borrower.join().unwrap();
            assert_eq!(dropped.load(Ordering::Relaxed), 7);
        });
    }
}
