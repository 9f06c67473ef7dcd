"""Build and start the image without a Docker engine: `python -m deploy.check_image`, as root.

The Dockerfile's own commands run on the system's Python, with its folders moved into a temporary
one. The service then starts as the image's user, in a private mount namespace whose root is
read-only, and must answer every kind's examples without compiling a kernel.
"""

import json
import os
import re
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from string import Template

import httpx

from fixtures.servers import free_port, launched
from gapweight.schemas.kinds import KINDS, model_class
from gapweight.schemas.report import ReportRequest

ROOT = Path(__file__).parent.parent
SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
READ_ONLY = (
    'mount -o remount,bind,ro / && mount -t tmpfs -o size=64m,noexec shm /dev/shm && exec "$@"'
)

Instructions = list[tuple[str, str]]


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        text = (ROOT / "Dockerfile").read_text().replace("\\\n", "")
        text = re.sub(r"/(opt/gapweight|src)\b", rf"{folder}/\1", text)
        instructions = re.findall(r"^([A-Z]+) (.*)", text, re.MULTILINE)
        build(instructions, folder / "src")
        shutil.rmtree(folder / "src")  # The second stage has none of it.
        start(dict(instructions), folder)


def build(instructions: Instructions, source: Path) -> None:
    for name in re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE):
        if (ROOT / name).is_dir():
            shutil.copytree(
                ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__")
            )
        else:
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, source / name)
    env = os.environ | {"PATH": SYSTEM_PATH, "PYTHONPATH": ""}
    for word, command in instructions:
        if word == "RUN":
            subprocess.run(["sh", "-c", command], cwd=source, env=env, check=True)


def start(image: dict[str, str], folder: Path) -> None:
    port, (user, group) = free_port(), image["USER"].split(":")
    variables = Template(image["ENV"]).substitute(PATH=SYSTEM_PATH).split()
    variables += ["GAPWEIGHT_HOST=127.0.0.1", f"GAPWEIGHT_PORT={port}", "NUMBA_DEBUG_CACHE=1"]
    inside = ["unshare", "--mount", "--wd=/", "sh", "-c", READ_ONLY, "sh"]
    inside += ["setpriv", f"--reuid={user}", f"--regid={group}", "--clear-groups"]
    inside += ["env", "-i", "PYTHONUNBUFFERED=1", *variables]
    health = [*inside, *json.loads(image["HEALTHCHECK"].partition("CMD")[2])]
    command = [*inside, *json.loads(image["ENTRYPOINT"]), *json.loads(image["CMD"])]
    assert subprocess.run(health, capture_output=True).returncode == 1
    began = time.monotonic()
    with launched(command, port) as server, httpx.Client(trust_env=False, timeout=60) as client:
        server.wait_for("/readyz")
        seconds = time.monotonic() - began
        subprocess.run(health, check=True)
        for kind in KINDS:
            for example in model_class(kind).examples.values():
                client.post(f"{server.url}/decide", json=example).raise_for_status()
        for example in ReportRequest.examples.values():
            client.post(f"{server.url}/report", json=example).raise_for_status()
        upload = {"text": "arm,visitors,conversions\ncontrol,90,5\nblue,80,7\n"}
        assert "table" in client.post(f"{server.url}/playground/table", json=upload).json()
        for path in "/", "/docs", "/openapi.json", "/metrics":
            client.get(server.url + path).raise_for_status()
        server.process.terminate()
        assert server.process.wait() == 0
        log = server.log.read_text()
    loaded, compiled = log.count("data loaded from"), log.count("data saved to")
    size = sum(file.stat().st_size for file in folder.glob("opt/gapweight/kernels/*/*"))
    print(f"Ready in {seconds:.1f} s as user {user}, on a read-only root.")
    print(f"Kernels: {loaded} loaded ({size / 1e6:.1f} MB), {compiled} compiled.")
    assert loaded
    assert not compiled


if __name__ == "__main__":
    main()
