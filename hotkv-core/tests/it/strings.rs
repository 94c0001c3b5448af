use std::time::Duration;

use hotkv_core::{
    BitField, BitFieldOp, BitOp, BitRange, BitUnit, Db, Error, Lifetime, Overflow, SetExpiry,
    SetIf, SetOptions,
};

use crate::support::on_manual_clock;

const MINUTE: Duration = Duration::from_secs(60);

#[test]
fn set_replaces_any_type_and_the_reading_forms_refuse_to() {
    let db = Db::in_memory();
    db.rpush("k", ["x"]).unwrap();
    assert_eq!(db.getset("k", "v"), Err(Error::WrongType));
    assert_eq!(db.getdel("k"), Err(Error::WrongType));
    assert_eq!(db.getex("k", Some(Duration::ZERO.into())), Err(Error::WrongType));
    assert_eq!((db.mget(["k"]), db.llen("k")), (Ok(vec![None]), Ok(1)));

    db.set("k", "old").unwrap();
    assert_eq!(db.getset("k", "new"), Ok(Some("old".into())));
    assert_eq!(db.getdel("k"), Ok(Some("new".into())));
    assert_eq!(db.get("k"), Ok(None));
}

#[test]
fn conditions_decide_whether_a_key_is_set() {
    let db = Db::in_memory();
    let if_present = SetOptions { condition: SetIf::Present, ..SetOptions::default() };
    assert_eq!(db.set_with("k", "1", if_present), Ok(false));
    assert_eq!([db.setnx("k", "2"), db.setnx("k", "3")], [Ok(true), Ok(false)]);
    assert_eq!(db.getset_with("k", "4", if_present), Ok(Some("2".into())));
    assert_eq!(db.msetnx([("other", "5"), ("k", "6")]), Ok(false));
    assert_eq!(db.mget(["other", "k"]), Ok(vec![None, Some("4".into())]));
    db.mset([("other", "7"), ("k", "8"), ("k", "9")]).unwrap();
    assert_eq!(db.mget(["other", "k"]), Ok(vec![Some("7".into()), Some("9".into())]));
}

#[test]
fn edits_keep_an_expiry_and_replacing_clears_it() {
    let (db, _clock) = on_manual_clock();
    db.setex("k", MINUTE, "1").unwrap();
    db.set_with("k", "2", SetOptions { expiry: SetExpiry::Keep, ..SetOptions::default() }).unwrap();
    db.append("k", "0").unwrap();
    assert_eq!((db.incr("k"), db.ttl("k")), (Ok(21), Ok(Lifetime::Expires(MINUTE))));
    db.set("k", "v").unwrap();
    assert_eq!(db.ttl("k"), Ok(Lifetime::Persistent));
    assert_eq!(db.getex("k", Some(MINUTE.into())), Ok(Some("v".into())));
    assert_eq!(db.ttl("k"), Ok(Lifetime::Expires(MINUTE)));
    db.getex("k", None).unwrap();
    assert_eq!(db.ttl("k"), Ok(Lifetime::Persistent));
}

#[test]
fn ranges_are_padded_clamped_and_bounded() {
    let db = Db::in_memory();
    assert_eq!((db.setrange("k", 9, ""), db.exists(["k"])), (Ok(0), Ok(0)));
    assert_eq!(db.setrange("k", 2, "cd"), Ok(4));
    assert_eq!(db.append("k", "e"), Ok(5));
    assert_eq!(db.getrange("k", i64::MIN, i64::MAX).unwrap(), "\0\0cde");
    assert_eq!(db.getrange("k", -3, -2).unwrap(), "cd");
    assert_eq!(db.setrange("k", usize::MAX, "x"), Err(Error::StringTooLong));
    assert_eq!(db.strlen("k"), Ok(5));
}

#[test]
fn a_counter_is_unchanged_by_an_error() {
    let db = Db::in_memory();
    assert_eq!([db.decr("n"), db.decrby("n", 2), db.incrby("n", 5)], [Ok(-1), Ok(-3), Ok(2)]);
    assert_eq!(db.incrby("n", i64::MAX), Err(Error::Overflow));
    assert!(matches!(db.decrby("n", i64::MIN), Err(Error::InvalidArgument(_))));
    assert_eq!(db.incrbyfloat("n", 0.5), Ok(2.5));
    assert_eq!(db.incr("n"), Err(Error::NotAnInteger));
    assert_eq!(db.incrbyfloat("n", f64::NAN), Err(Error::NotAFloat));
    assert_eq!(db.incrbyfloat("n", f64::INFINITY), Err(Error::NotFinite));
    assert_eq!(db.get("n"), Ok(Some("2.5".into())));
}

#[test]
fn bits_count_from_the_top_of_the_first_byte() {
    let db = Db::in_memory();
    assert_eq!([db.setbit("k", 9, true), db.setbit("k", 9, true)], [Ok(false), Ok(true)]);
    assert_eq!(db.get("k").unwrap().unwrap(), [0, 0x40][..]);
    assert_eq!([db.getbit("k", 9), db.getbit("k", 900)], [Ok(true), Ok(false)]);
    assert_eq!(db.bitpos("k", true, BitRange::default()), Ok(Some(9)));
    assert_eq!(db.bitop(BitOp::Not, "not", ["k"]), Ok(2));
    assert_eq!(db.bitcount("not", BitRange { start: 4, end: Some(11), unit: BitUnit::Bit }), Ok(7));
    assert_eq!(db.setbit("k", 1 << 32, true), Err(Error::BitOffset));
}

#[test]
fn a_bit_field_overflows_as_it_is_told() {
    let (db, field) = (Db::in_memory(), BitField::unsigned(4, 6).unwrap());
    let steps = [Overflow::Wrap, Overflow::Fail, Overflow::Saturate]
        .map(|overflow| BitFieldOp::IncrBy(field, 17, overflow));
    assert_eq!(db.bitfield("k", &steps), Ok(vec![Some(1), None, Some(15)]));
    assert_eq!(BitField::unsigned(64, 0), Err(Error::BitFieldType));
}

#[test]
fn lcs_finds_what_two_strings_share() {
    let db = Db::in_memory();
    db.mset([("first", "re-size"), ("second", "resizing")]).unwrap();
    assert_eq!(db.lcs("first", "second").unwrap().common, b"resiz");
    assert_eq!(db.lcs("first", "missing").unwrap().matches, []);
}
