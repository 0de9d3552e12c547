// Written by `hookgate init --agent opencode`, which rewrites it. It hands each event to hookgate; commit it.
/* eslint-disable */
// biome-ignore format: generated
// prettier-ignore
export const Hookgate = async ({ client, directory }) => {
  const gate = "GATE";
  const format = "FORMAT";
  const { spawnSync } = await import("node:child_process");
  const roots = new Map();
  // For each call that was let through, what the model is to be told with its result.
  const running = new Map();

  // A subagent has a session of its own, and must not start with fresh sums.
  async function rootOf(id) {
    if (!roots.has(id)) {
      const parent = (await client.session.get({ path: { id } })).data?.parentID;
      roots.set(id, parent ? await rootOf(parent) : id);
    }
    return roots.get(id);
  }

  // A headless run does not wait for its last events, so this blocks.
  function run(line, event) {
    const input = JSON.stringify({ ...event, directory });
    const done = spawnSync("/bin/sh", ["-c", line], { cwd: directory, input, encoding: "utf8", timeout: 60000, maxBuffer: 1 << 28 });
    let answer = {};
    try {
      answer = JSON.parse(done.stdout || "{}");
    } catch {
      done.status = 1;
    }
    const message = answer.systemMessage ?? (event.hook === "chat.message" && answer.reason);
    if (message) client.tui.showToast({ body: { message, variant: "warning" } }).catch(() => {});
    // A headless run shows no toast.
    if (message && process.argv.includes("run")) console.error(message);
    if (done.status !== 0 && event.hook === "tool.execute.before") {
      throw new Error(answer.reason ?? `hookgate failed, so this call is blocked. Ask the user to run hookgate doctor. ${done.stderr ?? ""}`);
    }
    return answer;
  }

  // Only these tell where an MCP server's name ends and its tool's starts.
  async function about(input) {
    const servers = input.tool.includes("_") ? (await client.mcp.status()).data : undefined;
    return { root: await rootOf(input.sessionID), servers: servers && Object.keys(servers) };
  }

  return {
    "tool.execute.before": async (input, output) => {
      const { context } = run(gate, { hook: "tool.execute.before", input, output, ...(await about(input)) });
      running.set(input.callID, context);
    },
    "tool.execute.after": async (input, output) => {
      const event = { hook: "tool.execute.after", input, output, ...(await about(input)) };
      const { result, context } = run(gate, event);
      const formatted = /edit|write|patch/.test(input.tool) ? run(format, event).context : undefined;
      const more = [running.get(input.callID), context, formatted].filter(Boolean);
      running.delete(input.callID);
      if (!output?.content) {
        if (output) output.output = [result ?? output.output, ...more].join("\n\n");
        return;
      }
      if (result !== undefined) delete output.structuredContent;
      const block = (text) => ({ type: "text", text });
      output.content = [...(result === undefined ? output.content : [block(result)]), ...more.map(block)];
    },
    "chat.message": async (input, output) => {
      const event = { hook: "chat.message", input, output, root: await rootOf(input.sessionID) };
      const { reason, context } = run(gate, event);
      if (reason) throw new Error(reason);
      run(format, event);
      const { id, sessionID, messageID } = output.parts.at(-1) ?? {};
      if (context && id) output.parts.push({ id: `${id}h`, sessionID, messageID, type: "text", text: context, synthetic: true });
    },
    event: async (input) => {
      const { type, properties } = input.event;
      const { sessionID, part } = properties ?? {};
      if (type === "message.part.updated" && part?.state?.status === "error" && running.delete(part.callID)) {
        run(gate, { hook: "event", input, ...(await about(part)) });
      } else if (type === "session.created") {
        run(gate, { hook: "event", input });
      } else if (type === "session.idle") {
        const event = { hook: "event", input, root: roots.get(sessionID) };
        const { reason } = run(gate, event);
        run(format, event);
        if (reason) await client.session.promptAsync({ path: { id: sessionID }, body: { parts: [{ type: "text", text: reason, synthetic: true }] } });
      }
    },
  };
};
