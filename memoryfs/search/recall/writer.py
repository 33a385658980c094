"""What runs in the process that writes the recall index."""

import json
import re
import time

from memoryfs.search.recall import database
from memoryfs.search.recall.database import AUDIENCE_SHIFT, POSITION_MASK
from memoryfs.search.recall.documents import MOST_PASSAGES, Document
from memoryfs.search.recall.terms import searchable

_BATCH_SECONDS = 0.04  # Then the server may have newer text, which goes first.
_long_run = re.compile(r"[!-~]{16,}")


class Writer:
    """Adds documents and vectors to the index, and removes them."""

    def __init__(self, folder: str) -> None:
        self._database = database.connect(folder, may_create=True)
        self._run = self._database.execute

    def update(self, documents: list[Document], batches: int) -> tuple[int, list[str], int]:
        """Bring the first few documents up to date, as one more batch after `batches`.

        Return how many it got to, the ids of those that could not be read, and how many passages
        now lack a vector.
        """
        database.check_batches(self._database, batches)
        deadline, done, unread = time.monotonic() + _BATCH_SECONDS, 0, []
        with self._database:
            for document in documents:
                try:
                    self._update(document)
                except OSError:
                    unread.append(document.id)
                done += 1
                if time.monotonic() > deadline:
                    break
            self._run("UPDATE state SET batches = ?", (batches + 1,))
        return done, unread, self._unembedded()

    def unembedded(self, model: str, most: int) -> list[tuple[int, str]]:
        """Give the number and text of the newest passages that have no vector from this model."""
        if self._run("SELECT model FROM state").fetchone() != (model,):
            with self._database:
                self._run("UPDATE state SET model = ?", (model,))
                self._run(
                    "INSERT INTO unembedded SELECT passage, stamp FROM vectors"
                    f" JOIN documents ON document = passage & ~{POSITION_MASK}"
                )
                self._run("DELETE FROM vectors")
        found = self._run(
            "SELECT passage, title, text FROM unembedded CROSS JOIN passages USING (passage)"
            f" CROSS JOIN documents ON document = passage & ~{POSITION_MASK}"
            " ORDER BY unembedded.stamp DESC LIMIT ?",
            (most,),
        )
        return [(passage, _abridged(_with_title(title, text))) for passage, title, text in found]

    def add_vectors(self, vectors: list[tuple[int, bytes]]) -> int:
        """Store the vectors of passages that still exist, and return how many lack one."""
        with self._database:
            for passage, vector in vectors:
                if self._run("DELETE FROM unembedded WHERE passage = ?", (passage,)).rowcount:
                    self._run("INSERT INTO vectors VALUES (NULL, ?, ?)", (passage, vector))
        return self._unembedded()

    def purge(self, documents: list[Document], boxes: list[int]) -> int:
        """Remove these documents and all that the boxes hold, and leave no trace in the files.

        Return how many passages lack a vector.
        """
        with self._database:
            for document in documents:
                self._remove_versions(document)
            query = "SELECT audience FROM members WHERE box = ?"
            audiences = {each for box in boxes for each in self._run(query, (box,))}
            for (audience,) in audiences:
                held = "SELECT document, title FROM documents WHERE document BETWEEN ? AND ?"
                for number, title in self._run(held, database.numbers_of(audience)).fetchall():
                    self._remove(number, title)
            for table in ("passage_words", "document_words"):  # Until now, words were only masked.
                self._run(f"INSERT INTO {table} ({table}) VALUES ('optimize')")
        self._run("VACUUM")
        if self._run("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
            raise database.Damaged("its log cannot be emptied")
        return self._unembedded()

    def _unembedded(self) -> int:
        return int(self._run("SELECT unembedded FROM state").fetchone()[0])

    def _update(self, document: Document) -> None:
        if not document.boxes:
            self._remove_versions(document)
            return
        audience = self._audience(document)
        known = self._run("SELECT document FROM documents WHERE id = ?", (document.id,)).fetchone()
        if known and known[0] >> AUDIENCE_SHIFT == audience:
            return
        passages = document.passages()
        vectors = self._remove_versions(document)
        values = (document.id, document.note, document.title, document.stamp)
        serial = self._run(
            "INSERT INTO documents VALUES (NULL, NULL, ?, ?, ?, ?)", values
        ).lastrowid
        assert serial
        number = (audience << AUDIENCE_SHIFT) + serial * MOST_PASSAGES
        self._run("UPDATE documents SET document = ? WHERE serial = ?", (number, serial))
        for passage, text in enumerate(passages, number):
            self._run("INSERT INTO passages VALUES (?, ?)", (passage, text))
            if vector := vectors.get(text):
                self._run("INSERT INTO vectors VALUES (NULL, ?, ?)", (passage, vector))
            else:
                self._run("INSERT INTO unembedded VALUES (?, ?)", (passage, document.stamp))
        self._write_words(None, number, document.title, passages)

    def _audience(self, document: Document) -> int:
        key = (json.dumps(sorted(document.boxes)), document.note is not None)
        query = "SELECT audience FROM audiences WHERE boxes = ? AND is_notes = ?"
        if known := self._run(query, key).fetchone():
            return int(known[0])
        audience = self._run("INSERT INTO audiences VALUES (NULL, ?, ?, 0)", key).lastrowid
        assert audience
        for box in document.boxes:
            self._run("INSERT INTO members VALUES (?, ?, ?)", (box, key[1], audience))
        return audience

    def _remove_versions(self, document: Document) -> dict[str, bytes]:
        """Remove what the index has of a document, and give its vectors by text, for reuse."""
        vectors: dict[str, bytes] = {}
        query = "SELECT document, title FROM documents WHERE id = ? OR note = ?"
        for number, title in self._run(query, (document.id, document.note)).fetchall():
            vectors |= self._run(
                "SELECT text, vector FROM passages JOIN vectors USING (passage)"
                " WHERE passage BETWEEN ? AND ?",
                (number, number + POSITION_MASK),
            ).fetchall()
            self._remove(number, title)
        return vectors

    def _remove(self, number: int, title: str) -> None:
        condition, span = "WHERE passage BETWEEN ? AND ?", (number, number + POSITION_MASK)
        texts = self._run(f"SELECT text FROM passages {condition} ORDER BY passage", span)
        self._write_words("delete", number, title, [text for (text,) in texts])
        for table in ("passages", "vectors", "unembedded"):
            self._run(f"DELETE FROM {table} {condition}", span)
        self._run("DELETE FROM documents WHERE document = ?", (number,))

    def _write_words(
        self, command: str | None, number: int, title: str, passages: list[str]
    ) -> None:
        """Add a document's words, or with "delete" remove them. FTS5 needs them again for that."""
        self._run(
            "UPDATE audiences SET passages = passages + ? WHERE audience = ?",
            (-len(passages) if command else len(passages), number >> AUDIENCE_SHIFT),
        )
        title, texts = searchable(title), [searchable(text) for text in passages]
        insert = "INSERT INTO {0} ({0}, rowid, title, text) VALUES (?, ?, ?, ?)"
        self._database.executemany(
            insert.format("passage_words"),
            ((command, passage, title, text) for passage, text in enumerate(texts, number)),
        )
        self._run(insert.format("document_words"), (command, number, title, "\n".join(texts)))


def _with_title(title: str, text: str) -> str:
    """Put the title before a passage, which alone may not say what it is about."""
    return text if text.startswith(title.removesuffix("…")) else f"{title}\n{text}"


def _abridged(text: str) -> str:
    """Leave out each long path, URL or qualified name but the first.

    They cost the model many tokens and tell it little, and they are found by their words.
    """
    names = [run for run in _long_run.finditer(text) if not run[0].strip(".,;:?!()").isalpha()]
    for name in reversed(names[1:]):
        text = text[: name.start()] + text[name.end() :]
    return text
