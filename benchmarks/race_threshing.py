"""Strips on a 12-megapixel board, and the genetic search for a network's first weights.

The strips are timed from a decoded photo that the board fills, to each strip's area and perimeter. The peer
runs the paper's grey steps in single precision, with its background estimated on a thumbnail. Ours also looks
for the board, uses all three channels, searches each strip for a neck, and finds each edge to a fraction of a
pixel. Areas must agree within 2 % plus 3 mm².

The search runs ten seeds of 10 individuals and 100 generations, for the paper's 2-9-9 network on 280 stacked
rows. PyGAD gets our fitness function, one call a generation, and our crossover and mutation as whole-array
callbacks. The two draw different random numbers, so their mean final errors must agree within 15 %.
"""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pygad
from harness import Race
from numpy.testing import assert_allclose
from scipy import ndimage
from skimage import filters, measure, segmentation

from tobrep.core.arrays import Floats, Image
from tobrep.core.settings import load_settings
from tobrep.io.photos import Photo
from tobrep.learn.network import Network
from tobrep.threshing.job.strips import find_strips, strip_table
from tobrep.threshing.method.ga_bp import genetic_search, summed_error
from tobrep.threshing.method.shares import SMALLEST_MM2
from tobrep.threshing.simulator.boards import Camera, photograph, trial
from tobrep.threshing.study.data import exact_batches

MM_PER_PX = 0.144
SEEDS = range(10)


def our_strips(rgb: Image) -> Floats:
    table = strip_table(find_strips(Photo(rgb, None), MM_PER_PX).whole, MM_PER_PX, rgb=rgb)
    return table[["area_mm2", "perimeter_mm"]].to_numpy()


def peer_strips(rgb: Image) -> Floats:
    """The paper's steps in single precision, with the background estimated on a thumbnail."""
    grey = rgb @ np.array([0.2989, 0.5870, 0.1140], np.float32)
    coarse = ndimage.grey_closing(ndimage.uniform_filter(grey[::16, ::16], 2), 45)
    background = coarse.repeat(16, axis=0).repeat(16, axis=1)[: len(grey), : grey.shape[1]]
    difference = ndimage.median_filter(np.abs(background - grey).astype(np.uint8), 3)
    mask = difference > filters.threshold_otsu(difference)
    mask = ndimage.minimum_filter(ndimage.maximum_filter(mask, 3), 3)
    regions = measure.regionprops(segmentation.clear_border(measure.label(mask)))
    large = [region for region in regions if region.area_filled * MM_PER_PX**2 >= SMALLEST_MM2]
    return np.array([(region.area_filled * MM_PER_PX**2, region.perimeter * MM_PER_PX) for region in large])


def same_strips(ours: Floats, theirs: Floats) -> None:
    """scikit-image weighs the perimeter's steps otherwise than MATLAB, which adds about 5 %."""
    assert abs(len(ours) - len(theirs)) <= 1  # a strip may lie right at the smallest size
    both = min(len(ours), len(theirs))
    assert_allclose(np.sort(ours[:, 0])[-both:], np.sort(theirs[:, 0])[-both:], rtol=0.02, atol=3)
    assert_allclose(ours[:, 1].sum(), theirs[:, 1].sum(), rtol=0.07)


def peer_search(error: Callable[[Floats], Floats], genes: int, seed: int) -> float:
    """PyGAD at its fastest: one fitness call a generation, and our operators as whole-array callbacks."""
    rng = np.random.default_rng(seed)

    def cross(parents: Floats, size: tuple[int, int], search: Any) -> Floats:
        pairs = parents.reshape(-1, 2, genes)
        share = rng.random((len(pairs), 1, 1)) * (rng.random((len(pairs), 1, 1)) < 0.4)
        return np.asarray(pairs + share * (pairs[:, ::-1] - pairs)).reshape(-1, genes)[: size[0]]

    def mutate(children: Floats, search: Any) -> Floats:
        share = rng.uniform(-1, 1, children.shape) * (rng.random(children.shape) < 0.1)
        step = abs(share) * (1 - search.generations_completed / 100) ** 2
        return np.asarray(children + step * (3 * np.sign(share) - children))

    search = pygad.GA(
        num_generations=100,
        num_parents_mating=10,
        initial_population=rng.uniform(-3, 3, (10, genes)),
        fitness_func=lambda search, population, rows: 1 / error(population),
        fitness_batch_size=10,
        parent_selection_type="rws",
        keep_elitism=1,
        crossover_type=cross,
        mutation_type=mutate,
        random_seed=seed,
        suppress_warnings=True,
    )
    search.run()
    return float(1 / search.last_generation_fitness.max())


def races(folder: Path) -> Iterator[Race]:
    # The peer has no way to find the board, so both get a photo that the board fills.
    camera = Camera(MM_PER_PX, unevenness=0.3, shift_mm=0)
    photo = photograph(trial(photos=1)[5].strips, camera, np.random.default_rng(5))
    rgb = np.ascontiguousarray(photo[400:-400, 450:-450])
    yield Race(
        work="Strips on a 12-megapixel board",
        peer="SciPy and scikit-image",
        target=15,
        ours=lambda: our_strips(rgb),
        theirs=lambda: peer_strips(rgb),
        agree=same_strips,
        rounds=3,
    )

    data = exact_batches(load_settings("threshing")).dataset("all")
    X, Y = (2 * (part - part.min(axis=0)) / np.ptp(part, axis=0) - 1 for part in (data.X, data.y))
    network = Network(2, 9, 9)
    error, genes = summed_error(network, np.tile(X, (14, 1)), np.tile(Y, (14, 1))), network.n_weights
    yield Race(
        work="Genetic search, 100 generations (ten seeds)",
        peer="PyGAD",
        target=10,
        ours=lambda: [genetic_search(error, genes, np.random.default_rng(seed))[1][-1] for seed in SEEDS],
        theirs=lambda: [peer_search(error, genes, seed) for seed in SEEDS],
        agree=lambda ours, theirs: assert_allclose(np.mean(ours), np.mean(theirs), rtol=0.15),
    )
