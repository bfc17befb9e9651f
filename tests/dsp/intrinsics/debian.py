"""Other people's programs and sources, from a release of Debian that need not be this machine's.

They are unpacked into a cache and never installed, so this needs apt but no root.
"""

import subprocess
import tempfile
from pathlib import Path

from tests.conformance.cache import cached

KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
ARCHIVE = f"[signed-by={KEYRING}] http://deb.debian.org/debian"


def unpacked(package, *, source=False, release="trixie"):
    """Return the folder that holds a package's files, or its upstream source."""

    def download(folder):
        with tempfile.TemporaryDirectory() as scratch:
            apt = private_apt(
                Path(scratch), f"{'deb-src' if source else 'deb'} {ARCHIVE} {release} main"
            )
            apt("update", "--error-on=any")
            if source:
                apt("source", "--download-only", package)
                [archive] = Path(scratch).glob("*.orig.tar.*")
                subprocess.run(["tar", "-xf", archive, "-C", folder], check=True)
            else:
                apt("download", package)
                [archive] = Path(scratch).glob("*.deb")
                subprocess.run(["dpkg-deb", "--extract", archive, folder], check=True)

    return cached(f"{package}-{release}", [Path(__file__)], download)


def private_apt(folder, line):
    """Return a function that runs apt-get with one source, and keeps its state in `folder`."""
    (folder / "sources.list").write_text(f"{line}\n")
    (folder / "lists/partial").mkdir(parents=True)
    settings = {
        "Dir::Etc::SourceList": folder / "sources.list",
        "Dir::Etc::SourceParts": "-",
        "Dir::State::Lists": folder / "lists",
        "Dir::Cache": folder,
        "Acquire::Languages": "none",
    }
    command = ["apt-get", "-qq", *(f"-o{name}={value}" for name, value in settings.items())]
    return lambda *arguments: subprocess.run([*command, *arguments], cwd=folder, check=True)
