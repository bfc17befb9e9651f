"""CI jobs on a service with replicas. It exits 1 if a device is not where its URL says.

Usage: jobs.py SERVICE_NAME
"""

import socket
import sys

import htpsim

PORT = 8750


def holds(server_url: str, device_id: str | None) -> bool:
    try:
        htpsim.connect(server_url, device=device_id).close()
    except htpsim.NotFound:
        return False
    return True


def job(server_url: str, replicas: list[str]) -> None:
    with htpsim.connect(server_url) as dev:
        buffer = dev.alloc(5)
        buffer.write(b"hello")
        with htpsim.connect(dev.url) as colleague:
            seen = colleague.buffer(buffer.id).read()
        owners = [replica for replica in replicas if holds(replica, dev.id)]
        print(f"through {server_url}: {dev.url}")
        if seen != b"hello" or [f"{owner}/v1/devices/{dev.id}" for owner in owners] != [dev.url]:
            sys.exit(f"FAILED: read {seen!r}, and the device is on {owners}")


def main(service: str) -> None:
    _, _, addresses = socket.gethostbyname_ex(service)
    replicas = [f"http://{address}:{PORT}" for address in sorted(set(addresses))]
    # A real job uses only the name. Going to each address too shows that every replica works.
    for server_url in [f"http://{service}:{PORT}"] * 4 + replicas:
        job(server_url, replicas)
    print(f"replicas: {len(replicas)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
