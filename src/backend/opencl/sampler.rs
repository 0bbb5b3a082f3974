//! The driver's sampler objects, which are made when a launch first passes their flags.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use cl3::sampler::create_sampler;
use opencl3::memory::{CL_ADDRESS_NONE, CL_FILTER_LINEAR, CL_FILTER_NEAREST};
use opencl3::types::cl_sampler;

use super::object::{Object, OwnedContext, OwnedSampler};
use crate::error::Result;

pub struct Samplers {
    context: OwnedContext,
    made: HashMap<u32, OwnedSampler>,
}

impl Samplers {
    pub fn new(context: &OwnedContext) -> Result<Self> {
        // SAFETY: the context is live.
        Ok(Self { context: unsafe { Object::retain(context.raw()) }?, made: HashMap::new() })
    }

    /// The sampler for checked `CLK_` flags. It lives as long as `self`.
    pub fn get(&mut self, flags: u32) -> Result<cl_sampler> {
        let vacant = match self.made.entry(flags) {
            Entry::Occupied(made) => return Ok(made.get().raw()),
            Entry::Vacant(vacant) => vacant,
        };
        // The host's addressing modes are in the same order as those of OpenCL C.
        let mode = CL_ADDRESS_NONE + (flags >> 1 & 7);
        let filter = if flags & 0x20 != 0 { CL_FILTER_LINEAR } else { CL_FILTER_NEAREST };
        let sampler = create_sampler(self.context.raw(), flags & 1, mode, filter);
        // SAFETY: the call returns a new reference.
        Ok(vacant.insert(unsafe { Object::created(sampler, "clCreateSampler") }?).raw())
    }
}
