"""approver.py REQUEST ACTION AMOUNT FILE: starts the inbox, double-clicks that button, and waits for FILE."""

import re
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import HTTPCookieProcessor, build_opener

request, action, amount, awaited = sys.argv[1:]
with subprocess.Popen(["hookgate-inbox", "--listen", "127.0.0.1:0"], stdout=subprocess.PIPE, text=True) as inbox:
    try:
        link, browser = inbox.stdout.readline().split()[-1], build_opener(HTTPCookieProcessor())
        browser.open(link)
        page = f"{link.split('/sign-in')[0]}/requests/{request}"
        form = dict(re.findall(r'name="(key|version)" value="(\w+)"', browser.open(page).read().decode()))
        for _ in range(2):
            browser.open(page, urlencode(form | {"action": action, "amount": amount}).encode())
        while not Path(awaited).exists():
            time.sleep(0.1)
    finally:
        inbox.kill()
