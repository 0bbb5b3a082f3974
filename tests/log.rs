//! A Rust program's own logger receives the library's messages.

use std::sync::Mutex;

use log::{Level, LevelFilter, Log, Metadata, Record};

struct Recorder(Mutex<Vec<(Level, String, String)>>);

impl Log for Recorder {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &Record<'_>) {
        let entry = (record.level(), record.target().into(), record.args().to_string());
        self.0.lock().unwrap().push(entry);
    }

    fn flush(&self) {}
}

#[test]
fn a_logger_can_be_installed_after_tgrt_log_is_in_use() {
    static RECORDER: Recorder = Recorder(Mutex::new(Vec::new()));
    tgrt::configure("TGRT_LOG", Some("error".as_ref())).unwrap();
    tgrt::Device::open("CPU").unwrap();
    log::set_logger(&RECORDER).unwrap();
    log::set_max_level(LevelFilter::Info);
    tgrt::Device::open("CPU").unwrap();
    let records = RECORDER.0.lock().unwrap();
    let [(level, target, message)] = &records[..] else { panic!("{records:?}") };
    assert_eq!((*level, &**message), (Level::Info, "opened CPU"));
    assert!(target.starts_with("tgrt::"), "{target}");
}
