use std::cell::Cell;
use std::collections::HashSet;

use fastrand::Rng;

use super::*;

/// Mixes well, but fixes the bits that choose a shard, as they are within one shard.
fn hash(item: &u64) -> u64 {
    Rng::with_seed(*item).u64(..) & !(0x3f << 51)
}

fn find(table: &Table<u64>, item: u64) -> Option<usize> {
    table.find(hash(&item), |&found| found == item)
}

fn push(table: &mut Table<u64>, item: u64) -> usize {
    table.push(hash(&item), item, hash)
}

fn remove(table: &mut Table<u64>, position: usize) -> u64 {
    let item = table[position];
    table.swap_remove(position, hash(&item), hash);
    item
}

fn assert_same(table: &Table<u64>, model: &[u64]) {
    assert!(table.items().iter().eq(model));
    assert!(model.iter().enumerate().all(|(position, &item)| find(table, item) == Some(position)));
}

#[test]
fn matches_a_vector_and_leaves_clones_alone() {
    let mut rng = Rng::with_seed(1);
    let (mut table, mut model) = (Table::new(), Vec::new());
    for target in [1, 0, 8, 3, 9, 2, 20, 0, 600, 5, 9000, 3000, 5500, 0] {
        let (clone, items, before) = (table.clone(), table.items(), model.clone());
        while model.len() != target {
            if model.is_empty() || (rng.u8(..4) > 0) == (model.len() < target) {
                model.push(rng.u64(..));
                assert_eq!(push(&mut table, model[model.len() - 1]), model.len() - 1);
            } else {
                let position = rng.usize(..model.len());
                assert_eq!(find(&table, model[position]), Some(position));
                let item = remove(&mut table, position);
                assert_eq!(item, model.swap_remove(position));
                assert_eq!(find(&table, item), None);
            }
        }
        assert_same(&table, &model);
        assert_same(&clone, &before);
        assert!(items.iter().eq(&before));
    }
    assert!(table.footprint() < 256);
}

#[test]
fn items_with_equal_hashes_stay_apart() {
    // There are enough to saturate the count of those that passed a bucket.
    let mut table = Table::new();
    for item in 0..400 {
        table.push(7, item, |_| 7);
    }
    for item in 0..400 {
        let position = table.find(7, |&found| found == item).unwrap();
        assert_eq!(table[position], item);
        table.swap_remove(position, 7, |_| 7);
    }
}

#[test]
fn a_scan_visits_every_item_that_stays() {
    let mut rng = Rng::with_seed(2);
    let mut table = Table::new();
    let mut unseen: HashSet<u64> = (0..3000).collect();
    for item in 0..3000 {
        push(&mut table, item);
    }
    let mut cursor = 0;
    loop {
        let positions;
        (positions, cursor) = table.scan(cursor, 10);
        for position in positions {
            unseen.remove(&table[position]);
        }
        if cursor == 0 {
            break;
        }
        for _ in 0..rng.usize(..20).min(table.len()) {
            let position = rng.usize(..table.len());
            unseen.remove(&remove(&mut table, position));
        }
        push(&mut table, rng.u64(3000..));
    }
    assert_eq!(unseen, HashSet::new());
}

#[test]
fn no_operation_rehashes_more_than_a_few_segments() {
    let calls = Cell::new(0);
    let counted = |item: &u64| {
        calls.set(calls.get() + 1);
        hash(item)
    };
    let mut table = Table::new();
    for item in 0..40_000 {
        table.push(hash(&item), item, counted);
        assert!(calls.take() < 8000);
    }
    while !table.is_empty() {
        table.swap_remove(0, hash(&table[0]), counted);
        assert!(calls.take() < 8000);
    }
}

#[test]
fn churn_does_not_inflate_the_index() {
    let mut rng = Rng::with_seed(3);
    let mut table = Table::new();
    for _ in 0..6250 {
        push(&mut table, rng.u64(..));
    }
    for _ in 0..30_000 {
        remove(&mut table, rng.usize(..6250));
        push(&mut table, rng.u64(..));
    }
    assert!(table.index.footprint() < 9 * table.len());
}
