"""Queues, signals, timestamps, callbacks and graphs."""

import pytest

import tgrt


def test_a_signal_orders_two_queues(dev, kernel):
    store, out, ready = kernel("store_int32"), dev.zeros(1, "int32"), tgrt.Signal()
    early, late = dev.create_queue(), dev.create_queue()
    late.wait(ready, 1)
    store(out, 2, queue=late)
    for waiting in late.sync, dev.sync, lambda timeout: ready.wait(1, timeout):
        with pytest.raises(TimeoutError):
            waiting(0.01)
    store(out, 1, queue=early)
    early.signal(ready, 1)
    late.sync()
    assert (out.numpy()[0], ready.value) == (2, 1)
    with pytest.raises(ValueError, match="timeout"):
        dev.sync(-1)


def test_a_queue_takes_a_thread_limit_that_fits_32_bits(dev, kernel):
    queue, out = dev.create_queue(), dev.zeros(1, "int32")
    for threads in 1, 2**32 - 1, 0:
        queue.set_threads(threads)
        kernel("store_int32")(out, threads % 7, queue=queue)
        queue.sync()
        assert out.numpy()[0] == threads % 7
    for threads in -1, 2**32:
        with pytest.raises(OverflowError, match="threads"):
            queue.set_threads(threads)


def test_timestamps_give_seconds(dev, kernel):
    slow, start = kernel("slow_increment"), dev.queue.timestamp()
    slow(dev.zeros(1, "int32"), 20_000)
    end = dev.queue.timestamp()
    assert 0.02 <= end.since(start) == -start.since(end) < 1000
    with pytest.raises(tgrt.UnsupportedError):
        end.instructions_since(start)


def test_a_callback_that_raises_fails_its_queue_until_a_reset(dev):
    seen, gate = [], tgrt.Signal()
    dev.queue.wait(gate, 1)
    dev.queue.callback(seen.append)
    dev.queue.callback(lambda error: 1 / 0)
    dev.queue.callback(seen.append)
    gate.set(1)
    for sync in dev.queue.sync, dev.sync:
        with pytest.raises(tgrt.CancelledError) as failure:
            sync()
        assert isinstance(failure.value.__cause__, ZeroDivisionError)
    assert seen[0] is None
    assert isinstance(seen[1], tgrt.CancelledError)
    dev.queue.reset()
    dev.queue.callback(seen.append)
    dev.sync()
    assert seen[2:] == [None]


def test_a_callback_cannot_block(dev):
    dev.queue.callback(lambda error: dev.sync())
    with pytest.raises(tgrt.CancelledError) as failure:
        dev.sync()
    assert "deadlock" in str(failure.value.__cause__)


def test_a_graph_replays_with_buffers_scalars_and_a_computed_grid(dev, kernel):
    recorder = dev.record()
    x, factor, out = recorder.buffer(8), recorder.scalar(), recorder.buffer(16)
    last = recorder.scalar().within(0, 3)
    recorder.scalar()
    kernel("scale")(x, factor, 2, queue=recorder)
    recorder.fill(out, b"\0")
    kernel("number_groups")(out, tgrt.GroupId(), 0, 0, grid=last + 1, queue=recorder)
    graph = recorder.end()
    data, numbers = dev.array([1, 2], "float32"), dev.empty(4, "int32")
    graph(data, 2, numbers, 3, 0)
    graph(data, 1.5, numbers, 1, 0, queue=dev.queue)
    assert (data.numpy().tolist(), numbers.numpy().tolist()) == ([3, 6], [1, 2, 0, 0])
    with pytest.raises(tgrt.InvalidArgumentError, match="outside the range"):
        graph(data, 1, numbers, 4, 0)
    with pytest.raises(TypeError, match="float32, not int32"):
        graph(numbers, 1, numbers, 0, 0)


@pytest.mark.parametrize(
    "formula",
    ["a // b", "a % b", "9 // b + 9 % b", "(5 - a) * b - 1", "-a << 2", "a >> 1", "1 << b * b"],
)
def test_graph_arithmetic_matches_python(dev, kernel, formula):
    recorder, out = dev.record(), dev.zeros(1, "int64")
    scalars = {"a": recorder.scalar(), "b": recorder.scalar()}
    kernel("store_int64")(out, eval(formula, scalars), queue=recorder)
    graph = recorder.end()
    for a, b in (7, 2), (-7, 2), (7, -2), (-7, -2), (6, -3):
        graph(a, b)
        assert out.numpy()[0] == eval(formula)


def test_a_scalar_gets_its_type_from_the_kernel_parameter(dev, kernel):
    recorder = dev.record()
    outs = {dtype: dev.zeros(1, dtype) for dtype in ("int16", "int32", "uint32", "float16")}
    shared, wide, half = (recorder.scalar() for _ in range(3))
    for (dtype, out), scalar in zip(outs.items(), [shared, shared, wide, half], strict=True):
        kernel(f"store_{dtype}")(out, scalar, queue=recorder)
    with pytest.raises(ValueError, match="another recorder"):
        shared + dev.record().scalar()
    graph = recorder.end()
    graph(-5, 2**32 - 1, 0.5)
    assert [out.numpy()[0] for out in outs.values()] == [-5, -5, 2**32 - 1, 0.5]
    with pytest.raises(tgrt.InvalidArgumentError, match="outside the range"):
        graph(2**15, 0, 0)
