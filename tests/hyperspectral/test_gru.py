"""The compiled GRU against torch.nn.GRU in double precision."""

import copy
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from torch import nn

from tobrep.hyperspectral.method.ae_birnn import _cpu_gru, read_and_attend, run_gru, run_torch_gru


def seeded_gru(hidden, layers, random, gain=1.0):
    gru = nn.GRU(1, hidden, layers, bidirectional=True)
    for weights in gru.parameters():
        weights.data[:] = torch.tensor(random.uniform(-gain, gain, weights.shape) / np.sqrt(hidden))
    return gru


def outputs_and_gradients(gru, spectra):
    random, found = np.random.default_rng(1), []
    for parts in (run_gru(gru, spectra), [read_and_attend(gru, spectra)]):
        loss = sum((part * torch.tensor(random.normal(size=part.shape))).sum() for part in parts)
        found += [*(part.detach() for part in parts), *torch.autograd.grad(loss, list(gru.parameters()))]
    return found


def assert_agrees_with_torch(gru, spectra, tolerance=1e-5):
    ours = outputs_and_gradients(gru, spectra)
    exact = outputs_and_gradients(copy.deepcopy(gru).double(), spectra.double())  # doubles go to torch's GRU
    for found, expected in zip(ours, exact, strict=True):
        size = max(expected.abs().max().item(), 0.1)
        torch.testing.assert_close(found.double(), expected, rtol=0, atol=tolerance * size)


@given(hidden=st.integers(1, 50), layers=st.integers(1, 3), rows=st.integers(1, 21), bands=st.integers(1, 23))
@example(hidden=32, layers=2, rows=4, bands=512)
@example(hidden=48, layers=2, rows=77, bands=3)
@example(hidden=80, layers=2, rows=13, bands=7)
def test_outputs_and_gradients(hidden, layers, rows, bands):
    random = np.random.default_rng(0)
    spectra = torch.tensor(random.normal(size=(rows, bands)), dtype=torch.float32)
    assert_agrees_with_torch(seeded_gru(hidden, layers, random), spectra)


def test_saturated_gates_and_strided_input():
    random = np.random.default_rng(0)
    spectra = torch.tensor(random.normal(0, 30, (12, 10)), dtype=torch.float32).T[::2]
    assert_agrees_with_torch(seeded_gru(9, 2, random, gain=3), spectra, tolerance=5e-5)


def test_the_kernel_does_the_work_on_a_cpu(monkeypatch):
    monkeypatch.setattr(nn.GRU, "forward", lambda *_: pytest.fail("torch's GRU ran"))
    states, final = run_gru(nn.GRU(1, 4, bidirectional=True), torch.ones(2, 3))
    assert (states.shape, final.shape) == ((2, 3, 8), (2, 8))


def test_prediction_gives_the_same_bits_as_training_and_as_one_row_alone():
    random = np.random.default_rng(0)
    gru, spectra = seeded_gru(20, 2, random), torch.tensor(random.normal(size=(13, 9)), dtype=torch.float32)
    states = run_gru(gru, spectra)[0]
    with torch.no_grad():
        assert torch.equal(run_gru(gru, spectra)[0], states)
        assert torch.equal(run_gru(gru, spectra[3:4])[0], states[3:4])


def test_gradient_with_respect_to_the_spectra():
    gru, spectra = seeded_gru(4, 1, np.random.default_rng(0)), torch.ones(2, 5, requires_grad=True)
    found, expected = (
        torch.autograd.grad(run(gru, spectra)[1].sum(), spectra) for run in (run_gru, run_torch_gru)
    )
    torch.testing.assert_close(found, expected)


def test_torch_does_the_work_where_the_kernel_cannot_compile(monkeypatch, request):
    def fail():
        raise NotImplementedError

    monkeypatch.setattr("tobrep.hyperspectral.kernels.gru.compile_sweeps", fail)
    _cpu_gru.cache_clear()
    request.addfinalizer(_cpu_gru.cache_clear)
    gru, spectra = seeded_gru(4, 2, np.random.default_rng(0)), torch.ones(2, 5)
    with pytest.warns(UserWarning, match="torch's is used"):
        assert torch.equal(run_gru(gru, spectra)[0], run_torch_gru(gru, spectra)[0])


def test_eight_lanes(tmp_path):
    """numba's portable target gets narrow vectors on any processor, so machines can share its cache."""
    script = (
        f"import runpy; test = runpy.run_path({__file__!r});"
        # The host claims AVX-512. Only the target, under which the cache is filed, may count.
        "import numba.core.codegen as codegen; codegen.get_host_cpu_features = lambda: '+avx512f';"
        "from tobrep.hyperspectral.kernels.simd import LANES;"
        "assert LANES == 8; test['test_outputs_and_gradients'].hypothesis.inner_test(19, 2, 7, 11)"
    )
    settings = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    others = {name: value for name, value in os.environ.items() if name != "NUMBA_CPU_FEATURES"}
    subprocess.run([sys.executable, "-c", script], env=others | settings, check=True)
