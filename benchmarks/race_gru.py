"""AE-BiRNN against the same network on torch.nn.GRU and on ONNX Runtime.

We time whole `fit` and `predict` calls. Both sides start from the same weights, and their loss curves must
agree to 1e-4. Each peer first tries several thread counts and, for prediction, block sizes, and races with
its fastest. The networks of a study go to one process for each core, on both sides.

The peak is the measured rate of a loop of fused multiply-adds that never leaves the registers, which no
matrix product can exceed. The share of the peak counts only the GRU's matrix products as work, against the
time of the whole call: the gates' sigmoids and tanh, attention, Adam and Python come on top. So a target
that needs over about two thirds of the peak is out of reach.
"""

import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numba
import numpy as np
import onnxruntime  # type: ignore[import-untyped]
import torch
from harness import Race, seconds
from numpy.testing import assert_allclose
from torch import Tensor, nn

from tobrep.core.arrays import Floats
from tobrep.core.parallel import fan_out, thread_budget
from tobrep.hyperspectral import AEBiRNN
from tobrep.hyperspectral.kernels.simd import LANES, load, store
from tobrep.learn.training import first_weights, with_weights

PIXELS = 2048


class Size(NamedTuple):
    """One training run on random spectra."""

    rows: int
    bands: int
    hidden: int
    steps: int

    def data(self) -> tuple[Floats, Floats]:
        random = np.random.default_rng(0)
        return random.standard_normal((self.rows, self.bands), np.float32), random.random(
            self.rows, np.float32
        )

    @property
    def per_spectrum(self) -> int:
        """Operations in the GRU's matrix products for one prediction."""
        return 2 * self.bands * 2 * 3 * self.hidden * ((1 + self.hidden) + 3 * self.hidden)

    @property
    def operations(self) -> int:
        return 3 * self.steps * self.rows * self.per_spectrum  # backward does twice as many as forward


PAPER = Size(rows=108, bands=512, hidden=32, steps=3)
NARROW = Size(rows=60, bands=512, hidden=20, steps=3)
STUDY = [Size(rows=108, bands=bands, hidden=32, steps=10) for bands in (64, 64, 32, 32, 16, 16, 8, 8)]


class StockNetwork(nn.Module):
    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.gru = nn.GRU(1, hidden, 2, bidirectional=True)
        self.head = nn.Linear(2 * hidden, 1)

    def forward(self, spectra: Tensor) -> Any:
        states, final = self.gru(spectra.t()[:, :, None].contiguous())
        keys, query = states.transpose(0, 1), torch.cat([final[2], final[3]], dim=1)[:, None]
        return self.head(((query @ keys.transpose(1, 2)).softmax(dim=2) @ keys)[:, 0])[:, 0]


@numba.njit(nogil=True)
def multiply_adds(table: Floats, rounds: int) -> None:
    """Twelve independent chains of fused multiply-adds that never leave the registers."""
    x = load(table, 12, 0)
    a, b, c, d = load(table, 0, 0), load(table, 1, 0), load(table, 2, 0), load(table, 3, 0)
    e, f, g, h = load(table, 4, 0), load(table, 5, 0), load(table, 6, 0), load(table, 7, 0)
    i, j, k, m = load(table, 8, 0), load(table, 9, 0), load(table, 10, 0), load(table, 11, 0)
    for _ in range(rounds):
        a, b, c, d, e, f = a * x + x, b * x + x, c * x + x, d * x + x, e * x + x, f * x + x
        g, h, i, j, k, m = g * x + x, h * x + x, i * x + x, j * x + x, k * x + x, m * x + x
    store(table, 13, 0, a + b + c + d + e + f + g + h + i + j + k + m)


def peak(threads: int) -> float:
    """The float32 operations a second that no matrix product on these cores can exceed."""
    table, rounds = np.full((14, LANES), 0.5, np.float32), 20_000_000

    def rate(_: int) -> float:
        start = time.thread_time()  # by the wall clock, other programs would lower the peak
        multiply_adds(table, rounds)
        return 2 * 12 * LANES * rounds / (time.thread_time() - start)

    with ThreadPoolExecutor(threads) as pool:
        return max(sum(pool.map(rate, range(threads))) for _ in range(8))


def fastest(settings: list[Callable[[], Any]]) -> tuple[Callable[[], Any], float]:
    """The fastest of `settings`, and its seconds."""
    settings[0]()
    return min(((setting, seconds(setting)) for setting in settings), key=lambda trial: trial[1])


