import base64
import io
import json
from dataclasses import replace

import numpy as np
from PIL import Image

from lspray.data.dataset import Dataset
from lspray.data.locations import boxes, sentences
from lspray.metrics import Evidence, Predictions
from lspray.pipeline.explanation import Explanation
from lspray.report.cells import read_csv
from lspray.report.evidence import page
from lspray.report.evidence.cards import Cards
from lspray.report.evidence.table import write_table

TILES = [(x, y, x + 300, y + 400) for y in (0, 400) for x in (0, 300)]


def explained(scores, p, classes=("no", "yes"), **fields):
    """`scores` (n, H) are of the second class, and `p` is its probability."""
    (n, size), p = np.shape(scores), np.column_stack([np.subtract(1, p), p])
    data = Dataset("bags", np.zeros((n * size, 1), np.float32), np.arange(n + 1) * size, None, ())
    table = np.column_stack([np.full(n * size, np.nan), np.ravel(scores)]).astype(np.float32)
    predicted = Predictions(p.argmax(axis=1), probabilities=p, evidence=Evidence(table, data.offsets, (1, 0)))
    return Explanation(replace(data, **fields), np.arange(n), predicted, classes)


def panels(part):
    return {card["name"]: card["panels"][0] for card in Cards([part], None, None).groups(9)[0]["cards"]}


def decoded(uri):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(uri.partition(",")[2]))).convert("RGBA"))


def test_the_most_confident_hits_and_mistakes_come_first():
    part = explained(np.eye(7), [0.6, 0.99, 0.8, 0.1, 0.7, 0.02, 0.95])
    hits, mistakes = Cards([part], ["yes", "yes", "yes", "no", "no", "yes", "no"], None).groups(3)
    assert [card["name"] for card in hits["cards"]] == ["1", "3", "2"] and hits["count"] == 4
    assert [card["name"] for card in mistakes["cards"]] == ["5", "6", "4"]


def test_no_probability_is_shown_beside_a_label_that_it_contradicts():
    part = explained(np.eye(2), [0.9, 0.4])
    part = replace(part, predicted=part.predicted._replace(values=np.array([1, 1])))
    assert [(card["predicted"], card["chance"]) for card in Cards([part], None, None).every()] == [
        ("yes", 0.9),
        ("yes", None),
    ]


def test_heat_lies_on_the_upright_picture_and_an_example_without_evidence_stays_plain(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (800, 600)).save(tmp_path / "a.jpg", exif=exif)
    files = np.array([tmp_path / "a.jpg", tmp_path / "a.jpg", tmp_path / "gone.jpg"], object)
    scores = [[0, 9, 0, 0], [0, 0, 0.1, 0], [9, 0, 0, 0]]
    found = panels(explained(scores, [0.9, 0.1, 0.9], files=files, locations=boxes(TILES * 3)))
    assert found["0"]["size"] == [600, 800] and decoded(found["0"]["picture"]).shape == (512, 384, 4)
    hot = decoded(found["0"]["heat"])[..., 0] > 200
    assert hot[:128, 96:].all() and hot.mean() == 0.25 and decoded(found["1"]["heat"])[..., 0].max() < 50
    assert found["2"]["picture"] is None and "could not be read" in found["2"]["note"]


def test_one_hot_patch_shows_on_a_large_slide():
    corners = 256 * np.indices((400, 400)).reshape(2, -1).T
    part = explained([np.arange(160_000) == 777], [0.9], locations=boxes(np.hstack([corners, corners + 256])))
    heat = panels(part)["0"]["heat"]
    assert (decoded(heat)[..., 0] == 255).sum() == 1 and len(heat) < 10_000


def test_a_long_document_is_cut_around_its_evidence_and_stays_text(tmp_path):
    texts = [f"=sum({i}) <script>" + "x" * 900 for i in range(200)]
    part = explained([np.arange(200) == 120], [0.9], locations=sentences(range(200), range(1, 201), texts))
    cards = Cards([part], ["<i>"], None)
    html = page.write_page(tmp_path, "</title>", ["<b>"], cards, cards.groups(3)).read_text()
    assert "sum(119)" in html and "sum(60)" not in html and len(html) < 35_000
    assert html.count("<script") == 1 and "<i>" not in html and html.count("</title>") == 1
    assert write_table(tmp_path / "e.csv", part.tables()) == set(texts)
    assert [row["text"] for row in read_csv(tmp_path / "e.csv")] == texts


def test_geojson_names_stay_in_their_folder_and_apart(tmp_path):
    names, classes = ("../a", "A", "a"), ("no", '100% "sure"')
    part = explained(np.eye(4)[:3], [0.9] * 3, classes, names=names, locations=boxes(TILES * 3))
    assert page.write_outlines(tmp_path, part, False) == len({p.name.lower() for p in tmp_path.iterdir()}) == 3
    tile = json.loads(next(tmp_path.iterdir()).read_text())["features"][3]
    assert tile["properties"]["measurements"]['score: 100% "sure"'] == 0
