use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Included, Unbounded};

use super::{Item, Tree};

#[derive(Clone, Copy, Debug, PartialEq)]
struct Ranked {
    key: u32,
    rank: u64,
}

impl Item for Ranked {
    type Key = u32;
    const RANKED: bool = true;

    fn key(&self) -> &u32 {
        &self.key
    }

    fn rank(&self) -> u64 {
        self.rank
    }
}

fn assert_same(tree: &Tree<Ranked, 4>, model: &BTreeMap<u32, Ranked>, probe: u32) {
    assert_eq!(tree.len(), model.len());
    assert_eq!(tree.first(), model.values().next());
    assert_eq!(tree.last(), model.values().next_back());
    assert_eq!(tree.get(&probe), model.get(&probe));
    assert_eq!(tree.lowest_ranked(), model.values().min_by_key(|item| item.rank));
    for bound in [Included(&probe), Excluded(&probe), Unbounded] {
        let above = model.range((bound, Unbounded)).map(|(_, item)| item);
        assert!(tree.iter_from(bound).take(9).eq(above.take(9)));
        let below = model.range((Unbounded, bound)).next_back().map(|(_, item)| item);
        assert_eq!(tree.last_within(bound), below);
    }
}

#[test]
fn agrees_with_a_btree_map_and_leaves_clones_alone() {
    for seed in 0..8 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut tree, mut model) = (Tree::<Ranked, 4>::default(), BTreeMap::new());
        let mut snapshots = Vec::new();
        for step in 0..2_000 {
            let key = if random.u8(..4) == 0 { step / 8 } else { random.u32(..250) };
            let is_growing = (step / 500) % 2 == 0;
            if (random.u8(..8) > 0) == is_growing {
                let item = Ranked { key, rank: random.u64(..500) };
                assert_eq!(tree.insert(item), model.insert(key, item));
            } else if random.u8(..4) == 0 {
                tree.retain_near(&key, |item| {
                    item.rank % 3 == 0 || model.remove(&item.key).is_none()
                });
            } else {
                assert_eq!(tree.remove(&key), model.remove(&key));
            }
            assert_same(&tree, &model, random.u32(..250));
            if step % 100 == 0 {
                snapshots.push((tree.clone(), model.clone()));
            }
        }
        for (mut tree, model) in snapshots {
            assert!(tree.iter().eq(model.values()));
            assert!(model.keys().all(|key| tree.remove(key).is_some()));
            assert_eq!((tree.len(), tree.splits), (0, 0));
        }
    }
}

#[test]
fn memory_follows_the_number_of_items() {
    const ITEM: usize = size_of::<(u64, u64)>();
    let mut tree = Tree::<(u64, u64)>::default();
    (0..20_000).for_each(|key| assert!(tree.insert((key * 100_000, 0)).is_none()));
    assert!(tree.footprint() < tree.len() * ITEM * 11 / 10, "ascending keys fill their leaves");

    let after_full_leaf = 127 * 100_000;
    (1..20_000).rev().for_each(|key| assert!(tree.insert((after_full_leaf + key, 0)).is_none()));
    assert!(tree.footprint() < tree.len() * ITEM * 2, "descending keys half fill theirs");

    let keys: Vec<_> = tree.iter().map(|item| item.0).collect();
    for (_, key) in keys.iter().enumerate().filter(|(index, _)| index % 20 != 0) {
        tree.remove(key);
    }
    assert!(tree.footprint() < tree.len() * ITEM * 4, "sparse leaves are merged");
}
