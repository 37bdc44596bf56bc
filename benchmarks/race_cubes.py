"""From a raw cube of 640 x 640 x 512 to its mean spectrum, and to a moisture map.

A simulated BIL cube of sixteen-bit counts (419 MB) is read from the page cache; from a disk, either job takes
as long as reading the file. The peer either loads and corrects the whole cube with `load()`, or maps the file
and corrects only the leaf's pixels, in single precision. We also check for saturated pixels, gaps and things
that are not leaf, and the peer does not.

The map uses the model that `fit` keeps for the simulated drying trial, and the peer takes the same steps.
The two maps must agree within 0.05 points of moisture, which allows for single precision.

The limit of both jobs is the time to read the lines that hold leaf, on all cores, with no arithmetic at all.
Mapping the file is no quicker. A map must also find the leaf, denoise its pixels and apply the model. The
note gives these parts alone, as if correcting and binning the leaf's 83 million counts cost nothing.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pandas as pd
from harness import Race, rested
from numpy.testing import assert_allclose
from scipy.ndimage import uniform_filter
from scipy.stats import zscore
from skimage.filters import threshold_otsu
from spectral.io import envi

from tobrep.core.arrays import Floats, Mask
from tobrep.core.paper import Task
from tobrep.core.parallel import share_out
from tobrep.hyperspectral.job.maps import denoise, moisture_map, pixel_blocks, pixel_spectra
from tobrep.hyperspectral.job.measuring import find_leaf, measure_cube
from tobrep.hyperspectral.job.scans import open_scan, read_references
from tobrep.hyperspectral.paper import PAPER
from tobrep.hyperspectral.simulator.laboratory import Camera, drying_trial, line_trial, write_scenes
from tobrep.learn.selection import BestCandidate, default_candidates


def mask_band(image: Any) -> int:
    return int(np.abs(np.array(image.bands.centers) - 1038).argmin())


def peer_mask(plane: Floats) -> Mask:
    grey = np.round(255 * (plane - plane.min()) / np.ptp(plane)).astype(np.uint8)
    return np.asarray(grey > threshold_otsu(grey))


def loaded_pixels(path: Path, white: Floats, dark: Floats) -> tuple[Mask, Floats]:
    """Spectral Python as it is commonly used: load the cube, correct it, and pick the leaf's pixels."""
    image = envi.open(path)
    cube = np.asarray(image.load()) - dark
    cube /= white - dark
    mask = peer_mask(cube[..., mask_band(image)])
    return mask, cube[mask]


def mapped_pixels(path: Path, white: Floats, dark: Floats) -> tuple[Mask, Floats]:
    """Spectral Python at its fastest: a memory map, single precision, and only leaf pixels corrected."""
    image = envi.open(path)
    cube, span, band = image.open_memmap(), white - dark, mask_band(image)
    mask = peer_mask((cube[..., band] - dark[:, band]) / span[:, band])
    columns = np.nonzero(mask)[1]
    spectra = cube[mask] - dark[columns]
    spectra /= span[columns]
    return mask, spectra


def peer_mean(pixels: Callable[[], tuple[Mask, Floats]]) -> Floats:
    return np.asarray(pixels()[1].mean(axis=0, dtype=float))


def peer_predict(member: Any, binned: Floats) -> Floats:
    """The default model's member for pixels, evaluated with NumPy and SciPy."""
    shapes = zscore(np.log(binned), axis=1)
    return np.asarray((shapes - member.view.mean_) / member.view.scale_ @ member.weights_ + member.intercept_)


def peer_map(pixels: Callable[[], tuple[Mask, Floats]], model: Any) -> Floats:
    """The same steps as ours. Denoising is plain NumPy, so both sides share that function."""
    mask, spectra = pixels()
    binning, member = model.for_pixels()
    binned = spectra @ binning.astype(np.float32)
    blocks = np.split(binned, np.cumsum([mask[lines].sum() for lines in pixel_blocks(mask)])[:-1])
    values = np.zeros(mask.shape)
    values[mask] = np.concatenate([peer_predict(member, denoise(block)) for block in blocks])
    total, count = (uniform_filter(image, 3, mode="constant") for image in (values, mask * 1.0))
    return np.where(mask, total / np.where(mask, count, 1), np.nan)


def default_model(folder: Path) -> tuple[str, Any]:
    """What `tobrep fit` keeps for the simulated drying trial."""
    labels = write_scenes(folder, drying_trial(), Camera(size=32))
    references = read_references(folder / "white.hdr", folder / "dark.hdr")
    spectra = pd.concat(measure_cube(folder / "cubes" / file, references) for file in labels["file"])
    task = Task(tuple(spectra), "moisture")
    X, y, groups = spectra.to_numpy(), labels["moisture"].to_numpy(), labels["sample"].to_numpy()
    search = BestCandidate(default_candidates(PAPER, task)).fit(X, y, groups)
    return search.comparison_.choice, search.best_estimator_


def races(folder: Path) -> Iterator[Race]:
    name, model = default_model(folder / "trial")
    camera = Camera(size=640)
    path = folder / "cubes" / write_scenes(folder, line_trial(groups=1), camera)["file"][0]
    # Either side reads the references once for a whole batch, so that is not timed.
    files = folder / "white.hdr", folder / "dark.hdr"
    references = read_references(*files)
    white, dark = (np.ascontiguousarray(envi.open(file).open_memmap().mean(axis=0), "f4") for file in files)

    def our_map() -> Floats:
        scan = open_scan(path, references)
        return moisture_map(scan, find_leaf(scan).mask, model, camera.wavelengths)

    scan, (binning, member) = open_scan(path, references), model.for_pixels()
    mask = find_leaf(scan).mask

    def read_lines(part: slice) -> None:
        for lines in scan.cube.blocks(part):
            if mask[lines].any():
                scan.cube.view(lines)

    reading = partial(share_out, read_lines, list(pixel_blocks(mask)))
    floor = f"reading alone takes {median(rested(reading) for _ in range(7)) * 1e3:.0f} ms"
    blocks = [pixel_spectra(scan, mask, binning, lines) for lines in pixel_blocks(mask)]

    def other_parts() -> None:
        find_leaf(scan)
        share_out(lambda block: member.predict(denoise(block)), blocks)

    map_floor = f"{floor}, and the other parts {median(rested(other_parts) for _ in range(7)) * 1e3:.0f} ms"
    peers = [("load()", loaded_pixels, 10), ("memory map, leaf only", mapped_pixels, 8)]
    for manner, read, map_target in peers:
        pixels = partial(read, path, white, dark)
        yield Race(
            work="Cube of 640 x 640 x 512 to its mean spectrum",
            peer=f"Spectral Python ({manner}) and NumPy",
            target=10,
            ours=lambda: measure_cube(path, references).iloc[0],
            theirs=partial(peer_mean, pixels),
            agree=lambda ours, theirs: assert_allclose(ours, theirs, rtol=1e-5),
            rounds=7,
            note=lambda _: floor,
        )
        yield Race(
            work="Raw cube to moisture map, default model",
            peer=f"Spectral Python ({manner}), SciPy and scikit-learn",
            target=map_target,
            ours=our_map,
            theirs=partial(peer_map, pixels, model),
            agree=lambda ours, theirs: assert_allclose(ours, theirs, atol=0.05),  # points of moisture
            rounds=7,
            note=lambda elapsed: f"`{name}`; {9 / elapsed:.0f}x as fast as a 9 s scan; {map_floor}",
        )
