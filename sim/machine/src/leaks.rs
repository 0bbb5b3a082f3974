//! Reports the objects that the process created and never destroyed.

use std::fmt::Arguments;

use crate::abi::Handle;
use crate::block::Kind;
use crate::state::{self, Machine, Table};
use crate::stream::Role;
use crate::{context, report};

pub extern "C" fn report_all() {
    if state::forked() {
        return;
    }
    let Some(machine) = state::lock_at_exit() else { return };
    for (&handle, context) in machine.contexts.iter().filter(|(_, context)| context.is_live()) {
        if handle != context::primary(context.device) {
            leak(format_args!("context {handle}"));
        }
        report_context(&machine, handle);
    }
    report_table(&machine.physical, |_| true);
    report_table(&machine.graphs, |_| true);
    report_table(&machine.executables, |_| true);
}

pub fn report_context(machine: &Machine, context: Handle) {
    // Nothing in a faulted context can be freed.
    if machine.contexts[&context].fault.is_some() {
        return;
    }
    for block in machine.address_space.blocks().filter(|block| block.context == context) {
        let kind = match block.kind {
            Kind::Device(_) => "device",
            Kind::Pinned => "pinned",
            Kind::Registered => "registered",
            Kind::Reserved => "reserved",
            Kind::Globals => continue,
        };
        leak(format_args!("{} bytes of {kind} memory at {:#x}", block.size, block.address));
    }
    report_table(&machine.streams, |stream| {
        stream.context == context && matches!(stream.role, Role::Blocking | Role::NonBlocking)
    });
    report_table(&machine.events, |event| event.context == context);
    report_table(&machine.modules, |module| module.context == context);
}

fn report_table<T>(table: &Table<T>, leaked: impl Fn(&T) -> bool) {
    for (handle, _) in table.live.iter().filter(|(_, object)| leaked(object)) {
        leak(format_args!("{} {handle}", table.kind));
    }
}

fn leak(what: Arguments) {
    report::line("leak", what);
}
