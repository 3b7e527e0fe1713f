"""A real `cns web`, and plain HTTP to it."""

import json
import re
import shutil
import subprocess
from contextlib import contextmanager
from html import unescape
from http.client import HTTPConnection
from urllib.parse import urlencode, urlsplit

from tests.support import CNS, PATIENCE, until

VIEWS = ["/", "/fleet", "/jobs", "/traffic", "/topics", "/triggers", "/reflexes", "/write"]
SETTINGS = """
[actions.steer]
run = ["echo", "coming about"]
allow = ["*"]

[actions.anchor]
run = ["echo", "the anchor is down"]
description = "Lets the anchor go"
allow = ["*"]
confirm = "human"
confirm_seconds = "10m"
"""
HOSTILE = "<img src=x onerror=alert(1)></svg></textarea><script>alert(2)</script>\"'&amp;{{7*7}}\x1b\u202e"


class Console:
    """With no `command`, `cns web`."""

    def __init__(self, bus, *command, port=0):
        arguments = *(command or ["web"]), "--port", port, "--no-open", "--json"
        self.bus, self.process = bus, bus.spawn(CNS, *arguments, stdout=subprocess.PIPE)
        self.url = json.loads(self.process.stdout.readline())["url"]
        self.port = urlsplit(self.url).port
        self.origin, self.cookie = f"http://127.0.0.1:{self.port}", ""
        self.admission = self.request(self.url.removeprefix(self.origin))
        self.cookie = self.admission.headers["Set-Cookie"].partition(";")[0]

    def open(self, path, form=None, **headers):
        """A header that is None is left out."""
        connection = HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        usual = {
            "Cookie": self.cookie,
            "Origin": None if form is None else self.origin,
            "Connection": "close",
        }
        given = {name: value for name, value in {**usual, **headers}.items() if value}
        connection.request("GET" if form is None else "POST", path, form and urlencode(form), given)
        return connection.getresponse()

    def request(self, path, form=None, **headers):
        with self.open(path, form, **headers) as response:
            response.content = response.read()
        response.text = response.content.decode(errors="replace")
        return response

    def get(self, path, **query):
        response = self.request(f"{path}?{urlencode(query)}")
        assert response.status == 200, response.text
        return response.text

    def showing(self, path, text, **query):
        """The page, once a person could read `text` on it."""

        def look():
            page = self.request(f"{path}?{urlencode(query)}").text
            return text in words(page) and page

        return until(look, every=0.1)

    def key_beside(self, text, path="/", **query):
        """What the form of the card that shows `text` would send."""
        cards = re.split('<article|<div id="(?:fire|example)-', self.showing(path, text, **query))[1:]
        return re.search('name="key" value="(.*?)"', next(one for one in cards if text in words(one)))[1]

    def do(self, action, status=200, /, **form):
        response = self.request(f"/do/{action}", form)
        assert response.status == status, response.text
        return json.loads(response.text)

    def stop(self):
        self.process.terminate()
        assert self.process.wait(PATIENCE) == 0


def words(html):
    return " ".join(unescape(re.sub("<[^>]*>", "", html)).split())


@contextmanager
def chromium():
    """The one on the PATH, kept off the network."""
    from playwright.sync_api import sync_playwright

    flags = ["gpu", "quic", "background-networking", "component-update", "sync"]
    with sync_playwright() as playwright:
        arguments = ["--no-first-run", *(f"--disable-{flag}" for flag in flags)]
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=arguments)
