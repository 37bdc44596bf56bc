"""Levenberg-Marquardt on Shen's 20-8-1 network, against torch-levenberg-marquardt.

Both sides start from the same weights, in double precision, and their outputs must agree to 1e-4. The peer
uses its Cholesky solver.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
import torch_levenberg_marquardt as tlm
from harness import Race

from tobrep.core.arrays import Floats
from tobrep.learn.network import Network, nguyen_widrow, train_network

EPOCHS = 15


def races(folder: Path) -> Iterator[Race]:
    rng, network = np.random.default_rng(0), Network(20, 8, 1, "logsig")
    X = rng.uniform(-1, 1, (150, 20))
    Y = np.tanh(X @ rng.normal(size=(20, 1)) / 3) + rng.normal(0, 0.2, (150, 1))
    start = nguyen_widrow(network, rng)

    def ours() -> Floats:
        solution, history = train_network(network, start, X, Y, np.zeros(150, int), EPOCHS, goal=0)
        assert len(history) == EPOCHS + 1
        return network.forward(solution.weights, X)[1]

    def theirs() -> Floats:
        model = torch.nn.Sequential(
            torch.nn.Linear(20, 8), torch.nn.Sigmoid(), torch.nn.Linear(8, 1)
        ).double()
        for layer, weights in zip(model[::2], network.unpack(start), strict=True):
            layer.weight.data, layer.bias.data = torch.tensor(weights[:, :-1]), torch.tensor(weights[:, -1])
        # It divides JᵀJ by the number of rows, so its damping is ours over 150.
        damping = tlm.damping.StandardDampingStrategy(starting_value=1e-3 / 150, min_value=1e-22)
        module = tlm.training.LevenbergMarquardtModule(
            model, tlm.loss.MSELoss(), damping, solve_method="cholesky"
        )
        inputs, targets = torch.tensor(X), torch.tensor(Y)
        for _ in range(EPOCHS):
            module.training_step(inputs, targets)
        return model(inputs).detach().numpy()

    def agree(first: Floats, second: Floats) -> None:
        np.testing.assert_allclose(first, second, atol=1e-4)

    work = f"Levenberg-Marquardt, 20-8-1 on 150 rows, {EPOCHS} epochs"
    yield Race(work, "torch-levenberg-marquardt", 5, ours, theirs, agree, rounds=21)
