use std::collections::BTreeMap;
use std::ops::Bound::Unbounded;

use super::*;

type Pairs = Vec<(Vec<u8>, Vec<u8>)>;

fn append(stream: &mut Stream, id: StreamId, pairs: &[(Vec<u8>, Vec<u8>)]) {
    let mut packer = Packer::default();
    pairs.iter().for_each(|(name, value)| packer.push(name, value));
    stream.entries_mut().append(id, packer.packed());
}

fn unpack((id, fields): (StreamId, Stored<'_>)) -> (StreamId, Pairs) {
    (id, fields.packed.pairs().map(|(name, value)| (name.to_vec(), value.to_vec())).collect())
}

fn random_pairs(random: &mut fastrand::Rng) -> Pairs {
    let count = if random.u8(..4) == 0 { 3 } else { 1 };
    let mut text = |usual: usize| match random.u8(..200) {
        0 => vec![7; 70_000],
        1..=20 => vec![random.u8(..); random.usize(..200)],
        _ => vec![b'x'; usual],
    };
    (0..count).map(|_| (text(3), text(20))).collect()
}

#[test]
fn entries_agree_with_a_btree_map() {
    for seed in 0..6 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut stream, mut model) = (Stream::default(), BTreeMap::<StreamId, Pairs>::new());
        let mut ids = vec![StreamId::MIN];
        let mut snapshots = Vec::new();
        for step in 0..1_500 {
            let (last, probe) = (ids[ids.len() - 1], ids[random.usize(..ids.len())]);
            match random.u8(..100) {
                0 => {
                    let count = random.usize(..=model.len() / 2);
                    stream.entries_mut().evict_oldest(count);
                    (0..count).for_each(|_| drop(model.pop_first()));
                }
                1..=35 => {
                    assert_eq!(stream.entries_mut().delete(probe), model.remove(&probe).is_some());
                }
                kind => {
                    let id = match kind % 8 {
                        0 => StreamId::new(last.ms + random.u64(1..1 << 40), random.u64(..)),
                        _ => last.successor().unwrap(),
                    };
                    let pairs = random_pairs(&mut random);
                    append(&mut stream, id, &pairs);
                    model.insert(id, pairs);
                    ids.push(id);
                }
            }
            let entries = stream.entries();
            let owned = |(&id, pairs): (&StreamId, &Pairs)| (id, pairs.clone());
            assert_eq!(entries.len(), model.len());
            assert_eq!(entries.first_id(), model.keys().next().copied().unwrap_or_default());
            assert_eq!(entries.top_id(), model.keys().next_back().copied());
            assert_eq!(entries.get(probe).is_some(), model.contains_key(&probe));
            let above = model.range(probe.successor().unwrap()..).take(3).map(owned);
            assert!(entries.after(probe).take(3).map(unpack).eq(above));
            let below = model.range(..=probe).rev().take(3).map(owned);
            assert!(entries.back_from(probe).take(3).map(unpack).eq(below));
            if step % 500 == 499 {
                snapshots.push((stream.clone(), model.clone()));
            }
        }
        for (stream, model) in snapshots {
            assert!(stream.entries().after(StreamId::MIN).map(unpack).eq(model));
        }
    }
}

#[test]
fn pending_entries_agree_with_a_list_in_delivery_order() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut group = Group::new(b"group", Progress::default());
    let owners = [group.enrol(b"a"), group.enrol(b"b"), NOBODY];
    let mut model: Vec<(ConsumerId, Delivery)> = Vec::new();
    for _ in 0..3_000 {
        let id = StreamId::new(random.u64(..400), 0);
        let was_pending = model.extract_if(.., |(_, delivery)| delivery.id == id).count() == 1;
        if random.u8(..3) == 0 {
            assert_eq!(group.acknowledge(id), was_pending);
        } else {
            let owner = owners[random.usize(..3)];
            let stamp = match owner {
                NOBODY => group.pending().release_stamp(),
                _ => group.pending().stamp_at(random.u64(..5)),
            };
            let count = [1, 65_534, 65_535, MAX_DELIVERIES][random.usize(..4)];
            let delivery = Delivery { id, stamp, count };
            group.assign(owner, delivery);
            let place = model.partition_point(|(_, other)| other.stamp.time() <= stamp.time());
            model.insert(place, (owner, delivery));
        }
        assert_eq!(group.pending().longest_waiting(), model.first().map(|first| first.1));
    }
    model.sort_by_key(|(_, delivery)| delivery.id);
    assert!(group.pending().iter_from(Unbounded).eq(model.iter().copied()));
    for consumer in group.consumers() {
        let owned = model.iter().filter(|(owner, _)| *owner == consumer.id());
        assert!(group.owned_from(consumer, Unbounded).eq(owned.copied()));
    }
}

