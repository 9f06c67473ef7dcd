"""A class of means that is a polytope."""
