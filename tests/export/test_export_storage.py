"""Which buffers become weights, state or arena, and that an export leaves the model unchanged."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from tinygrad import Context, Tensor, Variable, dtypes, nn
from tinygrad.nn.state import get_state_dict, safe_load, safe_save

from tgrt.tinygrad import ExportError, Function


def commands(manifest):
    return len(manifest()["functions"][0]["commands"])


def test_lazy_weights_are_computed_at_export(exported, random, tmp_path, manifest, sizes):
    a, b = random(8, 8).astype(np.float16), random(8, 8)
    safe_save({"a": Tensor(a), "b": Tensor(b)}, str(tmp_path / "w.safetensors"))
    disk = safe_load(tmp_path / "w.safetensors")
    cast, made = disk["a"].to("CPU").cast(dtypes.float).T, Tensor.randn(8, 8)

    def fn(x):
        inside = (disk["b"].to("CPU").T * Tensor([2.0])).contiguous()
        return x * cast + made + inside

    model, x = exported(fn, x=Tensor.empty(8, 8)), random(8, 8)
    assert (commands(manifest), sizes("weight"), sizes("state")) == (1, [256] * 3, [])
    assert_allclose(model(x=x)["output"], x * a.T + made.numpy() + 2 * b.T, atol=1e-5)


def test_a_view_of_a_file_is_a_weight(exported, random, tmp_path):
    a, x = random(4, 4), random(4)
    safe_save({"a": Tensor(a)}, str(tmp_path / "w.safetensors"))
    disk = safe_load(tmp_path / "w.safetensors")["a"]
    transposed, row = disk.T.to("CPU"), disk[1].to("CPU")
    model = exported(lambda x: x @ transposed + row, x=Tensor.empty(4))
    assert_allclose(model(x=x)["output"], x @ a.T + a[1], atol=1e-5)


def test_a_view_of_state_made_earlier_stays_a_view(exported, random):
    state = Tensor.ones(3, 4).contiguous().realize()
    row = state[1].contiguous()

    def fn(x):
        state.assign(state + x).realize()
        return row

    model, (a, b) = exported(fn, x=Tensor.empty(4)), random(2, 4)
    assert_array_equal([model(x=x)["output"] for x in (a, b)], [1 + a, 1 + a + b])


def test_tied_weights_are_stored_once_under_their_first_name(exported, random, sizes):
    table = Tensor(random(16, 4))
    names = {"head": table.T, "table": table, "again": table, "unused": Tensor(random(9))}
    model = exported(lambda x: x @ table @ names["head"], names=names, x=Tensor.empty(16))
    assert sizes("weight") == [256]
    assert_array_equal(model.buffer("table").numpy(), table.numpy(), strict=True)


@pytest.mark.parametrize(
    "use",
    [
        lambda table, x: table[501:503].flatten() + x,
        lambda table, x: table[501:503].contiguous().realize().flatten() + x,
        lambda table, x: table[501].pad((3, 13)) + x + table[502].flip(0).repeat(2),
        lambda table, x: table[500:504][(x[:2] > 0).int() * 3].flatten(),
    ],
)
def test_only_the_span_of_a_weight_that_is_read_is_stored(exported, random, sizes, use):
    table, x = Tensor(random(1000, 16)).realize(), random(32)
    model = exported(lambda x: use(table, x), x=Tensor.empty(32))
    assert sum(sizes("weight")) <= 512
    assert_array_equal(model(x=x)["output"], use(table, Tensor(x)).numpy())


def test_state_starts_as_it_was_before_the_export(exported, random):
    total = Tensor([1.0, 2.0]).realize()
    total += 10
    count = Tensor.zeros(1).contiguous()

    def fn(x):
        count.assign(count + 1)
        return total.assign(total + x)

    model = exported(fn, names={"count": count}, x=Tensor.empty(2))
    assert (total.tolist(), count.tolist()) == ([11, 12], [0])
    for x in random(3, 2):
        assert_array_equal(model(x=x)["output"], fn(Tensor(x)).numpy())
    assert model.buffer("count").numpy().tolist() == [3]
    model.reset()
    assert model(x=[0, 0])["output"].tolist() == [11, 12]


def test_zeros_take_no_space(exported, path, sizes):
    state = Tensor.zeros(1 << 18).contiguous()

    def fn(x):
        state.assign(state + Tensor.ones(1 << 18).contiguous().realize() * x)

    model = exported(fn, names={"state": state}, x=Tensor.empty(1))
    assert model(x=[2]) == {}
    assert set(model.buffer("state").numpy()) == {2}
    assert (sizes("state"), path.stat().st_size < 1 << 16) == ([1 << 20], True)


def test_a_constant_that_changes_between_its_uses_is_not_folded(exported, random):
    def fn(x):
        scale = Tensor([1.0, 2.0]).realize()
        y = (x * scale).realize()
        return y + scale.assign(scale + 5).realize()

    model = exported(fn, x=Tensor.empty(2))
    for x in random(2, 2):
        assert_array_equal(model(x=x)["output"], fn(Tensor(x)).numpy())


class Decoder:
    """Creates its cache on the first call, as tinygrad's own models do."""

    def __init__(self):
        self.linear = nn.Linear(4, 4)

    def __call__(self, x, start):
        if not hasattr(self, "cache"):
            self.cache = Tensor.full((16, 4), 0.5).contiguous().realize()
            self.cache[15].assign(self.linear.bias).realize()
        end = start + x.shape[0]
        self.cache[start:end].assign(self.linear(x)).realize()
        return self.cache[:end].softmax().sum(0) + self.cache[15] + self.cache[14]


