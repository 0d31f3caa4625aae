"""Four MountainCars with different gravity learn one policy that reaches the goal in all four."""

from typing import Any

import gymnasium

import fedsa

GRAVITY = {"lightest": 0.0020, "light": 0.00225, "usual": 0.0025, "heavy": 0.00275}


def car(gravity: float) -> gymnasium.Env[Any, Any]:
    env = gymnasium.make("MountainCar-v0")
    env.unwrapped.gravity = gravity  # type: ignore[attr-defined]
    return env


def train(seed: int = 0) -> fedsa.Result:
    agents = [{"name": name, "env": car(gravity)} for name, gravity in GRAVITY.items()]
    problem = {"kind": "q-learning", "discount": 0.99}
    return fedsa.simulate({"seed": seed, "rounds": 1000, "problem": problem, "agents": agents})


def steps_to_goal(result: fedsa.Result, env: gymnasium.Env[Any, Any], seed: int) -> int | None:
    """How long the greedy policy takes, or None if the time limit comes first."""
    observation, _ = env.reset(seed=seed)
    steps, terminated, truncated = 0, False, False
    while not (terminated or truncated):
        observation, _, terminated, truncated, _ = env.step(result.act(observation))
        steps += 1
    return steps if terminated else None


if __name__ == "__main__":
    result = train()
    print(result, end="\n\n")
    for name, gravity in GRAVITY.items():
        print(f"{name}: steps to the goal", [steps_to_goal(result, car(gravity), seed) for seed in range(5)])
