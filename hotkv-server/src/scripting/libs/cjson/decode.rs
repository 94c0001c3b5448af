//! `cjson.decode`.

use super::{Settings, check_one_argument};
use crate::scripting::bridge::Lua;

pub(super) fn decode(lua: &mut Lua<'_>) -> usize {
    check_one_argument(lua);
    let text = lua.check_string(1);
    if let [0, _, ..] | [_, 0, ..] = text {
        lua.raise("JSON parser does not support UTF-16 or UTF-32");
    }
    let mut decoder = Decoder { text, at: 0, settings: Settings::current(lua) };
    decoder.value(lua, 0);
    if decoder.next_byte() != END {
        decoder.unexpected(lua, "the end");
    }
    1
}

/// What is read past the last byte. A zero byte ends the text too, as it does in C.
const END: u8 = 0;

struct Decoder<'a> {
    text: &'a [u8],
    at: usize,
    settings: Settings,
}

/// A malformed token, and where the fault is.
struct Malformed(&'static str, usize);

/// A value that is neither a table nor a string.
enum Scalar {
    Number(f64),
    Boolean(bool),
    Null,
}

impl<'a> Decoder<'a> {
    #[inline(always)]
    fn value(&mut self, lua: &mut Lua<'_>, depth: usize) {
        match self.next_byte() {
            b'"' => self.push_string(lua, "value"),
            b'{' => self.object(lua, depth + 1),
            b'[' => self.array(lua, depth + 1),
            _ => self.push_scalar(lua),
        }
    }

    fn object(&mut self, lua: &mut Lua<'_>, depth: usize) {
        self.open(lua, depth);
        if self.skip(b'}') {
            lua.push_table(0, 0);
            return;
        }
        // Growing a table rehashes it, so guess its size: about a field in 16 bytes at the top.
        let table =
            lua.push_table(0, if depth == 1 { (self.text.len() / 16).clamp(4, 16) } else { 4 });
        loop {
            if self.next_byte() != b'"' {
                self.unexpected(lua, "object key string");
            }
            self.push_string(lua, "object key string");
            self.expect(lua, b':', "colon");
            self.value(lua, depth);
            lua.set_entry(table);
            if !self.skip(b',') {
                return self.expect(lua, b'}', "comma or object end");
            }
        }
    }

    fn array(&mut self, lua: &mut Lua<'_>, depth: usize) {
        self.open(lua, depth);
        if self.skip(b']') {
            lua.push_table(0, 0);
            return;
        }
        let table = lua.push_table(4, 0);
        for position in 1.. {
            self.value(lua, depth);
            lua.set_item(table, position);
            if !self.skip(b',') {
                return self.expect(lua, b']', "comma or array end");
            }
        }
    }

    fn open(&mut self, lua: &Lua<'_>, depth: usize) {
        self.at += 1;
        if depth > self.settings.decode_max_depth || !lua.descend() {
            lua.raise(format!(
                "Found too many nested data structures ({depth}) at character {}",
                self.at
            ));
        }
    }

    fn rest(&self) -> &'a [u8] {
        self.text.get(self.at..).unwrap_or_default()
    }

    fn byte(&self) -> u8 {
        self.text.get(self.at).copied().unwrap_or(END)
    }

    /// Moves to the start of the next token and returns its first byte.
    #[inline]
    fn next_byte(&mut self) -> u8 {
        loop {
            match self.byte() {
                byte @ b'!'.. => return byte,
                b' ' | b'\t' | b'\n' | b'\r' => self.at += 1,
                byte => return byte,
            }
        }
    }

    #[inline]
    fn skip(&mut self, punctuation: u8) -> bool {
        // Rust 1.95 miscompiles the shorter `self.at += usize::from(found)` in optimised builds.
        if self.next_byte() != punctuation {
            return false;
        }
        self.at += 1;
        true
    }

    #[inline]
    fn expect(&mut self, lua: &Lua<'_>, punctuation: u8, expected: &str) {
        if !self.skip(punctuation) {
            self.unexpected(lua, expected);
        }
    }

    #[inline(always)]
    fn push_string(&mut self, lua: &mut Lua<'_>, expected: &str) {
        let inside = self.text.get(self.at + 1..).unwrap_or_default();
        match inside.split_at(plain_length(inside)) {
            (plain, [b'"', ..]) => {
                self.at += plain.len() + 2;
                lua.push_string(plain);
            }
            _ => self.push_escaped(lua, expected),
        }
    }

    #[inline(never)]
    fn push_escaped(&mut self, lua: &mut Lua<'_>, expected: &str) {
        lua.session().text.with(|unescaped| match self.unescape(unescaped) {
            Ok(()) => lua.push_string(unescaped),
            Err(Malformed(found, at)) => mismatch(lua, expected, found, at),
        });
    }

    /// Reads a string from its opening quote.
    fn unescape(&mut self, out: &mut Vec<u8>) -> Result<(), Malformed> {
        self.at += 1;
        loop {
            let plain = &self.rest()[..plain_length(self.rest())];
            out.extend_from_slice(plain);
            self.at += plain.len();
            let (character, length) = match self.rest() {
                [b'"', ..] => {
                    self.at += 1;
                    return Ok(());
                }
                [b'\\', byte @ (b'"' | b'\\' | b'/'), ..] => (char::from(*byte), 2),
                [b'\\', b'b', ..] => ('\x08', 2),
                [b'\\', b'f', ..] => ('\x0c', 2),
                [b'\\', b'n', ..] => ('\n', 2),
                [b'\\', b'r', ..] => ('\r', 2),
                [b'\\', b't', ..] => ('\t', 2),
                escape @ [b'\\', b'u', ..] => unicode_escape(escape)
                    .ok_or(Malformed("invalid unicode escape code", self.at))?,
                [b'\\', ..] => return Err(Malformed("invalid escape code", self.at)),
                _ => return Err(Malformed("unexpected end of string", self.at)),
            };
            out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
            self.at += length;
        }
    }

    fn push_scalar(&mut self, lua: &mut Lua<'_>) {
        match self.scalar() {
            Ok(Scalar::Number(number)) => lua.push_number(number),
            Ok(Scalar::Boolean(value)) => lua.push_boolean(value),
            Ok(Scalar::Null) => lua.push_null(),
            Err(_) => self.unexpected(lua, "value"),
        };
    }

    #[inline]
    fn scalar(&mut self) -> Result<Scalar, Malformed> {
        let lenient = self.settings.decode_invalid_numbers;
        let (scalar, length) = match self.rest() {
            [b't', b'r', b'u', b'e', ..] => (Scalar::Boolean(true), 4),
            [b'f', b'a', b'l', b's', b'e', ..] => (Scalar::Boolean(false), 5),
            [b'n', b'u', b'l', b'l', ..] => (Scalar::Null, 4),
            text @ [first, ..]
                if matches!(first, b'-' | b'0'..=b'9') || lenient && is_extension(text) =>
            {
                let number = leading_number(text).filter(|_| lenient || !is_extension(text));
                let (number, length) = number.ok_or(Malformed("invalid number", self.at))?;
                (Scalar::Number(number), length)
            }
            _ => return Err(Malformed("invalid token", self.at)),
        };
        self.at += length;
        Ok(scalar)
    }

    /// Raises an error that names the token at the current position.
    #[cold]
    fn unexpected(&mut self, lua: &Lua<'_>, expected: &str) -> ! {
        let start = self.at;
        let token = match self.byte() {
            b'{' => Ok("T_OBJ_BEGIN"),
            b'}' => Ok("T_OBJ_END"),
            b'[' => Ok("T_ARR_BEGIN"),
            b']' => Ok("T_ARR_END"),
            b':' => Ok("T_COLON"),
            b',' => Ok("T_COMMA"),
            END => Ok("T_END"),
            b'"' => self.unescape(&mut Vec::new()).map(|()| "T_STRING"),
            _ => self.scalar().map(|scalar| match scalar {
                Scalar::Number(_) => "T_NUMBER",
                Scalar::Boolean(_) => "T_BOOLEAN",
                Scalar::Null => "T_NULL",
            }),
        };
        match token {
            Ok(found) => mismatch(lua, expected, found, start),
            Err(Malformed(found, at)) => mismatch(lua, expected, found, at),
        }
    }
}

