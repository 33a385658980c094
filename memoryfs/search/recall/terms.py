"""The words by which a text is found. FTS5 then folds their case and cuts their endings."""

import re
import unicodedata

_UNSPACED = "\u0e00-\u0eff\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
_unspaced_run = re.compile(f"[{_UNSPACED}]+")  # Thai, Lao, Japanese, Chinese and Korean
_identifier = re.compile(r"\b(?=\w*?(?:[a-z0-9][A-Z]|[A-Z]{2}[a-z]{2}|[^\W_]_+[^\W_]))\w+")
_identifier_gap = re.compile(r"_+|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_word = re.compile(r"[^\W_]+")
_LONGEST_WORD = 100
_STOP_WORDS_TEXT = """
a about again all also am an and any are as at be because been before being both but by can could
d did didn do does doesn doing don each for from had has have having he her here hers him his how
i if in into is isn it its just let ll m me more most my no nor not now of on once only or other
our ours please re s same she should so some such t than that the their theirs them then there
these they this those to too us ve very was wasn we were what when where which while who whom whose
why will with would you your yours
"""
_STOP_WORDS = frozenset(_STOP_WORDS_TEXT.split())


def searchable(text: str) -> str:
    """Give the text as it is indexed: identifiers whole and in parts, CJK in pairs and singly."""
    return _unspaced_run.sub(lambda run: f" {_pairs(run[0])} {' '.join(run[0])} ", _split(text))


def terms_of(question: str) -> list[str]:
    """List a question's words once each, without the commonest unless it has no others."""
    text = _unspaced_run.sub(lambda run: f" {_pairs(run[0]) or run[0]} ", _split(question))
    found = dict.fromkeys(_word.findall(text.lower()))
    words = [word for word in found if len(word) <= _LONGEST_WORD]
    return [word for word in words if word not in _STOP_WORDS] or words


def _split(text: str) -> str:
    return _identifier.sub(_whole_and_parts, unicodedata.normalize("NFKC", text))


def _whole_and_parts(identifier: re.Match[str]) -> str:
    """Spell `user_id` and `userId` alike, as `userid user id`."""
    parts = _identifier_gap.split(identifier[0])
    return " ".join(["".join(parts), *parts])


def _pairs(run: str) -> str:
    return " ".join(run[start : start + 2] for start in range(len(run) - 1))
