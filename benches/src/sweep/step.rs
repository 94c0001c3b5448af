//! Fills in the placeholders of a step.
//!
//! | Placeholder | Stands for |
//! |---|---|
//! | `#`, `$item` | The index of one of the items, and its value |
//! | `$first`, `$new` | The value of the first item, and one that no item has |
//! | `%`, `$unique` | A number, and a value, that no earlier step had |
//! | `$count` | The number of items |

use super::commands::{LIBRARY, SCRIPT, SCRIPT_SHA};
use crate::served::client::{put_bulk, put_header};

/// A batch grows until it has this many steps, or its requests and replies this many bytes.
pub const MOST_STEPS: usize = 128;
pub const MOST_BYTES: usize = 128 * 1024;

/// One command.
pub type Words = Vec<Vec<u8>>;

/// The items of one store, and how far its steps have come.
pub struct Items {
    pub count: usize,
    pub value_bytes: usize,
    serial: usize,
    random: fastrand::Rng,
    word: Vec<u8>,
}

impl Items {
    pub fn new(count: usize, value_bytes: usize) -> Self {
        let random = fastrand::Rng::with_seed(881);
        Self { count, value_bytes, serial: count, random, word: Vec::new() }
    }

    pub fn pick(&mut self) -> usize {
        self.random.usize(..self.count)
    }

    /// Appends a value. Values sort as their indexes do, and none looks like a number.
    fn put_value(&self, out: &mut Vec<u8>, index: usize) {
        let end = out.len() + self.value_bytes;
        out.extend((0..8).rev().map(|nibble| b'a' + (index >> (4 * nibble) & 15) as u8));
        out.resize(end, b'x');
    }

    /// Appends the commands of a step, for the item at `index`.
    pub fn put_step(&mut self, out: &mut Vec<u8>, step: &[Vec<&str>], index: usize) {
        self.serial += 1;
        let mut word = std::mem::take(&mut self.word);
        for command in step {
            put_header(out, b'*', command.len());
            for template in command {
                word.clear();
                self.put_word(&mut word, template, index);
                put_bulk(out, &word);
            }
        }
        self.word = word;
    }

    /// Like [`Self::put_step`] for each index, but gives the words of the commands.
    pub fn words_of(
        &mut self,
        step: &[Vec<&str>],
        indexes: impl IntoIterator<Item = usize>,
    ) -> Vec<Words> {
        let mut commands = Vec::new();
        for index in indexes {
            self.serial += 1;
            let word = |template: &&str| {
                let mut word = Vec::new();
                self.put_word(&mut word, template, index);
                word
            };
            commands.extend(step.iter().map(|command| command.iter().map(word).collect()));
        }
        commands
    }

    fn put_word(&self, out: &mut Vec<u8>, template: &str, index: usize) {
        let start = template.bytes().position(|byte| matches!(byte, b'#' | b'%' | b'$'));
        let (prefix, placeholder) = template.split_at(start.unwrap_or(template.len()));
        out.extend_from_slice(prefix.as_bytes());
        let mut digits = itoa::Buffer::new();
        let text = match placeholder {
            "$item" => return self.put_value(out, index),
            "$first" => return self.put_value(out, 0),
            "$new" => return self.put_value(out, self.count),
            "$unique" => return self.put_value(out, self.serial),
            "#" => digits.format(index),
            "%" => digits.format(self.serial),
            "$count" => digits.format(self.count),
            "$script" => SCRIPT,
            "$sha" => SCRIPT_SHA,
            "$library" => LIBRARY,
            literal => literal,
        };
        out.extend_from_slice(text.as_bytes());
    }
}

/// The words of each command.
pub fn parse(step: &str) -> Vec<Vec<&str>> {
    step.split("; ").map(|command| command.split(' ').collect()).collect()
}
