"""What a task's secrets add to its sandbox: the stand-ins, and trust in the run's own authority."""

from collections.abc import Mapping
from pathlib import Path

from tareas.config import Settings, secrets
from tareas.errors import InputError
from tareas.task.definition import Options
from tareas_workers.git_guard.guard import with_settings
from tareas_workers.network.secrets.keyring import Keyring, Secret
from tareas_workers.network.secrets.roots import roots_file
from tareas_workers.runs.early_exits import failed

# Each program has a variable of its own, and most of them replace the system's authorities.
_TRUST_VARIABLES = (
    *("SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "PIP_CERT", "REQUESTS_CA_BUNDLE"),
    *("npm_config_cafile", "NODE_EXTRA_CA_CERTS", "CARGO_HTTP_CAINFO"),
)
_HELPER = "!echo username=x-access-token; echo password={}; :"


def keyring_for(settings: Settings, options: Options) -> Keyring:
    found = []
    for name in options.secrets:
        try:
            value = secrets.value_of(settings, name)
        except InputError as error:
            raise failed(f"On the worker, the secret {name} {error}") from None
        found.append(Secret(name, settings.secrets[name].hosts, value))
    return Keyring(found, options.requests)


def write_trust(file: Path, certificate: bytes) -> None:
    file.write_bytes(certificate + roots_file().read_bytes())


def variables(keyring: Keyring, trust: Path, own: Mapping[str, str]) -> dict[str, str]:
    """`own` are the task's variables, which may give git settings too."""
    # git reads no token from a variable. Of several helpers for a host, it takes the first that answers.
    helpers = [
        (f"credential.{scheme}://{host}.helper", _HELPER.format(secret.stand_in))
        for secret in keyring.secrets
        for host in secret.hosts
        for scheme in ("https", "http")
    ]
    stand_ins = {secret.name: secret.stand_in for secret in keyring.secrets}
    return with_settings(own, helpers) | dict.fromkeys(_TRUST_VARIABLES, str(trust)) | stand_ins
