"""Starts `auger web`, and asks its API."""

import contextlib
import http.client
import json
import subprocess
from urllib.parse import parse_qs, urlencode, urlsplit


class Client:
    def __init__(self, link):
        self.link = link
        self.port = urlsplit(link).port
        self.token = parse_qs(urlsplit(link).query)["token"][0]

    def get(self, path, headers=None, method="GET"):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        with contextlib.closing(connection):
            connection.request(method, path, headers=headers or {})
            response = connection.getresponse()
            response.body = response.read()
        return response

    def api(self, route, status=200, **parameters):
        path = f"/api/{route}?{urlencode(parameters, doseq=True)}"
        response = self.get(path, {"X-Auger-Token": self.token})
        assert response.status == status, response.body
        return json.loads(response.body)

    def flat(self, **parameters):
        totals = {}
        for row in self.api("top", limit=0, **parameters)["rows"]:
            totals[row["frame"]["name"]] = totals.get(row["frame"]["name"], 0) + row["flat"]
        return totals


@contextlib.contextmanager
def serving(box, *arguments, env=None):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = [box.program, "web", "--port", "0", "--exit-with-stdin", *arguments]
    with box.start(*command, env=env, **pipes) as server:
        yield Client(server.stdout.readline().strip())
    assert server.returncode == 0
