"""An approved push to a secret's host. It has a proxy of its own, so not even git holds the value."""

import socket
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from secrets import token_hex
from urllib.parse import urlsplit

from tareas.task import hosts
from tareas_workers.git_guard.guard import with_settings
from tareas_workers.network.proxy import Proxy
from tareas_workers.network.secrets.keyring import Keyring, Secret
from tareas_workers.network.secrets.request_log import RequestLog
from tareas_workers.network.targets import FetchError, Target, target_of
from tareas_workers.workspace import run_secrets

_GIT_SENDS = ("GET {}/info/refs", "POST {}/git-upload-pack", "POST {}/git-receive-pack")


@dataclass(frozen=True)
class SecretRemote:
    secret: Secret
    target: Target
    listed: Sequence[str]

    @contextmanager
    def opened(
        self, env: Mapping[str, str], remote: str, folder: Path, follow: Callable[[RequestLog], None]
    ) -> Iterator[Mapping[str, str]]:
        """Gives `env` as git needs it to reach the remote of that name, and no other repository."""
        target, trust = self.target, folder / "authorities.pem"
        place = f"{target.host}:{target.port}{urlsplit(target.url).path}"
        keyring = Keyring([replace(self.secret, salt=token_hex())], [s.format(place) for s in _GIT_SENDS])
        with Proxy(self.listed, keyring) as proxy:
            follow(proxy.log)
            run_secrets.write_trust(trust, proxy.authority.certificate)
            listener = socket.create_server(("127.0.0.1", 0))
            address = f"http://127.0.0.1:{listener.getsockname()[1]}"
            proxy.serve(listener)
            # The person's own helpers would offer other credentials, or store the stand-in over theirs.
            env = with_settings(env, [("credential.helper", ""), (f"remote.{remote}.proxy", address)])
            yield run_secrets.variables(keyring, trust, env) | {"no_proxy": "", "NO_PROXY": ""}


def secret_remote(address: str, keyring: Keyring, listed: Sequence[str]) -> SecretRemote | None:
    """None unless the task could fetch from there with a secret. An address with a password needs none."""
    scheme, _, rest = address.partition("://")
    authority, slash, path = rest.partition("/")
    login, _, host = authority.rpartition("@")
    if scheme not in ("https", "http") or ":" in login:
        return None
    try:
        target = target_of(f"{scheme}://{host}{slash}{path}")
    except FetchError:
        return None
    found = keyring.meant_for(target.host, target.port)
    if not (found and hosts.covering(listed, target.host, target.port)):
        return None
    return SecretRemote(found[0], target, listed)
