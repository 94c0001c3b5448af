//! A cluster whose links use TLS.

use tempfile::TempDir;

use super::{Authority, Identity};
use crate::support::{Client, Embedded, eventually};

struct Node {
    server: Embedded,
    tls_port: u16,
    admin: Client,
    _folder: TempDir,
}

impl Node {
    fn start(ca: &Authority, own: &Identity) -> Self {
        let folder = TempDir::new().unwrap();
        let settings = [
            ("cluster-enabled", "yes"),
            ("cluster-node-timeout", "3000"),
            ("tls-cluster", "yes"),
            ("requirepass", "secret"),
            ("dir", folder.path().to_str().unwrap()),
        ];
        let (server, tls_port) = ca.serve(own, &settings);
        let mut admin = server.client();
        assert_eq!(admin.run("AUTH secret"), "+OK");
        Self { server, tls_port, admin, _folder: folder }
    }

    fn meet(&mut self, other: &Self) -> String {
        self.admin.run(&format!("CLUSTER MEET 127.0.0.1 {}", other.tls_port)).text()
    }

    /// Repeats a command until its reply has `text` in it.
    #[track_caller]
    fn insist(&mut self, line: &str, text: &str) {
        eventually(text, || self.admin.run(line).to_string().contains(text));
    }
}

#[test]
fn nodes_meet_redirect_replicate_and_move_a_slot() {
    let ca = Authority::new();
    let [mut first, mut second, mut replica] = [(); 3].map(|()| Node::start(&ca, &ca.issue()));
    let [first_id, second_id] =
        [&mut first, &mut second].map(|it| it.admin.run("CLUSTER MYID").text());
    first.insist("CLUSTER ADDSLOTSRANGE 0 16383", "OK");
    assert_eq!([second.meet(&first), replica.meet(&first)], ["OK", "OK"]);
    first.insist("RPUSH jobs a", ":1");
    second.insist("LLEN jobs", &format!(" 127.0.0.1:{}", first.tls_port));
    second.insist("CLUSTER SHARDS", &format!("\"tls-port\", :{}", first.tls_port));
    replica.insist(&format!("CLUSTER REPLICATE {second_id}"), "OK");

    let slot = first.admin.run("CLUSTER KEYSLOT jobs").integer();
    second.insist(&format!("CLUSTER SETSLOT {slot} IMPORTING {first_id}"), "OK");
    first.insist(&format!("CLUSTER SETSLOT {slot} MIGRATING {second_id}"), "OK");
    first.insist(&format!("CLUSTER SETSLOT {slot} NODE {second_id}"), "OK");
    second.insist("LLEN jobs", ":1");
    eventually("the replica has the job", || replica.server.db.llen("jobs") == Ok(1));
}

#[test]
fn a_wrong_certificate_or_password_keeps_a_node_out_whichever_end_dials() {
    let (ca, stranger) = (Authority::new(), Authority::new());
    let mut member = Node::start(&ca, &ca.issue());
    for own in [stranger.issue(), ca.issue_expired()] {
        let mut outsider = Node::start(&ca, &own);
        assert!(outsider.meet(&member).contains("cannot link"));
        assert!(member.meet(&outsider).contains("invalid peer certificate"));
    }
    let mut outsider = Node::start(&ca, &ca.issue());
    outsider.admin.run("CONFIG SET requirepass other");
    for refusal in [outsider.meet(&member), member.meet(&outsider)] {
        assert!(refusal.contains("refuses the password"), "{refusal}");
    }
    assert!(member.admin.run("CLUSTER INFO").text().contains("cluster_known_nodes:1\r"));
}
