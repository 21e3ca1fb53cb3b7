//! Finds the values that MessagePack would change without a word. It writes `Some(x)` as plain
//! `x`, so `Some(None)` and `Some(())` would both arrive as `None`. And it writes a 128-bit integer
//! as bytes, which an untagged enum may take for another variant.

use serde::de::value::Error;
use serde::ser::{self, Error as _, Serialize, Serializer};

/// How many 128-bit integers a value holds.
type Verdict = Result<usize, Error>;
type Name = &'static str;

/// Counts the 128-bit integers in `value`. Fails if anywhere in it a `Some` holds something that is
/// written as nil.
pub(super) fn survey<T: Serialize + ?Sized>(value: &T) -> Verdict {
    value.serialize(Walk::default())
}

/// A serializer that writes nothing.
#[derive(Default)]
struct Walk {
    inside_some: bool,
    /// The count for the members of a collection so far.
    wide: usize,
}

impl Walk {
    fn nil(self, what: &str) -> Verdict {
        if !self.inside_some {
            return Ok(0);
        }
        Err(Error::custom(format_args!(
            "`Some({what})` would arrive as `None`: use an enum in place of that option"
        )))
    }
}

/// Methods for values that hold no others.
macro_rules! leaves {
    ($($method:ident($($argument:ty),*))*) => {$(
        fn $method(self, $(_: $argument),*) -> Verdict {
            Ok(0)
        }
    )*};
}

/// Methods that open a collection.
macro_rules! collections {
    ($($method:ident($($argument:ty),*))*) => {$(
        fn $method(self, $(_: $argument),*) -> Result<Self, Error> {
            Ok(self)
        }
    )*};
}

/// The traits that take a collection's members.
macro_rules! members {
    ($($collection:ident { $($method:ident($($key:ty)?))* })*) => {$(
        impl ser::$collection for Walk {
            type Ok = usize;
            type Error = Error;

            $(fn $method<T>(&mut self, $(_: $key,)? member: &T) -> Result<(), Error>
            where
                T: Serialize + ?Sized,
            {
                survey(member).map(|wide| self.wide += wide)
            })*

            fn end(self) -> Verdict {
                Ok(self.wide)
            }
        }
    )*};
}

impl Serializer for Walk {
    type Ok = usize;
    type Error = Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Verdict {
        value.serialize(Walk { inside_some: true, wide: 0 })
    }

    fn serialize_none(self) -> Verdict {
        self.nil("None")
    }

    fn serialize_unit(self) -> Verdict {
        self.nil("()")
    }

    // A newtype is written as its contents, so it hides nothing from a `Some` around it.
    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: Name, value: &T) -> Verdict {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T>(self, _: Name, _: u32, _: Name, value: &T) -> Verdict
    where
        T: Serialize + ?Sized,
    {
        survey(value)
    }

    fn serialize_i128(self, _: i128) -> Verdict {
        Ok(1)
    }

    fn serialize_u128(self, _: u128) -> Verdict {
        Ok(1)
    }

    leaves! {
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64)
        serialize_f32(f32) serialize_f64(f64) serialize_bool(bool)
        serialize_char(char) serialize_str(&str) serialize_bytes(&[u8])
        serialize_unit_struct(Name) serialize_unit_variant(Name, u32, Name)
    }

    collections! {
        serialize_seq(Option<usize>) serialize_map(Option<usize>) serialize_tuple(usize)
        serialize_struct(Name, usize) serialize_struct_variant(Name, u32, Name, usize)
        serialize_tuple_struct(Name, usize) serialize_tuple_variant(Name, u32, Name, usize)
    }
}

members! {
    SerializeSeq { serialize_element() }
    SerializeTuple { serialize_element() }
    SerializeTupleStruct { serialize_field() }
    SerializeTupleVariant { serialize_field() }
    SerializeMap { serialize_key() serialize_value() }
    SerializeStruct { serialize_field(Name) }
    SerializeStructVariant { serialize_field(Name) }
}
