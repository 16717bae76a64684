"""A stand-in for W&B's server on loopback, which keeps what the real client uploads."""

import gzip
import json
import re
import threading
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote


@dataclass
class StoredRun:
    fields: dict = field(default_factory=dict)  # as the client last set them: displayName, modelName, config...
    lines: dict = field(default_factory=lambda: defaultdict(dict))  # of each streamed file, by line number
    exit_code: int | None = None

    @property
    def history(self):
        return [json.loads(line) for _, line in sorted(self.lines["wandb-history.jsonl"].items())]

    @property
    def summary(self):
        lines = self.lines["wandb-summary.json"]
        return json.loads(lines[max(lines)]) if lines else {}

    def curve(self, key):
        return [(row["step"], row[key]) for row in self.history if key in row]


class WandbServer(ThreadingHTTPServer):
    """Requests whose path or GraphQL text matches the pattern `failing` get a 503, or no answer if `hangs`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.runs = defaultdict(StoredRun)
        self.files = {}
        self.artifacts = []
        self.requests = []
        self.failing, self.hangs = None, False
        self.closed = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def server_close(self):
        self.closed.set()
        self.shutdown()
        super().server_close()

    def handle_error(self, request, client_address):
        """Clients are killed on purpose."""

    def answer(self, operation, given):
        """The data of a GraphQL operation."""
        match operation:
            case "Viewer":
                return {"viewer": {"id": "1", "entity": "me", "username": "me", "flags": "{}", "teams": {"edges": []}}}
            case "UpsertBucket":
                return {"upsertBucket": {"bucket": self._upsert(given), "inserted": True}}
            case "RunResumeStatus":
                return {"model": {"id": "1", "name": given["project"], "bucket": self._resume_status(given["name"])}}
            case "CreateRunFiles":
                files = [{"name": name, "uploadUrl": f"{self.url}/files/{name}"} for name in given["files"]]
                return {"createRunFiles": {"runID": given["run"], "uploadHeaders": [], "files": files}}
            case "ArtifactType":
                return {"project": None}
            case "CreateArtifact":
                self.artifacts.append({**given["input"], "committed": False})
                artifact = {"id": str(len(self.artifacts) - 1), "state": "PENDING", "artifactSequence": {}}
                return {"createArtifact": {"artifact": artifact}}
            case "CreateArtifactManifest":
                file = {"id": "1", "uploadUrl": f"{self.url}/files/manifest", "uploadHeaders": []}
                return {"createArtifactManifest": {"artifactManifest": {"id": "1", "file": file}}}
            case "CreateArtifactFiles":
                nodes = [
                    {"uploadUrl": f"{self.url}/files/artifact/{file['name']}", "artifact": {"id": file["artifactID"]}}
                    for file in given["input"]["artifactFiles"]
                ]
                return {"createArtifactFiles": {"files": {"edges": [{"node": node} for node in nodes]}}}
            case "CommitArtifact":
                self.artifacts[int(given["artifactID"])]["committed"] = True
        return {}

    def _upsert(self, given):
        name = given.get("name") or given["id"]
        fields = self.runs[name].fields
        fields.update({key: value for key, value in given.items() if value is not None})
        project = {"id": "1", "name": fields["project"], "entity": {"id": "1", "name": fields.get("entity", "me")}}
        return {"id": name, "name": name, "displayName": fields.get("displayName"), "project": project}

    def _resume_status(self, name):
        if name not in self.runs:
            return None
        run = self.runs[name]
        return {
            "id": name,
            "name": name,
            "summaryMetrics": json.dumps(run.summary),
            "historyLineCount": len(run.history),
            "historyTail": json.dumps([json.dumps(row) for row in run.history[-1:]]),
            "eventsLineCount": 0,
            "eventsTail": "[]",
            "logLineCount": 0,
            "config": run.fields.get("config", "{}"),
            "wandbConfig": '{"t": 1}',
        }

    def stream(self, name, given):
        """Lines replace those that are at their offsets already."""
        run = self.runs[name]
        for file, chunk in given.get("files", {}).items():
            run.lines[file].update(enumerate(chunk["content"], chunk["offset"]))
        run.exit_code = given.get("exitcode", run.exit_code)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers.get("Content-Encoding") == "gzip":
            body = gzip.decompress(body)
        given = json.loads(body) if self.command == "POST" else {}
        named = re.search(r"(?:query|mutation) (\w+)", given.get("query", ""))
        request = named[1] if named else self.path
        server.requests.append(request)
        if server.failing and re.search(server.failing, request):
            if server.hangs:
                server.closed.wait()
            return self._reply(503, {})
        if self.command == "PUT":
            server.files[unquote(self.path.removeprefix("/files/"))] = body
        elif self.path.endswith("/file_stream"):
            server.stream(self.path.split("/")[-2], given)
        return self._reply(200, {"data": server.answer(request, given.get("variables"))})

    do_PUT = do_POST

    def _reply(self, status, answer):
        body = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def reset_client():
    """W&B reads its environment once in a process, so a test that changes it needs a new client."""
    import wandb

    with suppress(Exception, SystemExit):  # a test may have killed wandb-core
        wandb.teardown()


def serving(tmp_path_factory, monkeypatch):
    """For a fixture: a server that the W&B client of this process and its children uses, with a made-up key."""
    home = tmp_path_factory.mktemp("wandb_home")
    with WandbServer() as server:
        monkeypatch.setenv("WANDB_BASE_URL", server.url)
        monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
        for name in ("NETRC", "WANDB_CONFIG_DIR", "WANDB_DATA_DIR"):
            monkeypatch.setenv(name, str(home / name))
        monkeypatch.setattr("roadsweep.runs.logger_guard._paused_until", {})
        reset_client()
        yield server
        reset_client()
