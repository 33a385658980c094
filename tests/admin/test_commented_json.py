import json
import re

from hypothesis import given, settings
from hypothesis import strategies as st

from memoryfs_cli.admin import commented_json

words = st.sampled_from(["a", "b", "//", '/*"', "é\\", ","])
values = st.recursive(
    st.none() | st.integers(2, 4) | words,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3),
    max_leaves=8,
)
objects = st.dictionaries(words, values, max_size=4)
gaps = st.sampled_from(["", "", " ", "\r\n", '// a, "b}\n', "/* ] // */", "/*\n*/ //\r\n"])


@settings(derandomize=True, deadline=None, database=None, max_examples=200)
@given(objects, objects, st.booleans(), st.data())
def test_any_change_gives_the_new_values_and_keeps_every_comment(old, changes, commas, data):
    lines = json.dumps(old, indent=0, separators=("\n,", "\n:\n"))
    tokens = re.sub(r"\n(?=[]}])", "\n,\n" if commas else "\n", lines).splitlines()
    text = "".join(data.draw(gaps) + token for token in [*tokens, ""])
    assert commented_json.loads(text, commas) == old
    assert commented_json.updated(text, old) == text

    for new in changes, old | changes:
        result = commented_json.updated(text, new)

        assert commented_json.loads(result, commas) == new
        assert commented_json.comments(result) == commented_json.comments(text)


def test_of_two_members_with_one_key_the_last_counts():
    assert commented_json.updated('{"a": 1, "a": 2}', {"a": 3}) == '{"a": 1, "a": 3}'
    assert commented_json.updated('{"a": 1, "a": 2}', {}) == "{}"