#[cold]
fn mismatch(lua: &Lua<'_>, expected: &str, found: &str, at: usize) -> ! {
    lua.raise(format!("Expected {expected} but found {found} at character {}", at + 1))
}

/// How many bytes of a string come before the next one that means something. It takes eight at a
/// time; `memchr` costs more than that on strings as short as most in a job.
#[inline(always)]
fn plain_length(text: &[u8]) -> usize {
    const SPECIAL: [u8; 3] = [b'"', b'\\', END];
    let each = |byte: u8| u64::from_ne_bytes([byte; 8]);
    // The lowest bit that this sets is in the first zero byte.
    let zeros = |word: u64| word.wrapping_sub(each(1)) & !word & each(0x80);
    let (words, tail) = text.as_chunks::<8>();
    for (index, word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(*word);
        let found = SPECIAL.iter().fold(0, |found, &byte| found | zeros(word ^ each(byte)));
        if found != 0 {
            return index * 8 + found.trailing_zeros() as usize / 8;
        }
    }
    words.len() * 8 + tail.iter().take_while(|byte| !SPECIAL.contains(byte)).count()
}

/// Reads `\uXXXX`, or a surrogate pair of them, and returns the character and the bytes read.
fn unicode_escape(text: &[u8]) -> Option<(char, usize)> {
    let unit = |at: usize| {
        let digits = text.get(at..at + 6)?.strip_prefix(b"\\u")?;
        digits
            .iter()
            .try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)? as u16))
    };
    let character = char::decode_utf16([0, 6].into_iter().map_while(unit)).next()?.ok()?;
    Some((character, character.len_utf16() * 6))
}

