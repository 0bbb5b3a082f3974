//! Parses the JSON objects in headers and indexes, one level at a time. Unlike a plain JSON parser,
//! it preserves duplicate keys and accepts the `NaN` and `Infinity` that Python writes.

use std::borrow::Cow;
use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::tensor::Metadata;

/// The size limit of a header or an index, in bytes.
pub const MAX_SIZE: u64 = 100_000_000;

/// Returns the name and JSON text of each member of an object, in order. A map would silently drop
/// one of two members with the same name.
pub fn members(object: &str) -> serde_json::Result<Vec<(String, &str)>> {
    let strict = mask_non_finite(object);
    let Members(members) = serde_json::from_slice(&strict)?;
    let unmasked = |value: &RawValue| {
        &object[value.get().as_ptr().addr() - strict.as_ptr().addr()..][..value.get().len()]
    };
    Ok(members.into_iter().map(|(name, value)| (name, unmasked(value))).collect())
}

/// Parses the metadata member `name`. The format allows only an object of strings, but tinygrad's
/// files and indexes hold other values too. Those values are kept as JSON text.
pub fn metadata(name: &str, text: &str) -> Vec<Metadata> {
    if text == "null" {
        return Vec::new();
    }
    let entry = |(key, text): (String, &str)| match serde_json::from_str(text) {
        Ok(value) => Metadata { key, value, json: false },
        Err(_) => Metadata { key, value: text.into(), json: true },
    };
    members(text).unwrap_or_else(|_| vec![(name.into(), text)]).into_iter().map(entry).collect()
}

/// Overwrites `NaN` and `Infinity` with digits. The result is valid JSON in which every value has
/// the same position as in `text`.
fn mask_non_finite(text: &str) -> Cow<'_, [u8]> {
    let bytes = text.as_bytes();
    let (mut masked, mut in_string, mut at) = (Cow::Borrowed(bytes), false, 0);
    while at < bytes.len() {
        match bytes[at..] {
            [b'"', ..] => in_string = !in_string,
            [b'\\', ..] => at += 1,
            _ if in_string => {}
            [b'N', b'a', b'N', ..] | [b'I', b'n', b'f', b'i', b'n', b'i', b't', b'y', ..] => {
                let length = if bytes[at] == b'N' { 3 } else { 8 };
                masked.to_mut()[at..at + length].fill(b'9');
            }
            _ => {}
        }
        at += 1;
    }
    masked
}

struct Members<'a>(Vec<(String, &'a RawValue)>);

impl<'a> Deserialize<'a> for Members<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'a> Visitor<'a> for Members<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(mut self, mut members: M) -> Result<Self, M::Error> {
        while let Some(member) = members.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}
