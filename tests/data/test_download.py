import hashlib
import socket
from functools import partial
from http.server import SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from cogsmith import CogsmithError, fetch_data
from cogsmith.data import download
from cogsmith.data.sources import Source

FILES = {"one/a.csv": b"x\n1\n", "two/b c.csv": b"y\n2\n"}


@pytest.fixture
def origin(tmp_path, serve, monkeypatch):
    """A loopback server that the manifest is pinned to."""
    for name, content in FILES.items():
        (tmp_path / "origin" / name).parent.mkdir(parents=True)
        (tmp_path / "origin" / name).write_bytes(content)
    monkeypatch.delenv(download.MIRROR_VARIABLE, raising=False)
    with serve(partial(SimpleHTTPRequestHandler, directory=tmp_path / "origin")) as url:
        pinned = [Source(n, hashlib.sha256(c).hexdigest(), f"{url}/{n}") for n, c in FILES.items()]
        monkeypatch.setattr(download, "manifest", lambda: pinned)
        yield url


@pytest.mark.parametrize("mirror", [None, "{url}/", "origin"])
def test_fetches_from_the_pinned_urls_or_a_mirror(origin, monkeypatch, mirror):
    if mirror:
        monkeypatch.setenv(download.MIRROR_VARIABLE, mirror.format(url=origin))
    assert len(fetch_data()) == 2
    assert {name: Path("data", name).read_bytes() for name in FILES} == FILES
    assert fetch_data() == []


def test_an_example_is_fetched_alone_and_by_its_name(origin, monkeypatch):
    with pytest.raises(CogsmithError, match="zorowitz23"):
        fetch_data(example="zorowitz")
    monkeypatch.setattr(download, "example_sources", lambda _: download.manifest()[:1])
    assert fetch_data(example="one") == [Path("data/one/a.csv")]


def test_a_corrupt_file_adds_nothing(origin):
    Path("origin/two/b c.csv").write_text("y\n3\n")
    with pytest.raises(CogsmithError, match=r"b c\.csv is corrupt") as caught:
        fetch_data()
    assert not isinstance(caught.value, download.DataUnavailable)
    assert [path.name for path in Path().iterdir()] == ["origin"]


def test_an_unreachable_mirror_never_falls_back_to_the_pinned_urls(origin, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv(download.MIRROR_VARIABLE, f"http://127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(download.DataUnavailable, match="To supply it"):
            fetch_data()
    assert not Path("data").exists()


def test_a_users_files_are_kept(origin, capsys):
    Path("data/one").mkdir(parents=True)
    Path("data/one/a.csv").write_text("edited")
    Path("data/mine.csv").write_text("mine")
    assert fetch_data() == [Path("data/two/b c.csv")]
    assert Path("data/one/a.csv").read_text() == "edited"
    assert Path("data/mine.csv").read_text() == "mine"
    assert "differs from the published file" in capsys.readouterr().err
