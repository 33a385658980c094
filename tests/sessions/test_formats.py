import itertools
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memoryfs.base.names import is_box_name
from memoryfs.sessions.addresses import project_names, session_names
from memoryfs.sessions.clients import CLIENTS, conversation_ids
from memoryfs.sessions.clients.client import Moment
from memoryfs.sessions.hook_call import HookCall
from tests.support.tool_calls import reason

ID = "06C207aa-36b1-42f9-8818-3a93c04a8ba1"
quick = settings(derandomize=True, deadline=None, max_examples=150)
text = st.text(st.characters() | st.sampled_from("\ud800\0\n/"), max_size=60)
anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | text,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("codex"), inner),
    max_leaves=3,
)


@pytest.mark.parametrize(
    ("root", "client", "name"),
    [
        ("/src/Web_Shop (old)!", "claude", "web-shop-old-06c207aa"),
        ("/src/shop/", "codex", "shop-c04a8ba1"),
        ("/src/日本語", "cursor", "claude-06c207aa"),
        ("/", "claude", "claude-06c207aa"),
        (f"/{'a' * 39} b", "claude", f"{'a' * 39}-06c207aa"),
    ],
)
def test_a_sessions_name(root, client, name):
    assert next(session_names(root, client, ID)) == name


@quick
@given(st.text(), st.text(), st.sampled_from(list(CLIENTS)))
def test_any_folder_and_id_give_box_names(root, id, client):
    names = [*itertools.islice(session_names(root, client, id), 2)]
    names += itertools.islice(project_names(root), 1, 3)

    assert all(map(is_box_name, names))
    assert len(set(names)) == 4


@quick
@given(
    st.sampled_from([(client, hook) for client in CLIENTS for hook in CLIENTS[client].moments]),
    st.dictionaries(st.sampled_from(["pid", "ids", "woken", "root", "seat"]), anything),
    st.dictionaries(
        st.sampled_from(["agent_id", "prompt", "source", "status", "loop_count"]), anything
    ),
    text,
)
def test_any_fields_give_a_call_whose_answer_keeps_text_as_text(kind, caller, payload, words):
    client, name = kind
    payload |= {"hook_event_name": name, "session_id": ID, "conversation_id": ID}
    # Some hooks count only for one kind of dialog, error or compaction.
    dialog = "ToolPermission" if client == "gemini" else "permission_prompt"
    payload |= {"notification_type": dialog, "error_context": "model_call", "trigger": "manual"}
    request = f"{json.dumps(caller | {'client': client})}\n{json.dumps(payload, indent=1)}"

    call = HookCall.parse(request.encode())

    assert (call.id, call.clears) == (ID, payload.get("source") == "clear")
    assert 0 <= call.caller.pid < 10**8
    assert call.is_from_human or caller.get("woken")
    ids = conversation_ids(call.caller)
    for value in (call.caller.text("root"), call.caller.text("seat"), *ids.values()):
        assert value.encode().decode() == value
    if payload.get("agent_id"):
        assert call.moment in (Moment.ASIDE, Moment.PERMISSION, Moment.BEFORE_TOOL)
    answer = json.loads(call.context_answer(words))
    assert [*answer.get("hookSpecificOutput", answer).values()][-1] == words


@quick
@given(st.binary() | anything.map(lambda value: json.dumps(value).encode()))
def test_what_names_no_hook_is_none(payload):
    assert HookCall.parse(b'{"client": "claude"}\n' + payload) is None


@quick
@given(st.sampled_from(list(CLIENTS.values())), st.text(), st.booleans())
def test_a_denial_is_one_line_that_keeps_any_reason_as_text(client, words, ends_turn):
    denial = client.denial(words, ends_turn)
    assert denial.isascii() and "\n" not in denial
    assert reason(json.loads(denial)) == words
