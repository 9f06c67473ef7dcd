"""The baseline for HTTP: inverse gap weighting as one would first write it with FastAPI."""

import numpy as np
from fastapi import FastAPI
from pydantic import BaseModel, Field
from scipy.optimize import brentq

app = FastAPI()
rng = np.random.default_rng()


class Arms(BaseModel):
    kind: str
    means: list[float] = Field(min_length=1)


class Request(BaseModel):
    model: Arms
    gamma: float = Field(gt=0)
    key: str | None = None


class Reply(BaseModel):
    probabilities: list[float]
    index: int
    propensity: float
    expected_gap: float


@app.post("/decide")
async def decide(request: Request) -> Reply:
    means = np.array(request.model.means)
    gaps = means.max() - means
    scaled = 4 * request.gamma * gaps
    p = 1 / (brentq(lambda shift: (1 / (shift + scaled)).sum() - 1, 1, len(means)) + scaled)
    index = int(rng.choice(len(p), p=p / p.sum()))
    return Reply(probabilities=p.tolist(), index=index, propensity=p[index], expected_gap=p @ gaps)


@app.get("/readyz")
async def ready() -> str:
    return "ready"
