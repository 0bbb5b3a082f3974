//! Starts threads, and counts the processors that can run them.

use std::ptr::null_mut;
use std::thread::Builder;

use windows_sys::Win32::System::JobObjects::{
    JOB_OBJECT_CPU_RATE_CONTROL_ENABLE, JOB_OBJECT_CPU_RATE_CONTROL_HARD_CAP,
    JobObjectCpuRateControlInformation, QueryInformationJobObject,
};
use windows_sys::Win32::System::Threading::{
    ALL_PROCESSOR_GROUPS, GetActiveProcessorCount, GetCurrentProcess, GetProcessAffinityMask,
    GetProcessGroupAffinity,
};

/// Calls `spawn` with a builder for one of the library's threads.
pub fn with_builder<T>(name: &str, spawn: impl FnOnce(Builder) -> T) -> T {
    spawn(Builder::new().name(name.into()).stack_size(8 << 20))
}

/// How many threads can run at once, given the process's affinity and its job's CPU limit.
pub fn cores() -> usize {
    // SAFETY: the call takes no pointer.
    let all = unsafe { GetActiveProcessorCount(ALL_PROCESSOR_GROUPS) };
    let limit = cpu_rate().map_or(all, |rate| (all * rate).div_ceil(10_000));
    allowed_processors().unwrap_or(all).min(limit).max(1) as usize
}

/// A group has at most 64 processors. A process that spans several groups has no affinity mask.
fn allowed_processors() -> Option<u32> {
    let (mut groups, mut own, mut system) = ([0; 64], 0, 0);
    let mut count = groups.len() as u16;
    // SAFETY: `count` is the length of `groups`, and the masks are writable.
    unsafe {
        let process = GetCurrentProcess();
        if GetProcessGroupAffinity(process, &mut count, groups.as_mut_ptr()) != 0 && count > 1 {
            let groups = groups.iter().take(count.into());
            return Some(groups.map(|&group| GetActiveProcessorCount(group)).sum());
        }
        GetProcessAffinityMask(process, &mut own, &mut system);
    }
    (own != 0).then(|| own.count_ones())
}

/// The share of the machine's time that the process's job may use, in hundredths of a percent.
fn cpu_rate() -> Option<u32> {
    const CAPPED: u32 = JOB_OBJECT_CPU_RATE_CONTROL_ENABLE | JOB_OBJECT_CPU_RATE_CONTROL_HARD_CAP;
    let (class, mut control) = (JobObjectCpuRateControlInformation, [0_u32; 2]);
    let size = size_of_val(&control) as u32;
    // SAFETY: the structure is two words: flags and a rate. After a failure both are still zero.
    unsafe {
        QueryInformationJobObject(null_mut(), class, control.as_mut_ptr().cast(), size, null_mut())
    };
    let [flags, rate] = control;
    (flags & CAPPED == CAPPED).then_some(rate)
}
