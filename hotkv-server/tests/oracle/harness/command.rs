//! A request, and the macro that builds one.

use std::fmt;

use super::Dice;

/// Builds a [`Command`]. Options, vectors and tuples are flattened:
/// `command!["SET", key, 5, dice.maybe(|_| ("EX", 1000))]`.
macro_rules! command {
    ($($words:expr),+ $(,)?) => {
        $crate::harness::Command::default()$(.with($words))+
    };
}
pub(crate) use command;

#[derive(Clone, Default)]
pub struct Command {
    /// The name, then the arguments.
    pub words: Vec<Vec<u8>>,
    verbatim: bool,
    preamble: Option<Box<Self>>,
}

impl Command {
    pub fn with(mut self, words: impl Words) -> Self {
        words.append_to(&mut self.words);
        self
    }

    /// Exempts the command from mangling, which could make it block or depend on chance.
    pub fn verbatim(self) -> Self {
        Self { verbatim: true, ..self }
    }

    /// Has `preamble` sent just before it.
    pub fn after(self, preamble: Self) -> Self {
        Self { preamble: Some(Box::new(preamble)), ..self }
    }

    pub(super) fn with_preamble(mut self) -> impl Iterator<Item = Self> {
        self.preamble.take().map(|preamble| *preamble).into_iter().chain([self])
    }

    /// The name in upper case.
    pub fn name(&self) -> String {
        String::from_utf8_lossy(&self.words[0]).to_uppercase()
    }

    /// The command in lower case, or with an argument dropped, added or replaced.
    pub(super) fn mangled(mut self, dice: &mut Dice) -> Self {
        let junk = dice.pick(&["", "junk", "-1", "1.5", " 1", "+1", "99999999999999999999"]);
        let at = dice.int(1..=self.words.len() as i64) as usize;
        match dice.int(0..=3) {
            _ if self.verbatim => {}
            0 => self.words.iter_mut().for_each(|word| word.make_ascii_lowercase()),
            _ if at == self.words.len() => self.words.push(junk.into()),
            1 => drop(self.words.remove(at)),
            _ => self.words[at] = junk.into(),
        }
        self
    }

    pub(super) fn encode(&self, request: &mut Vec<u8>) {
        request.extend(format!("*{}\r\n", self.words.len()).bytes());
        for word in &self.words {
            request.extend(format!("${}\r\n", word.len()).bytes());
            request.extend(word);
            request.extend(b"\r\n");
        }
    }
}

/// As redis-cli reads it.
impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quote = |word: &Vec<u8>| match word.escape_ascii().to_string() {
            text if text.is_empty() || text.contains([' ', '\\']) => format!("\"{text}\""),
            text => text,
        };
        f.write_str(&Vec::from_iter(self.words.iter().map(quote)).join(" "))
    }
}

/// Anything that makes zero or more words of a command.
pub trait Words {
    fn append_to(&self, words: &mut Vec<Vec<u8>>);
}

macro_rules! displayed_words {
    ($($type:ty),+) => {$(
        impl Words for $type {
            fn append_to(&self, words: &mut Vec<Vec<u8>>) {
                words.push(self.to_string().into_bytes());
            }
        }
    )+};
}
displayed_words!(str, String, u8, i32, i64, u64, usize, f64);

impl Words for [u8] {
    fn append_to(&self, words: &mut Vec<Vec<u8>>) {
        words.push(self.to_vec());
    }
}

impl Words for Command {
    fn append_to(&self, words: &mut Vec<Vec<u8>>) {
        words.extend_from_slice(&self.words);
    }
}

impl<T: Words + ?Sized> Words for &T {
    fn append_to(&self, words: &mut Vec<Vec<u8>>) {
        (**self).append_to(words);
    }
}

impl<T: Words> Words for Option<T> {
    fn append_to(&self, words: &mut Vec<Vec<u8>>) {
        self.iter().for_each(|item| item.append_to(words));
    }
}

impl<T: Words> Words for Vec<T> {
    fn append_to(&self, words: &mut Vec<Vec<u8>>) {
        self.iter().for_each(|item| item.append_to(words));
    }
}

impl<A: Words, B: Words> Words for (A, B) {
    fn append_to(&self, words: &mut Vec<Vec<u8>>) {
        self.0.append_to(words);
        self.1.append_to(words);
    }
}
