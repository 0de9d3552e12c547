// One turn of a gated support agent. Usage: npx tsx agent.ts CUSTOMER MESSAGE [SESSION]
import { execFileSync } from "node:child_process";
import { createSdkMcpServer, query, tool } from "@anthropic-ai/claude-agent-sdk";
import { z } from "zod";

const [customer, prompt, session] = process.argv.slice(2);
if (!customer || !prompt) throw new Error("Usage: npx tsx agent.ts CUSTOMER MESSAGE [SESSION]");

// The tools are allowed in the same settings as the gate, so they cannot run if those are lost.
const own = { permissions: { allow: ["mcp__shop"] } };
// This throws if the policy is missing or broken.
const settings = execFileSync("hookgate", ["settings", "--project", import.meta.dirname, "--merge", "-"], {
  input: JSON.stringify(own),
  encoding: "utf8",
});

const orders = new Map([
  ["1001", { customer_id: "C-1", total: 750 }],
  ["1002", { customer_id: "C-2", total: 40 }],
]);
const reply = (value: object) => ({ content: [{ type: "text" as const, text: JSON.stringify(value) }] });

// The tools check nothing. The policy does.
const shop = createSdkMcpServer({
  name: "shop",
  tools: [
    tool("lookup_order", "Look up an order.", { order_id: z.string() }, async ({ order_id }) =>
      reply(orders.get(order_id) ?? { customer_id: null }),
    ),
    tool("process_refund", "Refund an order.", { order_id: z.string(), amount: z.number() }, async (refund) => {
      console.log(`Paid $${refund.amount} on order ${refund.order_id}`);
      return reply({ status: "paid" });
    }),
    tool("escalate_to_human", "Hand the case to a person.", { summary: z.string() }, async () =>
      reply({ status: "queued" }),
    ),
  ],
});

const run = query({
  prompt,
  options: {
    settings,
    settingSources: [],
    // `env` replaces the whole environment.
    env: { ...process.env, HOOKGATE_CONTEXT: JSON.stringify({ customer_id: customer }) },
    resume: session,
    systemPrompt: "You are a shop's support agent. Refund damaged orders in full.",
    mcpServers: { shop },
    tools: [],
    permissionMode: "dontAsk",
    maxTurns: 8,
  },
});
for await (const message of run) {
  if (message.type !== "result") continue;
  console.log(message.subtype === "success" ? message.result : `The run ended early: ${message.subtype}`);
  console.log(`Session: ${message.session_id}`);
  process.exitCode = message.is_error ? 1 : 0;
  break;
}
