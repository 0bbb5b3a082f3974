//! safetensors files, and the indexes of sharded models. They are part of the `bundles` target.

use std::path::Path;

use tgrt::Tensors;

use crate::format::{Context, DIVIDER, Format, Outcome, owned, parts};

pub const HEADER: Format = Format::new("a safetensors file", header_seeds, read_header);
pub const INDEX: Format = Format::new("an index of shards", index_seeds, read_index);

const TENSORS: &str = r#"{"a.matrix":{"dtype":"BF16","shape":[2,2],"data_offsets":[5,13]},
"__metadata__":{"format":"pt","loss":NaN,"more":{"a":[1,-Infinity]}},
"scalar":{"dtype":"F32","shape":[],"data_offsets":[1,5]},
"empty":{"dtype":"I64","shape":[0],"data_offsets":[1,1]},
"gr\u00f6\"e":{"dtype":"F4","shape":[2],"data_offsets":[13,14]}}"#;
const ONE: &str = r#"{"b":{"dtype":"U8","shape":[3],"data_offsets":[0,3]}}"#;

fn file(header: &[u8], data: &[u8]) -> Vec<u8> {
    [&header.len().to_le_bytes(), header, data].concat()
}

/// A whole file, or a header and the data to put after it.
fn header_seeds(_: &Context) -> Vec<Vec<u8>> {
    vec![file(ONE.as_bytes(), b"xyz"), [TENSORS.as_bytes(), &[7; 14]].join(DIVIDER)]
}

fn read_header(context: &Context, input: &[u8]) -> Outcome {
    let bytes = match parts(input).collect::<Vec<_>>()[..] {
        [header, data] => file(header, data),
        _ => input.into(),
    };
    load(context, &context.file("model", &bytes))
}

fn index_seeds(context: &Context) -> Vec<Vec<u8>> {
    context.file("1", &file(TENSORS.as_bytes(), &[7; 14]));
    for name in ["2", "3"] {
        context.file(name, &file(ONE.as_bytes(), b"xyz"));
    }
    let index = r#"{"metadata":{"size":17},"weight_map":{"scalar":"1","empty":"./1","b":"2"}}"#;
    let units = || std::iter::once(0xfeff).chain(index.encode_utf16());
    let mut seeds = owned([index, &format!("\u{feff}\n{index}")]);
    seeds.extend([u16::to_le_bytes, u16::to_be_bytes].map(|it| units().flat_map(it).collect()));
    seeds
}

fn read_index(context: &Context, input: &[u8]) -> Outcome {
    load(context, &context.file("index", input))
}

fn load(context: &Context, path: &Path) -> Outcome {
    let opened = Tensors::open(path)?;
    let loaded = Tensors::load(&context.cpu, path, |_, _| Ok(())).expect("what opens loads");
    assert_eq!((loaded.size(), loaded.metadata()), (opened.size(), opened.metadata()));
    for (index, (stored, copy)) in opened.as_slice().iter().zip(loaded.as_slice()).enumerate() {
        let bits = stored
            .shape
            .iter()
            .fold(u64::from(stored.dtype.bits()), |bits, &n| bits.wrapping_mul(n));
        let [stored_bytes, copied_bytes] = [&stored.data, &copy.data].map(|data| {
            let mut bytes = vec![0; data.size()];
            data.read(0, &mut bytes).map(|()| bytes).unwrap()
        });
        assert_eq!(
            (stored_bytes.len() as u64 * 8, opened.find(&copy.name).unwrap()),
            (bits, index)
        );
        assert_eq!(stored_bytes, copied_bytes);
    }
    Ok(())
}
