//! `cmsgpack.unpack` on any bytes, and `cmsgpack.pack` on what it accepts.

#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| hotkv_server::fuzzing::cmsgpack(data));
