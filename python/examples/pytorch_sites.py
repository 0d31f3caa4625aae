"""Three sites train one small PyTorch network. Each sees only a third of the directions around two rings."""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.utils import parameters_to_vector, vector_to_parameters

import fedsa

Vector = NDArray[np.float64]
SITES = 3


def network() -> torch.nn.Module:
    return torch.nn.Sequential(torch.nn.Linear(2, 32), torch.nn.Tanh(), torch.nn.Linear(32, 2))


def weights(model: torch.nn.Module) -> Vector:
    return np.asarray(parameters_to_vector(model.parameters()).detach().numpy(), dtype=np.float64)


class Site:
    """Private points, to be told apart by the ring that they lie on."""

    def __init__(self, number: int, rows: int = 300) -> None:
        rng = np.random.default_rng(number)
        ring, angle = rng.integers(2, size=rows), 2 * math.pi * (number + rng.random(rows)) / SITES
        radius = 1 + ring + 0.15 * rng.normal(size=rows)
        self.inputs = torch.tensor(np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])).float()
        self.labels = torch.tensor(ring)
        self.model = network()

    def load(self, theta: Vector) -> None:
        vector_to_parameters(torch.from_numpy(theta).float(), self.model.parameters())

    def fit(self, theta: Vector, rng: np.random.Generator, local_steps: int, step: float) -> Vector:
        self.load(theta)
        optimiser = torch.optim.SGD(self.model.parameters(), lr=step)
        for batch in torch.from_numpy(rng.integers(len(self.labels), size=(local_steps, 32))):
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(self.model(self.inputs[batch]), self.labels[batch]).backward()
            optimiser.step()
        return weights(self.model)

    def evaluate(self, theta: Vector) -> dict[str, float]:
        self.load(theta)
        with torch.no_grad():
            return {"accuracy": float((self.model(self.inputs).argmax(1) == self.labels).float().mean())}


def train() -> fedsa.Result:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    initial, sites = weights(network()), [Site(number) for number in range(SITES)]
    # Batches come from `rng` and the optimiser is made afresh, so nothing carries over between rounds.
    agents = [
        {"name": f"site-{number}", "update": site.fit, "scores": site.evaluate, "stateless": True}
        for number, site in enumerate(sites)
    ]
    return fedsa.simulate(
        {
            "rounds": 400,
            "local_steps": 5,
            "step": {"alpha": 0.2},
            "initial": initial,
            "problem": {"kind": "custom", "dim": len(initial)},
            "agents": agents,
        }
    )


if __name__ == "__main__":
    result = train()
    print(result)
    if min(agent["accuracy"] for agent in result.agents) < 0.95:
        raise SystemExit("the network did not learn the rings")
