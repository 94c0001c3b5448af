use fastrand::Rng;

use super::*;

type Model = Vec<(Vec<u8>, Vec<u8>)>;

fn assert_same(hash: &Hash, model: &Model) {
    let mut found: Model =
        hash.iter().map(|(field, value)| (field.to_vec(), value.to_vec())).collect();
    let mut expected = model.clone();
    if matches!(hash.0, Repr::Indexed(_)) {
        found.sort();
        expected.sort();
    }
    assert_eq!(found, expected);
    assert!(hash.range(hash.len() / 2..hash.len()).eq(hash.iter().skip(hash.len() / 2)));
}

#[test]
fn matches_a_list_of_pairs_and_leaves_clones_alone() {
    let shapes = [(4, 8), (60, 64), (128, 64), (100, 1000), (20, 1100), (500, 30)];
    for (seed, (fields, longest)) in (0..).zip(shapes) {
        let mut rng = Rng::with_seed(seed);
        let (mut hash, mut model) = (Hash::default(), Model::new());
        for _ in 0..10 {
            let (clone, before) = (hash.clone(), model.clone());
            for _ in 0..200 {
                let field = rng.u32(..fields).to_string().into_bytes();
                let position = model.iter().position(|(found, _)| *found == field);
                assert_eq!(hash.get(&field), position.map(|at| &*model[at].1));
                if rng.u8(..4) == 0 {
                    assert_eq!(hash.remove(&field), position.map(|at| model.remove(at)).is_some());
                    continue;
                }
                let value = vec![rng.u8(b'0'..b'4'); rng.usize(..=longest)];
                assert_eq!(hash.insert(&field, &value), position.is_none());
                match position {
                    Some(at) => model[at].1 = value,
                    None => model.push((field, value)),
                }
            }
            assert_same(&hash, &model);
            assert_same(&clone, &before);
        }
        assert_eq!(matches!(hash.0, Repr::Packed(_)), fields <= 128 && longest <= 64);
        assert!(hash.footprint() >= model.iter().map(|(_, value)| value.len()).sum());
        assert!(model.iter().all(|(field, _)| hash.remove(field)));
        assert!(hash.is_empty() && hash.footprint() < 1024);
    }
}
