//! The longest common subsequence of two strings.
//!
//! The classic table is kept as one bit a cell, which says whether the length grows from the cell
//! on its left. An addition then fills 64 cells at once (Hyyrö's bit-parallel method).

use std::ops::Range;

use crate::{Error, Result};

/// Redis's limit, where a cell takes four bytes and the table may take 512 MiB.
const MAX_CELLS: usize = 1 << 27;

const WORD: usize = u64::BITS as usize;

/// A longest common subsequence of two strings.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Lcs {
    /// The subsequence.
    pub common: Vec<u8>,
    /// Where its unbroken runs lie in the first and the second string, last run first.
    pub matches: Vec<(Range<usize>, Range<usize>)>,
}

impl Lcs {
    pub(crate) fn of(first: &[u8], second: &[u8]) -> Result<Self> {
        if (first.len() + 1).saturating_mul(second.len() + 1) > MAX_CELLS {
            return Err(Error::LcsTooLarge);
        }
        let table = fill_table(first, second);
        let mut lcs = Self::default();
        let (mut rows, mut columns) = (first.len(), second.len());
        while let (Some(row), Some(column)) = (rows.checked_sub(1), columns.checked_sub(1)) {
            if first[row] == second[column] {
                lcs.common.push(first[row]);
                match lcs.matches.last_mut() {
                    Some((a, b)) if (a.start, b.start) == (rows, columns) => {
                        (a.start, b.start) = (row, column);
                    }
                    _ => lcs.matches.push((row..rows, column..columns)),
                }
                (rows, columns) = (row, column);
            } else if table[column / WORD * first.len() + row] >> (column % WORD) & 1 == 0 {
                rows = row;
            } else {
                columns = column;
            }
        }
        lcs.common.reverse();
        Ok(lcs)
    }
}

/// For each 64 columns of `second`, a word for each row of `first`. A clear bit marks growth.
fn fill_table(first: &[u8], second: &[u8]) -> Vec<u64> {
    let mut table = Vec::with_capacity(first.len() * second.len().div_ceil(WORD));
    let mut carries = vec![false; first.len()];
    for columns in second.chunks(WORD) {
        let mut columns_of = [0u64; 256];
        for (column, &byte) in columns.iter().enumerate() {
            columns_of[usize::from(byte)] |= 1 << column;
        }
        let mut word = u64::MAX;
        table.extend(first.iter().zip(&mut carries).map(|(&byte, carry)| {
            let equal = columns_of[usize::from(byte)];
            let sum;
            (sum, *carry) = word.carrying_add(word & equal, *carry);
            word = sum | word & !equal;
            word
        }));
    }
    table
}

#[cfg(test)]
mod tests {
    use super::*;

    fn length_by_the_classic_table(first: &[u8], second: &[u8]) -> usize {
        let mut row = vec![0; second.len() + 1];
        for a in first {
            let above = row.clone();
            for (at, b) in second.iter().enumerate() {
                row[at + 1] = if a == b { above[at] + 1 } else { row[at].max(above[at + 1]) };
            }
        }
        row[second.len()]
    }

    #[test]
    fn finds_a_longest_subsequence_of_both() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut text = || Vec::from_iter((0..random.usize(..200)).map(|_| random.u8(..5)));
        for _ in 0..100 {
            let (first, second) = (text(), text());
            let Lcs { common, matches } = Lcs::of(&first, &second).unwrap();
            assert_eq!(common.len(), length_by_the_classic_table(&first, &second));
            let (in_first, in_second): (Vec<_>, Vec<_>) =
                matches.into_iter().rev().map(|(a, b)| (&first[a], &second[b])).unzip();
            assert_eq!((in_first.concat(), in_second.concat()), (common.clone(), common));
        }
    }
}
