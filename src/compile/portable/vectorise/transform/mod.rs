//! The passes that change the function. `vectorise` gives their order.

pub mod adjacent;
pub mod components;
pub mod copies;
pub mod inductions;
pub mod private_arrays;
pub mod wide_masks;
pub mod widen;
