//! Owns or borrows a driver's stream. Events, graphs and staging buffers share it through an `Arc`.

use std::sync::Arc;

use super::api::StreamHandle;
use super::context::{Context, call_in};
use crate::error::{Result, bail};

pub struct RawStream {
    pub handle: StreamHandle,
    /// False for an adopted stream, which the application destroys.
    is_owned: bool,
    pub context: Arc<Context>,
}

impl RawStream {
    pub fn create(context: &Arc<Context>) -> Result<Arc<Self>> {
        let mut handle = StreamHandle::default();
        let flags = context.driver.constants.stream_non_blocking;
        // SAFETY: `handle` is writable.
        unsafe { call_in!(context, stream_create(&mut handle, flags)) }?;
        Ok(Arc::new(Self { handle, is_owned: true, context: context.clone() }))
    }

    /// # Safety
    /// `handle` is a stream that outlives the result, or 0 for the default stream.
    pub unsafe fn adopt(context: &Arc<Context>, handle: StreamHandle) -> Result<Arc<Self>> {
        if handle == context.driver.constants.per_thread_stream {
            bail!(
                InvalidArgument,
                "cannot adopt the per-thread default stream: several threads serve a queue, and each would get a different stream; create a stream, and adopt that"
            );
        }
        // SAFETY: the caller guarantees a live stream.
        if !unsafe { context.enter()?.vendor.owns_stream(handle) }? {
            bail!(
                InvalidArgument,
                "the stream does not belong to the primary context of {}; create it in that context",
                context.info.name.display()
            );
        }
        Ok(Arc::new(Self { handle, is_owned: false, context: context.clone() }))
    }

    /// Waits for all the work that has been submitted to the stream.
    pub fn finish(&self) -> Result<()> {
        // SAFETY: the stream is live.
        unsafe { call_in!(self.context, stream_sync(self.handle)) }
    }
}

impl Drop for RawStream {
    fn drop(&mut self) {
        if self.is_owned {
            // SAFETY: we created the stream, and it is not used again.
            let _ = unsafe { call_in!(self.context, stream_destroy(self.handle)) };
        }
    }
}
