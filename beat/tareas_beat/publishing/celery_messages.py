"""Celery messages as they lie in Redis, filled in from a template.

Going through Celery and kombu for each run costs more than everything else in a firing together. A test
compares the result with theirs.
"""

import json
import socket
import uuid
from base64 import b64encode
from collections.abc import Sequence
from datetime import datetime

from celery import Celery

from tareas.broker.settings import RUN_TASK
from tareas.store.runs.outbox import Outgoing

STAMP = "tareas_published_at"
_BLANKS = ("body", "id", "label", "queue", "stamp")


class MessageTemplate:
    def __init__(self, app: Celery) -> None:
        origin = f"beat@{socket.gethostname()}"
        sample = app.amqp.as_task_v2("<id>", RUN_TASK, argsrepr="<label>", ignore_result=True, origin=origin)
        message = {
            "body": "<body>",
            "content-encoding": "utf-8",
            "content-type": "application/json",
            "headers": {name: value for name, value in sample.headers.items() if value is not None}
            | {STAMP: "<stamp>"},
            "properties": {
                "correlation_id": "<id>",
                "delivery_mode": 2,
                "delivery_info": {"exchange": "", "routing_key": "<queue>"},
                "priority": 0,
                "body_encoding": "base64",
                "delivery_tag": "<id>",
            },
        }
        self._template = json.dumps(message, separators=(",", ":")).replace("%", "%%")
        for blank in _BLANKS:
            self._template = self._template.replace(f'"<{blank}>"', f"%({blank})s")
        self._after_arguments = json.dumps(sample.body[1:])[1:]

    def fill(self, queue: str, outgoing: Sequence[Outgoing], stamp: datetime) -> list[str]:
        blanks = {"queue": json.dumps(queue), "stamp": json.dumps(stamp.isoformat())}
        # Ids are never reused, or revoking one message would block its run for good.
        fresh = str(uuid.uuid4())[:-5]
        filled = []
        for number, run in enumerate(outgoing):
            body = f"[[{json.dumps(run.run_id)}], {self._after_arguments}"
            blanks["body"] = f'"{b64encode(body.encode()).decode()}"'
            blanks["id"] = f'"{fresh}{number:05x}"'
            blanks["label"] = json.dumps(run.label)
            filled.append(self._template % blanks)
        return filled
