"""Forwarding the library's messages to the `logging` module."""

import logging

import pytest

import tgrt


def test_messages_are_forwarded_from_the_chosen_level(caplog):
    caplog.set_level(logging.DEBUG, "tgrt")
    for level in [logging.WARNING, logging.INFO, None]:
        tgrt.forward_logs(level)
        with pytest.raises(tgrt.InvalidArgumentError):
            tgrt.Device("CPU").alloc(4).write(b"too long")
    assert caplog.record_tuples == [("tgrt", logging.INFO, "opened CPU")]


@pytest.mark.unix
def test_a_forked_child_keeps_forwarding(script):
    body = """
        import logging, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        logging.basicConfig(stream=sys.stdout, level=logging.INFO)
        tgrt.forward_logs(logging.INFO)
        if os.fork() == 0:
            tgrt.Device("CPU")
            os._exit(0)
        os.wait()
    """
    assert script(body) == "INFO:tgrt:opened CPU"
