"""The caller's half of Estimation-to-Decisions: a client, estimators, the loop and its logs."""

from gapweight.client.estimators.base import Estimator, Outcome, Trial
from gapweight.client.estimators.counts import CountEstimator
from gapweight.client.estimators.mdp_class import MDPClassEstimator
from gapweight.client.estimators.ridge import RidgeEstimator
from gapweight.client.estimators.sklearn import SklearnEstimator
from gapweight.client.estimators.tabular import TabularEstimator
from gapweight.client.estimators.vovk import VovkEstimator
from gapweight.client.http.clients import AsyncClient, Client
from gapweight.client.http.exchange import Retries, ServiceError
from gapweight.client.learner import Learner
from gapweight.client.records.exports import export_bandit_feedback, export_dsjson
from gapweight.client.records.log import DecisionLog, Logged, read_log, replay

__all__ = [
    "AsyncClient",
    "Client",
    "CountEstimator",
    "DecisionLog",
    "Estimator",
    "Learner",
    "Logged",
    "MDPClassEstimator",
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
