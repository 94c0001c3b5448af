//! How the values of settings are spelled.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use crate::clients::Kind;
use crate::outgoing::Address;

/// Reads and writes the values of a setting whose type is `T`.
pub(super) trait Syntax<T> {
    /// Stands for the value in `--help` and in the manual.
    const PLACEHOLDER: &'static str;
    /// Whether a value is several words, rather than one that may contain spaces.
    const IS_LIST: bool = false;

    /// The new value, or why `text` is not one. `current` is for values that are set in parts.
    fn parse(&self, text: &str, current: &T) -> Result<T, String>;
    fn show(&self, value: &T) -> String;
}

pub(super) struct YesNo;

impl Syntax<bool> for YesNo {
    const PLACEHOLDER: &'static str = "yes|no";

    fn parse(&self, text: &str, _: &bool) -> Result<bool, String> {
        match text.to_ascii_lowercase().as_str() {
            "yes" => Ok(true),
            "no" => Ok(false),
            _ => Err("argument must be 'yes' or 'no'".into()),
        }
    }

    fn show(&self, value: &bool) -> String {
        if *value { "yes" } else { "no" }.into()
    }
}

pub(super) struct Integer<T>(pub(super) RangeInclusive<T>);

impl<T: TryFrom<i128> + PartialOrd + Display> Integer<T> {
    fn check(&self, value: i128) -> Result<T, String> {
        T::try_from(value).ok().filter(|value| self.0.contains(value)).ok_or_else(|| {
            format!("argument must be between {} and {} inclusive", self.0.start(), self.0.end())
        })
    }
}

impl<T: TryFrom<i128> + PartialOrd + Display> Syntax<T> for Integer<T> {
    const PLACEHOLDER: &'static str = "number";

    fn parse(&self, text: &str, _: &T) -> Result<T, String> {
        self.check(text.parse().map_err(|_| "argument couldn't be parsed into an integer")?)
    }

    fn show(&self, value: &T) -> String {
        value.to_string()
    }
}

/// A number of bytes, no less than the one given, with an optional unit.
pub(super) struct Memory(pub(super) usize);

impl Syntax<usize> for Memory {
    const PLACEHOLDER: &'static str = "bytes";

    fn parse(&self, text: &str, _: &usize) -> Result<usize, String> {
        const INVALID: &str = "argument must be a memory value";
        let digits = text.trim_end_matches(|letter: char| letter.is_ascii_alphabetic());
        let unit: i128 = match text[digits.len()..].to_ascii_lowercase().as_str() {
            "" | "b" => 1,
            "k" => 1_000,
            "m" => 1_000_000,
            "g" => 1_000_000_000,
            "kb" => 1 << 10,
            "mb" => 1 << 20,
            "gb" => 1 << 30,
            _ => return Err(INVALID.into()),
        };
        let count: u64 = digits.parse().map_err(|_| INVALID)?;
        Integer(self.0..=isize::MAX as usize).check(i128::from(count) * unit)
    }

    fn show(&self, value: &usize) -> String {
        value.to_string()
    }
}

/// A whole number of seconds, where 0 stands for "never".
pub(super) struct Seconds;

impl Syntax<Option<Duration>> for Seconds {
    const PLACEHOLDER: &'static str = "seconds";

    fn parse(&self, text: &str, _: &Option<Duration>) -> Result<Option<Duration>, String> {
        let seconds = Integer(0..=i32::MAX as u64).parse(text, &0)?;
        Ok((seconds > 0).then(|| Duration::from_secs(seconds)))
    }

    fn show(&self, value: &Option<Duration>) -> String {
        value.unwrap_or_default().as_secs().to_string()
    }
}

/// The permission bits of a file.
pub(super) struct Octal;

impl Syntax<u32> for Octal {
    const PLACEHOLDER: &'static str = "octal";

    fn parse(&self, text: &str, _: &u32) -> Result<u32, String> {
        let bits = u32::from_str_radix(text, 8).ok().filter(|&bits| bits <= 0o777);
        bits.ok_or_else(|| "argument must be an octal number between 0 and 777".into())
    }

    fn show(&self, value: &u32) -> String {
        format!("{value:o}")
    }
}

pub(super) struct Text;

impl Syntax<String> for Text {
    const PLACEHOLDER: &'static str = "text";

