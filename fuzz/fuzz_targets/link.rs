//! The bytes of a link between the nodes of a cluster.

#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| hotkv_server::link_fuzzing::link(data));
