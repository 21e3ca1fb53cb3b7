//! Turns values into frames of bytes and back. A frame is a 32-bit length and that many bytes.
//!
//! The format is MessagePack with field names, because a self-describing format is the only kind
//! that carries untagged enums, flattened fields and skipped fields. It is marked human-readable
//! because serde assumes so when it buffers such fields. What it cannot carry is refused.

use std::any::{Any, TypeId};

use rmp_serde::{Deserializer, Serializer};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::survey::survey;

/// The size of a frame's length.
pub(crate) const HEADER: usize = size_of::<u32>();
/// The most that one value may encode to. Frames around it still fit their lengths in 31 bits.
pub(crate) const MAX_SIZE: usize = 1 << 30;
/// How MessagePack writes both `None` and `()`.
const NIL: u8 = 0xc0;
/// How it begins a short run of bytes, such as a 128-bit integer.
const BYTES: u8 = 0xc4;

/// A value that can travel between processes.
pub(crate) trait Message: Serialize + DeserializeOwned + 'static {}

impl<T: Serialize + DeserializeOwned + 'static> Message for T {}

/// Appends a frame that holds whatever `fill` appends. If `fill` fails, appends nothing.
#[inline]
pub(crate) fn push_frame<E>(
    bytes: &mut Vec<u8>,
    fill: impl FnOnce(&mut Vec<u8>) -> Result<(), E>,
) -> Result<(), E> {
    let start = bytes.len();
    bytes.extend_from_slice(&[0; HEADER]);
    fill(bytes).inspect_err(|_| bytes.truncate(start))?;
    let len = (bytes.len() - start - HEADER) as u32;
    bytes[start..start + HEADER].copy_from_slice(&len.to_le_bytes());
    Ok(())
}

/// Takes the first frame off `bytes` and gives its contents, if a whole one is there.
#[inline]
pub(crate) fn pop_frame<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (len, rest) = bytes.split_first_chunk()?;
    let (frame, rest) = rest.split_at_checked(u32::from_le_bytes(*len) as usize)?;
    *bytes = rest;
    Some(frame)
}

/// Gives back memory of a buffer whose message has been dealt with. It keeps room for another such
/// message, unless that was huge.
pub(crate) fn trim(buffer: &mut Vec<u8>) {
    if buffer.len() > 16 << 20 {
        buffer.clear();
    }
    buffer.shrink_to((2 * buffer.len()).max(1 << 20));
}

/// Appends `value` to `bytes`, unless it takes more than `limit` bytes or would arrive changed.
#[inline]
pub(crate) fn encode<T: Message>(
    value: &T,
    bytes: &mut Vec<u8>,
    limit: usize,
) -> Result<(), String> {
    let check_size = |size| match size > limit {
        true => Err(format!("it takes {size} bytes, and the limit is {limit}")),
        false => Ok(()),
    };
    // serde would take a `Vec<u8>` apart, one byte at a time.
    if let Some(plain) = (value as &dyn Any).downcast_ref::<Vec<u8>>() {
        return check_size(plain.len()).map(|()| bytes.extend_from_slice(plain));
    }
    let start = bytes.len();
    let mut serializer = Serializer::new(&mut *bytes).with_struct_map().with_human_readable();
    value.serialize(&mut serializer).map_err(|error| error.to_string())?;
    check_size(bytes.len() - start)?;
    if bytes[start..].contains(&NIL) || bytes[start..].contains(&BYTES) {
        check_faithful(value, &bytes[start..])?;
    }
    Ok(())
}

/// Fails if `encoded` would decode to something other than `value`.
fn check_faithful<T: Message>(value: &T, encoded: &[u8]) -> Result<(), String> {
    let wide = survey(value).map_err(|error| error.to_string())?;
    // Only decoding tells which variant an untagged enum picks. If that fails, the receiver says so.
    if wide > 0
        && let Ok(arrival) = decode::<T>(encoded)
        && survey(&arrival).is_ok_and(|arrived| arrived < wide)
    {
        return Err("a 128-bit integer would arrive as something else: tag its enum".to_owned());
    }
    Ok(())
}

/// Reads what [`encode`] wrote.
#[inline]
pub(crate) fn decode<T: DeserializeOwned + 'static>(bytes: &[u8]) -> Result<T, String> {
    if TypeId::of::<T>() == TypeId::of::<Vec<u8>>()
        && let Ok(plain) = (Box::new(bytes.to_vec()) as Box<dyn Any>).downcast()
    {
        return Ok(*plain);
    }
    T::deserialize(&mut Deserializer::from_read_ref(bytes).with_human_readable())
        .map_err(|error| error.to_string())
}
