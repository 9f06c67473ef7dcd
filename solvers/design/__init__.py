"""Designs over vectors: play so that every direction that could matter is measured.

For rewards that are linear in features (`linear`):
    linear.LinearBandit         the centred log-det design, and its exact certificate

For episodes of a bilinear class (`bilinear`, `linear_mdp`), Algorithm 5:
    bilinear.ListedPolicies     a G-optimal design for each step, over listed policies
    spanner.PlannedPolicies     a barycentric spanner for each step, from any planner
    planner.MDPPlanner          that planner, for an MDP with features
    bilinear.weigh              from designs to a distribution
    certificate.Guarantee       the bound on that distribution's worst case

Under them, `logdet.maximise` solves the log-det program by the moves of `logdet_steps` and
`logdet_wide`, in the coordinates that `span` finds.
"""
