//! Seeded choices for generators.

use std::ops::RangeInclusive;

const KEYS_PER_TYPE: i64 = 3;

pub struct Dice {
    random: fastrand::Rng,
    key_types: Vec<&'static str>,
    preferred_type: Option<&'static str>,
}

impl Dice {
    pub(super) fn new(seed: u64, key_types: Vec<&'static str>) -> Self {
        Self { random: fastrand::Rng::with_seed(seed), key_types, preferred_type: None }
    }

    pub(super) fn prefer_keys_of(&mut self, key_type: Option<&'static str>) {
        self.preferred_type = key_type;
    }

    pub fn int(&mut self, range: RangeInclusive<i64>) -> i64 {
        self.random.i64(range)
    }

    pub fn chance(&mut self, percent: u8) -> bool {
        self.random.u8(..100) < percent
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    /// Something, half of the time.
    pub fn maybe<T>(&mut self, make: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.random.bool().then(|| make(self))
    }

    pub fn many<T>(
        &mut self,
        count: RangeInclusive<usize>,
        mut make: impl FnMut(&mut Self) -> T,
    ) -> Vec<T> {
        (0..self.random.usize(count)).map(|_| make(self)).collect()
    }

    /// A key such as `list:2`: mostly one meant for the current generator, sometimes another's.
    pub fn key(&mut self) -> String {
        let preferred = self.preferred_type.filter(|_| self.chance(92));
        let prefix = preferred.or_else(|| self.random.choice(&self.key_types).copied());
        format!("{}:{}", prefix.unwrap_or("key"), self.int(1..=KEYS_PER_TYPE))
    }

    /// A value that often repeats an earlier one, and is now and then odd or long.
    pub fn value(&mut self) -> String {
        match self.int(0..=19) {
            0 => self.pick(&["", " ", "a\r\nb", "\0", "é", "007", "-0", "1e3"]).into(),
            1 => self.pick(&["x", "y"]).repeat(self.pick(&[22, 23, 64, 130, 1100, 9000])),
            2..=7 => self.int(-3..=12).to_string(),
            _ => self.pick(&["a", "b", "c", "d", "e", "ab", "job"]).into(),
        }
    }

    /// A position from either end, usually near it.
    pub fn index(&mut self) -> i64 {
        match self.int(0..=19) {
            0 => self.pick(&[i64::MIN, -i64::MAX, i64::MAX, 1 << 32, -(1 << 32)]),
            1..=3 => self.int(-200..=200),
            _ => self.int(-7..=7),
        }
    }

    /// A count, usually small and positive.
    pub fn count(&mut self) -> i64 {
        if self.chance(85) { self.int(0..=4) } else { self.pick(&[-1, -2, 100, i64::MAX]) }
    }

    /// A timeout in seconds for a blocking command, which must be made `verbatim`.
    pub fn timeout(&mut self) -> &'static str {
        if self.chance(85) { "0.001" } else { self.pick(&["-1", "soon", "", "1e100"]) }
    }
}
