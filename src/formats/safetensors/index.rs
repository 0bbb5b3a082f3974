//! A sharded model's index: the JSON file that says which shard holds each tensor.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use super::{Buffer, MAX_JSON, Metadata, json};
use crate::error::{Result, bail, error};

/// The bytes of white space and byte-order marks, in any of Unicode's encodings.
const BLANK: &[u8] = b"\0\t\n\r \xef\xbb\xbf\xfe\xff";

pub struct Index {
    /// Each shard's path from the index's folder, and the tensors listed in it.
    pub shards: BTreeMap<PathBuf, Vec<String>>,
    pub metadata: Vec<Metadata>,
}

/// Whether the file starts as a JSON object does, and not as a safetensors file can.
pub fn is_json(file: &Buffer) -> Result<bool> {
    let mut start = vec![0; file.size.min(4096)];
    file.read(0, &mut start)?;
    // A header's length may begin with a brace, but it ends in four zeros, as no text does.
    let is_length = start.get(4..8) == Some(&[0; 4]);
    Ok(!is_length && start.iter().find(|byte| !BLANK.contains(byte)) == Some(&b'{'))
}

impl Index {
    pub fn read(file: &Buffer) -> Result<Self> {
        if file.size as u64 > MAX_JSON {
            bail!(InvalidArgument, "it has {} bytes, above the limit of 100 MB", file.size);
        }
        let mut bytes = vec![0; file.size];
        file.read(0, &mut bytes)?;
        let text = decode(bytes)?;
        let members = json::members(text.trim_start_matches('\u{feff}'))
            .map_err(|cause| error!(InvalidArgument, "it is not valid JSON: {cause}"))?;
        let mut index = Self { shards: BTreeMap::new(), metadata: Vec::new() };
        for (name, value) in members {
            match &*name {
                "metadata" => index.metadata.extend(json::metadata(&name, value)),
                "weight_map" => index.add_weights(value)?,
                _ => {}
            }
        }
        if index.shards.is_empty() {
            bail!(
                InvalidArgument,
                "it is JSON text with no tensors in a \"weight_map\", such as a model's configuration; give the model's folder, its .safetensors file or its .safetensors.index.json"
            );
        }
        Ok(index)
    }

    fn add_weights(&mut self, weight_map: &str) -> Result<()> {
        let weights = json::members(weight_map).map_err(|_| {
            error!(InvalidArgument, "its \"weight_map\" is not an object of tensors' names")
        })?;
        for (tensor, shard) in weights {
            let Some(path) = serde_json::from_str(shard).ok().and_then(path_within_folder) else {
                bail!(
                    InvalidArgument,
                    "it lists tensor {tensor:?} in {shard:.200}, but a shard's name must be a relative path with no `..`"
                );
            };
            self.shards.entry(path).or_default().push(tensor);
        }
        Ok(())
    }
}

/// An index comes from strangers, so it may not name files elsewhere. Only the name is judged: in
/// the Hugging Face cache, every shard is a link that leads out of the folder.
fn path_within_folder(name: String) -> Option<PathBuf> {
    let parts = Path::new(&name).components().filter(|&part| part != Component::CurDir);
    let path: PathBuf = parts.collect();
    let plain = path.components().all(|part| matches!(part, Component::Normal(_)));
    (plain && path.file_name().is_some() && !name.contains('\0')).then_some(path)
}

/// UTF-8, or the UTF-16 that Windows' tools save. JSON starts with ASCII, which shows the order of
/// the bytes even with no byte-order mark.
fn decode(bytes: Vec<u8>) -> Result<String> {
    let unit = match bytes[..] {
        [0xff, 0xfe, ..] | [_, 0, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] | [0, ..] => u16::from_be_bytes,
        _ => {
            return String::from_utf8(bytes).map_err(|cause| {
                let valid = &cause.as_bytes()[..cause.utf8_error().valid_up_to()];
                let line = valid.split(|&byte| byte == b'\n').count();
                error!(InvalidArgument, "line {line} is not UTF-8; save the file as UTF-8")
            });
        }
    };
    let (pairs, rest) = bytes.as_chunks();
    let text: Result<String, _> = char::decode_utf16(pairs.iter().copied().map(unit)).collect();
    text.ok()
        .filter(|text| rest.is_empty() && !text.contains('\0'))
        .ok_or_else(|| error!(InvalidArgument, "it is neither UTF-8 nor UTF-16; save it as UTF-8"))
}
