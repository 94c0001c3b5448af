//! Reading and rewriting files in the style of `redis.conf`.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use super::foreign::{self, Verdict};
use super::{Config, SETTINGS, Setting};
use crate::Error;
use crate::resp::{ArgsBuf, words};

const INCLUDE: &str = "include";
/// Deep enough for any real layout; it is there to stop a file that includes itself.
const MAX_INCLUDE_DEPTH: usize = 16;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

impl Config {
    /// Reads a file in the style of `redis.conf`. Settings that it leaves out keep their defaults,
    /// and those of Redis that have no meaning here are passed over.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, or has an unknown setting, a bad value or a protection that
    /// hotkv lacks; the error names the line.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let mut config = Self::default();
        config.apply_file(path, 0)?;
        config.file = Some(fs::canonicalize(path).map_err(Error::doing("read", path.display()))?);
        Ok(config)
    }

    fn apply_file(&mut self, path: &Path, depth: usize) -> Result<(), Error> {
        for (index, line) in lines(&read(path)?).enumerate() {
            self.apply_line(line, depth).map_err(|reason| Error::BadLine {
                file: path.into(),
                line: index + 1,
                reason,
            })?;
        }
        Ok(())
    }

    fn apply_line(&mut self, line: &[u8], depth: usize) -> Result<(), String> {
        let words = split(line)?;
        let Some((name, values)) = words.split_first() else { return Ok(()) };
        let is_include = name.eq_ignore_ascii_case(INCLUDE);
        let takes_one_value = is_include || Setting::named(name).is_some_and(|row| !row.is_list);
        if takes_one_value && values.len() != 1 {
            return Err(format!(
                "{name} takes one value, not {}; quote a value that is empty or has spaces, and \
                 give a comment its own line",
                values.len()
            ));
        }
        let value = values.join(" ");
        let applied = match is_include {
            true if depth == MAX_INCLUDE_DEPTH => return Err("includes nest too deeply".into()),
            true => self.apply_file(Path::new(&value), depth + 1),
            false => self.set(name, &value).map(drop),
        };
        match (applied, foreign::judge(name, &value)) {
            (Err(Error::UnknownSetting(_)), Verdict::Ignore) => {
                self.ignored.insert(name.to_ascii_lowercase());
                Ok(())
            }
            (Err(Error::UnknownSetting(_)), Verdict::Refuse(reason)) => {
                Err(format!("{name} is not supported, and it is not safe to ignore: {reason}"))
            }
            (applied, _) => applied.map_err(|error| error.to_string()),
        }
    }

    /// Makes the file at `path` give these settings. Lines that are still right, and comments,
    /// stay as they are.
    pub(crate) fn rewrite(&self, path: &Path) -> Result<(), Error> {
        let on_disk = Self::from_file(path)?;
        let text = read(path)?;
        let mut lines: Vec<Vec<u8>> = lines(&text).map(Vec::from).collect();
        // An included file may override the lines above it, so then only the end is safe.
        let has_include = lines.iter().any(|line| starts_with_any(line, &[INCLUDE]));

        for setting in SETTINGS.iter().filter(|row| (row.get)(self) != (row.get)(&on_disk)) {
            let first = lines.iter().position(|line| starts_with_any(line, setting.names));
            lines.retain(|line| !starts_with_any(line, setting.names));
            let place = first.filter(|_| !has_include).unwrap_or(lines.len());
            lines.insert(place, self.line_for(setting).into_bytes());
        }

        let uses_crlf = text.windows(2).any(|pair| pair == b"\r\n");
        let ending: &[u8] = if uses_crlf { b"\r\n" } else { b"\n" };
        let text: Vec<u8> =
            lines.iter().flat_map(|line| line.iter().chain(ending)).copied().collect();
        replace(path, &text).map_err(Error::doing("write", path.display()))
    }

    fn line_for(&self, setting: &Setting) -> String {
        let value = (setting.get)(self);
        let parts = value.split(|letter| setting.is_list && letter == ' ');
        let quoted = Vec::from_iter(parts.map(|part| words::quote(part.as_bytes())));
        format!("{} {}", setting.name(), quoted.join(" "))
    }
}

fn read(path: &Path) -> Result<Vec<u8>, Error> {
    fs::read(path).map_err(Error::doing("read", path.display()))
}

/// The lines of a file without their endings. They stay bytes, as comments come in any encoding.
fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let text = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text);
    text.split_inclusive(|&byte| byte == b'\n').map(<[u8]>::trim_ascii_end)
}

/// The words of a line; none for a comment.
fn split(line: &[u8]) -> Result<Vec<String>, &'static str> {
    // Checked first, or a comment would swallow the settings behind it.
    if line.contains(&b'\r') {
        return Err("lines must end with LF or CRLF");
    }
    if line.trim_ascii_start().starts_with(b"#") {
        return Ok(Vec::new());
    }
    let mut found = ArgsBuf::default();
    words::split(line, &mut found).map_err(|_| "unbalanced quotes")?;
    let decode = |word| str::from_utf8(word).map(String::from).map_err(|_| "the text is not UTF-8");
    found.args().map(decode).collect()
}

fn starts_with_any(line: &[u8], names: &[&str]) -> bool {
    let words = split(line).unwrap_or_default();
    words.first().is_some_and(|word| names.iter().any(|name| name.eq_ignore_ascii_case(word)))
}

/// Swaps in the new contents whole, so that a crash leaves the old file or the new one.
fn replace(path: &Path, contents: &[u8]) -> io::Result<()> {
    let draft = path.with_added_extension(format!("{:08x}.tmp", fastrand::u32(..)));
    let mut options = File::options();
    // It may hold a password, so it is private until it takes the original's permissions.
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let mut file = options.write(true).create_new(true).open(&draft)?;
    let mut finish = || {
        file.write_all(contents)?;
        file.set_permissions(fs::metadata(path)?.permissions())?;
        file.sync_all()?;
        fs::rename(&draft, path)
    };
    finish().inspect_err(|_| drop(fs::remove_file(&draft)))?;
    File::open(path.with_file_name("."))?.sync_all()
}
