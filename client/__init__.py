"""The caller's half of Estimation-to-Decisions: a client, estimators, the loop and its logs."""

from gapweight.client.connection import AsyncClient, Client
from gapweight.client.counts import CountEstimator
from gapweight.client.estimator import Estimator, Outcome, Trial
from gapweight.client.exchange import Retries, ServiceError
from gapweight.client.exports import export_bandit_feedback, export_dsjson
from gapweight.client.learner import Learner
from gapweight.client.logs import DecisionLog, Logged, read_log, replay
from gapweight.client.regressor import SklearnEstimator
from gapweight.client.ridge import RidgeEstimator
from gapweight.client.tabular import TabularEstimator
from gapweight.client.vovk import VovkEstimator

__all__ = [
    "AsyncClient",
    "Client",
    "CountEstimator",
    "DecisionLog",
    "Estimator",
    "Learner",
    "Logged",
    "Outcome",
    "Retries",
    "RidgeEstimator",
    "ServiceError",
    "SklearnEstimator",
    "TabularEstimator",
    "Trial",
    "VovkEstimator",
    "export_bandit_feedback",
    "export_dsjson",
    "read_log",
    "replay",
]
