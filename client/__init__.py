"""The caller's half of Estimation-to-Decisions: a client, estimators, the loop and its logs."""

from gapweight.client.estimators.base import Estimator, Outcome, Trial
from gapweight.client.estimators.contextual_mdp import ContextualMDPEstimator
from gapweight.client.estimators.counts import CountEstimator
from gapweight.client.estimators.kernel import KernelEstimator
from gapweight.client.estimators.mdp_class import MDPClassEstimator
from gapweight.client.estimators.ridge import RidgeEstimator
from gapweight.client.estimators.sklearn import SklearnEstimator
from gapweight.client.estimators.tabular import LayeredEstimator, TabularEstimator
from gapweight.client.estimators.vovk import VovkEstimator
from gapweight.client.http.clients import AsyncClient, Client
from gapweight.client.http.exchange import Retries, ServiceError
from gapweight.client.learner import Learner
from gapweight.client.learner.rewards import DuplicateReward
from gapweight.client.records.evaluation import evaluate
from gapweight.client.records.exports import export_bandit_feedback, export_dsjson
from gapweight.client.records.log import Logged, read_log, replay
from gapweight.client.records.store.database import StoreError
from gapweight.client.records.writer import DecisionLog
from gapweight.solvers.off_policy import Evaluation

__all__ = [
    "AsyncClient",
    "Client",
    "ContextualMDPEstimator",
    "CountEstimator",
    "DecisionLog",
    "DuplicateReward",
    "Estimator",
    "Evaluation",
    "KernelEstimator",
    "LayeredEstimator",
    "Learner",
    "Logged",
    "MDPClassEstimator",
    "Outcome",
    "Retries",
    "RidgeEstimator",
    "ServiceError",
    "SklearnEstimator",
    "StoreError",
    "TabularEstimator",
    "Trial",
    "VovkEstimator",
    "evaluate",
    "export_bandit_feedback",
    "export_dsjson",
    "read_log",
    "replay",
]
