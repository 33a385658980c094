// memoryfs for OpenCode: reports its events to the hook script, and carries out the answers.
// What is delivered, denied or woken is decided by the server, as for every other client.
import { spawn } from "node:child_process"
import { fileURLToPath } from "node:url"

const SCRIPT = fileURLToPath(new URL("../memoryfs-hook.sh", import.meta.url))
const SECONDS = { SessionStart: 30, UserPromptSubmit: 10, Listen: 0 } // 0 is for ever; others get 3

// Gives what the script printed, or "" if it failed or took too long.
function run(event, payload) {
  return new Promise((resolve) => {
    const child = spawn(SCRIPT, [event, "opencode"], { stdio: ["pipe", "pipe", "ignore"] })
    const seconds = SECONDS[event] ?? 3
    const timer = seconds && setTimeout(() => (child.kill(), resolve("")), 1000 * seconds)
    const chunks = []
    child.stdout.on("data", (chunk) => chunks.push(chunk))
    child.on("close", () => (clearTimeout(timer), resolve(Buffer.concat(chunks).toString())))
    child.on("error", () => (clearTimeout(timer), resolve("")))
    child.stdin.on("error", () => {}) // The script need not read it.
    child.stdin.end(JSON.stringify(payload))
  })
}

export const Memoryfs = async ({ client, directory }) => {
  const roots = new Map() // each session's conversation, which for a subagent is its parent's
  const open = new Map() // by id: {turn (its agent and model), isBusy, error, stopping}

  async function rootOf(id) {
    if (!roots.has(id)) {
      const { data } = await client.session.get({ path: { id } })
      roots.set(id, data?.parentID ? await rootOf(data.parentID) : id)
    }
    return roots.get(id)
  }

  // Gives the text that the hook adds to the model's context, and the rest of its answer.
  async function hook(event, id, fields) {
    try {
      const root = await rootOf(id)
      const ids = { session_id: root, agent_id: root === id ? undefined : id }
      const payload = { ...ids, hook_event_name: event, cwd: directory, ...fields }
      const answer = JSON.parse((await run(event, payload)) || "{}")
      if (answer.systemMessage) {
        const body = { message: answer.systemMessage, variant: "warning" }
        client.tui.showToast({ body }).catch(() => {})
      }
      return { ...answer, ...answer.hookSpecificOutput }
    } catch {
      return {} // The agent goes on without mail.
    }
  }

  async function end(id) {
    const { stopping } = open.get(id)
    open.delete(id)
    await stopping
    await hook("SessionEnd", id)
  }

  async function wakeForMail(id) {
    const text = (await run("Listen", { session_id: id })).trim()
    if (text && open.has(id)) {
      const body = { ...open.get(id).turn, parts: [{ type: "text", text }] }
      await client.session.promptAsync({ path: { id }, body })
    }
  }

  async function stop(id, conversation) {
    const { error } = conversation
    const event = !error ? "Stop" : error === "MessageAbortedError" ? "Interrupt" : "StopFailure"
    await hook(event, id, { error, stop_hook_active: true }) // A turn cannot be held, only woken.
    if (!process.argv.includes("run")) wakeForMail(id).catch(() => {}) // `run` exits now.
  }

  return {
    async "chat.message"({ sessionID: id }, { message, parts }) {
      if ((await rootOf(id)) !== id) return
      let briefing
      if (!open.has(id)) {
        // No event tells that the user has left a conversation, which must not be woken unseen.
        for (const [other, { isBusy }] of open) if (!isBusy) await end(other)
        open.set(id, {})
        briefing = (await hook("SessionStart", id)).additionalContext
      }
      const turn = { agent: message.agent, model: message.model }
      await Object.assign(open.get(id), { turn, isBusy: true, error: undefined }).stopping
      const prompt = parts.flatMap((part) => part.text ?? []).join("\n")
      const { additionalContext: mail } = await hook("UserPromptSubmit", id, { prompt })
      const text = [briefing, mail].filter(Boolean).join("\n\n")
      // Parts are sorted by their ids, so this one comes last.
      const place = { id: `${parts.at(-1)?.id ?? `prt_${message.id}`}m`, sessionID: id, messageID: message.id }
      if (text) parts.push({ ...place, type: "text", text, synthetic: true })
    },

    async "shell.env"({ sessionID }, { env }) {
      if (sessionID) env.OPENCODE_SESSION_ID = await rootOf(sessionID)
    },

    async "tool.execute.before"({ sessionID: id, tool }, { args }) {
      const answer = await hook("PreToolUse", id, { tool_name: tool, tool_input: args })
      if (answer.continue === false) await client.session.abort({ path: { id } })
      if (answer.permissionDecision === "deny") throw new Error(answer.permissionDecisionReason)
    },

    async "tool.execute.after"({ sessionID: id }, result) {
      if (typeof result?.output !== "string") return // An MCP tool's may still be cut short.
      const answer = await hook("PostToolUse", id, { tool_response: result.output })
      if (answer.additionalContext) result.output += `\n\n${answer.additionalContext}`
    },

    async event({ event: { type, properties } }) {
      const id = properties?.sessionID
      if (type === "permission.asked" || type === "question.asked") {
        await hook("PermissionRequest", id, { tool_name: properties.permission ?? "question" })
      }
      const conversation = open.get(id)
      if (!conversation) return
      if (type === "session.error") conversation.error = properties.error?.name ?? "unknown"
      if (properties.status?.type === "busy") conversation.isBusy = true
      if (type === "session.compacted") {
        conversation.error = undefined // An overflow is reported as one, and then the turn goes on.
        await hook("PostCompact", id)
      }
      if (type === "session.idle" && conversation.isBusy) {
        conversation.isBusy = false
        conversation.stopping = stop(id, conversation)
      }
    },

    async dispose() {
      await Promise.all([...open.keys()].map(end))
    },
  }
}
