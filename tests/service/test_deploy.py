import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
import threading
import tomllib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import kubernetes_validate
import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import gapweight
from fixtures.servers import free_port, launched, started
from gapweight.service.settings import Settings
from tests.service.helpers import SMALL, connect, fault, get, head, metric, post, read_reply, until

ROOT = Path(__file__).parents[2]
DEFAULTS = Settings.model_construct()
NGINX = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")


def test_the_pins_satisfy_every_dependency():
    lines = (ROOT / "deploy/requirements.txt").read_text().splitlines()
    pins = dict(line.split("==") for line in lines if not line.startswith("#"))
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    for text in project["project"]["dependencies"] + project["build-system"]["requires"]:
        needed = Requirement(text)
        assert pins[canonicalize_name(needed.name)] in needed.specifier


def test_a_checkout_that_converts_line_endings_keeps_a_script_that_runs(tmp_path):
    def git(*arguments):
        subprocess.run(["git", "-c", "core.autocrlf=true", *arguments], cwd=tmp_path, check=True)

    shutil.copy(ROOT / ".gitattributes", tmp_path)
    script = Path(shutil.copy(ROOT / "deploy/entrypoint.sh", tmp_path))
    git("init", "--quiet")
    git("add", ".")
    script.unlink()
    git("checkout-index", "--all", "--force")
    assert b"\r" not in script.read_bytes()
    assert subprocess.check_output(["sh", script, "echo", "started"]) == b"started\n"


def test_the_manifests_fit_the_kubernetes_schema_and_each_other():
    manifests = list(yaml.safe_load_all((ROOT / "deploy/kubernetes.yaml").read_text()))
    for manifest in manifests:
        kubernetes_validate.validate(manifest, kubernetes_validate.utils.latest_version(), True)
    deployment, service, autoscaler, budget = (manifest["spec"] for manifest in manifests)
    labels, pod = deployment["template"]["metadata"]["labels"], deployment["template"]["spec"]
    assert labels == service["selector"] == budget["selector"]["matchLabels"]
    assert autoscaler["minReplicas"] > budget["maxUnavailable"]
    variables = {each["name"]: each.get("value") for each in pod["containers"][0]["env"]}
    longest = int(variables["GAPWEIGHT_DRAIN"]) + DEFAULTS.deadline + 5
    assert pod["terminationGracePeriodSeconds"] > longest


@pytest.mark.skipif(not shutil.which("docker-compose"), reason="needs docker-compose")
def test_compose_accepts_its_file_and_publishes_only_nginx_on_loopback():
    command = [shutil.which("docker-compose"), "config", "--format", "json"]
    services = json.loads(subprocess.check_output(command, cwd=ROOT, env={}))["services"]
    ports = [
        (name, port["host_ip"]) for name in services for port in services[name].get("ports", [])
    ]
    assert ports == [("nginx", "127.0.0.1")]
    assert all(service["read_only"] for service in services.values())
    assert services["replica-1"]["environment"].get("GAPWEIGHT_API_KEY") is None
    upstreams = re.findall(r"server (\S+):8000", (ROOT / "deploy/nginx.conf").read_text())
    assert sorted(upstreams) == sorted(set(services) - {"nginx"})


@contextmanager
def nginx(replica_ports):
    """The shipped configuration, with only its addresses and its temporary folder changed."""
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        text = (ROOT / "deploy/nginx.conf").read_text().replace("/tmp/", f"{folder}/")
        text = text.replace("listen 8080", f"listen 127.0.0.1:{port}")
        for number, replica in enumerate(replica_ports, 1):
            text = text.replace(f"replica-{number}:8000", f"127.0.0.1:{replica}")
        Path(folder, "nginx.conf").write_text(text)
        command = [NGINX, "-e", "stderr", "-g", "daemon off;", "-c", f"{folder}/nginx.conf"]
        with launched(command, port) as proxy:
            until(lambda: Path(folder, "nginx.pid").exists())
            yield proxy.url


@contextmanager
def load(url):
    """Four clients that post without pause. Yields the count of their outcomes."""
    requests = [{**SMALL, "gamma": 5, "key": f"user-{number}"} for number in range(50)]
    expected = [gapweight.decide(**request).model_dump(mode="json") for request in requests]
    outcomes, stop, counting = Counter(), threading.Event(), threading.Lock()

    def post_all():
        with httpx.Client(trust_env=False, timeout=60) as client:
            while not stop.is_set():
                for request, answer in zip(requests, expected, strict=True):
                    reply = client.post(f"{url}/decide", json=request)
                    with counting:
                        outcomes[reply.status_code, reply.json() == answer] += 1

    with ThreadPoolExecutor() as pool:
        clients = [pool.submit(post_all) for _ in range(4)]
        try:
            yield outcomes
        finally:
            stop.set()
        for client in clients:
            client.result()


@pytest.mark.skipif(not NGINX, reason="needs nginx")
def test_no_request_fails_when_a_replica_is_killed_or_each_is_restarted():
    def start(port):
        return stack.enter_context(started("--warm", "bandit", port=port, env=env))

    def serves(replica):
        before = metric(replica.url, "requests_total")
        until(lambda: metric(replica.url, "requests_total") > before + 100)

    ports = [free_port(), free_port()]
    with ExitStack() as stack:
        env = {"TMPDIR": stack.enter_context(tempfile.TemporaryDirectory())}
        replicas = [start(port) for port in ports]
        with nginx(ports) as url, load(url) as outcomes:
            serves(replicas[0])
            for pid in replicas[0].process.pid, *replicas[0].workers():
                os.kill(pid, signal.SIGKILL)
            serves(replicas[1])
            replicas[0] = start(ports[0])
            for place in 1, 0:
                serves(replicas[place])
                replicas[place].process.terminate()
                assert replicas[place].process.wait(30) == 0
                replicas[place] = start(ports[place])
            serves(replicas[0])
    assert set(outcomes) == {(200, True)}


@pytest.mark.skipif(not NGINX, reason="needs nginx")
def test_a_final_slash_stays_at_the_proxys_address(server):
    with nginx([httpx.URL(server).port] * 2) as url:
        reply = post(url, SMALL, "/decide/", follow_redirects=True)
        assert (reply.status_code, reply.url) == (200, f"{url}/decide")


@pytest.mark.skipif(not NGINX, reason="needs nginx")
def test_what_nginx_refuses_has_the_usual_form():
    with nginx([free_port(), free_port()]) as url:
        unavailable = post(url, SMALL)
        assert fault(unavailable, 503)["type"] == "unavailable"
        assert unavailable.headers["retry-after"] == "1"
        fault(get(url, "/metrics"), 404)
        with connect(url) as connection:
            connection.sendall(head(int(DEFAULTS.max_body) + 1))
            assert f"{DEFAULTS.max_body:,.0f}" in fault(read_reply(connection), 413)["msg"]
