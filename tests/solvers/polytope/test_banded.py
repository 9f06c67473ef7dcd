import numpy as np
import pytest

from gapweight.solvers.polytope import banded, wide
from gapweight.solvers.polytope.rules import Rule


@pytest.mark.parametrize(
    ("size", "count", "span"), [(1, 1, 1), (7, 3, 2), (37, 19, 3), (37, 19, 30)]
)
def test_both_factors_solve_and_invert_as_dense_matrices_do(size, count, span):
    rng = np.random.default_rng(size)
    columns = rng.integers(size - span + 1, size=(50, 1)) + rng.integers(span, size=(50, 3))
    entries, w, d = rng.normal(size=(50, 3)), rng.random((50, count)), rng.random(size) + 0.1
    rule, right = Rule(columns, entries, np.zeros(50)), rng.normal(size=(size, count))
    rows, widths = rule.times(np.eye(size)), rule.widths(size)
    inverses = np.linalg.inv(np.einsum("ji,ja,jk->aik", rows, w, rows) + np.diag(d))
    summed = np.einsum("ia,aik,ka->ik", right, inverses, right)
    for module, factors in (
        (wide, wide.factor(columns, entries, w, d, widths)),
        (banded, banded.factor(columns, entries, w, d, widths, columns.min(axis=1).argsort())),
    ):
        solved = module.solve(factors, widths, right)
        assert solved == pytest.approx(np.einsum("aik,ka->ia", inverses, right))
        found = module.summed_inverses(factors, widths, right)
        assert np.triu(found) == pytest.approx(np.triu(summed))
