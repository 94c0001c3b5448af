//! The limits of the links that a node accepts.

use std::io::Read;

use crate::rig::{LONG_TIMEOUT, Rig, SHORT_TIMEOUT};
use crate::support::{Client, Value, eventually};

/// The frame that asks a node which cluster it is in.
const IDENTIFY: [u8; 5] = [1, 0, 0, 0, 0];

fn try_link(rig: &Rig, kind: &str) -> Result<Client, Value> {
    let mut client = rig.client(0);
    let reply = client.run(&format!("CLUSTER LINK 1 {kind} {0} {0} {0}", rig.id(0)));
    if reply == "+OK" { Ok(client) } else { Err(reply) }
}

fn next_frame(link: &Client) -> String {
    let mut length = [0; 4];
    link.socket().read_exact(&mut length).unwrap();
    let mut body = vec![0; u32::from_le_bytes(length) as usize];
    link.socket().read_exact(&mut body).unwrap();
    String::from_utf8_lossy(&body).into_owned()
}

#[test]
fn a_frame_past_the_limit_is_refused_before_it_arrives_and_the_link_goes_on() {
    let rig = Rig::apart(1, &["--client-query-buffer-limit", "2mb", "--proto-max-bulk-len", "1mb"]);
    for (kind, limit) in [("stranger", 1_u32 << 20), ("member", 66 << 20)] {
        let mut link = try_link(&rig, kind).unwrap();
        link.write((limit + 1).to_le_bytes());
        assert!(next_frame(&link).contains(&format!("the limit is {limit}")));
        link.write(vec![0; limit as usize + 1]);
        link.write(IDENTIFY);
        assert!(!next_frame(&link).contains("limit"));
    }
}

#[test]
fn a_link_that_is_silent_between_frames_or_within_one_is_closed() {
    let rig = Rig::apart(1, &SHORT_TIMEOUT);
    let mut links = ["stranger", "member", "member"].map(|kind| try_link(&rig, kind).unwrap());
    links[2].write([9, 0, 0, 0, 1]);
    links.iter_mut().for_each(|link| assert_eq!(link.read_until_closed(), ""));
}

#[test]
fn strangers_have_a_number_of_links_and_cannot_take_those_of_members() {
    let rig = Rig::apart(1, &LONG_TIMEOUT);
    let mut links = Vec::from_iter((0..64).map(|_| try_link(&rig, "stranger").unwrap()));
    assert!(try_link(&rig, "stranger").is_err_and(|reply| reply.text().contains("too many links")));
    assert!(try_link(&rig, "member").is_ok());
    links.pop();
    eventually("there is room again", || try_link(&rig, "stranger").is_ok());
}
