"""The solver on NIST's certified nonlinear least-squares problems, from both of their starting points."""

import re

import numpy as np
import pytest
from numpy import arctan, cos, exp, pi, sin

from tobrep.learn.levenberg import System, levenberg_marquardt


def rise(b, x):
    return b[0] * (1 - exp(-b[1] * x))


def chwirut(b, x):
    return exp(-b[0] * x) / (b[1] + b[2] * x)


def gauss(b, x):
    return b[0] * exp(-b[1] * x) + sum(b[k] * exp(-(((x - b[k + 1]) / b[k + 2]) ** 2)) for k in (2, 5))


def lanczos(b, x):
    return sum(b[k] * exp(-b[k + 1] * x) for k in (0, 2, 4))


def rational(b, x):
    cut = len(b) // 2 + 1
    return np.polyval(b[:cut][::-1], x) / (1 + x * np.polyval(b[cut:][::-1], x))


def enso(b, x):
    waves = [(12, b[1], b[2]), b[3:6], b[6:9]]
    return b[0] + sum(c * cos(2 * pi * x / period) + s * sin(2 * pi * x / period) for period, c, s in waves)


MODELS = {
    "Bennett5": lambda b, x: b[0] * (b[1] + x) ** (-1 / b[2]),
    "BoxBOD": rise,
    "Chwirut1": chwirut,
    "Chwirut2": chwirut,
    "DanWood": lambda b, x: b[0] * x ** b[1],
    "ENSO": enso,
    "Eckerle4": lambda b, x: b[0] / b[1] * exp(-0.5 * ((x - b[2]) / b[1]) ** 2),
    "Gauss1": gauss,
    "Gauss2": gauss,
    "Gauss3": gauss,
    "Hahn1": rational,
    "Kirby2": rational,
    "Lanczos1": lanczos,
    "Lanczos2": lanczos,
    "Lanczos3": lanczos,
    "MGH09": lambda b, x: b[0] * (x**2 + x * b[1]) / (x**2 + x * b[2] + b[3]),
    "MGH10": lambda b, x: b[0] * exp(b[1] / (x + b[2])),
    "MGH17": lambda b, x: b[0] + b[1] * exp(-x * b[3]) + b[2] * exp(-x * b[4]),
    "Misra1a": rise,
    "Misra1b": lambda b, x: b[0] * (1 - (1 + b[1] * x / 2) ** -2),
    "Misra1c": lambda b, x: b[0] * (1 - (1 + 2 * b[1] * x) ** -0.5),
    "Misra1d": lambda b, x: b[0] * b[1] * x / (1 + b[1] * x),
    "Nelson": lambda b, x, z: b[0] - b[1] * x * exp(-b[2] * z),
    "Rat42": lambda b, x: b[0] / (1 + exp(b[1] - b[2] * x)),
    "Rat43": lambda b, x: b[0] / (1 + exp(b[1] - b[2] * x)) ** (1 / b[3]),
    "Roszman1": lambda b, x: b[0] - b[1] * x - arctan(b[2] / (x - b[3])) / pi,
    "Thurber": rational,
}


# From its far start MGH10 is not solved: trainlm's plain damping and normal equations stall in its valley.
@pytest.mark.parametrize(
    ("name", "start"), [(name, start) for name in MODELS for start in (0, 1) if (name, start) != ("MGH10", 0)]
)
def test_reaches_the_certified_parameters(name, start, public):
    lines = public(f"nist/{name}.dat").read_text().splitlines()
    table = np.loadtxt([line.split("=")[1] for line in lines[40:] if re.match(r"\s*b\d+ *=", line)])
    y, *x = np.loadtxt(lines[60:]).T
    y = np.log(y) if name == "Nelson" else y
    first, certified = table[:, start], table[:, 2]

    # Parameters are taken relative to their start, as a network's inputs are scaled.
    def errors(w):
        return MODELS[name](w * first, *x) - y

    def linearise(w):
        jacobian = np.column_stack([errors(w + 1e-30j * unit).imag / 1e-30 for unit in np.eye(len(w))])
        return System(jacobian.T @ jacobian, jacobian.T @ errors(w))

    with np.errstate(all="ignore"):
        solution = levenberg_marquardt(
            lambda w: np.mean(errors(w) ** 2), linearise, np.ones(len(first)), epochs=10_000, min_gradient=0
        )
    np.testing.assert_allclose(solution.weights * first, certified, rtol=1e-5)


def descend_slowly(watched, **options):
    """Minimise w⁴, which never quite ends, while the validation loss follows a script."""
    script = iter(watched)
    return levenberg_marquardt(
        lambda w: float(w[0] ** 4),
        lambda w: System(np.array([[4 * w[0] ** 2]]), 2 * w**3),
        np.array([1e6]),
        watch=lambda w: next(script),
        **options,
    )


def test_six_failures_stop_it_and_a_tie_is_no_failure():
    watched = iter([5, 4, 6, 6, 3, 3, 4, 4, 4, 4, 4, 4, "never reached"])
    solution = descend_slowly(watched)
    assert (solution.best_epoch, solution.reason, list(watched)) == (4, "validation", ["never reached"])
    assert solution.weights[0] == pytest.approx(1e6 / 2**4)


def test_goal_and_epoch_limit():
    assert descend_slowly(range(99, 0, -1), epochs=3)[1:] == (3, "epochs")
    assert descend_slowly(range(99, 0, -1), goal=1e20)[1:] == (4, "goal")
