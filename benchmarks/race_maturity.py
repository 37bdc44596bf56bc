"""Shen's 31 leaf features on a 1000 x 1330 cut-out, against SciPy and scikit-image.

Both sides start from the photo and its mask in memory, and must agree to 1e-4. The peer crops to the leaf,
converts only the leaf's pixels, converts them once, and works in float32. Decoding the file, finding the leaf
and the `region_` descriptors are outside the race.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness import Race
from numpy.testing import assert_allclose
from scipy import ndimage, stats
from skimage import color, feature, util

from tobrep.core.arrays import Image, Mask
from tobrep.maturity.method.colour_features import FEATURES, leaf_features
from tobrep.maturity.simulator.leaves import Look, photograph_leaf
from tobrep.vision.colour import GREY_WEIGHTS


def peer_features(rgb: Image, mask: Mask) -> list[float]:
    """The peer at its best: cropped to the leaf, each conversion once, on leaf pixels only, in float32."""
    [box] = ndimage.find_objects(mask.view(np.uint8))
    rgb, mask = rgb[box], mask[box]
    pixels = rgb[mask]
    values = []
    for channel in [*np.ascontiguousarray(pixels.T), (pixels @ GREY_WEIGHTS + 0.5).astype(np.uint8)]:
        levels = channel.astype(np.float32)
        mode = np.bincount(channel).argmax()
        values += [levels.mean(), np.median(channel), mode, stats.skew(levels), stats.kurtosis(levels)]
    shares = util.img_as_float32(pixels)
    hsv = color.rgb2hsv(shares)
    values += [*color.rgb2lab(shares).mean(axis=0, dtype=float), *hsv.mean(axis=0, dtype=float)]
    image = np.full(mask.shape, 64, np.uint8)
    image[mask] = np.minimum(hsv @ np.array(GREY_WEIGHTS, np.float32) * 64, 63)
    matrix = feature.graycomatrix(image, [1], [0], levels=65)[:64, :64]
    contrast, correlation, entropy, energy = (
        feature.graycoprops(matrix, name).item() for name in ("contrast", "correlation", "entropy", "ASM")
    )
    apart = abs(np.subtract.outer(np.arange(64), np.arange(64)))
    homogeneity = np.sum(matrix[..., 0, 0] / (1 + apart)) / matrix.sum()
    return [*values, contrast, correlation, entropy / np.log(2), homogeneity, energy]


def races(folder: Path) -> Iterator[Race]:
    rgb, outline = photograph_leaf(2, Look(), 1330, np.random.default_rng(0))
    mask = np.asarray(outline)
    yield Race(
        "Leaf features, 1000 x 1330",
        "SciPy and scikit-image",
        15,
        lambda: leaf_features(rgb, mask),
        lambda: peer_features(rgb, mask),
        lambda ours, theirs: assert_allclose([ours[name] for name in FEATURES], theirs, rtol=1e-4, atol=1e-4),
        rounds=15,
    )
