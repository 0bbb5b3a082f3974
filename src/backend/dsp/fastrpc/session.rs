//! A session: one process on the DSP, from loading its shell image until it exits or the DSP
//! resets.

use std::cell::RefCell;
use std::ffi::CStr;
use std::io::{self, Read};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::files::{Files, Folders, InMemoryFiles};
use super::listener;
use super::message::words;
use crate::backend::dsp::hexagon;
use crate::error::{Error, Result, bail, error};
use crate::log::log;
use crate::os;
use crate::os::fastrpc::{DRIVER_PATH, Driver, Failure, Ion, IonBuffer};
use crate::threads::sync::{Deadline, assert_may_block, locked};

/// The shell: Qualcomm's program that runs as the DSP's process, and loads libraries into it.
const SHELL: &str = "fastrpc_shell_3";
/// Far more than the 2 MiB that the driver accepts.
const MAX_SHELL_SIZE: u64 = 16 << 20;

/// `(object, method)` pairs that every process on the DSP implements.
const OPEN: (u32, u32) = (0, 0);
const CLOSE: (u32, u32) = (0, 1);
const EXIT: (u32, u32) = (4, 2);
const END_THREAD: (u32, u32) = (4, 3);
/// The size of the buffer for the DSP loader's error message.
const MESSAGE_SIZE: usize = 255;

/// How long the DSP may take to boot after a reset, or to return from pending calls after an exit.
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(5);

/// The part of a session that the listener thread also holds.
struct Connection {
    driver: Driver,
    is_alive: AtomicBool,
    has_exited: AtomicBool,
    _shell: IonBuffer,
}

impl Connection {
    /// Ends the DSP's process, which fails every pending call, including the listener's.
    fn exit(&self) {
        if self.is_alive.swap(false, Ordering::AcqRel) {
            // This fails if the process has gone already.
            let _ = self.driver.invoke(EXIT, &[], &mut [], &[]);
            self.has_exited.store(true, Ordering::Release);
        }
    }

    fn listen(&self, files: Files) {
        let keep_running = || !self.has_exited.load(Ordering::Acquire);
        let result = listener::run(&self.driver, files, keep_running);
        if let (Err(failure), true) = (result, self.is_alive.load(Ordering::Acquire)) {
            log!(Warn, "lost the DSP ({failure}); the next call will reconnect");
        }
        // Without the listener, a call that makes a request of the host would never return.
        self.exit();
    }
}

/// The DSP starts a thread for each host thread that calls it. This ends that DSP thread when the
/// host thread exits.
#[derive(Default)]
struct ThreadExitGuard {
    session: Weak<Session>,
    generation: u32,
}

thread_local! {
    static THREAD_EXIT_GUARD: RefCell<ThreadExitGuard> = RefCell::default();
}

impl Drop for ThreadExitGuard {
    fn drop(&mut self) {
        if self.generation == os::fork::generation()
            && let Some(connection) = self.session.upgrade().and_then(|it| it.connection())
        {
            // If this fails, the DSP thread ends with the session.
            let _ = connection.driver.invoke(END_THREAD, &[], &mut [], &[]);
        }
    }
}

pub struct Session {
    running: Mutex<Option<(Arc<Connection>, JoinHandle<()>)>>,
    in_memory: InMemoryFiles,
}

impl Session {
    pub fn start(ion: &Ion) -> Result<Arc<Self>> {
        let folders = Folders::configured();
        let shell = load_shell(ion, &folders)?;
        let connection = Arc::new(Connection {
            driver: connect(&shell)?,
            is_alive: true.into(),
            has_exited: false.into(),
            _shell: shell,
        });
        let in_memory = InMemoryFiles::default();
        let (shared, files) = (connection.clone(), Files::new(folders, in_memory.clone()));
        let listener = os::thread::with_builder("tgrt-fastrpc", |builder| {
            builder.spawn(move || shared.listen(files))
        })
        .map_err(|cause| Error::os("cannot start the DSP's listener", cause))?;
        let session =
            Arc::new(Self { running: Mutex::new(Some((connection, listener))), in_memory });
        session.register_thread();
        Ok(session)
    }

    /// Arranges for the DSP thread that serves this host thread to end when this thread exits.
    fn register_thread(self: &Arc<Self>) {
        let _ = THREAD_EXIT_GUARD.try_with(|guard| {
            let mut guard = guard.borrow_mut();
            (guard.session, guard.generation) = (Arc::downgrade(self), os::fork::generation());
        });
    }

    fn connection(&self) -> Option<Arc<Connection>> {
        let running = locked(&self.running);
        let (connection, _) = running.as_ref()?;
        connection.is_alive.load(Ordering::Acquire).then(|| connection.clone())
    }

    pub fn is_alive(&self) -> bool {
        self.connection().is_some()
    }

    pub fn invoke(
        self: &Arc<Self>,
        method: (u32, u32),
        inputs: &[&[u8]],
        outputs: &mut [&mut [u8]],
        shared: &[i32],
    ) -> Result<(), Failure> {
        assert_may_block();
        let connection = self.connection().ok_or(Failure::RESET)?;
        self.register_thread();
        connection.driver.invoke(method, inputs, outputs, shared)
    }

