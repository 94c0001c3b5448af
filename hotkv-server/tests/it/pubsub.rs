//! Publishing and subscribing. The conversations are in `cases/pubsub.cases`.

use std::thread;

use crate::scenarios::run_file;
use crate::support::{Client, Embedded, eventually};

#[test]
fn scenarios() {
    run_file("pubsub.cases", Embedded::start);
}

fn subscriber(server: &Embedded) -> Client {
    let mut client = server.client();
    assert_eq!(client.run("SUBSCRIBE news"), r#"["subscribe", "news", :1]"#);
    client
}

#[test]
fn a_slow_subscriber_is_dropped_at_the_limit_and_the_others_miss_nothing() {
    for limit in ["pubsub 1mb 0 0", "pubsub 0 1mb 1"] {
        let server = Embedded::with(&[("client-output-buffer-limit", limit)]);
        let (mut slow, mut keen) = (subscriber(&server), subscriber(&server));
        let (mut publisher, payload) = (server.client(), "x".repeat(64 * 1024));
        eventually("the slow one is dropped", || {
            let reached = publisher.call(&["PUBLISH", "news", &payload]);
            assert_eq!(keen.read().items()[2].text(), payload);
            reached == ":1"
        });
        slow.read_until_closed();
        assert_eq!(publisher.info("client_output_buffer_limit_disconnections"), "1");
    }
}

#[test]
fn all_subscribers_see_concurrent_messages_in_one_order() {
    const EACH: usize = 200;
    let server = Embedded::with(&[("io-threads", "2")]);
    let subscribers = [subscriber(&server), subscriber(&server)];
    thread::scope(|scope| {
        for name in ["a", "b"] {
            let mut publisher = server.client();
            scope.spawn(move || {
                (0..EACH).for_each(|n| _ = publisher.run(&format!("PUBLISH news {name}{n:03}")));
            });
        }
    });
    let [first, second] = subscribers
        .map(|mut client| Vec::from_iter((0..2 * EACH).map(|_| client.read().items()[2].text())));
    assert_eq!(first, second);
    for name in ['a', 'b'] {
        assert!(first.iter().filter(|message| message.starts_with(name)).is_sorted());
    }
}
