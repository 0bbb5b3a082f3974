"""Ctrl-C ends a compile, and kills the compiler."""

import pytest

pytestmark = pytest.mark.unix

COMPILES = [
    "dev.compile(source, 'k')",
    "tgrt.compile_binaries([source] * 3)",
    "tgrt.Bundle(bundle, dev)",
]


@pytest.mark.parametrize("call", COMPILES)
def test_ctrl_c_ends_a_compile(script, tmp_path, call):
    body = f"""
        import select
        signal.signal(signal.SIGINT, signal.default_int_handler)
        header, bundle = {str(tmp_path / "endless.h")!r}, {str(tmp_path / "model.tgrt")!r}
        source = f'#include "{{header}}"'
        manifest = {{"modules": [{{"source": 0}}], "tensors": [], "functions": []}}
        tgrt.Bundle.write(bundle, manifest, [dev.wrap(source.encode())])
        os.mkfifo(header)
        pipe = select.poll()
        def interrupt():
            # This waits until the compiler has opened the other end.
            pipe.register(os.open(header, os.O_WRONLY), 0)
            os.kill(os.getpid(), signal.SIGINT)
        threading.Thread(target=interrupt).start()
        try:
            {call}
        except KeyboardInterrupt:
            # The pipe reports an error once nothing reads it.
            print(pipe.poll()[0][1] == select.POLLERR)
        print(tgrt.compile_binaries(["void after(void) {{}}"])[0].entries)
    """
    assert script(body).splitlines() == ["True", "['after']"]


def test_a_handler_that_returns_lets_the_compile_go_on(script, tmp_path):
    body = f"""
        header = {str(tmp_path / "late.h")!r}
        os.mkfifo(header)
        handled = threading.Event()
        signal.signal(signal.SIGINT, lambda *_: handled.set())
        def interrupt():
            with open(header, "w") as late:
                os.kill(os.getpid(), signal.SIGINT)
                handled.wait()
                late.write("void late(void) {{}}")
        threading.Thread(target=interrupt).start()
        print(tgrt.compile_binaries([f'#include "{{header}}"'])[0].entries)
    """
    assert script(body) == "['late']"
