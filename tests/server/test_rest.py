"""The REST API as curl sees it, with no SDK to check a request first."""

import asyncio
import random
import socket

import httpx2
import pytest
from fastapi import Request

from htpsim_server.config import ServiceLimits
from htpsim_server.protocol.routes import ROUTES
from htpsim_server.rest.bodies import Upload
from htpsim_server.rest.connections import MAX_HEAD_BYTES
from tests.support import MIB, node, port


def create(rest, collection, **body):
    response = rest.post(collection, json=body)
    assert response.status_code == 201, response.text
    return response.json()["id"]


def test_the_default_device_is_there_and_urls_are_absolute(server):
    device = httpx2.get(f"{server.url}/v1/devices/default").json()
    assert (device["url"], device["profile"]) == (f"{server.url}/v1/devices/default", "SM8650")
    assert server.url.startswith("http://127.0.0.1:")


def test_an_upload_in_very_many_chunks_arrives_whole():
    async def receive():
        body = next(chunks, b"")
        return {"type": "http.request", "body": body, "more_body": bool(body)}

    data = random.Random(0).randbytes(10 * MIB)
    chunks = (data[start : start + 500] for start in range(0, len(data), 500))
    upload = Upload(Request({"type": "http", "headers": []}, receive), ServiceLimits())
    asyncio.run(upload.receive())
    assert upload.fields()["payload"] == data


def test_a_collection_creates_lists_gets_and_deletes(rest):
    buffer = create(rest, "/buffers", size=4, name="frame")
    assert [each["id"] for each in rest.get("/buffers").json()] == [buffer]
    assert rest.get(f"/buffers/{buffer}").json()["name"] == "frame"
    assert rest.delete(f"/buffers/{buffer}").json() == {"findings": []}
    assert rest.get(f"/buffers/{buffer}").status_code == 409
    assert rest.get("/buffers/buffer-9").status_code == 404


def test_a_refusal_is_a_problem_with_the_finding_at_its_top(rest):
    buffer, context = create(rest, "/buffers", size=16), create(rest, "/contexts")
    body = {"context": context, "buffer": buffer, "dtype": "float32", "shape": [4]}
    rest.post("/registrations", json=body, headers={"X-Htpsim-Site": "camera.cc:12"})
    response = rest.post("/registrations", json=body)
    problem = response.json()
    assert response.headers["Content-Type"] == "application/problem+json"
    assert (problem["status"], problem["code"]["value"]) == (409, 8002)
    assert "camera.cc:12" in [event["site"] for event in problem["history"]]
    (finding,) = rest.get("/findings", params={"severity": "error"}).json()
    assert finding.items() <= problem.items()


