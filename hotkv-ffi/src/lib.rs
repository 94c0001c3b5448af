//! The C ABI of hotkv. It converts pointers and results; `hotkv-core` does the work.
//!
//! Doc comments here become `include/hotkv_ffi.h`, in the order of the modules below.
//!
//! # Safety
//!
//! Every `unsafe fn` in this crate has the same contract: each pointer among its arguments is null,
//! or valid for what the header says of it until the call returns.

#![allow(unsafe_code, unsafe_op_in_unsafe_fn, clippy::missing_safety_doc, reason = "see above")]
#![allow(non_camel_case_types, reason = "types have the names that C sees")]
#![allow(clippy::too_many_arguments, reason = "an array takes two, and outputs take more")]

mod input;
mod output;
mod result;

mod db;

mod keys;
mod list;
mod list_waits;
mod popped;
mod stream;
mod stream_group;
mod stream_info;
mod stream_read;
mod wait;
mod wait_signal;
mod zset;
mod zset_waits;
