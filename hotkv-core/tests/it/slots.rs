//! Listing, dropping and moving the keys of one slot.

use std::time::Duration;

use hotkv_core::{Db, Error, ManualClock, Timeout, slot};

#[test]
fn the_slot_of_any_key_is_its_checksum_worked_out_bit_by_bit() {
    let mut dice = fastrand::Rng::with_seed(7);
    for length in (0..80).cycle().take(2000) {
        let key: Vec<u8> = (0..length).map(|_| dice.u8(..)).filter(|&byte| byte != b'{').collect();
        let bits = key.iter().flat_map(|byte| (0..8).rev().map(move |bit| byte >> bit & 1));
        let sum = bits.fold(0_u16, |sum, bit| (sum << 1) ^ ((sum >> 15 ^ u16::from(bit)) * 0x1021));
        assert_eq!(slot::of(&key), sum % 16384, "{key:?}");
    }
}

#[test]
fn only_the_first_tag_counts_and_only_if_it_is_not_empty() {
    assert_eq!(slot::of("foo"), 12182);
    assert_eq!(slot::of("a{foo}b{bar}"), 12182);
    assert_eq!(slot::of("a{{foo}}b"), slot::of("{foo"));
    assert_ne!(slot::of("a{}{foo}"), 12182);
    assert_ne!(slot::of("{foo"), 12182);
}

#[test]
fn a_slot_is_listed_rightly_before_and_after_its_index_has_lapsed() {
    let (db, tagged) = (Db::in_memory(), slot::of("tag"));
    db.set("other", "").unwrap();
    for round in 1..=3 {
        (0..300).for_each(|key| db.set(format!("{{tag}}{round}:{key}"), "").unwrap());
        db.del([format!("{{tag}}{round}:0")]).unwrap();
        assert_eq!(db.count_in_slot(tagged), Ok(round * 299));
        for _ in 0..(round - 1) * 600 {
            db.set("{tag}churn", "").unwrap();
            db.del(["{tag}churn"]).unwrap();
        }
    }
    assert_eq!(db.keys_in_slot(tagged, 5).unwrap().len(), 5);
    assert_eq!(db.occupied_slots().unwrap(), [tagged, slot::of("other")].into());
    db.drop_slot(tagged).unwrap();
    assert_eq!(db.dbsize(), Ok(1));
    assert_eq!(db.keys_in_slot(slot::of("other"), 5).unwrap(), ["other"]);
}

#[test]
fn ending_a_slots_waits_puts_back_its_pops_and_leaves_the_others() {
    let db = Db::in_memory();
    let mut waits = ["{a}served", "{a}empty", "b"].map(|key| db.blpop([key], Timeout::Never));
    assert!(waits.iter_mut().all(|wait| wait.try_take().is_none()));
    db.rpush("{a}served", ["job"]).unwrap();
    db.end_waits_in(&Error::Moved, |slot| slot == slot::of("a")).unwrap();
    let results = waits.each_mut().map(|wait| wait.try_take().map(Result::err));
    assert_eq!(results, [Some(Some(Error::Moved)), Some(Some(Error::Moved)), None]);
    assert_eq!(db.llen("{a}served"), Ok(1));
}

#[test]
fn an_export_carries_the_changes_made_while_it_runs_and_nothing_of_other_slots() {
    // Among many others the slot's keys are copied, and otherwise whole tables are shared.
    for bystanders in [0, 20_000] {
        let clock = ManualClock::new();
        let [source, target] = [(); 2].map(|()| Db::builder().clock(clock.clone()).in_memory());
        let second = Duration::from_secs(1);
        let others = (0..bystanders).map(|key| format!("{{other}}{key}"));
        others.for_each(|key| source.set(key, "").unwrap());
        for key in ["{a}kept", "{a}timed", "{a}renamed"] {
            source.rpush(key, ["1", "2"]).unwrap();
            source.expire(key, second).unwrap();
        }

        let mut export = source.export_slot(slot::of("a")).unwrap();
        export.catch_up(|records| target.import(records)).unwrap();
        source.persist("{a}kept").unwrap();
        source.persist("{a}renamed").unwrap();
        source.expire("{a}timed", 5 * second).unwrap();
        clock.advance(2 * second);
        assert_eq!(target.llen("{a}kept"), Ok(2));
        source.lpop("{a}kept").unwrap();
        source.rpush("elsewhere", ["1"]).unwrap();
        source.rename("{a}renamed", "{a}new").unwrap();
        export.finish(|records| target.import(records)).unwrap();

        let lengths = || ["{a}kept", "{a}timed", "{a}new"].map(|key| target.llen(key).unwrap());
        assert_eq!((target.dbsize(), lengths()), (Ok(3), [1, 2, 2]));
        clock.advance(5 * second);
        assert_eq!(lengths(), [1, 0, 2]);
    }
}

#[test]
fn an_export_fails_if_a_key_is_renamed_into_its_slot() {
    let db = Db::in_memory();
    db.set("b", "").unwrap();
    let export = db.export_slot(slot::of("a")).unwrap();
    db.rename("b", "a").unwrap();
    assert!(matches!(export.finish(|_| Ok(())), Err(Error::Replication(_))));
}
