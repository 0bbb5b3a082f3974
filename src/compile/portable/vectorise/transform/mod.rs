//! The passes that change the function, in the order in which they run.

pub mod adjacent;
pub mod components;
pub mod copies;
pub mod inductions;
pub mod private_arrays;
pub mod widen;
