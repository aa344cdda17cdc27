import numpy as np
import pytest

from lspray.metrics.entities import entity_f1, entity_scores

TRUTH = [["B-a", "I-a", "E-a", "O", "S-b"], ["B-b", "I-b", "E-b"]]
FOUND = [["B-a", "I-a", "E-a", "O", "S-b"], ["S-b", "O", "S-b"]]


@pytest.mark.parametrize("positions", ["BIES", "BMES", "BILU", "BMEW", "bies"])
@pytest.mark.parametrize("form", ["{0}-{1}", "{0}_{1}", "{1}-{0}"])
def test_every_scheme_gives_the_same_entities(positions, form):
    tags = {f"{p}-{t}": form.format(own, t * 3) for p, own in zip("BIES", positions, strict=True) for t in "ab"}
    truth, found = ([[tags.get(tag, tag) for tag in words] for words in text] for text in (TRUTH, FOUND))
    assert entity_f1(truth, found) == pytest.approx(2 * 2 / (3 + 4))


def test_tags_without_positions_or_types():
    assert entity_f1([["PER", "PER", "O", "LOC"]], [["PER", "O", "O", "LOC"]]) == pytest.approx(0.5)
    assert entity_f1([list("BMES")], [list("BESS")]) == pytest.approx(2 / 5)


@pytest.mark.parametrize(("scheme", "strict"), [("IOB2", False), ("IOB2", True), ("IOBES", False), ("IOBES", True)])
def test_scores_by_type_are_seqevals(scheme, strict):
    seqeval = pytest.importorskip("seqeval.metrics", reason="seqeval is not installed")
    classes = ["O", *(f"{p}-{t}" for p in ("BI" if scheme == "IOB2" else "BIES") for t in ("per", "creative-work"))]
    rng = np.random.default_rng(0)
    truth = rng.integers(len(classes), size=(200, 6))
    found = np.where(rng.random(truth.shape) < 0.7, truth, rng.integers(len(classes), size=truth.shape))
    options = {"mode": "strict", "scheme": getattr(pytest.importorskip("seqeval.scheme"), scheme)} if strict else {}
    sentences = (np.array(classes)[tags].tolist() for tags in (truth, found))
    expected = seqeval.classification_report(*sentences, output_dict=True, **options)
    by_type, overall = entity_scores(classes, truth.ravel(), found.ravel(), np.repeat(np.arange(200), 6), strict)
    assert list(by_type) == ["creative-work", "per"]
    for name, scores in (by_type | {"micro avg": overall}).items():
        assert list(scores) == pytest.approx(list(expected[name].values()))
