"""Labels and runs for the frames of cures."""

import numpy as np
import pandas as pd
import pytest

import tobrep
from tobrep.apply.labelling import with_labels
from tobrep.io import load_table

CLOCK = ["2024-08-01 08:00", "2024-08-01 09:00", "2024-08-09 08:00", "2024-08-09 09:00"]
VIDEOS = pd.DataFrame({"file": ["a.mp4", "a.mp4", "b.mp4", "b.mp4"], "time": [0, 3600, 0, 3600]})
PHOTOS = pd.DataFrame({"file": ["w.jpg", "x.jpg", "y.jpg", "z.jpg"], "label": list("aabb"), "time": CLOCK})
ELAPSED = pd.DataFrame({"cure": list("aabb"), "start_h": [0, 0.5, 0, 2], "stage": [1, 2, 3, 4]})
DATED = pd.DataFrame(
    {"start": ["2024-08-01 07:00", "2024-08-01 08:30", "2024-08-09 08:00"], "stage": [1, 2, 3]}
)
LISTED = pd.DataFrame({"file": PHOTOS["file"], "time": CLOCK, "stage": [1, 2, 3, 3]})


@pytest.mark.parametrize(
    ("rows", "labels"),
    [
        (VIDEOS, ELAPSED),
        (VIDEOS.assign(time=CLOCK), DATED),
        (PHOTOS, ELAPSED),
        (PHOTOS, DATED),
        (PHOTOS, LISTED),
    ],
)
def test_each_frame_gets_its_own_stage(rows, labels):
    assert with_labels(load_table(rows), load_table(labels))["stage"].tolist() == [1, 2, 3, 3]


@pytest.mark.parametrize(
    ("rows", "labels", "message"),
    [
        (VIDEOS, DATED, r"has dates, and a\.mp4 has none"),
        (VIDEOS, ELAPSED[:2], r"no rows of its own for b\.mp4"),
        (VIDEOS, ELAPSED[:2].drop(columns="cure"), r"no rows of its own for b\.mp4"),
        (PHOTOS, ELAPSED[:2].drop(columns="cure"), "no rows of its own for b"),
        (PHOTOS, LISTED[:3], r"no row for 1 of 4 files: z\.jpg"),
    ],
)
def test_labels_that_could_belong_to_other_frames_are_refused(rows, labels, message):
    with pytest.raises(tobrep.InputError, match=message):
        with_labels(load_table(rows), load_table(labels))


def cures(count, seed):
    rng, stage = np.random.default_rng(seed), np.tile(np.repeat([1, 2, 3], 12), count)
    rows = {
        "cure": np.repeat(np.arange(count), 36),
        "time": np.tile(600 * np.arange(36), count),
        "stage": stage,
    }
    return pd.DataFrame(rows | {"hue": stage + rng.normal(0, 0.5, len(stage))}).sample(frac=1, random_state=0)


@pytest.mark.filterwarnings("ignore:.*outside the model's domain")
def test_a_model_follows_each_cure_however_the_rows_are_ordered():
    model, new = tobrep.fit("curing", cures(3, 0), "stage", group="cure", model="forward"), cures(4, 1)
    followed = new.join(tobrep.predict(model, new)["prediction"]).sort_index()
    assert followed.groupby("cure")["prediction"].is_monotonic_increasing.all()
    with pytest.warns(UserWarning, match="each was judged alone"):
        alone = tobrep.predict(model, new.drop(columns="cure"))["prediction"]
    assert (followed["prediction"] == followed["stage"]).mean() > (alone == new["stage"]).mean() + 0.1


def test_groups_that_hold_several_cures_are_not_taken_for_runs():
    table = cures(4, 0).eval("time = time + cure * 10**6").eval("barn = cure // 2")
    with pytest.raises(tobrep.InputError, match="Unknown model 'forward'"):
        tobrep.fit("curing", table, "stage", group="barn", model="forward")


@pytest.mark.parametrize("header", ["样品名称", "样品编号", "Sample ID"])
def test_samples_are_joined_by_name_and_not_by_each_tables_own_count(header):
    spectra = pd.DataFrame({"编号": [1, 2, 3], "样品名称": ["Y1", "Y2", "Y3"], "950": [0.4, 0.5, 0.6]})
    lab = pd.DataFrame({"编号": [1, 2, 3], header: ["Y3", "Y1", "Y2"], "水分": [13, 11, 12]})
    assert with_labels(load_table(spectra), load_table(lab))["水分"].tolist() == [11, 12, 13]


def test_a_running_number_joins_where_nothing_else_tells_the_samples_apart():
    spectra = pd.DataFrame({"编号": [1, 2, 3], "产地": "云南", "950": [0.4, 0.5, 0.6]})
    lab = pd.DataFrame({"编号": [1, 2, 3], "产地": "云南", "水分": [11, 12, 13]})
    assert with_labels(load_table(spectra), load_table(lab))["水分"].tolist() == [11, 12, 13]
