//! The usual reply for each Rust type.

use bytes::Bytes;

use super::Reply;

/// A value with one obvious reply. A family of commands implements it for the engine's types.
pub(crate) trait Encode {
    fn encode(&self, out: &mut Reply);
}

macro_rules! encode {
    ($out:ident, $value:ident: $($type:ty => $write:expr,)*) => {$(
        impl Encode for $type {
            #[inline]
            fn encode(&self, $out: &mut Reply) {
                let $value = self;
                $write;
            }
        }
    )*};
}

encode! { out, value:
    bool => out.unsigned(u64::from(*value)),
    u32 => out.unsigned(u64::from(*value)),
    u64 => out.unsigned(*value),
    usize => out.unsigned(*value as u64),
    i64 => out.integer(*value),
    f64 => out.double(*value),
    [u8] => out.bulk(value),
    Bytes => out.bulk_or_share(value, || value.clone()),
    str => out.bulk(value.as_bytes()),
    String => out.bulk(value.as_bytes()),
}

/// Success with nothing to tell is `OK`.
impl Encode for () {
    #[inline]
    fn encode(&self, out: &mut Reply) {
        out.ok();
    }
}

impl<T: Encode + ?Sized> Encode for &T {
    #[inline]
    fn encode(&self, out: &mut Reply) {
        (**self).encode(out);
    }
}

/// `None` is a null string. Where Redis gives a null array, see [`Reply::array_or_null`].
impl<T: Encode> Encode for Option<T> {
    #[inline]
    fn encode(&self, out: &mut Reply) {
        match self {
            Some(value) => value.encode(out),
            None => out.null(),
        }
    }
}

impl<T: Encode> Encode for Vec<T> {
    fn encode(&self, out: &mut Reply) {
        out.list(self);
    }
}

impl<A: Encode, B: Encode> Encode for (A, B) {
    #[inline]
    fn encode(&self, out: &mut Reply) {
        out.array(2);
        self.0.encode(out);
        self.1.encode(out);
    }
}

impl<A: Encode, B: Encode, C: Encode> Encode for (A, B, C) {
    #[inline]
    fn encode(&self, out: &mut Reply) {
        out.array(3);
        self.0.encode(out);
        self.1.encode(out);
        self.2.encode(out);
    }
}

impl Reply {
    /// Writes a value that encodes as an array, or a null array.
    #[inline]
    pub(crate) fn array_or_null(&mut self, value: Option<impl Encode>) {
        match value {
            Some(value) => self.put(value),
            None => self.null_array(),
        }
    }
}
