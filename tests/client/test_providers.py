"""The providers' own MCP servers, in the real client, against a mock of each API that also loses answers."""

import json
import os
import shutil
import uuid

import pytest
from conftest import link_or_copy

PAYPAL = """
const { PayPalAgentToolkit } = require("@paypal/agent-toolkit/mcp");
const { StdioServerTransport } = require("@modelcontextprotocol/sdk/server/stdio.js");
const configuration = { actions: { payments: { createRefund: true } }, context: { sandbox: true } };
new PayPalAgentToolkit({ accessToken: "invented", configuration }).connect(new StdioServerTransport());
"""
# PayPal takes no id of fewer than 15 characters.
SMALL, LOST, LARGE, REFUSED = (f"PAYMENT-000-{name}" for name in ("SMALL", "LOST", "LARGE", "REFUSED"))
ARGUMENTS = {
    "stripe": ["node_modules/@stripe/mcp/dist/index.js", "--tools=all", "--api-key=sk_test_invented"],
    "paypal": ["paypal.cjs"],
    "square": ["node_modules/square-mcp-server/dist/index.js"],
}


@pytest.fixture(scope="session")
def servers(tools):
    folder = tools / "providers"
    shutil.copytree(os.environ["HOOKGATE_TEST_PROVIDERS"], folder, copy_function=link_or_copy, symlinks=True)
    (folder / "paypal.cjs").write_text(PAYPAL)
    return folder


def refund(provider, payment, dollars):
    if provider == "stripe":
        return "mcp__stripe__create_refund", {"payment_intent": payment, "amount": dollars * 100}
    if provider == "paypal":
        amount = {"value": f"{dollars}.00", "currency_code": "USD"}
        return "mcp__paypal__create_refund", {"capture_id": payment, "amount": amount}
    money = {"amount": dollars * 100, "currency": "USD"}
    request = {"idempotency_key": uuid.uuid4().hex, "payment_id": payment, "amount_money": money}
    return "mcp__square__make_api_request", {"service": "refunds", "method": "payment", "request": request}


def play(project, servers, provider, *refunds):
    """What the provider has paid so far."""
    book = project.base / "book.jsonl"
    book.touch()
    script, *flags = ARGUMENTS[provider]
    server = {
        "command": "node",
        "args": ["--require", str(project.tools / "rig/providers.cjs"), str(servers / script), *flags],
        "env": {"BOOK": str(book), "ACCESS_TOKEN": "invented", "SANDBOX": "true"},
    }
    options = ["--", "--mcp-config", json.dumps({"mcpServers": {provider: server}})]
    project.play(*(refund(provider, *wish) for wish in refunds), options=options)
    return [(row["payment"], row["dollars"]) for row in map(json.loads, book.read_text().splitlines())]


def listed(project, *flags):
    return json.loads(project.hookgate("approvals", "list", "--json", *flags).stdout)


@pytest.mark.parametrize("provider", ARGUMENTS)
def test_each_refund_is_paid_once_and_the_books_agree(project, servers, provider):
    project.hookgate("init", "--template", provider)
    wishes = [(SMALL, 25), *[(LOST, 40)] * 3, (LARGE, 750), (LARGE, 500), (REFUSED, 800)]
    assert play(project, servers, provider, *wishes) == [(SMALL, 25), (LOST, 40)]
    for request in listed(project):
        is_sound = request["title"] in ("Refund $750.00", "Refund $800.00")
        project.hookgate("approvals", "approve" if is_sound else "reject", request["id"])

    paid = play(project, servers, provider, (LARGE, 750), (LARGE, 750), (REFUSED, 800))
    assert paid == [(SMALL, 25), (LOST, 40), (LARGE, 750)]
    trouble = {request["title"]: request for request in listed(project, "--status", "attention")}
    states = {title: request["state"] for title, request in trouble.items()}
    if provider == "square":
        assert states == {"Refund $800.00": "failed"}
    else:
        assert states == {"Refund $800.00": "unconfirmed", "Refund $40.00": "unconfirmed"}
    project.hookgate("approvals", "settle", trouble["Refund $800.00"]["id"], "--never-ran")
    project.write("book.csv", "id,amount\n" + "".join(f"{payment},{dollars}.00\n" for payment, dollars in paid))
    project.hookgate("audit", "--against", "book.csv", "--id", "id", "--amount", "amount")


@pytest.mark.parametrize("provider", ARGUMENTS)
def test_the_mock_pays_each_retry_without_hookgate(project, servers, provider):
    assert play(project, servers, provider, *[(LOST, 40)] * 3) == [(LOST, 40)] * 3
