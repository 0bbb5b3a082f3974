//! Bundles, from the file to an instance whose functions are recorded.

use std::path::Path;

use super::binaries::reseal;
use super::{Format, Scene, objects, owned};
use crate::compile::encoding::Reader;
use crate::error::{Result, bail};
use crate::{Binary, Bundle, BundleOptions, BundleTensor, Role};

pub const CONTAINER: Format = Format::new("a bundle", container_seeds, read_container);
pub const MANIFEST: Format = Format::new("a manifest", manifest_seeds, read_manifest);

const STORED: &[u8] = include_bytes!("../../tests/fixtures/v1.tgrt");
/// With no source, which a damaged bundle would have compiled with any flags.
const SOURCE: &str = "\"source\": 2,";

fn manifest_seeds(_: &Scene) -> Vec<Vec<u8>> {
    let counter = include_str!("../../tests/fixtures/counter.json").replace(SOURCE, "");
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

/// Bare code for either architecture, then the stored bundle's for this one, and then tensors' data.
fn write(scene: &Scene, manifest: &str) -> Result<std::path::PathBuf> {
    thread_local! {
        static CHECKED: Binary = {
            let scene = Scene::new();
            let mut code = Bundle::open(scene.file("stored", STORED)).unwrap().code().unwrap();
            code[0].binaries.remove(cfg!(target_arch = "aarch64").into())
        };
    }
    let machines = [object::elf::EM_X86_64, object::elf::EM_AARCH64];
    let [x86, arm] = machines.map(|machine| objects::build(machine, &["bare"], &[]));
    let checked =
        if manifest.contains("bare") { vec![] } else { CHECKED.with(|it| it.as_bytes().into()) };
    let blobs = [x86, arm, checked, vec![1; 16], vec![2; 16]].map(|bytes| {
        let buffer = scene.cpu.alloc(bytes.len(), Default::default()).unwrap();
        buffer.write(0, &bytes).map(|()| buffer).unwrap()
    });
    let path = scene.path("written");
    Bundle::write(&path, manifest, &blobs).map(|()| path)
}

fn read_manifest(scene: &Scene, input: &[u8]) -> Result<()> {
    let path = write(scene, &String::from_utf8_lossy(input))?;
    Bundle::open(&path).expect("what was written opens").code().expect("and so does its code");
    instantiate(scene, &path, BundleOptions::default())
}

fn container_seeds(scene: &Scene) -> Vec<Vec<u8>> {
    let manifest = String::from_utf8(manifest_seeds(scene).remove(0)).unwrap();
    let mut stored = STORED.to_vec();
    let at = stored.windows(SOURCE.len()).position(|text| text == SOURCE.as_bytes()).unwrap();
    stored[at..at + SOURCE.len()].fill(b' ');
    vec![std::fs::read(write(scene, &manifest).unwrap()).unwrap(), stored]
}

/// Makes the checksums of the blobs and of the header right, as far as they can be found.
fn repair(file: &mut [u8]) -> Option<()> {
    let length = u64::from_le_bytes(*file.get(12..)?.first_chunk()?);
    let (header, data) = file.split_at_mut_checked(length as usize)?;
    let mut reader = Reader::new(header.get(20..)?, "header");
    let count = reader.bytes().and(reader.u64()).and(reader.u64()).unwrap_or(0);
    let table = 20 + reader.position();
    for row in header[table..].chunks_exact_mut(48).take(count as usize) {
        let [offset, size] =
            [0, 8].map(|at| usize::from_le_bytes(*row[at..].first_chunk().unwrap()));
        let blob = || data.get(offset..)?.get(..size.checked_next_multiple_of(512)?);
        row[16..].copy_from_slice(blake3::hash(blob().unwrap_or_default()).as_bytes());
    }
    reseal(header);
    Some(())
}

fn read_container(scene: &Scene, input: &[u8]) -> Result<()> {
    let mut bytes = input.to_vec();
    repair(&mut bytes);
    let options = BundleOptions {
        trust_weights: input.last().is_some_and(|byte| byte & 1 != 0),
        ..Default::default()
    };
    instantiate(scene, &scene.file("bundle", &bytes), options)
}

fn instantiate(scene: &Scene, path: &Path, options: BundleOptions) -> Result<()> {
    let opened = Bundle::open(path)?;
    if opened.code()?.iter().any(|code| code.has_source) {
        bail!(Unsupported, "its source might be compiled");
    }
    let bundle = Bundle::load(&scene.cpu, path, options)?;
    assert!(bundle.functions().eq(opened.functions()));
    // A bundle may rightly ask for any amount of these.
    let is_own = |tensor: &&BundleTensor| matches!(tensor.role, Role::State | Role::Arena);
    let sizes = bundle.tensors().iter().filter(is_own).map(|tensor| tensor.size);
    if sizes.fold(0, usize::saturating_add) > 64 << 10 {
        return Ok(());
    }
    let instance = bundle.instantiate()?;
    let is_shared = |tensor: &&BundleTensor| tensor.function.is_none() && !tensor.name.is_empty();
    for tensor in bundle.tensors().iter().filter(is_shared) {
        // A function's own tensor of that name would come first.
        if bundle.tensors().iter().filter(|other| other.name == tensor.name).count() == 1 {
            assert_eq!(instance.buffer(None, &tensor.name).unwrap().size(), tensor.size);
        }
    }
    Ok(())
}
