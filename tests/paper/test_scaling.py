import pytest

from examples import scaling_laws


@pytest.fixture(scope="module")
def laws():
    return [law for family in scaling_laws.FAMILIES for law in family()]


def test_the_fitted_slopes_are_the_papers(laws):
    for law in laws:
        if law.exponential:
            assert law.slope >= law.rate, law.title
        else:
            tolerance = 0.03 if law.x_name == "γ" else 0.12
            assert law.slope == pytest.approx(law.rate, abs=tolerance), law.title


def test_the_figure_is_drawn(laws, tmp_path):
    scaling_laws.plot(laws, tmp_path / "laws.png")
    assert (tmp_path / "laws.png").read_bytes().startswith(b"\x89PNG")
