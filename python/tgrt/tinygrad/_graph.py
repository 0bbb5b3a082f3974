"""Replays a TinyJit capture as libtgrt graphs.

A capture on one device becomes one graph. A capture on several devices is split at each
cross-device copy, and each device gets a graph for each part.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from tinygrad.device import Buffer, Device, MultiBuffer
from tinygrad.engine.jit import MultiGraphRunner
from tinygrad.engine.realize import estimate_uop, get_call_arg_uops, get_runtime, run_linear
from tinygrad.renderer import Estimates
from tinygrad.uop.ops import Ops, UOp

import tgrt

from ._launch import GROUP, grid_of, launch_of
from ._memory import Memory
from ._program import timed
from ._symbolic import Translator

# The variable through which tinygrad gives each shard of a sharded call its index.
_SHARD = "_device_num"
# An input's position resolve the JIT function's inputs, and the index of one of its shards.
_Input = tuple[int, int]
_Step = Callable[[dict[_Input, Memory], dict[str, int]], None]


class _Argument(NamedTuple):
    """Either `memory` that the capture owns, or a byte range of an input to the replay."""

    device: str
    memory: Memory | None
    input: _Input = (0, 0)
    offset: int = 0
    nbytes: int = 0

    def resolve(self, inputs: Any) -> Memory:
        return self.memory or inputs[self.input].view(self.offset, self.nbytes)


class _Command(NamedTuple):
    """A kernel launch or a copy, for one shard."""

    ast: UOp
    shard: int
    arguments: list[_Argument]


def _input_alignment(device: Any) -> int:
    """Returns the alignment that a graph assumes of its inputs: at least the widest element's."""
    return max(int(device.alignment), 8)


def _shard(uop: UOp, index: int) -> Buffer:
    buffer = uop.buffer
    return buffer.bufs[index] if isinstance(buffer, MultiBuffer) else buffer


def _argument(uop: UOp, shard: int, inputs: Sequence[UOp]) -> _Argument:
    if uop.op is Ops.MSTACK:
        return _argument(uop.src[shard], 0, inputs)
    if uop.op is Ops.MSELECT:
        return _argument(uop.src[0], uop.arg, inputs)
    root, root_shard = uop, shard
    while root.op not in (Ops.PARAM, Ops.BUFFER):
        if root.op is Ops.MSTACK:
            root, root_shard = root.src[root_shard], 0
        else:
            root, root_shard = root.src[0], root.arg if root.op is Ops.MSELECT else root_shard
    if root.op is Ops.BUFFER:
        buffer = _shard(uop, shard).ensure_allocated()
        return _Argument(buffer.device, buffer._buf)
    given = inputs[root.arg.slot]
    whole, part = _shard(given, root_shard), _shard(uop.substitute({root: given}, walk=True), shard)
    key = (root.arg.slot, root_shard if isinstance(given.device, tuple) else 0)
    return _Argument(part.device, None, key, part.offset - whole.offset, part.nbytes)


def _commands(linear: UOp, inputs: Sequence[UOp]) -> Iterator[_Command]:
    for call in linear.src:
        ast, uops = call.src[0], get_call_arg_uops(call)
        if ast.op is Ops.PROGRAM:
            uops = [uops[position] for position in launch_of(ast).buffers]
        devices = uops[0].device
        for shard in range(len(devices) if isinstance(devices, tuple) else 1):
            yield _Command(ast, shard, [_argument(uop, shard, inputs) for uop in uops])


