"""`to_dial` only judges addresses: these tests open no socket."""

import pytest

from tareas_workers.network import addresses
from tareas_workers.network.addresses import RefusedError, to_dial

PUBLIC = "93.184.216.34"


@pytest.fixture
def answer(monkeypatch):
    found = []
    monkeypatch.setattr(addresses, "resolve", lambda host, port: found)
    return found


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "127.9.9.9", "0.0.0.0", "10.1.2.3", "172.16.0.9", "192.168.1.9", "169.254.0.9"),
        *("100.64.0.9", "224.0.0.9", "255.255.255.255"),
        *("::1", "::", "fe80::9%lo", "fd00::9", "fec0::9", "ff0e::9"),
        *("::ffff:127.0.0.1", "::10.1.2.3", "64:ff9b::10.1.2.3", "2002:7f00:1::"),
    ],
)
def test_listed_name_never_leads_to_a_local_address(answer, address):
    answer.append(address)
    with pytest.raises(RefusedError, match=r"a\.test leads to .* a local or private address"):
        to_dial("a.test", 443, ["a.test"])


@pytest.mark.parametrize("address", [PUBLIC, "2606:2800:220:1::9", "64:ff9b::5db8:d822"])
def test_only_the_public_addresses_of_a_name_are_given(answer, address):
    answer += ["127.0.0.1", address, "10.1.2.3"]
    assert to_dial("a.test", 443, ["a.test"]) == [address]


def test_local_address_works_on_the_port_for_which_it_is_listed(answer):
    answer += ["::1", "127.0.0.1"]
    assert to_dial("a.test", 8080, ["127.0.0.1:8080"]) == ["127.0.0.1"]
    with pytest.raises(RefusedError):
        to_dial("a.test", 8081, ["127.0.0.1:8080"])


def test_address_is_not_looked_up(answer):
    answer.append(PUBLIC)
    assert to_dial("[::1]", 8080, ["[::1]:8080"]) == ["::1"]
    with pytest.raises(RefusedError, match=r"127\.0\.0\.1:8080 is a local"):
        to_dial("127.0.0.1", 8080, [])
