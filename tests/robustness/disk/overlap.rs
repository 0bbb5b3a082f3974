//! Copies whose source and destination overlap in one file, through any mix of names and mappings.

use super::*;

/// Larger than what a copy stages at once.
const SIZE: usize = 9 * MIB + 1;
const SHIFT: usize = 4099;

fn assert_works_as_memmove(sides: impl Fn(&Buffer) -> [Buffer; 2]) {
    let mut expected = make_file(SIZE + SHIFT);
    fs::hard_link("file", "alias").unwrap();
    let [destination, source] = sides(&writable(expected.len(), &disk("file")).unwrap());
    for (to, from, cold) in [(SHIFT, 0, true), (0, SHIFT, true), (1, 0, false), (0, 1, false)] {
        if cold {
            // Mapped pages are not evicted, which does not matter here.
            let file = File::options().write(true).open("file").unwrap();
            file.sync_data().unwrap();
            #[cfg(target_os = "linux")]
            rustix::fs::fadvise(&file, 0, None, rustix::fs::Advice::DontNeed).unwrap();
        }
        let target = destination.view(to, SIZE).unwrap();
        target.copy_from(&source.view(from, SIZE).unwrap()).unwrap();
        target.read(0, &mut [0]).unwrap();
        expected.copy_within(from..from + SIZE, to);
        assert_same(&fs::read("file").unwrap(), &expected);
    }
}

#[test]
fn within_one_buffer() {
    sandbox!();
    assert_works_as_memmove(|file| [file.clone(), file.clone()]);
}

#[test]
fn between_two_names_of_a_file() {
    sandbox!();
    assert_works_as_memmove(|file| [file.clone(), alloc(file.size(), &disk("alias")).unwrap()]);
}

#[test]
fn from_a_file_to_its_mapping() {
    sandbox!();
    assert_works_as_memmove(|file| [map(file), file.clone()]);
}

#[test]
fn from_a_mapping_to_its_file() {
    sandbox!();
    assert_works_as_memmove(|file| [file.clone(), map(file)]);
}

#[test]
fn from_a_private_mapping_to_its_file() {
    sandbox!();
    assert_works_as_memmove(|file| {
        [file.clone(), map(&alloc(file.size(), &disk("alias")).unwrap())]
    });
}

#[test]
fn between_two_mappings() {
    sandbox!();
    assert_works_as_memmove(|file| [map(file), map(file)]);
}

#[test]
fn a_load_whose_copies_overlap_does_them_in_order() {
    sandbox!();
    fs::write("file", "abcdefgh").unwrap();
    let (file, device) = (alloc(8, &disk("file")).unwrap(), cpu());
    let [one, other] = [(); 2].map(|()| buffer(&device, b"...."));
    let [low, high] = [0, 4].map(|start| file.view(start, 4).unwrap());
    // SAFETY: nothing else uses these buffers meanwhile.
    unsafe { tgrt::load(&[(one.clone(), high.clone()), (one.clone(), low)], |_, _| Ok(())) }
        .unwrap();
    assert_eq!(contents(&one), b"abcd");
    // SAFETY: nothing else uses these buffers meanwhile.
    unsafe { tgrt::load(&[(one.clone(), high), (other.clone(), one)], |_, _| Ok(())) }.unwrap();
    assert_eq!(contents(&other), b"efgh");
}
