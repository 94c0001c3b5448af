//! Work queues in a library.

mod end;
mod types;

pub use end::End;
