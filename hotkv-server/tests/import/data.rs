//! What the real servers are given to save.

use fastrand::Rng;

use crate::support::{Client, Value};

/// Runs a command for each line, none of which may fail.
pub fn run_all(client: &mut Client, lines: &str) {
    for line in lines.lines().map(str::trim).filter(|line| !line.is_empty()) {
        succeed(client, &Vec::from_iter(line.split(' ')));
    }
}

fn succeed(client: &mut Client, words: &[impl AsRef<[u8]>]) {
    let reply = client.call(words);
    assert!(!matches!(reply, Value::Error(_)), "{}: {reply}", words[0].as_ref().escape_ascii());
}

/// Every type in every encoding, in a few kilobytes.
pub fn small(client: &mut Client) {
    // Longer than a member of a packed value may be, and easy to compress.
    let long = "ab".repeat(40);
    let integers = "0 127 128 -1 4095 -4096 4096 -32768 32768 -8388608 8388608 -2147483648 \
                    2147483648 -9223372036854775808 007";
    let commands = format!(
        "
        MSET text hello int8 -7 int16 300 int32 -70000 int64 5000000000 compressed {long}
        SET expiring soon PXAT 32503680000123
        RPUSH jobs resize:img-881 {integers} {long}
        CONFIG SET list-max-listpack-size 2
        DEBUG QUICKLIST-PACKED-THRESHOLD 60
        RPUSH nodes a b c {long} d
        SADD set16 1 -2
        SADD set32 1 -70000
        SADD set64 1 -5000000000
        SADD packed-set a 1
        SADD set a 1 {long}
        ZADD packed-zset 1 a -2.5 b inf c -inf 4 1e300 e 0.1 f
        ZADD zset 1 a 1 b -2.5 c inf 4 0.1 {long}
        HSET packed-hash a 1 2 b
        HSET hash a 1 2 {long}
        CONFIG SET stream-node-max-entries 3
        XADD events 1-5 job a tries 1
        XADD events 2-0 job b tries 2
        XADD events 2-1 other 3 other 4 more 5
        XADD events 3-0 job c tries 3
        XADD events 4-0 job d tries 4
        XADD events 18446744073709551615-0 job e tries 5
        XGROUP CREATE events workers 0
        XGROUP CREATE events late 3-0
        XREADGROUP GROUP workers ann COUNT 3 STREAMS events >
        XREADGROUP GROUP workers bob COUNT 2 STREAMS events >
        XGROUP CREATECONSUMER events workers idle
        XACK events workers 1-5
        XCLAIM events workers bob 0 2-1 TIME 1700000000000 RETRYCOUNT 70000
        XDEL events 2-0 18446744073709551615-0
        XGROUP CREATE empty workers $ MKSTREAM
        XADD trimmed MAXLEN 0 7-7 job a
        SELECT 15
        RPUSH jobs elsewhere
        PEXPIREAT jobs 32503680000456
        "
    );
    run_all(client, &commands);
    succeed(client, &[&b"MSET"[..], b"", b"", b"\xff\0\r\n", b"\0\xfe"]);
    let source = "#!lua name=queue\n\
                  redis.register_function('depth', function(keys) return redis.call('LLEN', keys[1]) end)";
    succeed(client, &["FUNCTION", "LOAD", source]);
}

/// Such hashes keep their encoding when the last expiry is removed. Those that have passed, and
/// are yet to be noticed, are saved too.
pub fn hashes_that_had_expiries(client: &mut Client) {
    run_all(client, "DEBUG SET-ACTIVE-EXPIRE 0");
    for (key, value) in [("persisted-packed-hash", "v"), ("persisted-hash", &"v".repeat(70))] {
        let commands = format!(
            "HSET {key} kept {value} plain 1 gone 2
             HEXPIRE {key} 1000 FIELDS 1 kept
             HPERSIST {key} FIELDS 1 kept
             HPEXPIRE {key} 1 FIELDS 1 gone"
        );
        run_all(client, &commands);
    }
    run_all(client, "DEBUG SLEEP 0.01");
}

/// Redis 8's released entries and idempotent producers.
pub fn stream_additions(client: &mut Client) {
    let commands = "
        XADD released 1-0 job a
        XADD released 2-0 job b
        XADD released 3-0 job c
        XGROUP CREATE released workers 0
        XREADGROUP GROUP workers ann STREAMS released >
        XNACK released workers FAIL IDS 2 3-0 1-0
        XADD once 32503680000000-0 job a
        XCFGSET once IDMP-DURATION 86400 IDMP-MAXSIZE 2
        XADD once IDMP producer first * job b
        XADD once IDMP producer second * job c
    ";
    run_all(client, commands);
}

/// Values of many nodes, with elements of every size class.
pub fn large(client: &mut Client) {
    let random = &mut Rng::with_seed(1);
    // Around the sizes at which the length of an element, or the trailer behind it, grows.
    let lengths = [63, 125, 4095, 16_377, 16_383].into_iter().flat_map(|first| first..first + 3);
    for length in lengths.chain([2_097_146]) {
        let element: String =
            std::iter::repeat_with(|| random.alphanumeric()).take(length).collect();
        succeed(client, &["RPUSH", "sizes", &element, "next"]);
        succeed(client, &["XADD", "sized-entries", "*", "field", &element]);
    }
    for (key, count) in (0..40).map(|key| (key, if key == 0 { 3000 } else { key })) {
        run_all(client, &format!("SELECT {}\nSET string:{key} {}", key % 3, word(random)));
        let mut add = |command: &str, item: fn(&mut Rng) -> String| {
            let items = Vec::from_iter((0..count).map(|_| item(random)));
            run_all(client, &format!("{command}:{key} {}", items.join(" ")));
        };
        add("RPUSH list", word);
        add("SADD set", word);
        add("SADD integers", integer);
        add("HSET hash", |random| format!("{} {}", word(random), word(random)));
        add("ZADD zset", |random| format!("{} {}", random.f64() * 1e6 - 5e5, word(random)));
        add("ZADD ties", |random| format!("{} {}", random.u8(..3), word(random)));
    }
    run_all(client, "XGROUP CREATE stream workers 0 MKSTREAM");
    for ms in 1..1500 {
        let (earlier, consumer) = (random.u32(1..=ms), random.u8(..4));
        let name = if random.u8(..10) == 0 { word(random) } else { "job".into() };
        let next = match random.u8(..8) {
            0 => format!("XDEL stream {earlier}-0"),
            1 => format!("XACK stream workers {earlier}-0"),
            2 => format!("XCLAIM stream workers c{consumer} 0 {earlier}-0"),
            _ => format!("XREADGROUP GROUP workers c{consumer} COUNT 1 STREAMS stream >"),
        };
        run_all(client, &format!("XADD stream {ms}-0 {name} {}\n{next}", word(random)));
    }
}

fn integer(random: &mut Rng) -> String {
    (random.i64(..) >> random.u8(..64)).to_string()
}

fn word(random: &mut Rng) -> String {
    match random.u8(..20) {
        0 => integer(random).repeat(random.usize(1..30)),
        1..8 => integer(random),
        _ => (0..random.u8(1..30)).map(|_| random.lowercase()).collect(),
    }
}