    fn parse(&self, text: &str, _: &String) -> Result<String, String> {
        Ok(text.into())
    }

    fn show(&self, value: &String) -> String {
        value.clone()
    }
}

/// Names that have no spaces.
pub(super) struct Words;

impl Syntax<BTreeSet<String>> for Words {
    const PLACEHOLDER: &'static str = "name ...";
    const IS_LIST: bool = true;

    fn parse(&self, text: &str, _: &BTreeSet<String>) -> Result<BTreeSet<String>, String> {
        Ok(text.split_whitespace().map(String::from).collect())
    }

    fn show(&self, value: &BTreeSet<String>) -> String {
        Vec::from_iter(value.iter().map(String::as_str)).join(" ")
    }
}

/// A path, where the empty one stands for none.
pub(super) struct File;

impl Syntax<Option<PathBuf>> for File {
    const PLACEHOLDER: &'static str = "path";

    fn parse(&self, text: &str, _: &Option<PathBuf>) -> Result<Option<PathBuf>, String> {
        Ok((!text.is_empty()).then(|| text.into()))
    }

    fn show(&self, value: &Option<PathBuf>) -> String {
        value.as_ref().map(|path| path.display().to_string()).unwrap_or_default()
    }
}

/// A folder that exists.
pub(super) struct Folder;

impl Syntax<PathBuf> for Folder {
    const PLACEHOLDER: &'static str = "path";

    fn parse(&self, text: &str, _: &PathBuf) -> Result<PathBuf, String> {
        match std::fs::metadata(text) {
            Ok(found) if found.is_dir() => Ok(text.into()),
            Ok(_) => Err(format!("{text:?} is not a folder")),
            Err(error) => Err(format!("cannot use {text:?}: {error}")),
        }
    }

    fn show(&self, value: &PathBuf) -> String {
        let absolute = std::path::absolute(value).unwrap_or_else(|_| value.clone());
        absolute.components().collect::<PathBuf>().display().to_string()
    }
}

/// A folder that is created when it is needed.
pub(super) struct NewFolder;

impl Syntax<PathBuf> for NewFolder {
    const PLACEHOLDER: &'static str = "path";

    fn parse(&self, text: &str, _: &PathBuf) -> Result<PathBuf, String> {
        if text.is_empty() { Err("a path is needed".into()) } else { Ok(text.into()) }
    }

    fn show(&self, value: &PathBuf) -> String {
        value.display().to_string()
    }
}

