"""Ctrl-C, exit, fork and import, each in a process of its own."""

import sys

import pytest

OTHER_LIBRARY = {"linux": "libm.so.6", "darwin": "libm.dylib", "win32": "kernel32"}[sys.platform]
WAITS = [
    "dev.sync()",
    "dev.sync(1000)",
    "dev.queue.sync()",
    "tgrt.Signal().wait(1)",
    "dev.queue.timestamp().since(start)",
    "x.read()",
    "x.write(b'a')",
    "x.memory()",
    "x.__dlpack__()",
    "tgrt.load([(x, dev.alloc(4))])",
]


@pytest.mark.unix
def test_ctrl_c_interrupts_every_wait_and_the_device_still_works(script):
    body = f"""
        signal.signal(signal.SIGINT, signal.default_int_handler)
        stop, x, start = bytearray(4), dev.zeros(1, "int32"), dev.queue.timestamp()
        kernel("spin")(dev.wrap(stop))
        for wait in {WAITS}:
            try:
                threading.Timer(0.03, os.kill, [os.getpid(), signal.SIGINT]).start()
                eval(wait)
            except KeyboardInterrupt:
                print(wait)
        stop[0] = 1
        kernel("store_int32")(x, 9)
        print(x.read()[0])
    """
    assert script(body).splitlines() == [*WAITS, "9"]


@pytest.mark.unix
def test_ctrl_c_stops_a_load(script):
    body = """
        signal.signal(signal.SIGINT, signal.default_int_handler)
        def interrupt(done, total):
            if not done:
                os.kill(os.getpid(), signal.SIGINT)
                time.sleep(0.1)
        try:
            tgrt.load([(dev.alloc(4), dev.alloc(4))], interrupt)
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert script(body) == "interrupted"


def test_exit_waits_for_a_callback_that_is_about_to_run(script):
    body = """
        kernel("slow_increment")(dev.zeros(1, "int32"), 50_000)
        dev.queue.callback(lambda error: print("called"))
    """
    assert script(body) == "called"


def test_callbacks_and_releases_during_and_after_exit_are_harmless(script):
    body = """
        import ctypes
        # The process lingers after the interpreter is gone, while the queue goes on.
        if os.name != "nt":
            libc = ctypes.CDLL(None)
            getattr(libc, "__cxa_atexit")(libc.usleep, ctypes.c_void_p(300_000), None)
        slow, other = kernel("slow_increment"), dev.create_queue()
        for _ in range(300):
            slow(dev.wrap(bytearray(1 << 18)), 4000)
            dev.queue.callback(lambda error: None)
            slow(dev.wrap(bytearray(1 << 18)), 4000, queue=other)
        print("done")
    """
    assert script(body, TGRT_THREADS="4") == "done"


def test_exit_does_not_wait_for_work_that_never_ends(script):
    body = """
        kernel("spin")(dev.wrap(bytearray(1 << 20)))
        dev.queue.callback(print)
        held = dev.zeros(1, "int32").view()
    """
    assert script(body) == ""


@pytest.mark.unix
def test_a_forked_child_drops_what_it_inherited_and_starts_afresh(script):
    body = """
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        gate, x = tgrt.Signal(), dev.wrap(bytearray(b"parent"))
        dev.queue.wait(gate, 1)
        dev.queue.callback(lambda error: print("parent's callback"))
        if os.fork() == 0:
            try:
                x.read()
            except tgrt.InvalidHandleError:
                del x, gate
                dev = tgrt.Device("CPU")
                dev.queue.callback(lambda error: print("child's callback"))
                dev.sync()
            sys.exit()
        assert os.wait()[1] == 0
        gate.set(1)
        print(x.read().decode())
    """
    assert script(body).splitlines() == ["child's callback", "parent's callback", "parent"]


def test_numpy_is_imported_only_when_asked_for(script):
    body = """
        x = dev.array([1.0], "float32")
        kernel("scale")(x, 3, 1)
        print(x.memory().cast("f")[0], "numpy" in sys.modules)
    """
    assert script(body) == "3.0 False"


@pytest.mark.parametrize("library", ["/absent/libtgrt.so", OTHER_LIBRARY])
def test_a_wrong_library_is_an_import_error_that_says_what_to_do(script, library):
    body = f"""
        import importlib
        os.environ["TGRT_LIB"] = {library!r}
        try:
            importlib.reload(tgrt._library)
        except ImportError as error:
            print(error)
    """
    message = script(body)
    assert message.startswith(f"cannot use {library}")
    assert "set TGRT_LIB" in message