    /// Asks the DSP to load a shared object. The inner result is its handle, or the loader's error
    /// message.
    pub fn open(self: &Arc<Self>, image: &Arc<[u8]>) -> Result<Result<u32, String>, Failure> {
        // The DSP's loader treats two objects with the same name as one, so each gets a new name.
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let name = format!("tgrt{}.so", COUNT.fetch_add(1, Ordering::Relaxed));
        let uri = format!("file:///{name}?{}&_modver=1.0&_dom=cdsp\0", hexagon::DISPATCHER);
        let sizes = words(&[uri.len() as u32, MESSAGE_SIZE as u32]);
        let (mut numbers, mut message) = ([[0; 4]; 2], [0; MESSAGE_SIZE]);
        locked(&self.in_memory).insert(name.clone().into(), image.clone());
        let outputs = &mut [numbers.as_flattened_mut(), &mut message];
        let result = self.invoke(OPEN, &[&sizes, uri.as_bytes()], outputs, &[]);
        locked(&self.in_memory).remove(std::ffi::OsStr::new(&name));
        result.map(|()| match numbers.map(u32::from_le_bytes) {
            [handle, 0] => Ok(handle),
            [_, status] => {
                let text = message.split(|&byte| byte == 0).next().unwrap_or_default();
                Err(format!("{:?} (status {status:#x})", String::from_utf8_lossy(text)))
            }
        })
    }

    pub fn close(self: &Arc<Self>, handle: u32) {
        let numbers = words(&[handle, MESSAGE_SIZE as u32]);
        // If this fails, the library is closed when the session ends.
        let _ = self.invoke(CLOSE, &[&numbers], &mut [&mut [0; 4], &mut [0; MESSAGE_SIZE]], &[]);
    }

    /// Ends the process on the DSP, and with it any kernel that is running.
    pub fn interrupt(&self) {
        if let Some(connection) = self.connection() {
            connection.exit();
        }
    }

    /// Ends the process, the listener and the connection, after which another session may start.
    pub fn end(&self) {
        let Some((connection, listener)) = locked(&self.running).take() else { return };
        connection.exit();
        // Only the DSP can end a pending call, so this wait needs a timeout.
        let deadline = Deadline::after(Some(RESPONSE_TIMEOUT));
        while Arc::strong_count(&connection) > 1 {
            if deadline.has_passed() {
                log!(Warn, "the DSP does not answer; its listener thread is left running");
                return;
            }
            thread::sleep(Duration::from_micros(200));
        }
        let _ = listener.join();
    }
}

fn load_shell(ion: &Ion, folders: &Folders) -> Result<IonBuffer> {
    let Some(path) = folders.0.iter().map(|folder| folder.join(SHELL)).find(|path| path.is_file())
    else {
        bail!(
            Unavailable,
            "the DSP's shell image, {SHELL}, is in none of {:?}; set TGRT_DSP_PATH to its folder",
            folders.0
        );
    };
    let mut image = Vec::new();
    os::file::open_for_reading(&path)
        .and_then(|file| file.take(MAX_SHELL_SIZE).read_to_end(&mut image))
        .map_err(|cause| error!(Unavailable, "cannot read the DSP's shell, {path:?}: {cause}"))?;
    if image.is_empty() || image.len() as u64 == MAX_SHELL_SIZE {
        bail!(Unavailable, "{path:?} is empty or too large to be the DSP's shell image");
    }
    let shell = ion.allocate(image.len()).map_err(|cause| {
        error!(
            Unavailable,
            "ION gave no memory: {cause}; its interface before Linux 4.12 is needed"
        )
    })?;
    // SAFETY: the buffer is new, and at least as long as the image.
    unsafe { shell.start().as_ptr().copy_from_nonoverlapping(image.as_ptr(), image.len()) };
    Ok(shell)
}

fn connect(shell: &IonBuffer) -> Result<Driver> {
    let deadline = Deadline::after(Some(RESPONSE_TIMEOUT));
    loop {
        let driver = Driver::open().map_err(|cause| cannot_open(DRIVER_PATH, &cause))?;
        let created = driver.create_process(shell);
        match created.and_then(|()| driver.invoke(listener::START, &[], &mut [], &[])) {
            Ok(()) => return Ok(driver),
            // The DSP is still booting.
            Err(Failure::System(cause))
                if cause.kind() == io::ErrorKind::NotConnected && !deadline.has_passed() => {}
            Err(failure) => bail!(
                Unavailable,
                "the DSP did not start {SHELL}: {failure}; the image must be this firmware's own"
            ),
        }
        thread::sleep(Duration::from_millis(100));
    }
}

pub fn cannot_open(path: &CStr, cause: &io::Error) -> Error {
    let advice = match cause.kind() {
        io::ErrorKind::PermissionDenied => "this user needs permission to read it",
        _ => "it needs a Snapdragon with Qualcomm's FastRPC and ION drivers",
    };
    error!(Unavailable, "{}: {cause}; {advice}", path.to_string_lossy())
}
