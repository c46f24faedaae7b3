import io

import pytest
from matplotlib.figure import Figure


@pytest.fixture
def ax():
    """Fresh axes. They are rendered afterwards, as some mistakes show only then."""
    figure = Figure(figsize=(5, 3.6), dpi=40, layout="constrained")
    yield figure.subplots()
    figure.savefig(io.BytesIO(), format="raw")


@pytest.fixture
def drawn(ax):
    """`drawn(text)` is the one artist of `ax` whose label holds the text."""

    def find(text):
        (artist,) = (each for each in ax.get_children() if text in str(each.get_label()))
        return artist

    return find
