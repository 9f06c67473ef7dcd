"""A listed class of M models of K decisions (`finite`).

families        each model's divergence from an estimate, by `outcome_divergence` and
                `gaussian_mixture`; for a class of MDPs, `bellman` and `reward_laws`
game            the DEC, a matrix game on HiGHS. `working_set` is the part that HiGHS holds,
                `pivoting` follows it across γ, and `allowance` and `sampling` handle caps
posterior       the Bayesian strategies
complexity      the eluder dimension, star number and disagreement coefficient
allocation      the Graves-Lai allocation
"""
