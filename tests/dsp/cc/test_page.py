"""What the manual's page says of `htpsim cc` is so."""

import re

from htpsim.toolchain.ir.instructions import INSTRUCTIONS
from tests.support import ROOT

PAGE = (ROOT / "docs" / "dsp-building.md").read_text()


def test_the_example_prints_what_is_shown(cc):
    source = re.search(r"```c\n(.*?)```", PAGE, re.DOTALL)[1]
    arguments, shown = re.search(r"```console\n\$ htpsim cc (.*?)\n(.*?)```", PAGE, re.S).groups()
    assert cc(arguments, wrong_c=source) == (1, shown)


def test_it_names_every_instruction():
    named = re.findall(r"`([a-z_.2]+)\d?`", PAGE.partition("| For | Instructions |")[2])
    unnamed = [text for text in INSTRUCTIONS if not any(name in text for name in named)]
    assert all(re.fullmatch(r"Rdd = c\d+:\d+", text) for text in unnamed)  # Counters by number.
