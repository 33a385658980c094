"""Recall: ranking mail and notes for a question in plain words.

The server runs `recall.py`, `upkeep.py` and `model.py`. They leave the work to three child
processes: one writes the index (`writer.py`), one ranks from it (`ranker.py`), and one holds the
embedding model (`embedder.py`). So a question never queues behind a long document.
"""
