//! `cjson.decode` on any text, and `cjson.encode` on what it accepts.

#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| hotkv_server::fuzzing::cjson(data));
