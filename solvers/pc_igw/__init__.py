"""Policy cover inverse gap weighting."""
