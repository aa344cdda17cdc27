"""Users' ledgers are keyed by these hashes. The golden ones were taken with commit 4a14631."""

import json

import pytest

from lspray.formats.identity import by_name, by_position
from lspray.pipeline.examples import View
from tests.sweep.golden import FIXTURES, SWEEPS, digests


@pytest.mark.parametrize("kind", SWEEPS)
def test_the_hashes_are_those_of_format_1(kind):
    assert digests(kind) == json.loads((FIXTURES / "digests-1.json").read_text())[kind]


def test_a_later_field_is_hashed_only_where_it_is_set():
    assert by_position(View("latent", "bags"), 3) == ["latent", "bags", None]
    assert by_position(View("latent", "bags", summary=True), 3) == ["latent", "bags", None, {"summary": True}]
    assert by_name({"old": 1, "new": 2, "set": 4}, {"old": 1, "new": 2, "set": 3}, ["old"]) == {"old": 1, "set": 4}
