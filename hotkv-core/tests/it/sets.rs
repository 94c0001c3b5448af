use std::collections::BTreeSet;

use hotkv_core::{Bytes, Db, Error};

fn numbers(members: Vec<Bytes>) -> BTreeSet<u32> {
    let parse = |member: &Bytes| str::from_utf8(member).unwrap().parse().unwrap();
    let distinct: BTreeSet<_> = members.iter().map(parse).collect();
    assert_eq!(distinct.len(), members.len(), "a member came twice");
    distinct
}

fn fill(db: &Db, key: &str, members: impl IntoIterator<Item = u32>) {
    db.sadd(key, members.into_iter().map(|member| member.to_string())).unwrap();
}

#[test]
fn combinations_match_those_of_plain_sets() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..40 {
        let db = Db::in_memory();
        let keys = &["a", "b", "c", "d", "e"][..rng.usize(1..=5)];
        let mut models = keys.iter().map(|key| {
            let len = [0, 3, 100, 900][rng.usize(..4)];
            let model: BTreeSet<u32> = (0..len).map(|_| rng.u32(..2 * len)).collect();
            fill(&db, key, model.clone());
            model
        });
        let first = models.next().unwrap();
        let (common, all, only_first) = models
            .fold((first.clone(), first.clone(), first), |(common, all, only_first), set| {
                (&common & &set, &all | &set, &only_first - &set)
            });
        assert_eq!(numbers(db.sinter(keys).unwrap()), common);
        assert_eq!(db.sintercard(keys, Some(2)), Ok(common.len().min(2)));
        assert_eq!(numbers(db.sunion(keys).unwrap()), all);
        assert_eq!(db.sdiffstore("a", keys), Ok(only_first.len()));
        assert_eq!(numbers(db.smembers("a").unwrap()), only_first);
        assert_eq!(db.exists(["a"]), Ok(only_first.len().min(1)));
    }
}

#[test]
fn a_key_of_another_type_stops_an_operation_before_it_changes_anything() {
    let db = Db::in_memory();
    db.sadd("set", ["a"]).unwrap();
    db.rpush("list", ["a"]).unwrap();
    assert_eq!(db.smove("set", "list", "a"), Err(Error::WrongType));
    assert_eq!(db.sinterstore("set", ["missing", "list"]), Err(Error::WrongType));
    assert_eq!(db.spop_count("list", 0), Err(Error::WrongType));
    assert_eq!(db.smembers("set").unwrap(), ["a"]);
}

#[test]
fn pops_take_each_member_once() {
    for len in [20, 2000] {
        let db = Db::in_memory();
        fill(&db, "s", 0..len);
        let mut popped = db.spop_count("s", len as usize / 2).unwrap();
        popped.extend(db.spop("s").unwrap());
        assert_eq!(db.scard("s"), Ok(len as usize / 2 - 1));
        popped.extend(db.spop_count("s", usize::MAX).unwrap());
        assert_eq!(numbers(popped), (0..len).collect());
        assert_eq!((db.spop("s"), db.exists(["s"])), (Ok(None), Ok(0)));
    }
}

#[test]
fn random_members_are_distinct_and_evenly_chosen() {
    let db = Db::in_memory();
    fill(&db, "s", 0..10);
    let mut times = [0; 10];
    for _ in 0..2000 {
        for member in numbers(db.srandmember_count("s", 5).unwrap()) {
            times[member as usize] += 1;
        }
    }
    // Nine standard deviations.
    assert!(times.iter().all(|times| (800..1200).contains(times)), "{times:?}");
}

#[test]
fn repeated_picks_are_limited_in_number_and_size() {
    let db = Db::in_memory();
    db.sadd("s", [vec![0; 1 << 20]]).unwrap();
    assert_eq!(db.srandmember_count("s", -3).unwrap().len(), 3);
    for count in [-513, -(1 << 20) - 1, i64::MIN] {
        assert!(matches!(db.srandmember_count("s", count), Err(Error::InvalidArgument(_))));
    }
}

#[test]
fn only_real_changes_break_a_watch() {
    let db = Db::in_memory();
    db.sadd("s", ["a"]).unwrap();
    let mut watch = db.watch();
    watch.add(0, "s").unwrap();
    let is_intact = || db.atomically(["s"], |tx| tx.is_intact(&watch).unwrap()).unwrap();
    db.sadd("s", ["a"]).unwrap();
    db.srem("s", ["b"]).unwrap();
    db.smove("s", "s", "a").unwrap();
    assert!(is_intact());
    db.sadd("s", ["b"]).unwrap();
    assert!(!is_intact());
}
