"""The seven image features of a 1280 x 720 frame, and the scan over 20 to 200 neurons.

The first race times the median filter, region growing and the features on one decoded frame. The peer does
the same with SciPy and scikit-image, and grows its region on the same quarter-size copy.

The scan has 360 training and 120 test rows. The peer computes the hidden layer once, and calls LAPACK's
`gelsy` for each of the 181 sizes; we factor once. Both must predict the same classes at every size.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from harness import Race
from numpy.testing import assert_allclose
from scipy import ndimage
from scipy.linalg import lstsq
from skimage.feature import graycomatrix, graycoprops

from tobrep.core.arrays import Floats, Image, Ints, Mask
from tobrep.core.settings import load_settings
from tobrep.curing.job.recordings import preprocess, seven_features
from tobrep.curing.method.features import GREY_BLUE, LEAF_BLUE, TOLERANCES
from tobrep.curing.method.wavelet_elm import IncrementalELM, mexican_hat
from tobrep.curing.simulator.barn import Barn, simulate_cure
from tobrep.curing.study.data import load
from tobrep.io.photos import Photo
from tobrep.vision.colour import GREY_WEIGHTS


def peer_region(smooth: Image) -> Mask:
    """The same growth, on the same quarter-size copy, for a frame with leaves in its middle."""
    small = smooth[2::4, 2::4] + np.float32(6)
    total = small.sum(axis=2)
    traits = blue, _, brightness = small[..., 2] / total, small[..., 1] / total, np.log(total)
    seeds, rim, grey = np.zeros(total.shape, bool), np.ones(total.shape, bool), blue > GREY_BLUE
    seeds[45:135, 80:240], rim[9:171, 16:304] = blue[45:135, 80:240] < LEAF_BLUE, False
    near = [abs(t - np.median(t[seeds])) < tolerance for t, tolerance in zip(traits, TOLERANCES, strict=True)]
    backdrop = np.median(brightness[rim & grey])
    clear = abs(brightness - backdrop) > max(0.6 * abs(np.median(brightness[seeds]) - backdrop), 0.2)
    alike = (~grey | (near[0] & clear)) & near[1] & near[2]
    labels, _ = ndimage.label(ndimage.maximum_filter(ndimage.minimum_filter(alike, 3), 3))
    region = ndimage.minimum_filter(np.isin(labels, np.unique(labels[seeds])) & (labels > 0), 3)
    region = region.repeat(4, axis=0).repeat(4, axis=1)
    region[[0, -1]] = region[:, [0, -1]] = False
    return np.asarray(region)


def peer_features(frame: Image) -> list[float]:
    planes = [ndimage.median_filter(frame[..., channel], 3, mode="constant") for channel in range(3)]
    region = peer_region(np.dstack(planes))
    red, green, blue = (plane[region].astype(np.float32) for plane in planes)
    hue = np.arctan2(np.float32(3**0.5) * (green - blue), 2 * red - green - blue) / np.float32(2 * np.pi) % 1
    levels = np.full(region.shape, 8, np.uint8)
    grey = GREY_WEIGHTS[0] * red + GREY_WEIGHTS[1] * green + GREY_WEIGHTS[2] * blue
    levels[region] = (grey + 0.5).astype(np.uint8) // 32
    counts = graycomatrix(levels, [1], np.arange(4) * np.pi / 4, levels=9)[:8, :8]
    shares = counts[:, :, 0] / counts.sum(axis=(0, 1, 2))
    # MATLAB's homogeneity weighs by |i - j|, and scikit-image's by its square.
    homogeneity = (shares / (1 + abs(np.subtract.outer(range(8), range(8))))[..., None]).sum() / 4
    texture = [graycoprops(counts, name).mean() for name in ("ASM", "contrast", "correlation")]
    return [red.mean(dtype=float), green.mean(dtype=float), hue.mean(dtype=float), *texture, homogeneity]


def our_scan(X: Floats, y: Ints, new: Floats) -> Ints:
    return IncrementalELM(200, random_state=0, penalty=0).fit(X, y).scan(new)[19:]


def peer_scan(model: IncrementalELM, X: Floats, y: Ints, new: Floats) -> Ints:
    """The hidden layer once, then LAPACK's fastest least-squares driver for each size."""
    bias, weights = model.neurons_[:, 0], model.neurons_[:, 1:].T
    hidden, asked = (mexican_hat((rows - model.low_) / model.span_ @ weights + bias) for rows in (X, new))
    solve = partial(lstsq, b=np.eye(6)[y], lapack_driver="gelsy", check_finite=False)
    return np.array([(asked[:, :k] @ solve(hidden[:, :k])[0]).argmax(axis=1) for k in range(20, 201)])


def races(folder: Path) -> Iterator[Race]:
    rng = np.random.default_rng(0)
    frame = Barn(simulate_cure(rng), rng).frame(90, rng)
    yield Race(
        "Curing features, 1280 x 720",
        "SciPy and scikit-image",
        15,
        lambda: list(seven_features(*preprocess(Photo(frame))).values()),
        partial(peer_features, frame),
        partial(assert_allclose, rtol=1e-4),
    )
    frames = load(load_settings("curing").but(frames_per_stage=80))
    test = np.arange(480) % 4 == 0
    X, y, new = frames.X[~test], frames.y[~test], frames.X[test]
    yield Race(
        "Neuron scan, 20-200",
        "a fresh least-squares fit per size",
        10,
        partial(our_scan, X, y, new),
        partial(peer_scan, IncrementalELM(200, random_state=0, penalty=0).fit(X, y), X, y, new),
        np.testing.assert_array_equal,
    )
