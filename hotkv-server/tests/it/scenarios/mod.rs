//! Runs the files in `tests/cases`, whose README describes them.

mod notation;

use std::collections::BTreeMap;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use hotkv_core::{Db, SyncMode};

use crate::support::{Client, Embedded, Value, eventually};

/// Most of a case's time is spent waiting.
const CASES_AT_ONCE: usize = 8;
/// Cases with these tags need something that the server lacks.
const UNSUPPORTED: &[&str] = &[
    #[cfg(not(feature = "scripting"))]
    "[lua]",
];

#[test]
fn spec() {
    run_file("spec.cases", Embedded::start);
}

#[test]
fn edges() {
    run_file("edges.cases", Embedded::start);
}

#[test]
fn spec_over_redis() {
    run_file("spec-over-redis.cases", Embedded::start);
}

#[test]
fn own() {
    run_file("own.cases", Embedded::start);
}

#[test]
fn aof() {
    let folder = tempfile::tempdir().unwrap();
    run_file("aof.cases", || {
        let own = tempfile::tempdir_in(&folder).unwrap().keep();
        Embedded::serving(Db::builder().sync_mode(SyncMode::EverySecond).open(own).unwrap(), &[])
    });
}

#[test]
fn stream_additions() {
    run_file("stream-additions.cases", Embedded::start);
}

struct Case<'a> {
    title: &'a str,
    /// Each with its line number.
    steps: Vec<(usize, &'a str)>,
}

/// Runs each case of the file against a new server from `start`.
pub fn run_file(name: &str, start: impl Fn() -> Embedded + Sync) {
    let path = format!("{}/tests/cases/{name}", env!("CARGO_MANIFEST_DIR"));
    let text = std::fs::read_to_string(path).unwrap();
    let mut cases = parse(&text);
    assert!(!cases.is_empty(), "{name} has no cases");
    let wanted = std::env::var("HOTKV_CASE").unwrap_or_default();
    cases.retain(|case| case.title.contains(&wanted));
    cases.retain(|case| !UNSUPPORTED.iter().any(|tag| case.title.contains(tag)));

    let cases = Mutex::new(cases);
    let next = || cases.lock().unwrap().pop();
    let failures: Vec<String> = thread::scope(|scope| {
        let work = || -> Vec<_> {
            std::iter::from_fn(next).filter_map(|case| run_case(&case, start()).err()).collect()
        };
        let workers: Vec<_> = (0..CASES_AT_ONCE).map(|_| scope.spawn(work)).collect();
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    });
    assert!(failures.is_empty(), "{} failed in {name}:\n{}", failures.len(), failures.join("\n"));
}

fn parse(text: &str) -> Vec<Case<'_>> {
    let mut cases: Vec<Case> = Vec::new();
    for (line, number) in text.lines().map(str::trim).zip(1..) {
        if let Some(title) = line.strip_prefix("== ") {
            cases.push(Case { title, steps: Vec::new() });
        } else if !line.is_empty() && !line.starts_with('#') {
            cases
                .last_mut()
                .expect("a step comes before the first case")
                .steps
                .push((number, line));
        }
    }
    cases
}

/// Steps check by asserting, so a failure is a panic to which this adds where it happened.
fn run_case(case: &Case, server: Embedded) -> Result<(), String> {
    let mut stage = Stage { observer: server.client(), actors: BTreeMap::new(), server };
    let mut place = String::new();
    let played = panic::catch_unwind(AssertUnwindSafe(|| {
        for (number, step) in &case.steps {
            place = format!("line {number}: {step}");
            stage.play(step);
        }
        place = "at the end".into();
        stage.check_nothing_is_unread();
    }));
    played.map_err(|panic| {
        let reason = panic.downcast_ref::<String>().map_or("see above", String::as_str);
        format!("== {}\n   {place}\n   {reason}", case.title)
    })
}

/// The clients of a running case.
struct Stage {
    actors: BTreeMap<String, Actor>,
    /// Looks at the others through CLIENT LIST.
    observer: Client,
    server: Embedded,
}

