"""Whether an ntfy topic could be guessed. Whoever knows its name can read it."""

import re
from urllib.parse import parse_qs, unquote, urlsplit

RANDOM_TOPIC = "Use 20 or more random characters, such as the output of `openssl rand -hex 16`."
UNPROTECTED = f"could be guessed, and without a token only its name protects it. {RANDOM_TOPIC}"

# Published in the first release's docs.
_EXAMPLE = "your-own-long-random-topic"
_APPRISE_URL = re.compile(r"ntfys?://|https?://ntfy\.sh/", re.IGNORECASE)


def guessable(topic: str) -> bool:
    return len(topic) < 20 or len(set(topic)) < 8 or topic == _EXAMPLE


def refuse_open_url(url: str) -> None:
    """For a one-way channel. As Apprise reads it, the host is a topic too unless it names a server."""
    if not _APPRISE_URL.match(url.strip()):
        return
    parts = urlsplit(url.strip())
    query = parse_qs(parts.query)
    host = parts.netloc.rpartition("@")[2]
    topics = re.findall(r"[^/,\s]+", ",".join([unquote(parts.path), *query.get("to", [])]))
    in_cloud = query.get("mode") == ["cloud"]
    if not topics or (in_cloud and "." not in host):
        topics.append(host)
    # A login is checked against its server at each delivery. Apprise sends none in its mode "cloud".
    if not in_cloud and host not in topics and ("@" in parts.netloc or query.keys() & {"token", "user"}):
        return
    if any(map(guessable, topics)):
        raise ValueError(f"the topic {UNPROTECTED}")