@pytest.mark.parametrize("device", ["CPU", "LLVM", "CL", "CUDA", "DSP:SIM"])
def test_functions_share_weights_state_and_the_arena(exported, random, sizes, device):
    decoder, n, start = Decoder(), Variable("n", 1, 8).bind(3), Variable("start", 1, 13).bind(3)
    functions = {
        "prefill": Function(lambda x, n: decoder(x[:n], 0), x=Tensor.empty(8, 4), n=n),
        "decode": Function(decoder, x=Tensor.empty(1, 4), start=start),
    }
    model, x = exported(functions, device, get_state_dict(decoder)), random(8, 4)
    assert (sizes("weight"), sizes("state"), len(sizes("arena"))) == ([16, 64], [256], 1)
    got, expected = model("prefill", x=x, n=5), decoder(Tensor(x[:5]), 0)
    assert_allclose(got["output"], expected.numpy(), atol=1e-5)
    for start, x in zip((5, 6), random(2, 1, 4), strict=True):
        got, expected = model("decode", x=x, start=start), decoder(Tensor(x), start)
        assert_allclose(got["output"], expected.numpy(), atol=1e-5)


def test_a_failed_export_leaves_the_model_working(exported, random):
    decoder, x = Decoder(), Tensor(random(1, 4))
    with pytest.raises(ExportError, match="item"):
        exported(lambda x: decoder(x, 0).sum().item(), x=x)
    assert decoder.cache[:15].numpy().tolist() == [[0.5] * 4] * 15


def test_intermediates_reuse_the_arena(exported, random, sizes):
    def fn(x):
        for _ in range(10):
            x = (x.flip(0) + 1).contiguous()
        return x

    model, x = exported(fn, x=Tensor.empty(256)), random(256)
    assert sizes("arena") == [2048]
    assert_allclose(model(x=x)["output"], x + 10, atol=1e-5)


@pytest.mark.parametrize("drawn_before", [False, True])
def test_random_numbers_go_on_from_where_they_were(exported, drawn_before):
    if drawn_before:
        Tensor.rand(5)
    model = exported(lambda: Tensor.rand(4))
    draws = [model()["output"] for _ in range(3)]
    assert_array_equal(draws, [Tensor.rand(4).numpy() for _ in range(3)])
    assert len(np.unique(draws)) == 12


def test_a_training_step_updates_its_parameters(exported, random):
    weight = Tensor(random(4))
    optimizer = nn.optim.SGD([weight], lr=0.1, momentum=0.9)

    @Context(TRAINING=1)
    def step(x):
        optimizer.zero_grad()
        loss = (weight * x).square().sum().backward()
        return loss.realize(*optimizer.schedule_step())

    model = exported(step, x=Tensor.empty(4))
    assert weight.grad is None
    for x in random(3, 4):
        assert_allclose(model(x=x)["output"], step(Tensor(x)).numpy(), rtol=1e-5)


@pytest.mark.parametrize(
    "update",
    [
        lambda kept, x: kept.update(h=(kept["h"] + x).realize()),
        lambda kept, x: kept.update(h=kept["h"] + 1),
        lambda kept, x: kept["h"].replace((kept["h"] + 1).realize()),
        lambda kept, x: kept.update(h=kept.setdefault("first", x)),
    ],
)
def test_state_that_is_rebound_is_refused_and_not_frozen(exported, update):
    kept = {"h": Tensor([1.0]).realize()}

    def fn(x):
        update(kept, x)
        return kept["h"] * x

    with pytest.raises(ExportError, match=r"\.assign\(\)"):
        exported(fn, x=Tensor.empty(1))


def test_a_model_on_the_plug_in_is_exported_for_another_device(exported, random):
    weight, x = Tensor(random(4, 4), device="TGRT") * 2, random(4)
    model = exported(lambda x: x @ weight, "CL", x=Tensor.empty(4, device="TGRT"))
    assert_allclose(model(x=x)["output"], x @ weight.numpy(), atol=1e-5)