/// One of a few named values.
pub(super) struct Choice<T: 'static>(pub(super) &'static [(&'static str, T)]);

impl<T: Copy + PartialEq> Syntax<T> for Choice<T> {
    const PLACEHOLDER: &'static str = "word";

    fn parse(&self, text: &str, _: &T) -> Result<T, String> {
        let found = self.0.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
        found.map(|&(_, value)| value).ok_or_else(|| {
            let names: Vec<_> = self.0.iter().map(|&(name, _)| name).collect();
            format!("argument(s) must be one of the following: {}", names.join(", "))
        })
    }

    fn show(&self, value: &T) -> String {
        self.0.iter().find(|(_, named)| named == value).map_or("", |&(name, _)| name).into()
    }
}

/// An address to listen on.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Interface {
    pub(crate) address: IpAddr,
    /// Start-up goes on if this machine has no such address.
    pub(crate) is_optional: bool,
}

pub(super) struct Interfaces;

impl Syntax<Vec<Interface>> for Interfaces {
    const PLACEHOLDER: &'static str = "address ...";
    const IS_LIST: bool = true;

    fn parse(&self, text: &str, _: &Vec<Interface>) -> Result<Vec<Interface>, String> {
        let parse_one = |word: &str| {
            let address = match word.strip_prefix('-').unwrap_or(word) {
                "*" => Ipv4Addr::UNSPECIFIED.into(),
                "::*" => Ipv6Addr::UNSPECIFIED.into(),
                "localhost" => Ipv4Addr::LOCALHOST.into(),
                other => other.parse().map_err(|_| format!("{other:?} is not an IP address"))?,
            };
            Ok(Interface { address, is_optional: word.starts_with('-') })
        };
        text.split_whitespace().map(parse_one).collect()
    }

    fn show(&self, value: &Vec<Interface>) -> String {
        let show_one = |interface: &Interface| {
            format!("{}{}", if interface.is_optional { "-" } else { "" }, interface.address)
        };
        value.iter().map(show_one).collect::<Vec<_>>().join(" ")
    }
}

/// A name or an IP address, where the empty one stands for none.
pub(super) struct Host;

impl Syntax<Option<String>> for Host {
    const PLACEHOLDER: &'static str = "host";

    fn parse(&self, text: &str, _: &Option<String>) -> Result<Option<String>, String> {
        match Address::parse_host(text.as_bytes()) {
            None if !text.is_empty() => Err(format!("{text:?} is not a host")),
            host => Ok(host),
        }
    }

    fn show(&self, value: &Option<String>) -> String {
        value.clone().unwrap_or_default()
    }
}

/// Another server, or none.
pub(super) struct HostAndPort;

impl Syntax<Option<Address>> for HostAndPort {
    const PLACEHOLDER: &'static str = "host port";
    const IS_LIST: bool = true;

    fn parse(&self, text: &str, _: &Option<Address>) -> Result<Option<Address>, String> {
        match text.split_whitespace().collect::<Vec<_>>()[..] {
            [] => Ok(None),
            [no, one] if no.eq_ignore_ascii_case("no") && one.eq_ignore_ascii_case("one") => {
                Ok(None)
            }
            [host, port] => {
                let port = Integer(0..=u16::MAX).parse(port, &0)?;
                Ok(Host.parse(host, &None)?.map(|host| Address { host, port }))
            }
            _ => Err("a host and a port are needed, as two words".into()),
        }
    }

    fn show(&self, value: &Option<Address>) -> String {
        value.as_ref().map_or_else(String::new, |Address { host, port }| format!("{host} {port}"))
    }
}

/// Redis's snapshot schedule: pairs of seconds and changes.
pub(super) struct SavePoints;

impl Syntax<String> for SavePoints {
    const PLACEHOLDER: &'static str = "seconds changes ...";
    const IS_LIST: bool = true;

    fn parse(&self, text: &str, _: &String) -> Result<String, String> {
        let words: Vec<_> = text.split_whitespace().collect();
        if words.len() % 2 == 1 || words.iter().any(|word| word.parse::<u64>().is_err()) {
            return Err("Invalid save parameters".into());
        }
        Ok(words.join(" "))
    }

    fn show(&self, value: &String) -> String {
        value.clone()
    }
}

/// How many bytes of unread replies cost a client its connection. A limit of 0 is no limit.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct OutputLimit {
    pub(crate) hard: usize,
    /// This much is tolerated for `grace`.
    pub(crate) soft: usize,
    pub(crate) grace: Duration,
}

/// The limits of normal clients, replicas and subscribers, in that order.
pub(super) struct OutputLimits;

impl Syntax<[OutputLimit; 3]> for OutputLimits {
    const PLACEHOLDER: &'static str = "class hard soft seconds ...";
    const IS_LIST: bool = true;

    fn parse(&self, text: &str, current: &[OutputLimit; 3]) -> Result<[OutputLimit; 3], String> {
        let words: Vec<_> = text.split_whitespace().collect();
        let (groups @ [_, ..], []) = words.as_chunks() else {
            return Err("Wrong number of arguments in buffer limit configuration.".into());
        };
        let mut limits = *current;
        for [class, hard, soft, grace] in groups {
            let limit = Kind::named(class.as_bytes())
                .and_then(|kind| limits.get_mut(kind as usize))
                .ok_or("Invalid client class specified in buffer limit configuration.")?;
            *limit = OutputLimit {
                hard: Memory(0).parse(hard, &0)?,
                soft: Memory(0).parse(soft, &0)?,
                grace: Seconds.parse(grace, &None)?.unwrap_or_default(),
            };
        }
        Ok(limits)
    }

    fn show(&self, value: &[OutputLimit; 3]) -> String {
        let show_one = |(class, limit): (&str, &OutputLimit)| {
            format!("{class} {} {} {}", limit.hard, limit.soft, limit.grace.as_secs())
        };
        let classes = ["normal", "slave", "pubsub"].into_iter().zip(value);
        classes.map(show_one).collect::<Vec<_>>().join(" ")
    }
}
