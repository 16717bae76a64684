"""The files that W&B keeps for a run: reading them, mending them after a kill or a move, and uploading them.

Each start of a run writes one log, `wandb/[offline-]run-TIME-ID/run-ID.wandb`. `wandb sync` joins the logs of an id.
"""

import json
import logging
import os
import shutil
import ssl
import struct
import subprocess
import sys
import tempfile
import urllib.error
import urllib.request
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from roadsweep.errors import ConfigError, FolderError, UserError
from roadsweep.runs import logger_guard
from roadsweep.runs.files import atomic

log = logging.getLogger(__name__)

UNSENT = "unsent"  # a file beside an online log, until the server has all of that log

# A log is in LevelDB's format, which W&B's Python package can neither read nor write: after a signature come
# records, cut into chunks so that none crosses the end of a block.
_SIGNATURE = b":W&B\xe1\xbe\x00"
_BLOCK_BYTES = 32768
_CHUNK = struct.Struct("<IHB")  # checksum, length, and which part of a record it is
_WHOLE, _FIRST, _MIDDLE, _LAST = 1, 2, 3, 4


def _checksum(part: int, chunk: bytes) -> int:
    return zlib.crc32(bytes([part]) + chunk)


def decode(data: bytes) -> Iterator[bytes]:
    """The records in a log's bytes, up to the first that is cut or damaged."""
    position, record = len(_SIGNATURE), b""
    while True:
        if (room := -position % _BLOCK_BYTES) < _CHUNK.size:
            position += room
        start = position + _CHUNK.size
        if start > len(data):
            return
        checksum, length, part = _CHUNK.unpack_from(data, position)
        position = start + length
        if checksum != _checksum(part, data[start:position]):
            return
        record += data[start:position]
        if part in (_WHOLE, _LAST):
            yield record
            record = b""


def encode(records: list[bytes]) -> bytes:
    """The bytes of a log that holds `records`."""
    data = bytearray(_SIGNATURE)
    for rest in records:
        part = None
        while part not in (_WHOLE, _LAST):
            if (room := -len(data) % _BLOCK_BYTES) < _CHUNK.size:
                data += bytes(room)
                room = _BLOCK_BYTES
            chunk, rest = rest[: room - _CHUNK.size], rest[room - _CHUNK.size :]
            unfinished, finished = (_FIRST, _WHOLE) if part is None else (_MIDDLE, _LAST)
            part = unfinished if rest else finished
            data += _CHUNK.pack(_checksum(part, chunk), len(chunk), part) + chunk
    return bytes(data)


def _records(file: Path) -> Iterator[Any]:
    from wandb.proto.wandb_internal_pb2 import Record  # type: ignore[attr-defined]

    return map(Record.FromString, decode(file.read_bytes()))


def points_in(file: Path, axis: str) -> set[tuple[str, int]]:
    """The (metric, value of the metric `axis`) pairs that the log `file` charts."""
    points = set()
    for record in _records(file):
        row = {item.key or item.nested_key[0]: item.value_json for item in record.history.item}
        if axis in row:
            points |= {(name, json.loads(row[axis])) for name in row}
    return points


def _artifact_files(record: Any, file: Path) -> Iterator[tuple[Any, Path]]:
    """Each file that `record` uploads as part of an artifact, with the place for its copy beside the log."""
    for entry in record.artifact.manifest.contents:
        if entry.local_path:
            yield entry, file.parent / "artifacts" / entry.digest.encode().hex()


def keep_artifacts(file: Path) -> None:
    """Copy the log's tables and other artifacts beside it. W&B holds them in a folder that stays on this machine."""
    for record in _records(file):
        for entry, copy in _artifact_files(record, file):
            if Path(entry.local_path).exists() and not copy.exists():
                with atomic(copy) as scratch:
                    shutil.copyfile(entry.local_path, scratch)


def mend(file: Path) -> None:
    """Make the log `file` fit to upload, or delete it if it was killed before it recorded anything.

    `wandb sync` drops other logs too, and exits with 0, when it meets an empty one or half a record.
    """
    records = list(_records(file))
    if not any(record.HasField("run") for record in records):
        file.unlink()
        return
    for record in records:
        for entry, copy in _artifact_files(record, file):
            if copy.exists() and not Path(entry.local_path).exists():
                entry.local_path = str(copy)
    mended = encode([record.SerializeToString() for record in records])
    if mended != file.read_bytes():
        with atomic(file) as scratch:
            scratch.write_bytes(mended)


def logs_under(folder: Path) -> list[Path]:
    """The real path of every log in `folder`, at any depth."""
    return sorted({file.resolve() for file in folder.glob("**/*run-*-*/run-*.wandb")})


