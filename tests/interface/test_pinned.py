"""No change to the public interface passes unnoticed, and none breaks a released program."""

import hashlib

import pytest

import htpsim
from tests.interface import surface
from tests.interface.compatibility import breaks

RELEASE_DIGESTS = {"0.1.0.txt": "ce662b1866e778f018f5d9f421657ef6934e28d218ab688e49078d0d4331f915"}


@pytest.fixture(scope="module")
def now():
    return surface.as_text().splitlines()


def test_the_interface_is_as_pinned(now):
    assert set(now) == set(surface.PINNED.read_text().splitlines()), "run `make docs`"


@pytest.mark.parametrize("release", surface.RELEASES, ids=lambda release: release.stem)
def test_all_that_was_released_still_works(release, now):
    assert breaks(release.read_text().splitlines(), now) == []


def test_the_released_interfaces_are_never_edited():
    digests = {
        each.name: hashlib.sha256(each.read_bytes()).hexdigest() for each in surface.RELEASES
    }
    assert digests == RELEASE_DIGESTS


def test_a_method_is_pinned_only_if_the_manual_names_it(monkeypatch):
    for name in ("used_by_the_device", "alloc"):
        monkeypatch.setattr(htpsim.Dsp, name, lambda self: None, raising=False)
    pinned = set(surface.python_names())
    assert "python Dsp.alloc(self)" in pinned
    assert "python Dsp.used_by_the_device(self)" not in pinned


RELEASED = """\
command run --report
python Buffer.size
python Device.alloc(self, size, kind='rpcmem', *, name=None, **options)
route POST /buffers {requestBody:{schema:{$ref:Alloc}} responses:{201:{$ref:Info}} parameters:[a b]}
rule leak warning
schema Alloc.kind? {type:string enum:[ion heap] default:ion}
schema Alloc.shape {anyOf:[{$ref:Shape} {type:null}]}
schema Info.id {type:string pattern:^[a-z]{1,9}$}
schema Shape.rank? {type:integer maximum:8.0 minimum:1.0}
"""


def breaks_after(old, new):
    assert RELEASED.count(old) == 1
    return breaks(RELEASED.splitlines(), RELEASED.replace(old, new).splitlines())


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("command run --report", "command run --report\ncommand run --allow"),
        ("name=None", "name=None, align=0"),
        ("*, name=None", "name=None"),
        ("size, kind", "size=1, kind"),
        ("[a b]", "[a c b]"),
        ("[ion heap]", "[ion heap vtcm]"),
        ("{type:null}", "{type:integer} {type:null}"),
        ("Alloc.shape", "Alloc.shape?"),
        ("maximum:8.0 minimum:1.0", "maximum:9.0"),
        (" pattern:^[a-z]{1,9}$", ""),
        ("rule", "schema Alloc.align? {type:integer}\nschema Info.size {type:integer}\nrule"),
    ],
)
def test_an_addition_breaks_nothing(old, new):
    assert breaks_after(old, new) == []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("--report", "--output"),
        ("Buffer.size", "Buffer.size_bytes"),
        ("Buffer.size", "Buffer.size(self)"),
        ("size, kind", "size_bytes, kind"),
        ("size, kind", "size, align=0, kind"),
        ("kind='rpcmem', *", "*, kind='rpcmem'"),
        ("'rpcmem'", "'ion'"),
        ("name=None", "name"),
        ("name=None", "name=None, align"),
        ("name=None", "label=None"),
        (", **options", ""),
        ("POST", "PUT"),
        ("201", "200"),
        ("[a b]", "[a]"),
        ("requestBody:{", "requestBody:{required:True "),
        ("warning", "error"),
        ("[ion heap]", "[ion]"),
        ("default:ion", "default:heap"),
        ("Alloc.kind?", "Alloc.kind"),
        (" {type:null}", ""),
        ("Info.id", "Info.id?"),
        ("{1,9}", "{1,8}"),
        ("maximum:8.0", "maximum:7.0"),
        ("minimum:1.0", "minimum:2.0"),
        ("minimum:1.0", "minimum:1.0 multiple_of:2"),
        ("rule", "schema Shape.layout {type:string}\nrule"),
    ],
)
def test_a_removal_or_a_narrowing_is_a_break(old, new):
    assert len(breaks_after(old, new)) == 1
