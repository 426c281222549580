"""Whether Redis would take a message, and if not, why, in plain words."""

import redis

from tareas.errors import UnavailableError

# Neither ever exists, since no queue's name has a space. A Cluster keeps them in different slots.
_PROBE_KEYS = ("tareas probe 1", "tareas probe 2")
_CLUSTER_CODES = ("CROSSSLOT", "CLUSTERDOWN", "MOVED", "ASK")
_REFUSALS = {
    "OOM": "it is out of memory. Raise its maxmemory, or delete keys.",
    "READONLY": "it is a read-only replica. Give the master's URL, or its Sentinels'.",
    "MASTERDOWN": "it is a replica that has lost its master. Give the master's URL, or its Sentinels'.",
    "MISCONF": "it cannot save to its disk (MISCONF). Make room there, or turn its saving off.",
    "NOREPLICAS": "it has fewer replicas than its min-replicas-to-write asks for.",
}


class UnfitRedisError(UnavailableError):
    """The server is of a kind that can never be the broker, so waiting will not help."""


def try_a_write(client: redis.Redis) -> None:
    with client.pipeline(transaction=False) as pipeline:
        pipeline.exists(*_PROBE_KEYS)
        # LPUSHX meets every check that a real push does, and stores nothing under a key that is missing.
        pipeline.lpushx(_PROBE_KEYS[0], "")
        answers = pipeline.execute(raise_on_error=False)
    for answer in answers:
        if isinstance(answer, Exception):
            raise answer


def explained(error: Exception, label: str) -> UnavailableError:
    words = str(error)
    if not isinstance(error, redis.ResponseError):
        return UnavailableError(f"Cannot reach Redis at {label}: {words}{_hint(error)}")
    code = error.status_code or words.partition(" ")[0]
    if code in _CLUSTER_CODES or "cluster mode" in words:
        return UnfitRedisError(
            f"Redis at {label} is a Redis Cluster, which cannot be the broker: a worker waits on several "
            "keys at once. Use a single Redis, or one with Sentinel."
        )
    if words.lower().startswith("unknown command") and "exists" in words.lower():
        return UnfitRedisError(
            f"Redis at {label} is a Sentinel. Write its URL as redis+sentinel://HOST:PORT/MASTER_NAME."
        )
    return UnavailableError(f"Redis at {label} refuses writes: {_REFUSALS.get(code, words)}")


def _hint(error: Exception) -> str:
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return " Name its authority with ?ssl_ca_certs=FILE, or go unchecked with ?ssl_cert_reqs=none."
    if "max number of clients" in str(error):
        return ". Raise its maxclients, or run without Flower."
    return ""