def fitted(size: Size) -> AEBiRNN:
    model = AEBiRNN(
        size.hidden, learning_rate=1e-3, epochs=size.steps, scale=False, device="cpu", random_state=0
    )
    return model.fit(*size.data())


def train_ours(size: Size) -> Floats:
    return fitted(size).loss_curve_


def train_stock(size: Size, threads: int = 1) -> Floats:
    torch.set_num_threads(threads)
    (spectra, target), build = size.data(), partial(StockNetwork, size.hidden)
    network = with_weights(build, first_weights(build, np.random.RandomState(0)), torch.device("cpu"))
    optimiser, curve = torch.optim.Adam(network.parameters(), 1e-3, fused=True), []
    for _ in range(size.steps):
        optimiser.zero_grad()
        loss = nn.functional.mse_loss(network(torch.from_numpy(spectra)), torch.from_numpy(target))
        torch.autograd.backward(loss)
        optimiser.step()
        curve.append(loss.item())
    return np.array(curve)


def in_blocks(run: Callable[[Floats], Floats], pixels: Floats, rows: int, threads: int) -> Floats:
    with ThreadPoolExecutor(threads) as pool:
        return np.concatenate(list(pool.map(run, np.split(pixels, len(pixels) // rows))))


def torch_runner(network: nn.Module, threads: int) -> Callable[[Floats], Floats]:
    def run(block: Floats) -> Floats:
        torch.set_num_threads(threads)
        with torch.inference_mode():
            return np.asarray(network(torch.from_numpy(block)))

    return run


def onnx_runner(path: Path, threads: int) -> Callable[[Floats], Floats]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(path, options)
    return lambda block: session.run(None, {"spectra": block})[0]


def training_race(work: str, target: float, sizes: list[Size], limit: float) -> Race:
    """One network on all cores, or several with a core each."""
    thread_counts = {1, thread_budget() if len(sizes) == 1 else 1}
    theirs, their_seconds = fastest(
        [partial(fan_out, partial(train_stock, threads=threads), sizes) for threads in thread_counts]
    )
    at_peak = sum(size.operations for size in sizes) / limit
    return Race(
        f"AE-BiRNN training, {work}",
        "torch.nn.GRU",
        target,
        partial(fan_out, train_ours, sizes),
        theirs,
        partial(assert_allclose, rtol=1e-4),
        rounds=3,
        note=lambda elapsed: (
            f"{at_peak / elapsed:.0%} of the {limit / 1e9:.0f} GFLOP/s peak; "
            f"the target needs {at_peak * target / their_seconds:.0%}"
        ),
    )


def races(folder: Path) -> Iterator[Race]:
    cores = thread_budget()
    limit = peak(cores)
    yield training_race("3 steps of 108 x 512", 12, [PAPER], limit)
    yield training_race("8 networks of a study, 10 steps of 108 x 8 to 64", 12, STUDY, limit)
    yield training_race("20 units, 3 steps of 60 x 512", 5, [NARROW], limit)

    model, pixels = fitted(PAPER), PAPER._replace(rows=PIXELS).data()[0]
    network = with_weights(partial(StockNetwork, PAPER.hidden), model.weights_, torch.device("cpu")).eval()
    path, axes = folder / "network.onnx", {"spectra": {0: "rows"}}
    with warnings.catch_warnings(action="ignore"):  # the tracing exporter is deprecated, and needs no extras
        example = (torch.from_numpy(pixels[:1]),)
        torch.onnx.export(network, example, path, input_names=["spectra"], dynamic_axes=axes, dynamo=False)
    for peer, target_ratio, runner in (
        ("torch.nn.GRU", 6, partial(torch_runner, network)),
        ("ONNX Runtime", 3, partial(onnx_runner, path)),
    ):
        # The cores go either to each operation or to separate blocks.
        settings: list[Callable[[], Floats]] = [
            partial(in_blocks, runner(inner), pixels, rows, cores // inner)
            for inner in {1, cores}
            for rows in (16, 64, 256)
        ]
        yield Race(
            f"AE-BiRNN prediction, {PIXELS:,} pixels of {PAPER.bands} bands",
            peer,
            target_ratio,
            partial(model.predict, pixels),
            fastest(settings)[0],
            partial(assert_allclose, atol=1e-5),
            rounds=3,
            note=lambda elapsed: (
                f"{PIXELS / elapsed:,.0f} pixels/s, "
                f"{PIXELS * PAPER.per_spectrum / limit / elapsed:.0%} of the peak"
            ),
        )
