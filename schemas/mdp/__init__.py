"""The fields of an MDP."""
