"""The pretrained candidates, with the real weights on a few photos."""

import os
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from safetensors.numpy import load_file, save_file
from sklearn.utils.estimator_checks import check_estimator

import tobrep
from tobrep.core.errors import InputError
from tobrep.io.photos import write_photo
from tobrep.learn import pretrained
from tobrep.learn.pretrained import (
    PRETRAINED,
    REPOSITORY,
    REVISION,
    WEIGHTS,
    Embedder,
    OnColumns,
    download,
    square_of,
)
from tobrep.learn.ridge import RidgeClassifier

Y, X = np.ogrid[:120, :160]
LEAF = ((Y - 60) / 45) ** 2 + ((X - 80) / 65) ** 2 < 1


def photo(kind, seed):
    "Stripes that lean left or right, which no colour statistic tells apart."
    rng = np.random.default_rng(seed)
    stripes = np.sin((X + (Y if kind == "left" else -Y)) / rng.uniform(2, 4) + rng.uniform(0, 7))
    lamina = rng.uniform((90, 130, 30), (130, 160, 60)) * (1 + 0.2 * stripes[..., None])
    return np.where(LEAF[..., None], lamina, 235).astype(np.uint8)


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    for seed in range(16):
        kind = ("left", "right")[seed % 2]
        path = folder / ("known" if seed < 12 else "new") / kind / f"{seed}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        write_photo(path, photo(kind, seed))
    return folder


@pytest.fixture(autouse=True)
def by_default(monkeypatch):
    monkeypatch.delenv("TOBREP_PRETRAINED")


def test_features_equal_those_from_transformers():
    import torch
    from transformers import Dinov2Model

    embedder, pictures = Embedder(), [square_of(photo("left", seed), LEAF) for seed in range(2)]
    square, shares = pictures[1]
    pixels = (square / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    with torch.inference_mode():
        found = Dinov2Model.from_pretrained(REPOSITORY, revision=REVISION)(
            torch.tensor(pixels.transpose(2, 0, 1)[None]).float(), output_hidden_states=True
        )
    tokens = np.concatenate(found.hidden_states[4:9])
    tokens = (tokens - tokens.mean(axis=2, keepdims=True)) / np.sqrt(tokens.var(axis=2, keepdims=True) + 1e-5)
    mean = shares @ tokens[:, 1:]
    expected = np.hstack([tokens[:, 0], mean, np.sqrt(shares @ (tokens[:, 1:] - mean[:, None]) ** 2)])
    assert_allclose(embedder(pictures).iloc[1], expected.mean(axis=0), atol=0.002)


def test_fit_on_photos_learns_what_colour_cannot_see(photos, tmp_path):
    path = tmp_path / "lean.model"
    tobrep.fit("maturity", photos / "known", "label", path, jobs=1)
    model = tobrep.load_model(path)
    assert {"blend", "pretrained", "combined"} <= set(model.predictors[0].scores)
    assert model.weights == WEIGHTS
    assert path.stat().st_size < 1e6  # the network has 88 MB
    answers = tobrep.validate(model, photos / "new", jobs=1)
    assert answers["accuracy"].item() == 1
    with pytest.raises(InputError, match="measure them with --pretrained"):
        model.predict(tobrep.measure("maturity", photos / "new"))
    stop, live = threading.Event(), tmp_path / "live.csv"
    follower = threading.Thread(
        target=model.predict, args=(photos / "new/left", live), kwargs={"follow": stop}
    )
    follower.start()
    for _ in range(600):
        if live.exists() or stop.wait(0.1):
            break
    stop.set()
    follower.join()
    assert set(pd.read_csv(live)["prediction"]) == {"left"}


def test_curing_frames_get_the_same_features(photos):
    path = photos / "new/left/12.png"
    frame, leaf = (
        tobrep.measure(paper, path, pretrained=True, whole_frame=True)[list(PRETRAINED)].iloc[0]
        for paper in ("curing", "maturity")
    )
    assert np.corrcoef(frame, leaf)[0, 1] > 0.98  # curing leaves out the outermost pixels


def stages(tells):
    "Four cures of three stages, in which the columns `tells` follow the stage."
    rng, stage = np.random.default_rng(0), np.tile(np.repeat([1, 2, 3], 3), 4)
    table = pd.DataFrame(rng.normal(size=(36, 5)), columns=["r_mean", "g_mean", *PRETRAINED[:3]])
    table[tells] += 20 * stage[:, None]
    return table.assign(stage=stage, cure=np.repeat(list("abcd"), 9), time=np.tile(np.arange(9) * 600.0, 4))


def test_a_colour_model_that_wins_needs_no_weights():
    table = stages(["r_mean", "g_mean"])
    model = tobrep.fit("curing", table, "stage", group="cure", jobs=1)
    assert "pretrained" in model.predictors[0].scores
    assert (model.inputs, model.weights) == (("r_mean", "g_mean"), "")
    assert (
        model.predict(table.drop(columns=list(PRETRAINED[:3])))["prediction"].tolist()
        == table["stage"].tolist()
    )


def test_the_combined_model_follows_a_cure(tmp_path):
    table = stages(list(PRETRAINED[:3]))
    tobrep.fit("curing", table, "stage", tmp_path / "a.model", group="cure", model="combined", jobs=1)
    assert tobrep.predict(tmp_path / "a.model", table)["prediction"].tolist() == table["stage"].tolist()


def test_a_folder_must_hold_the_same_weights(tmp_path):
    weights = load_file(download() / "model.safetensors")
    for name in ("copy", "other"):
        (tmp_path / name).mkdir()
        save_file(weights, tmp_path / name / "model.safetensors", {"format": "pt", "note": "saved again"})
        weights["layernorm.bias"] = weights["layernorm.bias"] + 1
    assert len(Embedder(tmp_path / "copy").features(photo("left", 0), LEAF)) == 1152
    with pytest.raises(InputError, match="are not those of facebook/dinov2-small"):
        Embedder(tmp_path / "other")
    with pytest.raises(InputError, match=r"must hold model\.safetensors"):
        Embedder(tmp_path)


def test_offline_with_no_weights_fit_says_so_and_goes_on(photos, tmp_path):
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty")}
    command = [
        "fit",
        "maturity",
        photos / "known",
        "--target",
        "label",
        "-o",
        tmp_path / "a.model",
        "--jobs",
        "1",
    ]
    program = [sys.executable, "-c", "from tobrep.cli import main; main()"]
    done = subprocess.run([*program, *command], env=offline, capture_output=True, text=True, check=True)
    assert "could not be downloaded" in done.stderr
    assert "pretrained" not in tobrep.load_model(tmp_path / "a.model").predictors[0].scores


def test_without_the_extra_a_named_model_says_what_to_install(photos, monkeypatch):
    monkeypatch.setattr(pretrained, "is_installed", lambda: False)
    with pytest.raises(InputError, match=r"pip install .*\[pretrained\]"):
        tobrep.fit("maturity", photos / "known", "label", model="pretrained")


@pytest.mark.parametrize("model", [OnColumns(), OnColumns(RidgeClassifier())])
def test_estimator_contract(model):
    check_estimator(model, on_skip=None)
