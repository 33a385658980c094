"""Tool calls, as the hook before each of them sees them."""

import json

from tests.support.agent import HOOK


def before_tool(agent, tool="Bash", client="claude", cwd=None, fields=None, env=None, **arguments):
    """Run the hook before a tool call of this agent, and give its answer or None."""
    cwd = cwd or agent.folder
    names = {"session_id": agent.id, "hook_event_name": "PreToolUse"}
    if client == "cursor":
        names = {"conversation_id": agent.id, "hook_event_name": "preToolUse"}
    payload = names | {"cwd": str(cwd), "tool_name": tool, "tool_input": arguments} | (fields or {})
    options = {"input": json.dumps(payload), "env": agent.env | (env or {}), "cwd": cwd}
    done = agent.fs.run(HOOK, "PreToolUse", client, timeout=20, **options)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout) if done.stdout else None


def reason(answer):
    """Why the hook denied the call, or "" if it did not."""
    if answer is None:
        return ""
    if "permission" in answer:
        assert answer["permission"] == "deny"
        return answer["user_message"]
    if "decision" in answer:
        assert answer["decision"] == "deny"
        return answer["reason"]
    decided = answer.get("hookSpecificOutput", answer)
    assert decided["permissionDecision"] == "deny"
    return decided["permissionDecisionReason"]


def edit(agent, path, **options):
    """Why Claude Code may not edit this file, from the agent's folder, or "" if it may."""
    return reason(before_tool(agent, "Edit", file_path=str(agent.folder / path), **options))


def make_repository(fs, folder, *worktrees):
    """Make a repository with one commit, and further worktrees. Paths start at the scratch."""
    git = ["git", "-C", fs.scratch / folder, "-c", "user.name=t", "-c", "user.email=t@test"]
    (fs.scratch / folder).mkdir(exist_ok=True)
    commands = [["init"], ["commit", "--allow-empty", "-m", folder]]
    commands += [["worktree", "add", "--detach", fs.scratch / each] for each in worktrees]
    for command in commands:
        fs.run(*git, *command).check_returncode()
