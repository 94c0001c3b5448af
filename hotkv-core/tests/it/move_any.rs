//! Reliable priority queues: `blmoveany`.

use std::collections::VecDeque;

use hotkv_core::End::{Left, Right};
use hotkv_core::{Bytes, Db, End, Error, Moved, SyncMode, Timeout, Transaction, Wait};
use proptest::prelude::*;
use proptest::sample::Index;

use crate::support::{PATIENCE, assert_waiting, ended, list, seeded, served, waiting};

#[test]
fn shares_one_line_with_pops_and_a_served_move_outlives_its_wait() {
    let db = Db::in_memory();
    let first = waiting(db.blpop(["low"], PATIENCE));
    let mover = waiting(db.blmoveany(["high", "low"], "taken", Left, Right, PATIENCE));
    let last = waiting(db.blpop(["low"], PATIENCE));
    db.rpush("low", ["a", "b", "c"]).unwrap();
    drop(mover);
    assert_eq!([served(first), served(last)], ["a", "c"]);
    assert_eq!(list(&db, "taken"), ["b"]);
}

#[test]
fn a_transaction_that_fills_two_sources_gives_the_first_listed() {
    let db = Db::in_memory();
    let wait = waiting(db.blmoveany(["high", "low"], "taken", Left, Right, PATIENCE));
    let fill = db.atomically(["high", "low"], |tx| {
        tx.rpush("low", ["tidy up"])?;
        tx.rpush("high", ["fire"])
    });
    assert_eq!(fill, Ok(Ok(1)));
    assert_eq!(ended(wait), Ok(Some(Moved { source: "high".into(), value: "fire".into() })));
}

#[test]
fn a_turn_on_one_source_gives_no_right_to_another_with_an_older_waiter() {
    let db = Db::in_memory();
    let older = waiting(db.blpop(["high"], PATIENCE));
    let wait = waiting(db.blmoveany(["high", "low"], "taken", Left, Right, PATIENCE));
    let fill = |tx: &mut Transaction| ["low", "high"].map(|key| tx.rpush(key, [key]));
    assert_eq!(db.atomically(["high", "low"], fill), Ok([Ok(1), Ok(1)]));
    assert_eq!(served(older), "high");
    assert_eq!(ended(wait).unwrap().unwrap().value, "low");
}

#[test]
fn a_destination_of_the_wrong_type_loses_nothing() {
    let db = Db::in_memory();
    let wait = waiting(db.blmoveany(["high", "low"], "taken", Left, Right, PATIENCE));
    db.zadd("taken", [(1.0, "member")]).unwrap();
    db.rpush("low", ["job"]).unwrap();
    assert_eq!(ended(wait), Err(Error::WrongType));
    assert_eq!(list(&db, "low"), ["job"]);
}

const KEYS: [&str; 5] = ["a", "b", "c", "d", "e"];

#[derive(Clone, Debug)]
struct Route {
    sources: Vec<usize>,
    destination: usize,
    from: End,
    to: End,
}

#[derive(Clone, Debug)]
enum Step {
    Push(usize),
    Drain(usize),
    Join(Route),
    Cancel(Index),
    Restart,
}

fn step() -> impl Strategy<Value = Step> {
    let (key, end) = (0..KEYS.len(), prop::sample::select(&[Left, Right][..]));
    let route = (prop::collection::vec(key.clone(), 1..4), key.clone(), end.clone(), end)
        .prop_map(|(sources, destination, from, to)| Route { sources, destination, from, to });
    prop_oneof![
        6 => key.clone().prop_map(Step::Push),
        6 => key.prop_map(Step::Drain),
        12 => route.prop_map(Step::Join),
        2 => any::<Index>().prop_map(Step::Cancel),
        1 => Just(Step::Restart),
    ]
}

/// What should happen, worked out on plain queues.
#[derive(Default)]
struct Model {
    lists: [VecDeque<Bytes>; KEYS.len()],
    line: Vec<(Route, Wait<Option<Moved>>)>,
}

impl Model {
    fn follow(&mut self, route: &Route) -> Option<Moved> {
        let &source = route.sources.iter().find(|&&source| !self.lists[source].is_empty())?;
        let value = match route.from {
            Left => self.lists[source].pop_front()?,
            Right => self.lists[source].pop_back()?,
        };
        match route.to {
            Left => self.lists[route.destination].push_front(value.clone()),
            Right => self.lists[route.destination].push_back(value.clone()),
        }
        Some(Moved { source: KEYS[source].into(), value })
    }

    /// Passes an element from waiter to waiter, always to the oldest that can take it.
    fn serve(&mut self) {
        while let Some(next) = (self.line.iter())
            .position(|(route, _)| route.sources.iter().any(|&key| !self.lists[key].is_empty()))
        {
            let (route, wait) = self.line.remove(next);
            assert_eq!(wait.wait(), Ok(self.follow(&route)));
        }
        self.line.iter_mut().for_each(|(_, wait)| assert_waiting(wait));
    }
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn agrees_with_a_model_across_restarts(steps in prop::collection::vec(step(), 1..80)) {
        let folder = tempfile::tempdir().unwrap();
        let open = || Db::builder().sync_mode(SyncMode::Never).open(&folder).unwrap();
        let (mut db, mut model) = (open(), Model::default());
        for (serial, step) in steps.into_iter().chain([Step::Restart]).enumerate() {
            match step {
                Step::Push(key) => {
                    db.rpush(KEYS[key], [serial.to_string()]).unwrap();
                    model.lists[key].push_back(serial.to_string().into());
                }
                Step::Drain(key) => {
                    db.del([KEYS[key]]).unwrap();
                    model.lists[key].clear();
                }
                Step::Join(route) => {
                    let sources = route.sources.iter().map(|&key| KEYS[key]);
                    let Route { destination, from, to, .. } = route;
                    let timeout = Timeout::After(PATIENCE);
                    let wait = db.blmoveany(sources, KEYS[destination], from, to, timeout);
                    match model.follow(&route) {
                        None => model.line.push((route, waiting(wait))),
                        moved => assert_eq!(wait.wait(), Ok(moved)),
                    }
                }
                Step::Cancel(_) if model.line.is_empty() => {}
                Step::Cancel(index) => drop(model.line.remove(index.index(model.line.len()))),
                Step::Restart => {
                    db.close().unwrap();
                    for (_, wait) in model.line.drain(..) {
                        assert_eq!(wait.wait(), Err(Error::Closed));
                    }
                    db = open();
                }
            }
            model.serve();
            assert_eq!(model.lists, KEYS.map(|key| list(&db, key)));
        }
    }
}
