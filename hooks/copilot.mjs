// memoryfs for Copilot CLI: starts a turn when mail is due in an idle session.
// Its hooks do all the rest, but none of them can do this, and none tells of the Escape key.
import { execFile } from "node:child_process"
import { readFileSync } from "node:fs"
import { fileURLToPath } from "node:url"
import { joinSession } from "@github/copilot-sdk/extension"

const SCRIPT = fileURLToPath(new URL("../../memoryfs-hook.sh", import.meta.url))
const clientOptions = readFileSync(`/proc/${process.ppid}/cmdline`, "utf8")
const isHeadless = /\0(-p|--prompt)[\0=]/.test(clientOptions)
const session = await joinSession({})

// Gives what the script printed, which is nothing if it failed.
function run(event) {
  return new Promise((resolve) => {
    const { stdin } = execFile(SCRIPT, [event, "copilot"], (_, output) => resolve(output.trim()))
    stdin.on("error", () => {}) // The script need not read it.
    stdin.end(JSON.stringify({ session_id: session.sessionId, hook_event_name: event }))
  })
}

session.on("session.idle", async ({ data }) => {
  if (isHeadless) return
  if (data?.aborted) await run("Interrupt")
  const prompt = await run("Listen")
  if (prompt) await session.send({ prompt })
})
