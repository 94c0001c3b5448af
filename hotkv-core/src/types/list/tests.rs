use std::collections::VecDeque;

use fastrand::Rng;

use super::*;

type Model = VecDeque<Vec<u8>>;

/// Lengths around each limit: inline, one-byte frames, wide chunks and unpacked elements.
const EDGE_LENGTHS: [usize; 12] = [0, 1, 22, 23, 127, 128, 252, 253, 1000, 4096, 4097, 40_000];

fn element(rng: &mut Rng, lengths: &[usize]) -> Vec<u8> {
    vec![rng.u8(..3); lengths[rng.usize(..lengths.len())]]
}

fn assert_same(list: &List, model: &Model) {
    assert_eq!(list.len(), model.len());
    assert!(list.iter().eq(model.iter().map(Vec::as_slice)));
    assert!(list.iter().rev().eq(model.iter().rev().map(Vec::as_slice)));
    let data: usize = model.iter().map(Vec::len).sum();
    assert!(list.footprint() + 22 >= data);
    assert!(list.footprint() <= 8 * data + 1100 * model.len() + 100_000);
}

fn pop(model: &mut Model, end: End) -> Option<Vec<u8>> {
    if end == End::Left { model.pop_front() } else { model.pop_back() }
}

fn remove_matching(model: &mut Model, from: End, element: &[u8], limit: usize) -> usize {
    let mut matches: Vec<_> = (0..model.len()).filter(|&at| model[at] == element).collect();
    let count = limit.min(matches.len());
    matches.drain(if from == End::Left { count..matches.len() } else { 0..matches.len() - count });
    matches.iter().rev().filter_map(|&at| model.remove(at)).count()
}

fn step(rng: &mut Rng, list: &mut List, model: &mut Model, lengths: &[usize], growing: bool) {
    let end = if rng.bool() { End::Left } else { End::Right };
    let index = rng.usize(..=model.len());
    let element = element(rng, lengths);
    match rng.u8(..if growing { 40 } else { 12 }) {
        0..=2 => {
            let peeked = list.peek(end).map(<[u8]>::to_vec);
            assert_eq!(peeked, pop(model, end));
            assert_eq!(list.pop(end).as_deref(), peeked.as_deref());
        }
        3 => {
            let count = rng.usize(..if growing { 4 } else { 60 });
            list.cut(end, count);
            (0..count).for_each(|_| drop(pop(model, end)));
        }
        4 => assert!(list.range(index..index + 1).iter().eq(model.get(index))),
        5 => {
            let count = rng.usize(..200);
            assert!(list.range(index..index + count).iter().eq(model.range(index..).take(count)));
        }
        6 | 7 => {
            list.set(index, &element);
            if let Some(slot) = model.get_mut(index) {
                *slot = element;
            }
        }
        8 => {
            let limit = if !growing && rng.u8(..8) == 0 { usize::MAX } else { rng.usize(..4) };
            let expected = remove_matching(model, end, &element, limit);
            assert_eq!(list.remove_matching(end, &element, limit), expected);
        }
        9 | 12..=20 => {
            list.insert(index, &element);
            model.insert(index, element);
        }
        _ => {
            list.push(end, &element);
            model.insert(if end == End::Left { 0 } else { model.len() }, element);
        }
    }
    assert_eq!(list.len(), model.len());
}

#[test]
fn matches_a_deque_and_leaves_clones_alone() {
    let shapes: [&[usize]; 5] =
        [&[0, 3, 8], &[64], &[60, 64, 200], &[8, 64, 64, 64, 64, 5000], &EDGE_LENGTHS];
    for seed in 0..40 {
        let mut rng = Rng::with_seed(seed);
        let lengths = shapes[seed as usize % shapes.len()];
        let (mut list, mut model) = (List::default(), Model::new());
        let mut snapshot = (list.clone(), model.clone());
        for phase in 0..4 {
            let longest_phase = 1 << rng.u32(2..12);
            for _ in 0..rng.usize(..longest_phase) {
                step(&mut rng, &mut list, &mut model, lengths, phase % 2 == 0);
                if rng.usize(..model.len() + 2) == 0 {
                    assert_same(&snapshot.0, &snapshot.1);
                    snapshot = (list.clone(), model.clone());
                }
            }
            assert_same(&list, &model);
        }
        assert_same(&snapshot.0, &snapshot.1);
    }
}

fn filled(count: usize) -> List {
    let mut list = List::default();
    (0..count).for_each(|_| list.push(End::Right, &[7; 64]));
    list
}

#[test]
fn one_short_element_needs_no_heap() {
    let mut list = List::default();
    list.push(End::Right, b"8 bytes!");
    assert_eq!(list.footprint(), 0);
}

#[test]
fn a_backlog_is_packed_tightly_and_its_memory_returns() {
    let mut list = filled(100_000);
    assert!(list.footprint() < 68 * list.len());
    list.discard(End::Left, 99_999);
    assert!(list.footprint() <= 1024);
}

#[test]
fn a_steady_queue_stops_changing_size() {
    for queued in [0, 10, 60, 100, 1000] {
        let mut list = filled(queued);
        let mut cycle = || {
            list.push(End::Right, &[7; 64]);
            list.discard(End::Left, 1);
            list.footprint()
        };
        let settled = (0..1000).map(|_| cycle()).last();
        assert!((0..1000).all(|_| Some(cycle()) == settled), "{queued} queued");
    }
}

#[test]
fn large_elements_are_handed_out_without_a_copy() {
    let mut list = List::default();
    list.push(End::Right, &[1; MAX_ELEMENT + 1]);
    let stored = list.peek(End::Left).map(<[u8]>::as_ptr);
    assert_eq!(list.pop(End::Left).map(|element| element.as_ptr()), stored);
}
