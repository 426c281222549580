"""The headers that each kind of sender puts on a webhook, and a delivery without a server."""

import base64
import hashlib
import hmac
import time

from tareas.operations.webhooks import receiving
from tareas.operations.webhooks.incoming import Incoming


def bearing(secret, key=None):
    return {"Authorization": f"Bearer {secret}"} | ({"Idempotency-Key": key} if key else {})


def from_github(secret, body, delivery_id, event="push"):
    signature = hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
    return {
        "X-Hub-Signature-256": f"sha256={signature}",
        "X-GitHub-Delivery": delivery_id,
        "X-GitHub-Event": event,
    }


def standard(secret, body, delivery_id, age=0):
    stamp, key = str(int(time.time() - age)), base64.b64decode(secret.removeprefix("whsec_"), validate=True)
    digest = hmac.new(key, f"{delivery_id}.{stamp}.".encode() + body, hashlib.sha256).digest()
    signature = f"v1,{base64.b64encode(digest).decode()}"
    return {"webhook-id": delivery_id, "webhook-timestamp": stamp, "webhook-signature": signature}


def deliver(site, task, secret, key=None, body=b"news"):
    headers = {name.lower(): value for name, value in bearing(secret, key).items()}
    return receiving.receive(site.ctx, task.id, Incoming(headers, body))
