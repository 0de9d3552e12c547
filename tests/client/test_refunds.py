VERIFY = ("mcp__support__get_customer", {"email": "dana@example.com"})


def look_up(order):
    return "mcp__support__lookup_order", {"order_id": order}


def refund(order, amount):
    return "mcp__support__process_refund", {"customer_id": "C-118204", "order_id": order, "amount": amount}


def paid(run):
    return [call["arguments"]["amount"] for call in run["mcp_calls"] if call["name"] == "process_refund"]


def test_only_the_sound_refund_reaches_the_server(project):
    project.hookgate("init", "--template", "refunds")
    run = project.play(
        *(refund("55107", 10), VERIFY),
        *(look_up("61002"), refund("61002", 89)),
        *(look_up("54980"), refund("54980", 750)),
        *(look_up("55107"), refund("55107", 219.9)),
    )
    assert paid(run) == [219.9]
    results = [call["result"] for call in run["calls"]]
    assert "Verify the customer with get_customer first." in results[0]
    assert "Refunds over $500 need a human." in results[5]