struct Actor {
    /// `None` once it has closed.
    client: Option<Client>,
    id: i64,
    sent_at: Instant,
    replied_at: Instant,
}

impl Stage {
    fn play(&mut self, step: &str) {
        let (head, rest) = step.split_once(' ').unwrap_or((step, ""));
        if let Some(name) = head.strip_suffix('>') {
            let (commands, expected) = notation::commands(rest, |name| self.resolve(name));
            let bytes: Vec<_> = commands.iter().flat_map(|words| Client::encode(words)).collect();
            self.actor(name).sent_at = Instant::now();
            self.client(name).write(bytes);
            return expected.into_iter().for_each(|expected| self.expect(name, expected));
        }
        if let Some(name) = head.strip_suffix('<') {
            return self.expect(name, rest);
        }
        match (head, rest) {
            ("sleep", time) => thread::sleep(Duration::from_millis(time.parse().unwrap())),
            (name, "resp3") => assert!(matches!(self.client(name).run("HELLO 3"), Value::Map(_))),
            (name, "blocked") => self.expect_blocked(name),
            (name, "close") => {
                self.actor(name).client = None;
                eventually("the client is off the list", || self.flags(name).is_none());
            }
            (name, "closed") => {
                assert_eq!(self.actor(name).client.take().unwrap().read_until_closed(), "");
            }
            (name, other) => {
                let bounds = other.strip_prefix("took ").and_then(|bounds| bounds.split_once(".."));
                let (low, high) = bounds.expect("not a step");
                let actor = self.actor(name);
                let took = (actor.replied_at - actor.sent_at).as_millis();
                assert!(
                    (low.parse().unwrap()..=high.parse().unwrap()).contains(&took),
                    "took {took}"
                );
            }
        }
    }

    fn expect(&mut self, name: &str, mut expected: &str) {
        loop {
            let reply = self.client(name).read();
            self.actor(name).replied_at = Instant::now();
            let rest = notation::strip_match(expected, &reply);
            match rest.map(|rest| (rest, rest.strip_prefix(" ; "))) {
                Some(("", _)) => return,
                Some((_, Some(next))) => expected = next,
                _ => panic!("got {reply}"),
            }
        }
    }

    fn expect_blocked(&mut self, name: &str) {
        eventually("it blocks", || self.is_blocked(name) || self.client(name).has_input());
        let client = self.client(name);
        assert!(!client.has_input(), "got {}", client.read());
    }

    fn check_nothing_is_unread(&mut self) {
        let open = self.actors.iter().filter(|(_, actor)| actor.client.is_some());
        for name in open.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
            if self.is_blocked(&name) {
                self.expect_blocked(&name);
            } else {
                assert_eq!(
                    self.client(&name).run("ECHO end"),
                    "\"end\"",
                    "{name} has a reply left"
                );
            }
        }
    }

    fn is_blocked(&mut self, name: &str) -> bool {
        self.flags(name).is_some_and(|flags| flags.contains('b'))
    }

    fn flags(&mut self, name: &str) -> Option<String> {
        let id = self.actor(name).id;
        let line = self.observer.run(&format!("CLIENT LIST ID {id}")).text();
        line.split(' ').find_map(|field| field.strip_prefix("flags=")).map(String::from)
    }

    fn resolve(&mut self, name: &str) -> String {
        if name == "port" {
            self.server.port().to_string()
        } else {
            self.actor(name).id.to_string()
        }
    }

    fn client(&mut self, name: &str) -> &mut Client {
        self.actor(name).client.as_mut().expect("the client has closed")
    }

    fn actor(&mut self, name: &str) -> &mut Actor {
        self.actors.entry(name.into()).or_insert_with(|| {
            let mut client = self.server.client();
            let (id, now) = (client.run("CLIENT ID").integer(), Instant::now());
            Actor { client: Some(client), id, sent_at: now, replied_at: now }
        })
    }
}