#[test]
fn removing_consumers_leaves_the_entries_of_the_others() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut group = Group::new(b"group", Progress::default());
    let names = [b"a", b"b", b"c", b"d"];
    let owners = names.map(|name| group.enrol(name));
    let mut model = Vec::new();
    while model.len() < 40_000 {
        let (nth, longest_run) = [(0, 2), (1, 300), (2, 9), (3, 50)][random.usize(..4)];
        for _ in 0..random.usize(..longest_run) {
            let id = StreamId::new(model.len() as u64, 0);
            let stamp = group.pending().stamp_at(random.u64(..1_000));
            let delivery = Delivery { id, stamp, count: [1, 70_000][random.usize(..2)] };
            group.assign(owners[nth], delivery);
            model.push((owners[nth], delivery));
        }
    }
    let (clone, len) = (group.clone(), model.len());
    for (name, owner) in names.into_iter().zip(owners) {
        let count = model.extract_if(.., |(other, _)| *other == owner).count();
        assert_eq!(group.remove_consumer(name).unwrap().0.pending_len(), count);
        assert_eq!(group.pending().len(), model.len());
        assert!(group.pending().iter_from(Unbounded).eq(model.iter().copied()));
        let earliest = model.iter().map(|(_, delivery)| *delivery).min_by_key(|it| it.stamp);
        assert_eq!(group.pending().longest_waiting(), earliest);
        assert!(group.pending().footprint() <= 200 * model.len());
    }
    assert_eq!(clone.pending().iter_from(Unbounded).count(), len);
}

#[test]
fn a_walk_finds_the_entries_that_any_group_has_pending() {
    let mut stream = Stream::default();
    let id = |ms| StreamId::new(ms, 0);
    for (name, every) in [(b"a", 2), (b"b", 3)] {
        stream.set_progress(name, Progress::default());
        stream.change_group(name, |group, _| {
            for id in (0..600).step_by(every).map(id) {
                group.assign(NOBODY, Delivery { id, stamp: Default::default(), count: 1 });
            }
        });
    }
    let mut is_pending = stream.pending_walk();
    for ms in (0..700).filter(|ms| ms % 50 < 40) {
        assert_eq!(is_pending(id(ms)), ms < 600 && (ms % 2 == 0 || ms % 3 == 0));
    }
}

#[test]
fn memory_stays_small_and_returns_when_a_backlog_drains() {
    const COUNT: usize = 20_000;
    let ids = || (0..COUNT as u64).map(|n| StreamId::new(1_800_000_000_000 + n / 500, n % 500));
    let mut stream = Stream::default();
    let job = [(b"job".to_vec(), vec![b'x'; 64])];
    ids().for_each(|id| append(&mut stream, id, &job));
    let entry_bytes = stream.footprint();
    assert!(entry_bytes < 77 * COUNT, "{} bytes an entry", entry_bytes / COUNT);

    stream.set_progress(b"group", Progress::default());
    stream.change_group(b"group", |group, _| {
        let owner = group.enrol(b"worker");
        for id in ids() {
            group.assign(owner, Delivery { id, stamp: group.pending().stamp_at(id.ms), count: 1 });
        }
    });
    let pending_bytes = stream.footprint() - entry_bytes;
    assert!(pending_bytes < 51 * COUNT, "{} bytes a pending entry", pending_bytes / COUNT);

    stream.change_group(b"group", |group, _| assert!(ids().all(|id| group.acknowledge(id))));
    ids().filter(|id| id.seq % 50 != 0).for_each(|id| assert!(stream.entries_mut().delete(id)));
    assert!(stream.footprint() < entry_bytes / 8, "stragglers do not hold whole blocks");
    stream.entries_mut().evict_oldest(COUNT);
    assert!(stream.footprint() < 16_384);
}

#[test]
fn tokens_expire_and_are_swept() {
    let mut producers = Producers::with_retention(Retention { seconds: 1, tokens_per_producer: 2 });
    for ms in 1..=3 {
        producers.remember(b"producer", &[ms], StreamId::new(ms.into(), 0));
    }
    assert_eq!(producers.recall(b"producer", &[1], 3), None);
    assert_eq!(producers.recall(b"producer", &[2], 1_001), Some(StreamId::new(2, 0)));
    assert_eq!(producers.recall(b"producer", &[2], 1_002), None);
    producers.sweep(1_002);
    assert_eq!(producers.iter().count(), 1);
    producers.sweep(1_003);
    assert_eq!(producers.iter().count(), 0);
}
