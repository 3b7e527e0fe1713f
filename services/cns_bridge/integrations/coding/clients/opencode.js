// Written by `cns setup opencode`, which replaces it. `cns setup opencode --remove` takes it away.
import { spawn, spawnSync } from "node:child_process"
import { randomBytes } from "node:crypto"

const SETUP = {}

export const CnsBridge = async ({ client, directory }) => {
  const inTerminal = process.argv.some((word) => word.includes("/tui/"))
  const canWake = inTerminal || !process.argv.includes("run")
  const subagents = new Set()
  const introduced = new Set()
  const afterFailure = new Map() // a failed tool's part -> the notice that goes with it
  const questions = new Set() // those that the user has yet to answer
  let current = "" // the conversation that mail is for
  let compacting = false
  let waiter
  let queue = Promise.resolve()

  const warn = (error) =>
    client.app.log({ body: { service: "cns", level: "warn", message: String(error) } }).catch(() => {})

  // Nothing that goes wrong here may stop a turn.
  const safely = (handler) => (...given) => handler(...given).catch(warn)

  const run = (event, payload, ...options) => {
    const child = spawn(SETUP.hook[0], [...SETUP.hook.slice(1), event, ...options], { cwd: directory })
    const output = { stdout: "", stderr: "" }
    for (const name in output) child[name].setEncoding("utf8").on("data", (text) => (output[name] += text))
    child.stdin.on("error", () => {}).end(JSON.stringify({ session_id: current, asking: questions.size > 0, ...payload }))
    const done = new Promise((resolve, reject) => {
      child.on("error", reject).on("close", (code) => resolve({ code, ...output }))
    })
    return { child, done }
  }

  // One at a time, so that the end of one turn cannot overtake the start of the next.
  const hook = async (event, payload) => {
    const result = queue.then(() => run(event, payload).done)
    queue = result.catch(() => {})
    const { stdout } = await result
    return stdout ? JSON.parse(stdout).hookSpecificOutput.additionalContext : ""
  }

  const news = async (session, event, payload) => {
    if (subagents.has(session)) return ""
    current = session
    const start = introduced.has(session) ? "" : await hook("SessionStart", { source: "startup" })
    introduced.add(session)
    return [start, await hook(event, payload)].filter(Boolean).join("\n\n")
  }

  // No event says which conversation was resumed, until its first prompt.
  const resumed = async () => {
    const line = String(spawnSync("ps", ["-ww", "-o", "args=", "-p", String(process.pid)]).stdout)
    if (!/ (-c|--continue)\b/.test(line)) return / (?:-s|--session)[ =](ses_\w+)/.exec(line)?.[1] ?? ""
    const sessions = (await client.session.list()).data.filter((session) => !session.parentID)
    return sessions.sort((a, b) => b.time.updated - a.time.updated)[0]?.id ?? ""
  }

  const wait = safely(async () => {
    if (waiter || !canWake) return
    waiter = run("Idle", {}, "--wait", String(SETUP.waitSeconds))
    const { code, stderr } = await waiter.done.finally(() => (waiter = undefined))
    if (code !== 2) return
    if (!current) {
      current = (await client.session.create({ body: {} })).data.id
      await client.tui.publish({ body: { type: "tui.session.select", properties: { sessionID: current } } })
    }
    // A prompt that names neither would run with the default agent, which may be allowed more.
    const earlier = (await client.session.messages({ path: { id: current } })).data
    const { agent, model } = earlier.findLast((message) => message.info.role === "user")?.info ?? {}
    const parts = [{ type: "text", text: stderr.trim().split("\n").at(-1) }]
    await client.session.promptAsync({ path: { id: current }, body: { agent, model, parts } })
  })

  if (inTerminal) {
    safely(async () => {
      const session = await resumed()
      current ||= session
      await wait()
    })()
  }

  return {
    config: async (config) => {
      config.mcp = { ...config.mcp, cns: { type: "local", command: SETUP.server, timeout: SETUP.callSeconds * 1000 } }
      // The last rule that matches wins, so the user's own rules for these tools go after ours.
      const given = config.permission ?? {}
      const rules = Object.entries(typeof given === "string" ? { "*": given } : given)
      const about = (ours) => rules.filter(([tool]) => tool.startsWith("cns_") === ours)
      config.permission = Object.fromEntries([...about(false), ["cns_*", "allow"], ...about(true)])
    },

    event: safely(async ({ event: { type, properties } }) => {
      if (type === "session.created" && properties.info.parentID) subagents.add(properties.info.id)
      if (type === "session.compacted") introduced.delete(properties.sessionID)
      if (type === "session.compacted" || type === "session.idle") compacting = false
      if (canWake && (type === "permission.asked" || type === "question.asked")) {
        questions.add(properties.id)
        const subject = properties.patterns?.join(", ") ?? properties.questions?.[0]?.question
        await hook("PermissionRequest", { tool_name: properties.permission ?? "question", tool_input: { description: subject } })
      }
      if (/^(permission|question)\.(replied|rejected)$/.test(type) && questions.delete(properties.requestID)) {
        if (!questions.size) await hook("PermissionAnswered")
      }
      if (type === "session.idle" && properties.sessionID === current) {
        questions.clear()
        await hook("Idle")
        wait()
      }
    }),

    "chat.message": safely(async ({ sessionID }, { message, parts }) => {
      if (!introduced.has(sessionID) && (await client.session.get({ path: { id: sessionID } })).data?.parentID) {
        subagents.add(sessionID) // one of an earlier run, taken up again
      }
      const prompt = parts.find((part) => part.type === "text")?.text
      const text = await news(sessionID, "UserPromptSubmit", { prompt })
      // Parts are ordered by id.
      const id = `${parts.at(-1)?.id ?? "prt_"}${randomBytes(2).toString("hex")}`
      if (text) parts.push({ id, sessionID, messageID: message.id, type: "text", text, synthetic: true })
    }),

    "tool.execute.after": safely(async ({ sessionID, tool, args }, output) => {
      const inBlocks = Array.isArray(output.content)
      if (!inBlocks && typeof output.output !== "string") throw new Error("a tool's result has an unknown form")
      const call = { tool_name: tool, tool_input: args, cwd: directory }
      // A subagent gets no mail, but what it edits counts as its parent's.
      const text = await (subagents.has(sessionID)
        ? hook("PostToolUse", { ...call, agent_id: sessionID })
        : news(sessionID, "PostToolUse", call))
      if (text && inBlocks) output.content.push({ type: "text", text })
      else if (text) output.output += `\n\n${text}`
    }),

    "experimental.session.compacting": safely(async ({ sessionID }) => {
      compacting = true
      if (subagents.has(sessionID)) return
      const messages = (await client.session.messages({ path: { id: sessionID } })).data
      await hook("PreCompact", { session_id: sessionID, messages })
    }),

    // A tool that fails fires no handler, and what is added here is not stored, so it is added every time.
    "experimental.chat.messages.transform": safely(async (_, { messages }) => {
      const failed = (message) => message.parts.filter((part) => part.state?.status === "error")
      const last = messages.length && !compacting && failed(messages.at(-1)).at(-1)
      if (last && !afterFailure.has(last.id)) afterFailure.set(last.id, await news(last.sessionID, "PostToolUse"))
      for (const part of messages.flatMap(failed)) {
        const text = afterFailure.get(part.id)
        if (text && !part.state.error.endsWith(text)) part.state.error += `\n\n${text}`
      }
    }),

    dispose: async () => waiter?.child.kill(),
  }
}
