"""Loading shows its progress on a terminal, and nowhere else."""

import contextlib
import os
import pty
import re
import subprocess

REQUEST = ["--prompt", "the", "--tokens", "3", "--ids"]
SUMMARY = r"[\d.]+ tokens/s [^\r\n]*"


def test_a_terminal_sees_progress_rise_to_100_and_then_erased(gpt2, tiny_model):
    screen, terminal = pty.openpty()
    command = [gpt2.path, tiny_model, *REQUEST]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal, text=True) as process:
        os.close(terminal)
        shown = b""
        # Reading fails once the program has ended and all that it wrote has been read.
        with contextlib.suppress(OSError):
            while chunk := os.read(screen, 4096):
                shown += chunk
        os.close(screen)
        assert process.stdout.read() == gpt2.output(tiny_model, *REQUEST)
    _, *lines, blank, summary, end = shown.decode().split("\r")
    percents = [int(re.fullmatch(r"loading .* +(\d+)%", line)[1]) for line in lines]
    assert percents == sorted(set(percents)) and percents[0] < percents[-1] == 100
    assert blank == " " * max(map(len, lines))
    assert re.fullmatch(SUMMARY, summary) and end == "\n"


def test_a_pipe_gets_only_the_summary(gpt2, tiny_model):
    assert re.fullmatch(SUMMARY + "\n", gpt2.run(tiny_model, *REQUEST).stderr.decode())
