"""Schemathesis against a new server: no 5xx, and no reply outside the schema.

Usage: python -m tests.server.fuzz_rest [REQUESTS [FIRST_SEED]]

It runs with one seed after another, until the server has answered that many requests.
"""

import itertools
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx2

from tests.server.probes import metric, samples
from tests.support import node, onnx_model, port, serving

CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
]
# Generated sizes are often huge, and one that is granted would be downloaded whole.
OPTIONS = ["--max-buffer-bytes", "16MiB", "--max-graph-seconds", "10", "--log-level", "error"]
# Generated ids name nothing, so one pass aims at a device that has an object of each kind.
AIMED = '[parameters]\n"path.device_id" = "{device}"\n'


def furnish(server):
    """A device with objects that a fuzzer is unlikely to make for itself."""
    with httpx2.Client() as client:
        device = client.post(f"{server.url}/v1/devices").json()
        client.base_url = device["url"]

        def create(collection, **body):
            return client.post(collection, json=body).raise_for_status().json()["id"]

        buffer, context = create("/buffers", size=4096), create("/contexts")
        model = onnx_model([port("x")], [port("y")], [node("Neg", "x", "y")])
        uploaded = client.post("/models", content=model.SerializeToString()).json()["id"]
        create("/graphs", context=context, model=uploaded)
        create("/registrations", context=context, buffer=buffer, dtype="float32", shape=[4])
        create("/mappings", session=create("/sessions"), buffer=create("/buffers", size=4096))
        create("/kernels", kernel="copy")
    return device["id"]


def fuzz(server, folder, seed, examples, *options, config=""):
    (folder / "schemathesis.toml").write_text(config)
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json"]
    command += ["--checks", ",".join(CHECKS), "--seed", str(seed), "--max-examples", str(examples)]
    command += ["--suppress-health-check", "all", "--warnings", "off", *options]
    subprocess.run(command, cwd=folder, check=True)


def answered(server):
    """Return a lower bound, since a request that succeeds without a device call is not counted."""
    succeeded = metric(server, "htpsim_call_seconds_count", outcome="ok")
    return int(succeeded + metric(server, "htpsim_refusals_total"))


def main(requests="1", first_seed="1"):
    examples = 10 if requests == "1" else 100
    with tempfile.TemporaryDirectory() as name, serving(Path(name), *OPTIONS) as server:
        for seed in itertools.count(int(first_seed)):
            aimed = AIMED.format(device=furnish(server))
            spared = ["--exclude-operation-id-regex", "^(close|reset|restart)$"]
            fuzz(
                server,
                Path(name),
                seed,
                examples,
                "--phases",
                "coverage,fuzzing",
                *spared,
                config=aimed,
            )
            fuzz(server, Path(name), seed, 5 * examples, "--phases", "stateful")
            if answered(server) >= int(requests):
                break
        calls = {s.labels["call"] for s in samples(server) if s.labels.get("outcome") == "ok"}
        print(f"{answered(server)} requests, in which {len(calls)} kinds of call succeeded")


if __name__ == "__main__":
    main(*sys.argv[1:])
