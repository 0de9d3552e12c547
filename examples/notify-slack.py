"""Posts a request to the Slack-style webhook in SLACK_WEBHOOK_URL. `approvals.notify` gives it the request on stdin."""

import html
import json
import os
import sys
import urllib.request


def escaped(text: str) -> str:
    """A customer's `<!channel>` or `<https://…|link>` must stay text."""
    return html.escape(text, quote=False)


def main() -> None:
    request = json.load(sys.stdin.buffer)
    sentence = ("Reminder: " if request.get("reminder") else "") + request["sentence"]
    message = {
        "text": escaped(f"{sentence} {request['link']}"),
        "mrkdwn": False,
        "unfurl_links": False,
        "blocks": [
            {"type": "section", "text": {"type": "plain_text", "text": sentence, "emoji": False}},
            {"type": "section", "text": {"type": "mrkdwn", "text": f"<{escaped(request['link'])}|Open the request>"}},
        ],
    }
    headers = {"Content-Type": "application/json"}
    post = urllib.request.Request(os.environ["SLACK_WEBHOOK_URL"], json.dumps(message).encode(), headers)
    # An error ends this with code 1, which hookgate logs and `doctor` reports.
    urllib.request.urlopen(post, timeout=30).close()


if __name__ == "__main__":
    main()
