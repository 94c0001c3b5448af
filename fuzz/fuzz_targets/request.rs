//! The request parser, on any bytes, split in any way.

#![no_main]

// The module is private to the server, and depends on nothing else in it.
#[allow(dead_code, unused_imports)]
#[path = "../../hotkv-server/src/resp/mod.rs"]
mod resp;

use redis_protocol::resp2::decode::decode;
use redis_protocol::resp2::types::OwnedFrame;
use resp::{ArgsBuf, Limits, Parser, words};

/// Each request's bytes and words, and the error that ended them.
type Parsed<'a> = (Vec<(&'a [u8], Vec<Vec<u8>>)>, Option<String>);

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [step, mode, input @ ..] = data else { return };
    let max_bulk = if mode & 2 == 0 { usize::MAX } else { 100 + usize::from(*mode) };
    let limits = Limits { max_bulk, unauthenticated: mode & 1 == 1 };

    let whole = parse_all(input, input.len(), limits);
    assert_eq!(parse_all(input, usize::from(*step) + 1, limits), whole);
    for (bytes, words) in whole.0.into_iter().filter(|(_, words)| !words.is_empty()) {
        if bytes.starts_with(b"*") {
            let frame = OwnedFrame::Array(words.into_iter().map(OwnedFrame::BulkString).collect());
            assert_eq!(decode(bytes).unwrap(), Some((frame, bytes.len())));
        } else {
            words.iter().for_each(|word| check_quoting(word));
        }
    }
});

fn parse_all(input: &[u8], step: usize, limits: Limits) -> Parsed<'_> {
    let (mut parser, mut requests) = (Parser::default(), Vec::new());
    let (mut start, mut end) = (0, 0);
    loop {
        match parser.parse(&input[start..end], limits) {
            Ok(Some(request)) => {
                assert!((1..=end - start).contains(&request.length));
                let bytes = &input[start..][..request.length];
                start += request.length;
                requests.push((bytes, request.args.map(Vec::from).collect()));
            }
            Ok(None) if end < input.len() => end = input.len().min(end + step),
            Ok(None) => return (requests, None),
            Err(error) => return (requests, Some(error.to_string())),
        }
        parser.shrink();
    }
}

/// CONFIG REWRITE relies on this.
fn check_quoting(word: &[u8]) {
    let mut read = ArgsBuf::default();
    words::split(words::quote(word).as_bytes(), &mut read).unwrap();
    assert!(read.args().eq([word]));
}