def test_data_goes_in_and_out_as_lists(rest):
    context = create(rest, "/contexts")
    form = {"inputs": [port("x")], "outputs": [port("y")], "nodes": [node("Neg", "x", "y")]}
    graph = create(rest, "/graphs", context=context, **form)
    body = {"inputs": {"x": {"data": [1, 2, "NaN", 4]}}, "return_data": True}
    reply = rest.post(f"/graphs/{graph}/execute", json=body).json()
    assert (reply["outputs"]["y"]["data"], reply["copied_bytes"]) == ([-1, -2, "NaN", -4], 16)


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b'{"size": -1}', 422, "'size'"),
        (b'{"size": 99999999999999999999999}', 422, "'size'"),
        (b'{"size": NaN}', 422, "'size'"),
        (b'{"size": 4, "colour": 1}', 422, "unknown field 'colour'"),
        (b'{"size": 4, "name": "\\ud800"}', 422, "'name'"),
        (b'{"size": 4', 422, "not valid JSON"),
        (b"\xff\xfe\xfd", 422, "JSON"),
        (b"[" * 100_000, 413, "nested"),
        (b"", 422, "missing field 'size'"),
        (b"[4]", 422, "JSON object"),
        (b'{"size": %b}' % (b"9" * 5000), 422, "too many digits"),
        (b'{"size": 1099511627776, "kind": "heap"}', 413, "limit"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_bodies_name_their_cause_and_change_nothing(rest, body, status, cause):
    before = rest.get("/stats").json()
    response = rest.post("/buffers", content=body, headers={"Content-Type": "application/json"})
    assert response.status_code == status
    assert cause in response.json()["detail"]
    assert rest.get("/stats").json() == before


def test_a_body_may_have_a_byte_order_mark_and_must_have_its_content_type(rest):
    body = '\ufeff{"size": 4,\r\n "name": "caméra"}'.encode()
    assert "use --json" in rest.post("/buffers", content=body).json()["detail"]
    headers = {"Content-Type": "Application/JSON; charset=utf-8"}
    assert rest.post("/buffers", content=body, headers=headers).json()["name"] == "caméra"


def test_a_field_in_the_wrong_place_is_refused(rest):
    buffer = create(rest, "/buffers", size=4)
    in_body = rest.post(f"/buffers/{buffer}/share", json={"process": "p", "id": buffer})
    in_query = rest.post("/buffers", params={"size": 4})
    assert "unknown field 'id'" in in_body.json()["detail"]
    assert "unknown query parameter 'size'" in in_query.json()["detail"]


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [
        ("POST", "/v1/devices", 422),
        ("GET", "/v1/devices/default", 422),
        ("GET", "/v1/profiles", 422),
        ("GET", "/healthz", 200),
    ],
)
def test_the_services_own_routes_do_not_ignore_a_query(server, method, path, status):
    assert httpx2.request(method, f"{server.url}{path}?profile=SM8550").status_code == status


@pytest.mark.parametrize("connection", ["Upgrade, HTTP2-Settings", "Upgrade, close"])
def test_a_request_that_offers_http_2_keeps_its_body(rest, connection):
    rest.headers.update({"Connection": connection, "Upgrade": "h2c", "HTTP2-Settings": ""})
    data, path = bytes(range(256)) * 8192, f"/buffers/{create(rest, 'buffers', size=2**21)}/data"
    for content in (data, iter([data[:5], data[5:]])):
        assert rest.put(path, content=content).json()["size"] == len(data)
    assert rest.get(path).content == data


@pytest.mark.parametrize(
    "start",
    [
        b"GET /healthz HTTP/1.1\r\nX-Long: ".ljust(MAX_HEAD_BYTES + 1, b"a"),
        b"CONNECT /healthz HTTP/1.1\r\n\r\n",
        b"\x16\x03\x01",
    ],
    ids=["endless headers", "a tunnel", "not HTTP"],
)
def test_what_is_no_request_is_not_waited_for(server, start):
    with socket.create_connection(("127.0.0.1", httpx2.URL(server.url).port), 30) as client:
        client.sendall(start)
        assert client.recv(12) == b"HTTP/1.1 400"


def test_a_wrong_method_is_told_the_right_ones(rest):
    response = rest.patch("/buffers")
    assert (response.status_code, response.headers["Allow"]) == (405, "GET, HEAD, POST")


def test_a_profile_is_never_a_path_on_the_server(server, tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text('version = 1\nextends = "SM8650"')
    response = httpx2.post(f"{server.url}/v1/devices", json={"profile": str(path)})
    assert "unknown profile" in response.json()["detail"]


def test_openapi_types_every_route(server):
    document = httpx2.get(f"{server.url}/openapi.json").json()
    for route in ROUTES:
        path = "/v1/devices/{device_id}" + route.path.replace(":text", "")
        operation = document["paths"][path][route.method.lower()]
        (content,) = operation["responses"][str(route.status)]["content"].values()
        assert content["schema"], path
        assert operation["description"], path
        assert ("requestBody" in operation) == (route.method in ("POST", "PUT")), path
    schemas = document["components"]["schemas"]
    references = str(document).split("#/components/schemas/")[1:]
    assert {reference.split("'")[0] for reference in references} <= set(schemas)
    assert not [name for name in schemas if "__" in name]


def test_a_health_probe_may_use_head(server):
    assert httpx2.head(f"{server.url}/healthz").status_code == 200
