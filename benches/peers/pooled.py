"""What a user with all the data in one place would run: pandas, scikit-learn and SciPy. Prints one JSON line.

`seconds` leaves out starting Python and importing the libraries.
"""

import json
import sys
import time
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse import linalg
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import StandardScaler

DISCOUNT = 0.99


def read(*files: str) -> dict[str, float]:
    began = time.perf_counter()
    rows = sum(len(pd.read_csv(file)) for file in files)
    return {"seconds": time.perf_counter() - began, "rows": rows}


def fit(target: str, *files: str) -> dict[str, float]:
    began = time.perf_counter()
    frame = pd.concat([pd.read_csv(file) for file in files], ignore_index=True)
    y, x = frame[target].to_numpy(), frame.filter(like="x").to_numpy()
    # Ridge's Cholesky solver is the quickest way to a least-squares fit.
    model = Ridge(alpha=0) if target == "amount" else LogisticRegression(C=1.0)
    x = x if target == "amount" else StandardScaler(copy=False).fit_transform(x)
    model.fit(x, y)
    seconds = time.perf_counter() - began
    if target == "amount":
        return {"seconds": seconds, "loss": float(np.mean((model.predict(x) - y) ** 2) / 2)}
    return {"seconds": seconds, "loss": float(np.mean(np.logaddexp(0, (1 - 2 * y) * model.decision_function(x))))}


def solve(solver: str, file: str) -> dict[str, float]:
    """The values of the uniform policy, from a table that is already in memory."""
    mdp = pd.read_csv(file)
    state, following, probability, reward = (
        mdp[name].to_numpy() for name in ("state", "next_state", "probability", "reward")
    )
    states, actions = state.max() + 1, mdp["action"].nunique()
    began = time.perf_counter()
    steps = sparse.csr_matrix((probability * (DISCOUNT / actions), (state, following)), shape=(states, states))
    a, b = sparse.eye(states, format="csr") - steps, np.bincount(state, probability * reward) / actions
    if solver == "spsolve":
        values = linalg.spsolve(a.tocsc(), b, permc_spec="MMD_AT_PLUS_A")
    else:
        values, failed = getattr(linalg, solver)(a, b, rtol=1e-12, maxiter=5000)
        assert not failed
    return {"seconds": time.perf_counter() - began, "sum": float(values.sum())}


if __name__ == "__main__":
    jobs: dict[str, Any] = {"read": read, "fit": fit, "solve": solve}
    print(json.dumps(jobs[sys.argv[1]](*sys.argv[2:])))
