from itertools import combinations

import numpy as np
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from tobrep.learn.statistics import correlation_test, lsd_letters, one_way, stars


@given(st.integers(0, 10**6), st.lists(st.integers(2, 40), min_size=2, max_size=7))
def test_classes_share_a_letter_just_where_statsmodels_finds_no_difference(seed, sizes):
    rng = np.random.default_rng(seed)
    classes = np.repeat(np.arange(len(sizes)), sizes)
    values = rng.normal(0, 0.7, len(sizes))[classes] + rng.normal(size=len(classes))
    anova, dummies = one_way(values, classes), np.eye(len(sizes))
    assert_allclose([anova.f, anova.p], stats.f_oneway(*(values[classes == k] for k in set(classes))))

    letters, reference = lsd_letters(anova), sm.OLS(values, dummies[classes]).fit()
    assert "a" in letters[anova.means.argmax()]
    for i, j in combinations(range(len(sizes)), 2):
        assert bool(set(letters[i]) & set(letters[j])) == (
            reference.t_test(dummies[i] - dummies[j]).pvalue >= 0.05
        )


def test_no_variance():
    classes = np.repeat([1, 2, 3], 7)
    assert lsd_letters(one_way(np.full(21, 0.1), classes)) == ["a", "a", "a"]
    assert lsd_letters(one_way(classes / 10, classes)) == ["c", "b", "a"]
    assert correlation_test(np.full(21, 0.1), classes / 1) == (0, 1)


def test_stars_begin_at_the_critical_correlations_for_150_rows():
    basis = np.linalg.qr(np.c_[np.ones(150), np.random.default_rng(0).normal(size=(150, 2))])[0]
    marks = [
        stars(correlation_test(basis[:, 1], basis[:, 1:] @ [r, np.sqrt(1 - r**2)])[1])
        for r in (0.159, 0.162, -0.208, -0.211)
    ]
    assert marks == ["", "*", "*", "**"]
