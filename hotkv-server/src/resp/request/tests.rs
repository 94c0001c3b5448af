use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use redis_protocol::resp2::decode::decode;
use redis_protocol::resp2::encode::encode;
use redis_protocol::resp2::types::{OwnedFrame, Resp2Frame};

use super::*;

type Words = Vec<Vec<u8>>;

const LIMITS: Limits = Limits { max_bulk: 1 << 20, unauthenticated: false };

/// The requests in `input` when it arrives `step` bytes at a time, and the error that ends them.
fn parse_all(input: &[u8], step: usize) -> (Vec<Words>, Option<ProtocolError>) {
    let (mut parser, mut requests) = (Parser::default(), Vec::new());
    let (mut start, mut end) = (0, 0);
    loop {
        match parser.parse(&input[start..end], LIMITS) {
            Ok(Some(request)) => {
                start += request.length;
                requests.push(request.args.map(Vec::from).collect());
            }
            Ok(None) if end < input.len() => end = input.len().min(end.saturating_add(step)),
            Ok(None) => return (requests, None),
            Err(error) => return (requests, Some(error)),
        }
    }
}

fn frame(words: &Words) -> OwnedFrame {
    OwnedFrame::Array(words.iter().cloned().map(OwnedFrame::BulkString).collect())
}

fn encoded(words: &Words) -> Vec<u8> {
    let frame = frame(words);
    let mut bytes = vec![0; frame.encode_len(false)];
    encode(&mut bytes, &frame, false).unwrap();
    bytes
}

fn any_words() -> impl Strategy<Value = Words> {
    vec(prop_oneof![vec(any::<u8>(), 0..12), vec(any::<u8>(), 95..105)], 0..12)
}

fn meaningful_byte() -> impl Strategy<Value = u8> {
    proptest::sample::select(&b"*$\r\n0129-+ \"'\\x"[..])
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn reads_what_redis_protocol_writes(requests in vec(any_words(), 1..4), step in 1..40_usize) {
        let input: Vec<u8> = requests.iter().flat_map(encoded).collect();
        prop_assert_eq!(parse_all(&input, step), (requests, None));
    }

    #[test]
    fn accepts_a_damaged_request_only_as_redis_protocol_reads_it(
        words in any_words(),
        place: proptest::sample::Index,
        byte in meaningful_byte(),
    ) {
        let mut input = encoded(&words);
        *place.get_mut(&mut input[1..]) = byte;
        let (requests, error) = parse_all(&input, usize::MAX);
        if let Some(first) = requests.first().filter(|words| !words.is_empty()) {
            prop_assert_eq!(decode(&input).unwrap().unwrap().0, frame(first));
        }
        prop_assert_eq!(parse_all(&input, 1), (requests, error));
    }

    #[test]
    fn the_result_does_not_depend_on_how_noise_is_split(input in vec(meaningful_byte(), 0..60)) {
        prop_assert_eq!(parse_all(&input, 1), parse_all(&input, usize::MAX));
    }

    #[test]
    fn an_inline_command_can_carry_any_words(words in any_words(), step in 1..40_usize) {
        let quoted: Vec<_> = words.iter().map(|word| words::quote(word)).collect();
        let line = format!(" {}\r\n", quoted.join(" "));
        prop_assert_eq!(parse_all(line.as_bytes(), step), (vec![words], None));
    }
}

#[test]
fn a_length_has_one_spelling() {
    for length in ["01", "+1", " 1", "1 ", "", "-0", "1\r1", "99999999999999999999"] {
        let error = |input: String| parse_all(input.as_bytes(), 1).1;
        assert_eq!(
            error(format!("*{length}\r\n")),
            Some(ProtocolError::ArgumentCount),
            "{length:?}"
        );
        assert_eq!(
            error(format!("*1\r\n${length}\r\n")),
            Some(ProtocolError::BulkLength),
            "{length:?}"
        );
    }
}

/// Starting afresh with each byte would take some ten billion steps.
#[test]
fn a_long_request_is_not_scanned_again_as_it_trickles_in() {
    let words = vec![Vec::new(); 50_000];
    assert_eq!(parse_all(&encoded(&words), 1), (vec![words], None));
}
