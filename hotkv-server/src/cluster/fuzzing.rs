//! Checks on what a node reads from a link, for the fuzz target and the tests. They panic on a fault.

use std::io::Cursor;
use std::sync::Arc;
use std::time::Duration;

use super::change::Change;
use super::fault::{decode, encode};
use super::frames::Frames;
use super::requests::Request;
use super::topology::Topology;

const LIMIT: usize = 512;

/// Reads `input` as the bytes of a link, and applies the changes that it proposes.
pub fn link(input: &[u8]) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build();
    runtime.expect("a runtime starts").block_on(async {
        let socket = Box::new(Cursor::new(input.to_vec()));
        let mut frames = Frames::new(socket, &Arc::default(), Duration::MAX);
        let (mut rest, mut topology) = (input, Topology::default());
        while let Some((length, after)) = rest.split_first_chunk() {
            let length = u32::from_le_bytes(*length) as usize;
            let expected = after.get(..length);
            match frames.receive(LIMIT).await {
                Ok(Ok(body)) => {
                    assert!(length <= LIMIT && Some(&*body) == expected);
                    assert!(body.capacity() <= 2 * length + 64);
                    check_request(&body, &mut topology);
                }
                Ok(Err(_)) => assert!(length > LIMIT),
                Err(_) => assert!(length <= LIMIT && expected.is_none()),
            }
            rest = after.get(length..).unwrap_or_default();
        }
        assert!(frames.receive(LIMIT).await.is_err());
    });
}

fn check_request(body: &[u8], topology: &mut Topology) {
    let Ok(request) = decode::<Request>(body) else { return };
    let encoded = encode(&request);
    assert_eq!(encode(&decode::<Request>(&encoded).expect("its own encoding is read")), encoded);
    let change = match request {
        Request::Admit { node, card, slots } => Change::Join { node, card, slots },
        Request::Propose(change) => change,
        Request::Raft(message) => return super::consensus::check_message(&message),
        _ => return,
    };
    let before = encode(topology);
    assert!(topology.apply(change).is_ok() || encode(topology) == before);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::change::tests::card;
    use crate::cluster::migration::Parcel;

    #[test]
    fn damaged_frames_are_read_or_refused() {
        let (from, to) = (1.into(), 2.into());
        let parcel = |size| Parcel::Records(vec![7; size]);
        let requests = [
            Request::Identify,
            Request::Admit { node: from, card: card(1), slots: vec![0..9, 20..30] },
            Request::Admit { node: to, card: card(1), slots: Vec::new() },
            Request::Propose(Change::BeginMove { slot: 3, from, to }),
            Request::Import { slot: 3, number: 3, parcel: parcel(LIMIT) },
            Request::Import { slot: 3, number: 3, parcel: parcel(20) },
            Request::Propose(Change::FinishMove { slot: 3, number: 3 }),
            Request::Raft(vec![0; 60]),
        ];
        let frame = |body: Vec<u8>| [&(body.len() as u32).to_le_bytes(), &*body].concat();
        let intact: Vec<u8> = requests.iter().map(encode).flat_map(frame).collect();
        let mut dice = fastrand::Rng::with_seed(1);
        for _ in 0..3000 {
            let mut bytes = intact.clone();
            for _ in 0..dice.usize(..12) {
                bytes[dice.usize(..intact.len())] = dice.u8(..) >> dice.u8(..8);
            }
            bytes.truncate(dice.usize(..2 * intact.len()));
            link(&bytes);
        }
    }
}
