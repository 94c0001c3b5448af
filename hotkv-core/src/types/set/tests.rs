use std::collections::BTreeSet;

use fastrand::Rng;

use super::*;

fn texts(set: &Set) -> Vec<String> {
    set.iter().map(|member| String::from_utf8_lossy(&member).into_owned()).collect()
}

fn assert_same(set: &Set, model: &BTreeSet<String>) {
    let mut found = texts(set);
    let half = set.len() / 2;
    assert!(set.range(half..set.len()).zip(&found[half..]).all(|(a, b)| *a == *b.as_bytes()));
    found.sort();
    assert!(found.iter().eq(model));
}

#[test]
fn matches_a_tree_and_leaves_clones_alone() {
    let shapes = [(5, 0), (300, 0), (2000, 0), (5, 100), (50, 5), (300, 1), (2000, 100)];
    for (seed, (values, percent_of_words)) in (0..).zip(shapes) {
        let mut rng = Rng::with_seed(seed);
        let (mut set, mut model) = (Set::default(), BTreeSet::new());
        for _ in 0..10 {
            let (clone, before) = (set.clone(), model.clone());
            for _ in 0..200 {
                let prefix = if rng.u8(..100) < percent_of_words { "0" } else { "" };
                let member = format!("{prefix}{}", rng.i32(..).rem_euclid(values) - 2);
                assert_eq!(set.contains(member.as_bytes()), model.contains(&member));
                if rng.u8(..4) == 0 {
                    assert_eq!(set.remove(member.as_bytes()), model.remove(&member));
                } else {
                    assert_eq!(set.insert(member.as_bytes()), model.insert(member));
                }
            }
            assert_same(&set, &model);
            assert_same(&clone, &before);
        }
        assert!(model.iter().all(|member| set.remove(member.as_bytes())));
        assert!(set.is_empty() && set.footprint() < 1024);
    }
}

#[test]
fn integers_ascend_and_other_members_follow_in_order_of_insertion() {
    let mut set: Set = [10, i64::MIN, 9].into_iter().map(Member::from).collect();
    assert_eq!(texts(&set), ["-9223372036854775808", "9", "10"]);
    assert!(set.insert(b"+9") && set.insert(b"1"));
    assert_eq!(texts(&set), ["-9223372036854775808", "9", "10", "+9", "1"]);
}

#[test]
fn sifting_agrees_with_asking_each_set() {
    let mut rng = Rng::with_seed(1);
    let sets =
        [(0, ""), (40, ""), (40, "a"), (700, ""), (700, "a"), (3000, "")].map(|(len, prefix)| {
            let mut set = Set::default();
            (0..len).for_each(|_| _ = set.insert(format!("{prefix}{}", rng.u32(..len)).as_bytes()));
            set
        });
    for _ in 0..100 {
        let [first, others @ ..] = [(); 3].map(|()| &sets[rng.usize(..sets.len())]);
        let keeps_present = rng.bool();
        let stays = |it: &Member<'_>| others.iter().all(|set| set.contains(it) == keeps_present);
        assert!(first.sift(others.to_vec(), keeps_present).eq(first.iter().filter(stays)));
    }
}

#[test]
fn long_members_are_shared_and_found_while_their_memory_is_reused() {
    let mut rng = Rng::with_seed(1);
    let (mut set, mut model) = (Set::default(), BTreeSet::new());
    for _ in 0..300 {
        let member = format!("{}{}", "x".repeat(20_000), rng.u8(10..40));
        if rng.bool() {
            assert_eq!(set.remove(member.as_bytes()), model.remove(&member));
        } else {
            assert_eq!(set.insert(member.as_bytes()), model.insert(member));
        }
        assert!(set.iter().all(|member| set.contains(&member)));
    }
    assert_same(&set, &model);
    let copy: Set = set.iter().collect();
    assert!(copy.iter().map(|it| it.as_ptr()).eq(set.iter().map(|it| it.as_ptr())));
    assert!(model.iter().all(|member| copy.contains(member.as_bytes())));
}