class _Recording:
    """A graph being recorded on one device. Its parameters are the inputs and variables it uses."""

    def __init__(self, name: str, sizes: dict[_Input, int]) -> None:
        self._name, self._device, self._sizes = name, Device[name], sizes
        self._recorder: tgrt.Recorder = self._device.tgrt.record()
        self._inputs: dict[_Input, Memory] = {}
        self._variables: dict[tuple[str, Any], tgrt.Scalar] = {}
        # For each graph parameter, the `_Input` or the variable's name that supplies it.
        self._sources: list[Any] = []
        self._translators: dict[int, Translator] = {}

    def add(self, command: _Command) -> None:
        memories = list(map(self._memory, command.arguments))
        if command.ast.op is Ops.COPY:
            return self._recorder.copy(memories[0].buffer, memories[1].buffer)
        launch, translate = launch_of(command.ast), self._translator(command.shard)
        scalars = [scalar if scalar is GROUP else translate(scalar) for scalar in launch.scalars]
        grid = grid_of(launch.groups, launch.local, translate)
        get_runtime(self._name, command.ast).launch(memories, scalars, grid, self._recorder)

    def end(self) -> _Step:
        graph, sources = self._recorder.end(), self._sources
        return lambda inputs, values: graph(
            *[values[key] if type(key) is str else inputs[key].buffer for key in sources]
        )

    def _memory(self, argument: _Argument) -> Memory:
        if argument.memory is None and argument.input not in self._inputs:
            buffer = self._recorder.buffer(self._sizes[argument.input])
            self._inputs[argument.input] = Memory(buffer, _input_alignment(self._device))
            self._sources.append(argument.input)
        return argument.resolve(self._inputs)

    def _translator(self, shard: int) -> Translator:
        def variable(uop: UOp) -> tgrt.Scalar | int:
            if uop.expr == _SHARD:
                return shard
            # A graph parameter has one width, so a variable gets a parameter for each dtype.
            if (key := (uop.expr, uop.dtype)) not in self._variables:
                self._variables[key] = self._recorder.scalar()
                self._sources.append(uop.expr)
            return self._variables[key]

        return self._translators.setdefault(shard, Translator(variable, self._recorder._expression))


def _copy_between_devices(to: _Argument, source: _Argument) -> _Step:
    queue = Device[to.device].tgrt.queue
    return lambda inputs, _: queue.copy(to.resolve(inputs).buffer, source.resolve(inputs).buffer)


def _record(commands: list[_Command], sizes: dict[_Input, int]) -> list[_Step]:
    steps: list[_Step] = []
    unfinished: dict[str, _Recording] = {}
    for command in commands:
        names = list(dict.fromkeys(argument.device for argument in command.arguments))
        if len(names) > 1:
            steps += [unfinished.pop(name).end() for name in names if name in unfinished]
            steps.append(_copy_between_devices(*command.arguments))
            continue
        if names[0] not in unfinished:
            unfinished[names[0]] = _Recording(names[0], sizes)
        unfinished[names[0]].add(command)
    return steps + [recording.end() for recording in unfinished.values()]


class TgrtGraph(MultiGraphRunner):
    """tinygrad's graph runner for TGRT devices."""

    def __init__(self, linear: UOp, input_uops: Sequence[UOp] = ()) -> None:
        # The base class's constructor is skipped: its tables miss views of inputs, and would keep
        # the first call's inputs alive.
        self.linear = linear.src[0]
        self.estimates = sum(map(estimate_uop, self.linear.src), Estimates()).simplify()
        commands = list(_commands(self.linear, input_uops))
        arguments = [argument for command in commands for argument in command.arguments]
        self._devices = [Device[name] for name in dict.fromkeys(a.device for a in arguments)]
        self._alignment = max(map(_input_alignment, self._devices))
        self._uses_borrowed_memory = any(
            argument.memory.borrowed for argument in arguments if argument.memory
        )
        # The number of bytes of each input that the commands use.
        self._sizes: dict[_Input, int] = {}
        for _, memory, key, offset, nbytes in arguments:
            if memory is None:
                self._sizes[key] = max(self._sizes.get(key, 0), offset + nbytes)
        self._steps = _record(commands, self._sizes)

    def __call__(
        self, input_uops: Sequence[UOp], var_vals: dict[str, int], wait: bool = False
    ) -> float | None:
        if wait:
            return timed(self._devices[0], lambda: self._replay(input_uops, var_vals, True))
        self._replay(input_uops, var_vals, False)
        return None

    def _replay(self, input_uops: Sequence[UOp], values: dict[str, int], wait: bool) -> None:
        inputs, must_finish = {}, self._uses_borrowed_memory or (wait and len(self._devices) > 1)
        for key, size in self._sizes.items():
            memory = inputs[key] = _shard(input_uops[key[0]], key[1]).ensure_allocated()._buf
            if memory.alignment < self._alignment or memory.buffer.nbytes < size:
                # The graph cannot take this input, so launch the kernels one at a time.
                run_linear(self.linear, values, input_uops, update_stats=False, jit=True)
                return
            must_finish |= memory.borrowed
        for step in self._steps:
            step(inputs, values)
        if must_finish:
            for device in self._devices:
                device.synchronize()