def is_waiting(file: Path) -> bool:
    """Whether the log `file` holds something that the server lacks."""
    unsent = file.parent.name.startswith("offline-") or file.with_name(UNSENT).exists()
    return unsent and file.exists() and not file.with_suffix(".wandb.synced").exists()


def run_lock(wandb_folder: Path, run_id: str) -> FileLock:
    """Held by whoever writes to the logs of a run."""
    return FileLock(wandb_folder / f".{run_id}.lock", thread_local=False)


def client_settings() -> Any:
    """W&B's settings for this process. Call this before any other use of W&B."""
    # W&B reads this from the environment alone, and again whenever it meets an error, so it has to stay there.
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    from wandb.sdk import wandb_setup

    return wandb_setup.singleton().settings


def require_key() -> None:
    """Raise ConfigError unless there is an API key. This neither prompts nor asks the server."""
    host = client_settings().base_url
    from wandb.errors import AuthenticationError
    from wandb.sdk.lib import wbauth

    # wandb.login() would deny having a key under WANDB_MODE=offline, and beside a run of the user's own.
    remedy = "Run `wandb login`, or set WANDB_API_KEY."
    try:
        if not wbauth.authenticate_session(host=host, source="roadsweep", prompt=False, update_session=False):
            raise ConfigError(f"Uploading to W&B needs an API key. {remedy}")
    except AuthenticationError as error:
        raise ConfigError(f"W&B's API key cannot be used: {str(error).rstrip('.')}. {remedy}") from error


def server_fault() -> str | None:
    """Why W&B's server cannot be used now, if it cannot. W&B's own client would go on trying for minutes."""
    settings = client_settings()
    if settings.http_proxy or settings.https_proxy:  # a route that only W&B's client takes
        return None
    request = urllib.request.Request(
        f"{settings.base_url}/graphql", b'{"query": "{__typename}"}', {"Content-Type": "application/json"}
    )
    try:
        urllib.request.urlopen(request, timeout=logger_guard.LONG_SECONDS).close()
    except urllib.error.HTTPError as error:
        return f"{settings.base_url} answers {error.code}" if error.code >= 500 else None
    except (OSError, HTTPException) as error:
        if not isinstance(getattr(error, "reason", None), ssl.SSLError):  # W&B's client may trust other certificates
            return f"{settings.base_url} does not answer"
    return None


def upload(files: list[Path], seconds: float | None = None) -> None:
    """Send mended logs to the server, or raise UserError. After `seconds`, raise subprocess.TimeoutExpired."""
    environment = {name: value for name, value in os.environ.items() if name != "WANDB_SERVICE"}
    # Without WANDB_RESUME, a log that does not itself ask to resume would overwrite the one before it.
    environment |= {"WANDB_MODE": "online", "WANDB_RESUME": "allow"}
    command = [sys.executable, "-m", "wandb", "sync", "--include-online", *map(str, files)]
    with tempfile.TemporaryDirectory() as scratch:  # for its debug files, which would litter the working folder
        environment |= {"WANDB_DIR": scratch, "WANDB_BASE_URL": client_settings().base_url}
        done = subprocess.run(command, env=environment, input="", capture_output=True, text=True, timeout=seconds)
    if left := [file for file in files if is_waiting(file)]:
        errors = [line for line in done.stderr.splitlines() if "ERROR" in line] or done.stderr.splitlines()[-1:]
        raise UserError("\n".join([f"W&B did not take {len(left)} of {len(files)} logs, such as {left[0]}.", *errors]))


@dataclass(frozen=True)
class Synced:
    """The ids of the runs that `sync` uploaded, and of those that it left because they are still running."""

    uploaded: list[str]
    running: list[str]

    def __str__(self) -> str:
        left = f" Still running, so left for later: {len(self.running)}." if self.running else ""
        return f"Runs uploaded to W&B: {len(self.uploaded)}.{left}"


def sync(folder: Path) -> Synced:
    """Upload every W&B run under `folder` that the server lacks, whole or in part. It is safe to repeat."""
    if not (files := logs_under(folder)):
        raise FolderError(f"There are no W&B runs in {folder}. Name the folder of a run or sweep with logger=wandb.")
    ready: dict[Path, str] = {}
    running = set()
    for file in filter(is_waiting, files):
        run_id = file.stem.removeprefix("run-")
        try:
            with run_lock(file.parents[1], run_id).acquire(timeout=0):
                mend(file)
        except Timeout:
            running.add(run_id)
            continue
        if file.exists():
            ready[file] = run_id
    if ready:
        require_key()
        if fault := server_fault():
            raise UserError(f"Nothing was uploaded: {fault}. Try again later.")
        log.info("Uploading to %s", client_settings().base_url)
        upload(list(ready))
    return Synced(sorted(set(ready.values())), sorted(running))
