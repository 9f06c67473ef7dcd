"""Estimators: each turns rewards into the model that a `Learner` sends. `base` has the protocol.

Arms with no context:
    counts              `CountEstimator`, on the table of `periods`
    vovk                `VovkEstimator`, over a listed class

Contexts, which `contexts` reads, `columns` encodes and `contextual` turns into requests:
    ridge, kernel       `RidgeEstimator` and `KernelEstimator`, on the loop of `bayesian`
    sklearn             `SklearnEstimator`, over a `sklearn_model`

MDPs, whose feedback `episodes` reads:
    tabular             `TabularEstimator` and `LayeredEstimator`
    contextual_mdp      `ContextualMDPEstimator`
    mdp_class           `MDPClassEstimator`, over a listed class
"""
