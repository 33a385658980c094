"""The parts of recall that run in its own processes, without a mount."""

import random

from hypothesis import given
from hypothesis import strategies as st

from memoryfs.search.recall.documents import Document
from memoryfs.search.recall.questions import Question, Scope
from memoryfs.search.recall.ranker import Ranker
from memoryfs.search.recall.terms import terms_of
from memoryfs.search.recall.writer import Writer
from tests.formats.inputs import quick


def save(writer, folder, id, text, box=1, stamp=0):
    """Index a version of the box's one note."""
    (folder / "note").write_text(text)
    writer.update([Document(id, (box,), bytes(folder / "note"), "note", stamp, b"%d" % box)], 0)


def test_any_text_is_cut_without_loss_and_found_by_each_of_its_terms(tmp_path):
    writer, ranker = Writer(str(tmp_path)), Ranker(str(tmp_path))
    pieces = st.text('ab Z_9é数据-"*\n', min_size=1, max_size=12)

    @quick
    @given(st.lists(st.tuples(pieces, st.sampled_from([1, 1, 90])), max_size=6))
    def check(parts):
        text = " ".join(piece * times for piece, times in parts)
        save(writer, tmp_path, text, text)
        passages = Document("", file=bytes(tmp_path / "note"), note=b"1").passages()
        assert "".join("".join(passages).split()) == "".join(text.split())
        assert all(len(passage.split()) <= 80 for passage in passages)
        for term in terms_of(passages[0]):
            assert [each.id for each in ranker.best(Question(term, Scope((1,)), 5, 0))] == [text]

    check()


def test_the_nearest_of_many_vectors_is_found_and_an_edit_keeps_the_others(tmp_path):
    writer, ranker = Writer(str(tmp_path)), Ranker(str(tmp_path))
    lines = [f"line{number} " + "word " * 50 for number in range(900)]

    def vector(text):
        return random.Random(text.split()[-51]).randbytes(384)

    def embed():
        waiting = writer.unembedded("model", 10_000)
        writer.add_vectors([(passage, vector(text)) for passage, text in waiting])
        return [text.split()[-51] for _, text in waiting]

    def nearest(line):
        best = ranker.best(Question("?", Scope((1,)), 1, 0, vector(line), "model"))
        return [(each.id, each.passage.split()[0]) for each in best]

    save(writer, tmp_path, "first", "\n".join(lines[:800]), stamp=1)
    save(writer, tmp_path, "other", lines[899], box=2, stamp=2)
    assert embed()[0] == "line899"  # the newest first
    assert nearest(lines[500]) == [("first", "line500")]
    assert ("other", "line899") not in nearest(lines[899])
    for version in range(3):
        save(writer, tmp_path, f"v{version}", "\n".join(lines[: 801 + version]))
        assert embed() == [f"line{800 + version}"]
        assert nearest(lines[500]) == [(f"v{version}", "line500")]
