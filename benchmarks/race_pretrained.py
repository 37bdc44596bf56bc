"""Pretrained features of 24 simulated leaf photos, 800 pixels tall, from their files.

The peer is DINOv2-small's model card: `AutoImageProcessor` and `AutoModel` of `transformers`. Unlike it, we
run the peer in batches of eight, without gradients. Ours is `tobrep.measure`, which also finds each leaf and
measures its colours, and which needs only 8 of the 12 blocks. Each is timed once as a new process, and once
with its weights loaded. A ridge head must give the same classes from our features as from the same summaries
of `transformers`' hidden states.

Past the start, most of the time is arithmetic: the 8 blocks take 8.1 GFLOP a photo, and the peer's 12 take
12.2. Ours runs on NumPy's linear algebra library and the peer on torch's, so the ratio also depends on how
well each suits the processor.
"""

import subprocess
import sys
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from transformers import AutoImageProcessor, AutoModel

REPOSITORY = "facebook/dinov2-small"
N_PHOTOS = 24


@cache
def load_peer() -> tuple[Any, Any]:
    return AutoImageProcessor.from_pretrained(REPOSITORY), AutoModel.from_pretrained(REPOSITORY)


@torch.inference_mode()
def peer_features(photos: Path) -> torch.Tensor:
    (processor, model), files = load_peer(), sorted(photos.glob("*.jpg"))
    batches = ([Image.open(file) for file in files[start : start + 8]] for start in range(0, len(files), 8))
    return torch.cat(
        [model(**processor(images=batch, return_tensors="pt")).last_hidden_state for batch in batches]
    )


@torch.inference_mode()
def reference_summary(square: np.ndarray, shares: np.ndarray) -> np.ndarray:
    processor, model = load_peer()
    pixels = processor(images=square, do_resize=False, do_center_crop=False, return_tensors="pt")
    blocks = torch.cat(model(**pixels, output_hidden_states=True).hidden_states[4:9])
    tokens = torch.nn.functional.layer_norm(blocks, blocks.shape[2:]).numpy()
    mean = shares @ tokens[:, 1:]
    return np.hstack([tokens[:, 0], mean, np.sqrt(shares @ (tokens[:, 1:] - mean[:, None]) ** 2)]).mean(
        axis=0
    )


def races(folder: Path) -> Iterator[Any]:
    # Imported here, so that the peer's process does not pay for them.
    from harness import Race

    import tobrep
    from tobrep.io.photos import read_photo, write_photo
    from tobrep.learn.pretrained import PRETRAINED, square_of
    from tobrep.learn.ridge import RidgeClassifier
    from tobrep.maturity.simulator.leaves import Look, photograph_leaf
    from tobrep.vision.cutout import cut_out

    rng, classes = np.random.default_rng(0), np.arange(N_PHOTOS) % 3 + 1
    for number, ripeness in enumerate(classes):
        write_photo(folder / f"{number:02}.jpg", photograph_leaf(ripeness, Look(), 800, rng).rgb)

    def same_classes(ours: Any, _: object) -> None:
        photos = map(read_photo, sorted(folder.glob("*.jpg")))
        theirs = np.array(
            [reference_summary(*square_of(photo.rgb, cut_out(photo, False)[0])) for photo in photos]
        )
        features, head = ours[list(PRETRAINED)].to_numpy(), RidgeClassifier().fit(theirs[::2], classes[::2])
        np.testing.assert_allclose(features, theirs, atol=0.01)
        np.testing.assert_array_equal(head.predict(features), head.predict(theirs))

    work, run = (
        f"Pretrained features of {N_PHOTOS} photos",
        partial(subprocess.run, check=True, capture_output=True),
    )
    command = [Path(sys.executable).with_name("tobrep"), "measure", "maturity", folder, "--pretrained"]
    yield Race(
        f"{work}, weights loaded",
        "transformers",
        2,
        lambda: tobrep.measure("maturity", folder, pretrained=True),
        lambda: peer_features(folder),
        same_classes,
        rounds=2,
    )
    yield Race(
        f"{work}, as a command",
        "transformers",
        2,
        lambda: run([*command, "-o", folder / "features.csv"]),
        lambda: run([sys.executable, __file__, folder]),
        lambda *_: None,  # the race above has checked the features
        rounds=1,
    )


if __name__ == "__main__":
    peer_features(Path(sys.argv[1]))
