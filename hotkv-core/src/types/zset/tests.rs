use std::collections::HashSet;
use std::ops::RangeBounds;

use fastrand::Rng;

use super::*;

type Pair = (f64, Vec<u8>);

/// The obvious sorted set.
#[derive(Clone, Default)]
struct Model(Vec<Pair>);

impl Model {
    fn rank(&self, member: &[u8]) -> Option<(usize, f64)> {
        self.0.iter().position(|pair| pair.1 == member).map(|rank| (rank, self.0[rank].0))
    }

    fn remove(&mut self, member: &[u8]) -> Option<usize> {
        self.rank(member).map(|(rank, _)| rank).inspect(|&rank| _ = self.0.remove(rank))
    }

    fn insert(&mut self, pair: Pair) {
        self.remove(&pair.1);
        self.0.insert(self.0.partition_point(|other| *other < pair), pair);
    }

    fn filter(&self, keep: impl Fn(&Pair) -> bool) -> Vec<Pair> {
        self.0.iter().filter(|pair| keep(pair)).cloned().collect()
    }
}

fn pairs<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> Vec<Pair> {
    entries.into_iter().map(|entry| (entry.score, entry.member.to_vec())).collect()
}

/// Some members are prefixes of others, and some are too long to be stored inline.
fn any_member(random: &mut Rng) -> Vec<u8> {
    let number = random.u32(..1500);
    format!(
        "{}{number}",
        if number.is_multiple_of(7) { "a member with a long prefix " } else { "" }
    )
    .into()
}

fn any_bound<T>(value: T, random: &mut Rng) -> Bound<T> {
    match random.u8(..5) {
        0 => Bound::Unbounded,
        1 | 2 => Bound::Included(value),
        _ => Bound::Excluded(value),
    }
}

/// Grows and drains a set twice, checking it and its earlier clones against the model.
fn check_against_model(seed: u64, mut any_score: impl FnMut(&mut Rng) -> f64) {
    let random = &mut Rng::with_seed(seed);
    let (mut set, mut model) = (ZSet::default(), Model::default());
    let mut snapshots = Vec::new();
    for step in 0..6000 {
        let member = any_member(random);
        assert_eq!(set.rank(&member), model.rank(&member));
        let len = model.0.len();
        let growing = step % 3000 < 1700;
        if len == 0 || random.u8(..10) < if growing { 8 } else { 2 } {
            let score = any_score(random);
            set.insert(score, &member);
            model.insert((score, member));
        } else if random.u8(..4) == 0 {
            assert_eq!(set.remove(&member), model.remove(&member));
        } else if growing || random.u8(..30) > 0 {
            let rank = [0, len - 1, random.usize(..len)][random.usize(..3)];
            assert_eq!(pairs([&set.take(rank, Entry::clone)]), [model.0.remove(rank)]);
        } else {
            let start = random.usize(..len);
            let ranks = start..len.min(start + if len < 200 { 90 } else { 20 });
            set.remove_range(ranks.clone());
            model.0.drain(ranks);
        }
        assert_eq!(set.len(), model.0.len());
        if step % 50 == 0 {
            let min = any_bound(any_score(random), random);
            let max = any_bound(any_score(random), random);
            let within = model.filter(|pair| (min, max).contains(&pair.0));
            assert_eq!(pairs(set.range(set.ranks_by_score(min, max))), within);
            snapshots.push((set.clone(), model.clone()));
        }
    }
    assert!(snapshots.iter().any(|(set, _)| set.len() > 500));
    for (set, mut model) in snapshots {
        assert_eq!(pairs(set.iter()), model.0);
        assert!(model.0.iter().step_by(9).all(|(score, member)| set.score(member) == Some(*score)));
        model.0.reverse();
        assert_eq!(pairs(set.iter().rev()), model.0);
    }
}

#[test]
fn matches_the_model_with_random_scores() {
    check_against_model(1, Rng::f64);
}

#[test]
fn matches_the_model_with_many_equal_scores() {
    let scores = [f64::NEG_INFINITY, -1.0, -0.0, 0.0, 5e-324, f64::MAX, f64::INFINITY];
    check_against_model(2, |random| scores[random.usize(..scores.len())]);
}

#[test]
fn matches_the_model_with_rising_and_falling_scores() {
    for (seed, step) in [(3, 1.0), (4, -1.0)] {
        let mut score = 0.0;
        check_against_model(seed, |_| {
            score += step;
            score
        });
    }
}

#[test]
fn member_ranges_hold_whenever_members_are_in_order() {
    let random = &mut Rng::with_seed(5);
    for (len, score_step) in [(1, 0.0), (20, 0.0), (600, 0.0), (20, 1.0), (600, 1.0)] {
        let mut members: Vec<_> = (0..len).map(|_| any_member(random)).collect();
        members.sort();
        let (mut set, mut model) = (ZSet::default(), Model::default());
        for (index, member) in members.into_iter().enumerate() {
            set.insert(index as f64 * score_step, &member);
            model.insert((index as f64 * score_step, member));
        }
        for _ in 0..100 {
            let (min, max) = (any_member(random), any_member(random));
            let (min, max) = (any_bound(&min[..], random), any_bound(&max[..], random));
            let within =
                model.filter(|pair| RangeBounds::<[u8]>::contains(&(min, max), &pair.1[..]));
            assert_eq!(pairs(set.range(set.ranks_by_member(min, max))), within);
        }
    }
}

#[test]
fn a_scan_returns_every_member_that_stays() {
    for seed in 0..6 {
        let random = &mut Rng::with_seed(seed);
        let mut set = ZSet::default();
        for number in 0..1500u32 {
            set.insert(random.f64(), &number.to_be_bytes());
        }
        let (mut seen, mut cursor) = (HashSet::new(), 0);
        loop {
            cursor = set.scan(cursor, 20, |entry| _ = seen.insert(entry.member.to_vec()));
            if cursor == 0 {
                break;
            }
            for _ in 0..seed * 20 {
                set.remove(&(random.u32(..1500) | 1).to_be_bytes());
            }
            set.insert(random.f64(), &random.u32(..3000).to_be_bytes());
        }
        assert!((0..1500u32).step_by(2).all(|number| seen.contains(&number.to_be_bytes()[..])));
    }
}

#[test]
fn memory_returns_as_the_set_drains() {
    let random = &mut Rng::with_seed(6);
    let mut set = ZSet::default();
    for number in 0..20_000 {
        set.insert(random.f64(), format!("{number:032}").as_bytes());
    }
    let full = set.footprint();
    (0..19_800).for_each(|_| set.take(0, |_| ()));
    assert!(set.footprint() < full / 20, "{} of {full} bytes remain", set.footprint());
    assert!(size_of::<ZSet>() <= 24);
}
