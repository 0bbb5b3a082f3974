//! Bundles, from the file to an instance whose functions are recorded.

use std::path::Path;

use tgrt::{Binary, Bundle, BundleOptions, BundleTensor, Role};

use super::binaries::reseal;
use super::tensors;
use crate::format::{Context, Format, Outcome, owned};
use crate::objects;

pub const FORMATS: &[Format] = &[
    Format::new("a bundle", container_seeds, read_container),
    MANIFEST,
    tensors::HEADER,
    tensors::INDEX,
];
pub const MANIFEST: Format = Format::new("a manifest", manifest_seeds, read_manifest);

const STORED: &[u8] = include_bytes!("../../../tests/fixtures/v1.tgrt");
/// Removed from the seeds, because an edited bundle could have its source compiled with any flags.
const SOURCE: &str = "\"source\": 2,";

fn manifest_seeds(_: &Context) -> Vec<Vec<u8>> {
    let counter = include_str!("../../../tests/fixtures/counter.json").replace(SOURCE, "");
    let counter = counter.replace("\"entry\": \"step\"", "\"entry\": \"bare\"");
    let every_term = counter
        .replace(
            "[\"shift_left\"",
            "[\"modulo\", 7, 2], [\"max\", {\"expression\": 0}, -3], [\"divide\"",
        )
        .replace(
            "\"args\"",
            "\"local\": [1], \"shared_bytes\": 0, \"counts_items\": false, \"args\"",
        )
        .replace("{\"i64\": -1}", "{\"bytes\": [0, 0, 128, 63]}, {\"i32\": 4294967295}");
    let checked = counter.replace("[0, 1]", "[2]").replace("bare", "step");
    owned([counter, every_term, checked].map(|text| text.split_whitespace().collect::<String>()))
}

/// Writes a bundle whose blobs are: code with no signatures for each architecture, the fixture's code
/// for this machine, and two tensors' data.
fn write(context: &Context, manifest: &str) -> tgrt::Result<std::path::PathBuf> {
    thread_local! {
        static CHECKED: Binary = {
            let context = Context::default();
            let mut code = Bundle::open(context.file("stored", STORED)).unwrap().code().unwrap();
            code[0].binaries.remove(cfg!(target_arch = "aarch64").into())
        };
    }
    let machines = [object::elf::EM_X86_64, object::elf::EM_AARCH64];
    let [x86, arm] = machines.map(|machine| objects::build(machine, &["bare"], &[]));
    let checked =
        if manifest.contains("bare") { vec![] } else { CHECKED.with(|it| it.as_bytes().into()) };
    let blobs = [x86, arm, checked, vec![1; 16], vec![2; 16]].map(|bytes| {
        let buffer = context.cpu.alloc(bytes.len(), Default::default()).unwrap();
        buffer.write(0, &bytes).map(|()| buffer).unwrap()
    });
    let path = context.path("written");
    Bundle::write(&path, manifest, &blobs).map(|()| path)
}

fn read_manifest(context: &Context, input: &[u8]) -> Outcome {
    let path = write(context, &String::from_utf8_lossy(input))?;
    Bundle::open(&path).expect("what was written opens").code().expect("and so does its code");
    instantiate(context, &path, BundleOptions::default())
}

fn container_seeds(context: &Context) -> Vec<Vec<u8>> {
    let manifest = String::from_utf8(manifest_seeds(context).remove(0)).unwrap();
    let mut stored = STORED.to_vec();
    let at = stored.windows(SOURCE.len()).position(|text| text == SOURCE.as_bytes()).unwrap();
    stored[at..at + SOURCE.len()].fill(b' ');
    vec![std::fs::read(write(context, &manifest).unwrap()).unwrap(), stored]
}

/// Corrects the checksums of the blobs and of the header, as far as they can be found.
fn repair(file: &mut [u8]) -> Option<()> {
    let length = u64::from_le_bytes(*file.get(12..)?.first_chunk()?);
    let (header, data) = file.split_at_mut_checked(length as usize)?;
    // The manifest's length and text come first, then the size of the data and the count of blobs.
    let number = |at: usize| Some(usize::from_le_bytes(*header.get(at..)?.first_chunk()?));
    let table = number(20)?.checked_add(44).filter(|&table| table <= header.len());
    let (table, count) = (table.unwrap_or(header.len()), table.and_then(|at| number(at - 8)));
    for row in header[table..].chunks_exact_mut(48).take(count.unwrap_or(0)) {
        let [offset, size] =
            [0, 8].map(|at| usize::from_le_bytes(*row[at..].first_chunk().unwrap()));
        let blob = || data.get(offset..)?.get(..size.checked_next_multiple_of(512)?);
        row[16..].copy_from_slice(blake3::hash(blob().unwrap_or_default()).as_bytes());
    }
    reseal(header);
    Some(())
}

fn read_container(context: &Context, input: &[u8]) -> Outcome {
    let mut bytes = input.to_vec();
    repair(&mut bytes);
    let mut options = BundleOptions::default();
    options.trust_weights = input.last().is_some_and(|byte| byte & 1 != 0);
    instantiate(context, &context.file("bundle", &bytes), options)
}

fn instantiate(context: &Context, path: &Path, options: BundleOptions) -> Outcome {
    let opened = Bundle::open(path)?;
    if opened.code()?.iter().any(|code| code.has_source) {
        return Err("its source might be compiled".into());
    }
    let bundle = Bundle::load(&context.cpu, path, options)?;
    assert!(bundle.functions().eq(opened.functions()));
    // A valid bundle may ask for any amount of state and arenas, so skip the large ones.
    let is_own = |tensor: &&BundleTensor| matches!(tensor.role, Role::State | Role::Arena);
    let sizes = bundle.tensors().iter().filter(is_own).map(|tensor| tensor.size);
    if sizes.fold(0, usize::saturating_add) > 64 << 10 {
        return Ok(());
    }
    let instance = bundle.instantiate()?;
    let is_shared = |tensor: &&BundleTensor| tensor.function.is_none() && !tensor.name.is_empty();
    for tensor in bundle.tensors().iter().filter(is_shared) {
        // A function's own tensor of that name would take precedence.
        if bundle.tensors().iter().filter(|other| other.name == tensor.name).count() == 1 {
            assert_eq!(instance.buffer(None, &tensor.name).unwrap().size(), tensor.size);
        }
    }
    Ok(())
}
