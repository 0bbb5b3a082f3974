//! `tgrt bench`: measures launches and copies on a device. The results of the measured work are
//! verified before any figure is printed.

use std::ffi::OsString;
use std::io::Write;
use std::time::{Duration, Instant};

use tgrt::{Arg, Buffer, Device, DeviceInfo, Grid, Language};

use crate::{Result, devices, units};

/// A kernel that counts its launches, in each language. CUDA gets PTX, which needs only the driver.
const KERNELS: [(Language, &str); 5] = [
    (Language::C, include_str!("kernels/count.c")),
    (Language::LlvmIr, include_str!("kernels/count.ll")),
    (Language::Ptx, include_str!("kernels/count.ptx")),
    (Language::Hip, include_str!("kernels/count.hip")),
    (Language::OpenCl, include_str!("kernels/count.cl")),
];

/// A figure is the median of `SAMPLES` samples, each lasting at least `SAMPLE_TIME`.
const SAMPLES: usize = 9;
const SAMPLE_TIME: Duration = Duration::from_millis(10);

#[derive(clap::Args)]
pub struct Options {
    /// The device, such as CPU, CUDA:1 or AUTO [default: TGRT_DEVICE, else CPU]
    #[arg(long)]
    device: Option<OsString>,
    /// The size of each copy, in MiB [default: 256, or 4 on a simulator, if the device has room]
    #[arg(long, value_name = "MIB", value_parser = clap::value_parser!(u32).range(1..))]
    size: Option<u32>,
}

/// What was measured, and its value.
type Figures = Vec<(&'static str, String)>;

pub fn run(options: Options, out: &mut impl Write) -> Result {
    let (info, figures) = devices::with(options.device.as_deref(), |device| {
        let info = device.info()?;
        let mut figures = launches(device, &info)?;
        figures.extend(copies(device, copy_size(&info, options.size)?)?);
        Ok((info, figures))
    })?;
    writeln!(out, "{}", devices::summary(&info))?;
    let label = if info.simulated { " (simulated)" } else { "" };
    Ok(figures.iter().try_for_each(|(what, value)| writeln!(out, "{what:<20}{value}{label}"))?)
}

fn copy_size(info: &DeviceInfo, mebibytes: Option<u32>) -> Result<usize> {
    // There are two buffers on the device, and two on the host, which may be the same memory.
    let room = info.max_buffer_size.min(info.memory_size / 4);
    let size = match mebibytes.map(|size| u64::from(size) << 20) {
        Some(size) if size > room => {
            let room = room >> 20;
            return Err(format!("--size can be {room} at most on {}", info.name.display()).into());
        }
        Some(size) => size,
        None => (room / 2).min(if info.simulated { 4 << 20 } else { 256 << 20 }),
    };
    Ok(size.try_into()?)
}

fn launches(device: &Device, info: &DeviceInfo) -> Result<Figures> {
    let in_language = |language| KERNELS.iter().find(|kernel| kernel.0 == language);
    let &(language, source) = (info.languages.iter().copied().find_map(in_language))
        .ok_or_else(|| format!("{} runs no kernels; see `tgrt devices`", info.name.display()))?;
    let mut options = tgrt::CompileOptions::default();
    options.language = language;
    let kernel = device.compile(source, "count", &options)?;
    let counter = zeros(device, 4)?;
    let (queue, grid, args) = (device.queue(), Grid::new([1]), [Arg::from(&counter)]);

    let mut launched = 0u32;
    let mut launch_and_sync = |count| {
        launched = launched.wrapping_add(count);
        // SAFETY: the kernel stays within its buffers, and nothing races with it.
        (0..count).try_for_each(|_| unsafe { queue.launch(&kernel, &grid, &args) })?;
        queue.sync(None)
    };
    let latency = seconds_each(|count| (0..count).try_for_each(|_| launch_and_sync(1)))?;
    let streamed = seconds_each(&mut launch_and_sync)?;

    let mut counted = [0; 4];
    counter.read(0, &mut counted)?;
    let counted = u32::from_le_bytes(counted);
    if counted != launched {
        return Err(format!("the kernel counted {counted} of {launched} launches").into());
    }
    Ok(vec![
        ("launch and sync", units::time(latency)),
        (
            "launch in a stream",
            format!("{}, {:.0} a second", units::time(streamed), 1.0 / streamed),
        ),
    ])
}

/// Bytes go to the device, across it and back, so one comparison checks all three copies.
fn copies(device: &Device, size: usize) -> Result<Figures> {
    let (first, second, queue) = (zeros(device, size)?, zeros(device, size)?, device.queue());
    // The pattern's period is prime, so a block that is copied to the wrong offset is detected.
    let sent: Vec<u8> = (1..=251).cycle().take(size).collect();
    let mut received = vec![0; size];

    let to = seconds_each(|count| (0..count).try_for_each(|_| first.write(0, &sent)))?;
    let across = seconds_each(|count| {
        // SAFETY: no other queue uses these bytes meanwhile.
        (0..count).try_for_each(|_| unsafe { queue.copy(&second, &first) })?;
        queue.sync(None)
    })?;
    let back = seconds_each(|count| (0..count).try_for_each(|_| second.read(0, &mut received)))?;

    if received != sent {
        return Err("the bytes that came back from the device are not those that were sent".into());
    }
    let rate = |seconds: f64| {
        format!(
            "{}, {} at a time",
            units::bandwidth(size as f64 / seconds),
            units::size(size as u64)
        )
    };
    Ok(vec![
        ("host to device", rate(to)),
        ("device to device", rate(across)),
        ("device to host", rate(back)),
    ])
}

fn zeros(device: &Device, size: usize) -> tgrt::Result<Buffer> {
    let mut options = tgrt::AllocOptions::default();
    options.zero = true;
    device.alloc(size, options)
}

/// Measures the seconds that one operation takes. `repeat(n)` does `n` operations and waits.
fn seconds_each(mut repeat: impl FnMut(u32) -> tgrt::Result<()>) -> tgrt::Result<f64> {
    let mut time = |count| {
        let start = Instant::now();
        repeat(count).map(|()| start.elapsed())
    };
    // Warm up: the first run includes page faults and the driver's lazy initialisation.
    time(1)?;
    let mut count = 1;
    while count < 1 << 24 && time(count)? < SAMPLE_TIME {
        count *= 2;
    }
    let mut samples = (0..SAMPLES).map(|_| time(count)).collect::<tgrt::Result<Vec<_>>>()?;
    samples.sort();
    Ok(samples[SAMPLES / 2].as_secs_f64() / f64::from(count))
}
