//! Work queues in a library.

mod end;
pub mod glob;
pub mod number;
mod types;

pub use end::End;
