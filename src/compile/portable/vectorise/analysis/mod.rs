//! Analyses that leave the function unchanged.

mod accesses;
pub mod cost;
mod divergence;
pub mod linear;
mod schedule;
mod shape;
pub mod waiting;

pub use accesses::Accesses;
pub use divergence::{Arrival, Divergence};
pub use schedule::Step;
pub use shape::{Linear, Shape};
