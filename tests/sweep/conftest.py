import pytest

from tests.sweep.small import write_bags


@pytest.fixture
def bags(tmp_path):
    """The `data` section for a small table of bags."""
    return write_bags(tmp_path / "bags.csv")
