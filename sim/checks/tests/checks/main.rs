//! Tests of the stand-in drivers, as built libraries.

mod behaviour;
mod drivers;
mod headers;
