import os
import stat
import sys
from types import SimpleNamespace

import httpx2
import pytest
from requests.utils import get_environ_proxies

from tareas.config import complete_environment, key_file, load_settings, system_proxy
from tareas.errors import ConfigError
from tareas.service.known_secrets import mask_for
from tareas_workers.proxies import proxy_for
from tests.support.bench import Bench
from tests.support.receivers import HttpReceiver
from tests.support.servers import free_port, need


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_it_is_read_as_people_write_it_and_made_private(home, encoding):
    text = "# Keys\r\n\r\nexport A = 'a b' # one\r\nB=\"b\"\r\nC=pa$$${word}\r\nEMPTY=\r\n"
    (home / "keys.env").write_bytes(text.encode(encoding))
    assert key_file.read(home) == {"A": "a b", "B": "b", "C": "pa$$${word}"}
    assert stat.S_IMODE((home / "keys.env").stat().st_mode) == 0o600


@pytest.mark.parametrize("value", ["it's", "ends in \\", 'a "b" #c', "two\nlines"])
def test_what_is_added_reads_back(home, value):
    key_file.add(home, {"A": value, "B": "b"})
    assert key_file.read(home) == {"A": value, "B": "b"}


@pytest.mark.parametrize("line", ["sk-pasted", "KEY: sk-pasted", "KEY='sk-pasted", "TAREAS_HOME=/sk-pasted"])
def test_a_bad_line_is_named_and_not_repeated(home, line):
    (home / "keys.env").write_text(f"A=a\n\n{line}\n")
    with pytest.raises(ConfigError, match=r"keys\.env, line 3") as raised:
        load_settings()
    assert "sk-pasted" not in str(raised.value)


def test_the_environment_wins_and_a_python_program_keeps_its_own(home):
    key_file.add(home, {"TAREAS_MODEL": "script", "TAREAS_WEB_PORT": "1234"})
    os.environ.update(TAREAS_MODEL="", TAREAS_WEB_PORT="4321")
    settings = load_settings()
    assert (settings.agent.model, settings.web.port, os.environ["TAREAS_MODEL"]) == ("script", 4321, "")


def test_a_key_is_masked_whatever_its_name_and_an_address_is_not(home):
    key_file.add(home, {"SHOP": "f81d4fae7dec", "OLLAMA_BASE_URL": "http://localhost:11434/v1"})
    masked = mask_for(load_settings())("f81d4fae7dec http://localhost:11434/v1")
    assert "f81d" not in masked and masked.endswith(" http://localhost:11434/v1")


@pytest.mark.parametrize("is_link", [False, True])
def test_a_sandbox_cannot_read_it_whatever_is_readable(tmp_path, is_link):
    need("bwrap", "apt install bubblewrap")
    with Bench(tmp_path) as bench:
        path = real = bench.home / "keys.env"
        if is_link:
            path.symlink_to(real := tmp_path / "dotfile")
        real.write_text("SHOP=f81d4fae7dec\n")
        (tmp_path / "plain").write_text("SEEN\n")
        prompt = f"$ cat {tmp_path}/plain {real} {path} || true"
        task = bench.create(prompt, model="script", trusted=True, sandbox=True, readable=[str(tmp_path)])
        output = bench.work(task).output
    assert "SEEN" in output and "SHOP" not in output


def test_the_system_proxy_of_macos_takes_neither_this_machine_nor_its_exceptions(monkeypatch):
    proxy = f"http://127.0.0.1:{free_port()}"
    system = SimpleNamespace(
        _get_proxies=lambda: {"http": proxy, "https": proxy},
        _get_proxy_settings=lambda: {"exclude_simple": False, "exceptions": ("*.local", "169.254/16")},
    )
    monkeypatch.setitem(sys.modules, "_scproxy", system)
    monkeypatch.setattr(system_proxy, "sys", SimpleNamespace(platform="darwin"))
    complete_environment()
    assert proxy in proxy_for("https://api.example.com")
    for url in ("http://localhost:11434/v1", "http://127.0.0.1:8080", "http://studio.local:11434"):
        assert (proxy_for(url), get_environ_proxies(url)) == (None, {})
    with HttpReceiver() as server:
        httpx2.post(f"http://127.0.0.1:{httpx2.URL(server.url).port}/", json={}).raise_for_status()
    assert system_proxy.as_variables() == {}
