"""Check that the torch models give on CUDA what they give on the CPU, and time AE-BiRNN there.

Run `python benchmarks/cuda.py` on a machine with an NVIDIA GPU.

On an H100 80GB HBM3, with torch 2.11.0 and CUDA 13.0, 5,000 training steps of 108 x 512 took 38 s. Predicting
640 x 640 spectra of 512 bands from host memory took 3.0 s, and the GPU's memory peaked at 3.6 GB. Predictions
differed from the CPU's by at most 7e-6 points of moisture, with the same weights and also after 20 epochs on
each device. Rounding differences can grow over a longer training.
"""

import sys
from functools import partial

import numpy as np
import torch
from harness import seconds
from numpy.testing import assert_allclose, assert_array_equal

from tobrep.hyperspectral import MLP, AEBiRNN, LeNet

if not torch.cuda.is_available():
    sys.exit("This benchmark needs a CUDA device.")
print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")

random = np.random.default_rng(0)
moisture = random.uniform(0, 25, 155)
trough = np.exp(-(((np.linspace(873, 1720, 512) - 1450) / 80) ** 2))
spectra = random.normal(0.6, 0.03, (155, 1)) - np.outer(moisture / 100, trough)
spectra += random.normal(0, 0.003, spectra.shape)
training, unseen = (spectra[:108], moisture[:108]), spectra[108:]

print("Largest difference between CPU and CUDA predictions, in points of moisture:")
models = {pooling: AEBiRNN(pooling=pooling) for pooling in ("attention", "last", "mean")}
for name, model in (models | {"LeNet": LeNet(), "MLP": MLP()}).items():
    model.set_params(epochs=20, learning_rate=5e-5, device="cpu", random_state=0)
    on_cpu = model.fit(*training).predict(unseen)
    moved = model.set_params(device="cuda").predict(unseen)
    retrained = model.fit(*training).predict(unseen)
    print(
        f"  {name}: same weights {np.abs(moved - on_cpu).max():.1e}, "
        f"after 20 epochs on each {np.abs(retrained - on_cpu).max():.1e}"
    )
    assert_allclose(moved, on_cpu, rtol=0, atol=1e-4)
    assert_allclose(retrained, on_cpu, rtol=0, atol=1e-3)
    assert_array_equal(model.fit(*training).predict(unseen), retrained)

pixels = np.resize(spectra.astype(np.float32), (640 * 640, 512))
model = AEBiRNN(learning_rate=5e-5, epochs=5000, device="cuda", random_state=0)
print(f"Training, 5,000 steps of 108 x 512: {seconds(partial(model.fit, *training)):.1f} s")
print(f"R² on unseen rows: {model.score(unseen, moisture[108:]):.3f}")
print(f"Prediction, 640 x 640 pixels: {seconds(partial(model.predict, pixels)):.1f} s")
print(f"Peak GPU memory: {torch.cuda.max_memory_allocated() / 1e9:.1f} GB")
