//! The log's reader, on a data folder that is damaged or holds any records.
//!
//! The work needs the engine's private parts, so it is in `hotkv-core/src/log/harness/fuzz.rs`.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    #[cfg(fuzzing)]
    hotkv_core::open_altered_folder(input);
    #[cfg(not(fuzzing))]
    panic!("cannot try {input:?}: build this with cargo-fuzz");
});
