//! The types that a key can hold.

use crate::Result;
use crate::effect::{Change, Effect};
use crate::types::hash::Hash;
use crate::types::list::List;
use crate::types::set::Set;
use crate::types::stream::Stream;
use crate::types::string::Str;
use crate::types::zset::ZSet;

/// A data structure that can stand behind a key.
pub(crate) trait Kind: Default + Variant + 'static {
    type Change<'a>: Change<'a>;

    /// Whether a key that holds this should not exist, as with an empty list.
    fn is_vacant(&self) -> bool;

    /// Repeats a recorded change. The record may be damaged, so this must not panic.
    fn apply(&mut self, change: &Self::Change<'_>) -> Result<()>;

    /// Gives the changes that turn the default value into this one.
    fn describe(&self, emit: &mut dyn FnMut(Self::Change<'_>));
}

/// Converts between a [`Kind`] and its variant of [`Value`].
pub(crate) trait Variant: Into<Value> {
    fn of(value: &Value) -> Option<&Self>;
    fn of_mut(value: &mut Value) -> Option<&mut Self>;
}

macro_rules! values {
    ($($(#[$doc:meta])* $variant:ident($kind:ty) = $name:literal,)*) => {
        #[derive(Clone)]
        pub(crate) enum Value {
            $($variant($kind),)*
        }

        /// The type of a key's value.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum KeyType {
            $($(#[$doc])* $variant,)*
        }

        impl KeyType {
            /// Every type.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The name that Redis's `TYPE` gives it.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }

        impl Value {
            pub(crate) fn key_type(&self) -> KeyType {
                match self {
                    $(Self::$variant(_) => KeyType::$variant,)*
                }
            }

            /// The bytes it holds on the heap.
            #[inline]
            pub(crate) fn footprint(&self) -> usize {
                match self {
                    $(Self::$variant(value) => value.footprint(),)*
                }
            }

            /// Gives the effects that build this value under a key that does not exist.
            pub(crate) fn describe(&self, emit: &mut dyn FnMut(Effect<'_>)) {
                match self {
                    $(Self::$variant(value) => {
                        value.describe(&mut |change| emit(change.into_effect()))
                    })*
                }
            }
        }

        $(impl From<$kind> for Value {
            #[inline]
            fn from(value: $kind) -> Self {
                Self::$variant(value)
            }
        }

        impl Variant for $kind {
            #[inline]
            fn of(value: &Value) -> Option<&Self> {
                if let Value::$variant(value) = value { Some(value) } else { None }
            }

            #[inline]
            fn of_mut(value: &mut Value) -> Option<&mut Self> {
                if let Value::$variant(value) = value { Some(value) } else { None }
            }
        })*
    };
}

values! {
    /// A string.
    String(Str) = "string",
    /// A list.
    List(List) = "list",
    /// A sorted set.
    SortedSet(ZSet) = "zset",
    /// A hash.
    Hash(Hash) = "hash",
    /// A set.
    Set(Set) = "set",
    /// A stream.
    Stream(Stream) = "stream",
}
