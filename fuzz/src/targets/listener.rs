//! A sequence of the DSP's FastRPC requests, sent to a listener that serves one folder and one
//! in-memory kernel.

use std::fs;
use std::os::unix::fs::symlink;

use tgrt::fuzzing;

use crate::format::{Context, DIVIDER, Format, Outcome, parts};

pub const FORMATS: &[Format] = &[Format::new("the DSP's requests", seeds, read)];

/// The contents of a file outside the served folder.
const SECRET: &[u8] = b"not the DSP's to read";
/// The handles of the listener's two objects.
const FILES: u32 = 1;
const MEMORY: u32 = 2;
/// The listener refuses to send a longer reply.
const MAX_REPLY: usize = 64 << 20;

fn words(values: &[u32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

/// Encodes a call, given its input buffers and the lengths of its output buffers. Returns the word
/// that FastRPC calls "scalars", and the bytes.
fn request(method: u32, inputs: &[&[u8]], outputs: &[u32]) -> (u32, Vec<u8>) {
    let mut bytes = Vec::new();
    for input in inputs {
        bytes.extend(words(&[input.len() as u32]));
        bytes.resize(bytes.len().next_multiple_of(8), 0);
        bytes.extend(*input);
    }
    bytes.extend(words(outputs));
    (method << 24 | (inputs.len() << 16 | outputs.len() << 8) as u32, bytes)
}

/// Each request is its object, its scalars and its bytes.
fn seeds(context: &Context) -> Vec<Vec<u8>> {
    fs::create_dir_all(context.path("dsp/sub")).unwrap();
    context.file("dsp/sub/a.so", &[5; 100]);
    context.file("private", SECRET);
    for (target, name) in [("../private", "dsp/out"), ("..", "dsp/up"), ("sub/a.so", "dsp/in")] {
        symlink(target, context.path(name)).unwrap();
    }
    let call = |object: u32, method, numbers: &[u32], texts: &[&[u8]], outputs: &[u32]| {
        let (scalars, bytes) = request(method, &[&[&words(numbers)[..]], texts].concat(), outputs);
        [words(&[object, scalars]), bytes].concat()
    };
    let read = |open| {
        let seek = call(FILES, 9, &[1, 2, 1], &[], &[]);
        let read = call(FILES, 4, &[1, 32], &[], &[8, 32]);
        let [tell, length] = [8, 10].map(|method| call(FILES, method, &[1], &[], &[8]));
        vec![open, read.clone(), seek, read, tell, length, call(FILES, 3, &[1], &[], &[])]
    };
    let rows = [
        read(call(FILES, 0, &[7, 2], &[b"./k.so\0", b"r\0"], &[4])),
        read(call(FILES, 19, &[2, 2, 3, 3], &[b"V\0", b";\0", b"in\0", b"rb\0"], &[4])),
        vec![
            call(0, 0, &[9], &[b"apps_std\0"], &[8, 0]),
            call(FILES, 22, &[4], &[b"out\0"], &[1]),
            call(FILES, 22, &[11], &[b"up/private\0"], &[1]),
            call(FILES, 31, &[31, 9], &[b"sub/a.so\0"], &[96]),
            call(0, 1, &[1], &[], &[4, 0]),
        ],
        vec![
            call(MEMORY, 0, &[0, 0, 0x1000, 0, 64], &[], &[8]),
            call(MEMORY, 2, &[0, 0, 0x1000, 0, 0, 0, 4096, 0], &[], &[16]),
            call(MEMORY, 1, &[64, 64], &[], &[]),
            call(MEMORY, 3, &[4096, 0, 4096, 0], &[], &[]),
        ],
    ];
    rows.map(|row| row.join(DIVIDER)).into()
}

fn read(context: &Context, input: &[u8]) -> Outcome {
    let (mut answer, mut refused) = (fuzzing::dsp_listener(context.path("dsp")), 0);
    for part in parts(input) {
        let (&[object, scalars, ..], _) = part.as_chunks() else { continue };
        let ([object, scalars], bytes) = ([object, scalars].map(u32::from_le_bytes), &part[8..]);
        // Skip absolute paths, which would be looked up outside the folder. A path starts at a
        // multiple of 8.
        if bytes.iter().step_by(8).any(|&byte| byte == b'/') {
            continue;
        }
        // Skip large but valid replies, which are slow to fill.
        let expected = expected_lengths(scalars, bytes);
        let size: usize = expected.iter().flatten().map(|&length| length as usize).sum();
        if (64 << 10..=MAX_REPLY).contains(&size) {
            continue;
        }
        match answer(object, scalars, bytes) {
            Some(reply) => check_reply(expected.unwrap(), &reply),
            None => refused += 1,
        }
    }
    if refused > 0 {
        return Err(format!("{refused} requests were refused").into());
    }
    Ok(())
}

/// The lengths of a message's first `count` buffers, and where they end.
fn buffers(message: &[u8], count: usize) -> Option<(Vec<u32>, usize)> {
    let mut at = 0;
    let next = |_| {
        let length = u32::from_le_bytes(*message.get(at..)?.first_chunk()?);
        at = if length == 0 { at + 4 } else { (at + 4).next_multiple_of(8) + length as usize };
        Some(length)
    };
    Some(((0..count).map(next).collect::<Option<_>>()?, at))
}

fn expected_lengths(scalars: u32, request: &[u8]) -> Option<Vec<u32>> {
    let [_, outputs, inputs, _] = scalars.to_le_bytes().map(usize::from);
    let (lengths, _) = request.get(buffers(request, inputs)?.1..)?.as_chunks();
    Some(lengths.get(..outputs)?.iter().copied().map(u32::from_le_bytes).collect())
}

fn check_reply(expected: Vec<u32>, reply: &[u8]) {
    assert_eq!(buffers(reply, expected.len()), Some((expected, reply.len())));
    let start = &reply[..reply.len().min(256)];
    assert!(!start.windows(8).any(|window| window == &SECRET[..8]), "it served a private file");
}
