"""The files in deploy/, as far as they can be checked without a container engine."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from clips import clip
from deployment import eventually
from servers import program

from shotsift.app.cluster import extractor_group
from shotsift.bus.kafka_cluster import FRAMES, TEXT_TOPICS
from shotsift.cli.parser import build_parser
from shotsift.cli.service import listening
from shotsift.client import Client
from shotsift.config.settings import FIELDS, load_settings

ROOT = Path(__file__).parents[1]
DEPLOY = ROOT / "deploy"
TOKEN = "a-token-of-enough-length"


def tool(name, *arguments, **environment):
    command = [program(name), *map(str, arguments)]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def dashboard_queries():
    panels = json.loads((DEPLOY / "grafana" / "dashboard.json").read_text())["panels"]
    queries = (target["expr"] for panel in panels for target in panel["targets"])
    return [query.replace("$__rate_interval", "1m") for query in queries]


def assert_understood(arguments, variables):
    build_parser().parse_args(arguments)
    assert {name.removeprefix("SHOTSIFT_").lower() for name in variables} <= FIELDS.keys()
    listening(load_settings({}, variables))


def composed(*files):
    options = [f"--file={ROOT / name}" for name in ("docker-compose.yml", *files)]
    unset = {"SHOTSIFT_SPEECH": "", "SHOTSIFT_SCREEN_TEXT": ""}  # The tests have them off.
    variables = {"SHOTSIFT_TOKEN": TOKEN, "MEDIA": "/video", **unset}
    text = tool("docker-compose", *options, "--profile=monitoring", "config", **variables)
    return yaml.safe_load(text)["services"]


@pytest.fixture(scope="module")
def compose():
    return composed()


def test_no_two_builds_share_an_image_name(compose):
    built = [service for service in compose.values() if "build" in service]
    assert len(built) == 7 and not any("image" in service for service in built)


def test_with_a_gpu_no_extractor_of_the_same_group_stays_on_the_processor(compose):
    services = composed("deploy/compose.gpu.yml")
    assert services.keys() == compose.keys()
    for kind in ("pictures", "speech"):
        (service,) = (s for s in services.values() if kind in " ".join(s.get("command") or ()))
        assert service["deploy"]["resources"]["reservations"]["devices"][0]["driver"] == "nvidia"
    assert re.search(r"apt-get install .* gcc libc6-dev", (DEPLOY / "Dockerfile").read_text())


def test_old_names_of_zones_need_no_files_of_the_system():
    code = "import zoneinfo; zoneinfo.ZoneInfo('Asia/Calcutta')"
    subprocess.run([sys.executable, "-c", code], env={"PYTHONTZPATH": ""}, check=True)


def test_compose_publishes_neither_kafka_nor_redis(compose):
    published = {name: service["ports"] for name, service in compose.items() if "ports" in service}
    assert published.keys() == {"query", "prometheus", "grafana"}
    assert {port["host_ip"] for ports in published.values() for port in ports} == {"127.0.0.1"}
    assert re.findall(r"^USER (.*)", (DEPLOY / "Dockerfile").read_text(), re.M) == ["10001"]


def test_composes_commands_run_and_give_every_metric_in_use(compose, deployment, web, tmp_path):
    clip(tmp_path / "media" / "a.mp4", "red green blue")
    here = deployment.environment | {"SHOTSIFT_HOST": "127.0.0.1", "SHOTSIFT_HTTP_PORT": "0"}
    here["SHOTSIFT_SETTLE_SECONDS"] = "0.2"
    listed = tmp_path / "channels" / "channels.toml"
    listed.parent.mkdir()
    feed = f'[[channels]]\nname = "off air"\nsource = "{web.url}/nothing"\n'
    listed.write_text((DEPLOY / "channels" / "channels.toml").read_text() + feed)
    running = {}
    for name, service in compose.items():
        if "build" in service:
            assert_understood(service["command"], service["environment"])
            if name == "query-replica":
                assert int(service["deploy"]["replicas"]) == 0
                continue
            command = [re.sub("^/", f"{tmp_path}/", part) for part in service["command"]]
            running[name] = deployment.start(*command, **service["environment"] | here)
    deployment.wait_for_shots(3)
    eventually(lambda: running["screen-text"].metric("shots_total", TOKEN, service="screen-text"))
    with Client(running["query"].address("grpc"), token=TOKEN) as client:
        assert len(client.search("dog").hits) == 3

    scraped = {sample.name for service in running.values() for sample in service.samples(TOKEN)}
    alerts = (DEPLOY / "prometheus" / "alerts.yml").read_text()
    named = set(re.findall(r"shotsift_\w+", " ".join([alerts, *dashboard_queries()])))
    assert len(named) > 12
    assert named <= scraped


def test_prometheus_takes_the_config_the_alerts_and_the_dashboard(tmp_path):
    tool("promtool", "check", "config", "--syntax-only", DEPLOY / "prometheus" / "prometheus.yml")
    tool("promtool", "test", "rules", Path(__file__).with_name("alert_cases.yml"))
    rules = [{"record": f"panel{n}", "expr": query} for n, query in enumerate(dashboard_queries())]
    (tmp_path / "rules.yml").write_text(yaml.dump({"groups": [{"name": "all", "rules": rules}]}))
    tool("promtool", "check", "rules", tmp_path / "rules.yml")


def test_the_kubernetes_manifests_agree_with_the_services():
    folder = DEPLOY / "kubernetes"
    kustomization = yaml.safe_load((folder / "kustomization.yaml").read_text())
    files, (replacement,) = kustomization["resources"], kustomization["replacements"]
    objects = [o for name in files for o in yaml.safe_load_all((folder / name).read_text())]
    by_kind = {o["kind"]: o for o in objects}
    variables = by_kind["ConfigMap"]["data"] | {"SHOTSIFT_TOKEN": TOKEN}
    settings = load_settings({}, variables)

    pods = [o["spec"]["template"]["spec"] for o in objects if o["kind"] in ("Deployment", "Job")]
    containers = [container for pod in pods for container in pod["containers"]]
    assert [c["args"][0] for c in containers] == [
        *["segmenter"] * 2,
        *["extractor"] * 3,
        "indexer",
        "query",
    ]
    for container in containers:
        assert_understood(container["args"], variables)
        assert container["ports"][0]["containerPort"] == settings.http_port

    # KEDA looks the broker up from another namespace.
    assert settings.kafka.partition(":")[0].endswith(".svc.cluster.local")
    assert replacement["source"]["fieldPath"] == "data.SHOTSIFT_KAFKA"
    assert replacement["targets"][0]["fieldPaths"] == ["spec.triggers.0.metadata.bootstrapServers"]
    topics = {extractor_group(settings): FRAMES} | TEXT_TOPICS
    scalings = [o["spec"] for o in objects if o["kind"] == "ScaledObject"]
    for scaling, (group, topic) in zip(scalings, topics.items(), strict=True):
        trigger = scaling["triggers"][0]["metadata"]
        assert scaling["scaleTargetRef"]["name"] == f"shotsift-{group}"
        assert trigger["consumerGroup"] == f"{settings.namespace}.{group}"
        assert trigger["topic"] == f"{settings.namespace}.{topic}"
        assert scaling["maxReplicaCount"] <= settings.partitions
