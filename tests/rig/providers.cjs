// Loaded before a provider's own MCP server. It sends that server's HTTPS to a mock of the provider on loopback.
// The mock's book is the file in BOOK. The end of a payment's id says what happens: LOST is paid and gets no answer the first
// time that a server is asked, and REFUSED is not paid.
const fs = require("node:fs");
const http = require("node:http");
const https = require("node:https");

const PORT = 20000 + (process.pid % 20000);
let hasLost = false;
let lostKey;

function refund(request, text) {
  if (request.url === "/v1/refunds") {
    const form = new URLSearchParams(text);
    const answer = (id) => [200, { id, status: "succeeded", amount: Number(form.get("amount")) }];
    const refusal = [400, { error: { type: "invalid_request_error", message: "Refused" } }];
    return [form.get("payment_intent"), form.get("amount") / 100, request.headers["idempotency-key"], answer, refusal];
  }
  const body = JSON.parse(text);
  if (request.url === "/v2/refunds") {
    const answer = (id, status = "PENDING") => [200, { refund: { id, status } }];
    return [body.payment_id, body.amount_money.amount / 100, body.idempotency_key, answer, answer("no", "REJECTED")];
  }
  const refusal = [422, { name: "UNPROCESSABLE_ENTITY", message: "Refused" }];
  return [body.capture_id, Number(body.amount.value), undefined, (id) => [201, { id, status: "COMPLETED" }], refusal];
}

const server = http.createServer(async (request, response) => {
  const [payment, dollars, key, answer, refusal] = refund(request, Buffer.concat(await request.toArray()).toString());
  const book = fs.readFileSync(process.env.BOOK, "utf8").split("\n").filter(Boolean).map(JSON.parse);
  let row = key && book.find((earlier) => earlier.key === key);
  if (!row && !payment.endsWith("REFUSED")) {
    row = { id: `re_${book.length}`, payment, dollars, key };
    fs.appendFileSync(process.env.BOOK, `${JSON.stringify(row)}\n`);
  }
  // Stripe's library tries again by itself, under a key of its own. Those answers are lost too.
  if (payment.endsWith("LOST") && (!hasLost || (request.url === "/v1/refunds" && key === lostKey))) {
    [hasLost, lostKey] = [true, key];
    return request.socket.destroy();
  }
  const [status, body] = row ? answer(row.id) : refusal;
  response.writeHead(status, { "content-type": "application/json", connection: "close" }).end(JSON.stringify(body));
});
server.listen(PORT, "127.0.0.1").unref();

// A caller may give an address before its options.
https.request = (...given) => {
  const { method, path, headers } = given.findLast((part) => typeof part === "object");
  const target = typeof given[0] === "string" ? new URL(given[0]).pathname : path;
  const respond = given.find((part) => typeof part === "function");
  const request = http.request({ host: "127.0.0.1", port: PORT, method, path: target, headers }, respond);
  return request.on("socket", (socket) => socket.once("connect", () => socket.emit("secureConnect")));
};
