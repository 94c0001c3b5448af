//! `struct.unpack` on any format and data, checked against `struct.size` and `struct.pack`.

#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| hotkv_server::fuzzing::structs(data));
