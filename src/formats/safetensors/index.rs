//! A sharded model's index: the JSON file that says which shard holds each tensor.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use encoding_rs::UTF_8;

use super::json;
use super::tensor::Metadata;
use crate::error::{Result, bail, error};
use crate::formats::file::read_prefix;
use crate::runtime::Buffer;

pub struct Index {
    /// Each shard's path, relative to the index's folder, and the tensors listed for that shard.
    pub shards: BTreeMap<PathBuf, Vec<String>>,
    pub metadata: Vec<Metadata>,
}

/// Whether the file starts with a JSON object, and so is not a safetensors file.
pub fn is_json(file: &Buffer) -> Result<bool> {
    let start = read_prefix(file, 4096)?;
    // The length at the start of a safetensors file may contain a brace, but ends in four zeros.
    let is_length = start.get(4..8) == Some(&[0; 4]);
    let (text, _, _) = UTF_8.decode(&start);
    let is_blank = |c: char| c.is_ascii_whitespace() || matches!(c, '\0' | '\u{feff}');
    Ok(!is_length && text.trim_start_matches(is_blank).starts_with('{'))
}

impl Index {
    pub fn read(file: &Buffer) -> Result<Self> {
        if file.size() as u64 > json::MAX_SIZE {
            bail!(InvalidArgument, "it has {} bytes, above the limit of 100 MB", file.size());
        }
        let bytes = read_prefix(file, file.size())?;
        let (text, _, is_malformed) = UTF_8.decode(&bytes);
        if let Some(at) = text.find(|c| c == '\0' || (is_malformed && c == '\u{fffd}')) {
            let line = text[..at].split('\n').count();
            bail!(InvalidArgument, "line {line} is not UTF-8 text; save the file as UTF-8");
        }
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
            error!(
                InvalidArgument,
                "its \"weight_map\" is not an object that maps tensor names to file names"
            )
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

/// An index is untrusted, so it must not name files outside its folder. Links are not checked,
/// because in the Hugging Face cache every shard is a link to a file in another folder.
fn path_within_folder(name: String) -> Option<PathBuf> {
    let parts = Path::new(&name).components().filter(|&part| part != Component::CurDir);
    let path: PathBuf = parts.collect();
    let plain = path.components().all(|part| matches!(part, Component::Normal(_)));
    (plain && path.file_name().is_some() && !name.contains('\0')).then_some(path)
}