fn starts_with_word(text: &[u8], word: &str) -> bool {
    text.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word.as_bytes()))
}

/// Whether the text starts like a number that C reads but JSON forbids.
fn is_extension(text: &[u8]) -> bool {
    let unsigned = text.strip_prefix(b"-").unwrap_or(text);
    text.starts_with(b"+")
        || matches!(unsigned, [b'0', b'x' | b'X' | b'0'..=b'9', ..])
        || starts_with_word(unsigned, "inf")
        || starts_with_word(unsigned, "nan")
}

/// Reads the longest number at the start of `text`, as `strtod` does, and returns its length too.
/// Hexadecimal numbers must be whole.
fn leading_number(text: &[u8]) -> Option<(f64, usize)> {
    /// Whole numbers of this many digits are exact in a double.
    const EXACT_DIGITS: usize = 15;
    let digits_end =
        |from: usize| from + text[from..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    let sign_end = |from: usize| from + usize::from(matches!(text.get(from), Some(b'+' | b'-')));
    let signed = |number: f64| if text.starts_with(b"-") { -number } else { number };

    let start = sign_end(0);
    let mut end = digits_end(start);
    if (1..=EXACT_DIGITS).contains(&(end - start))
        && !matches!(text.get(end), Some(b'.' | b'e' | b'E' | b'x' | b'X'))
    {
        let whole =
            text[start..end].iter().fold(0, |whole, digit| whole * 10 + i64::from(digit - b'0'));
        return Some((signed(whole as f64), end));
    }
    if let [b'0', b'x' | b'X', hex @ ..] = &text[start..]
        && hex.first().is_some_and(u8::is_ascii_hexdigit)
    {
        let digits = hex.iter().map_while(|&digit| char::from(digit).to_digit(16));
        let (number, count) =
            digits.fold((0.0, 0), |(sum, count), digit| (sum * 16.0 + f64::from(digit), count + 1));
        return Some((signed(number), start + 2 + count));
    }
    if let Some(word) =
        ["infinity", "inf", "nan"].iter().find(|word| starts_with_word(&text[start..], word))
    {
        end = start + word.len();
    } else {
        if text.get(end) == Some(&b'.') {
            end = digits_end(end + 1);
        }
        if matches!(text.get(end), Some(b'e' | b'E'))
            && digits_end(sign_end(end + 1)) > sign_end(end + 1)
        {
            end = digits_end(sign_end(end + 1));
        }
    }
    Some((str::from_utf8(&text[..end]).ok()?.parse().ok()?, end))
}
