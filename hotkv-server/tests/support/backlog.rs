//! Work in progress that uses hotkv's own commands and Redis 8's stream additions, for the tests
//! that hand data from one server to another. All its keys are in one slot.

use std::time::UNIX_EPOCH;

use super::{Client, Value};

/// What only the first server's replies can tell.
pub struct Backlog {
    long_lease: Value,
    short_lease: f64,
    idempotent_id: Value,
}

impl Backlog {
    pub const KEY: &str = "{q}due";

    /// Waits for which a backlog has nothing within the next two hours.
    pub const WAITS: [&str; 3] = [
        "BZPOPDUE 0 2 {q}none {q}due LEASE 1000",
        "BLMOVEANY 0 2 {q}none {q}high {q}taken LEFT RIGHT",
        "XREADGROUP GROUP idle w BLOCK 0 CLAIM 9000000 STREAMS {q}s >",
    ];

    pub fn build(client: &mut Client) -> Self {
        let mut run = |line: &str| {
            let reply = client.run(line);
            assert!(!matches!(reply, Value::Error(_)), "{line}: {reply}");
            reply
        };
        run("ZADD {q}due 1 popped 2 leased 9e12 later");
        run("BZPOPDUE 0 1 {q}due");
        run("BZPOPDUE 0 1 {q}due LEASE 20");
        // This lease is the timer's doing, as is the claim below.
        let long_lease = score(&run("BZPOPDUE 0 1 {q}due LEASE 9000000"));
        run("ZADD {q}retries 1 abandoned");
        let short_lease = score(&run("BZPOPDUE 0 1 {q}retries LEASE 300")).text().parse().unwrap();

        run("RPUSH {q}low first second");
        run("BLMOVEANY 0 2 {q}high {q}low {q}taken LEFT RIGHT");

        (1..=6).for_each(|id| _ = run(&format!("XADD {{q}}s {id}-0 f v")));
        run("XGROUP CREATE {q}s g 0");
        run("XREADGROUP GROUP g w1 STREAMS {q}s >");
        run("XREADGROUP GROUP g w2 COUNT 1 BLOCK 0 CLAIM 20 STREAMS {q}s >");
        run("XACKDEL {q}s g ACKED IDS 1 2-0");
        run("XDELEX {q}s DELREF IDS 1 3-0");
        run("XDELEX {q}s KEEPREF IDS 1 4-0");
        run("XNACK {q}s g SILENT IDS 1 6-0");
        run("XNACK {q}s g FAIL IDS 1 5-0");
        run("XCFGSET {q}s IDMP-DURATION 3600 IDMP-MAXSIZE 1");
        let idempotent_id = run("XADD {q}s IDMP producer 1 * f v");
        run("XGROUP CREATE {q}s idle 6-0");
        run("XREADGROUP GROUP idle w STREAMS {q}s >");
        Self { long_lease, short_lease, idempotent_id }
    }

    /// Checks that the server has all of it, and carries the work on.
    pub fn resume(&self, client: &mut Client) {
        let due = format!(r#"["leased", {}, "later", "9000000000000"]"#, self.long_lease);
        assert_eq!(client.run("ZRANGE {q}due 0 -1 WITHSCORES"), due.as_str());
        let again = score(&client.run("BZPOPDUE 0 2 {q}due {q}retries"));
        assert_eq!(again.text().parse(), Ok(self.short_lease));
        assert!(UNIX_EPOCH.elapsed().unwrap().as_millis() as f64 >= self.short_lease);

        let moved = client.run("BLMOVEANY 0 2 {q}high {q}low {q}taken LEFT RIGHT");
        assert_eq!(moved, r#"["{q}low", "second"]"#);
        assert_eq!(client.run("LRANGE {q}taken 0 -1"), r#"["first", "second"]"#);

        let pending = client.run("XPENDING {q}s g - + 10");
        let show = |row: &Value| [0, 1, 3].map(|at| row.items()[at].to_string()).join(" ");
        let pending: Vec<_> = pending.items().iter().map(show).collect();
        assert_eq!(
            pending,
            [r#""1-0" "w2" :2"#, r#""4-0" "w1" :1"#, r#""5-0" "" :1"#, r#""6-0" "" :0"#]
        );
        assert_eq!(client.run("XLEN {q}s"), ":4");
        let released = client.run("XREADGROUP GROUP g w3 COUNT 2 CLAIM 9000000 STREAMS {q}s >");
        assert_eq!(ids(&released), ["6-0", "5-0"]);

        assert_eq!(client.run("XADD {q}s IDMP producer 1 * f v"), self.idempotent_id);
        // The stream remembers one id for each producer, as it was configured to.
        client.run("XADD {q}s IDMP producer 2 * f v");
        let newest = client.run("XADD {q}s IDMP producer 1 * f v");
        assert_ne!(newest, self.idempotent_id);
        assert_eq!(ids(&client.run("XREAD STREAMS {q}s +")), [newest.text()]);
    }
}

/// The score of the first member in a reply of BZPOPDUE.
fn score(reply: &Value) -> Value {
    reply.items()[1].items()[0].items()[1].clone()
}

/// The ids in a reply of XREAD or XREADGROUP about one stream.
fn ids(reply: &Value) -> Vec<String> {
    reply.items()[0].items()[1].items().iter().map(|entry| entry.items()[0].text()).collect()
}
