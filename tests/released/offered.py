"""Everything that this version offers, in the lines of the list."""

import os
from unittest import mock

from tests.released import declared, observed
from tests.support.bench import Bench
from tests.support.model_server import ModelServer
from tests.support.receivers import HttpReceiver
from tests.support.web import serving

_CONFIG = """
[agent]
model = "openai-chat:gpt-4o-mini"

[channels]
default = "{inbox}"

[[scheduler.tasks]]
name = "from the file"
schedule = "daily"
prompt = "Look round"
"""


def offered(folder):
    with (
        ModelServer() as model,
        HttpReceiver() as inbox,
        Bench(folder, config=_CONFIG.format(inbox=inbox.url), env=model.env) as bench,
        mock.patch.dict(os.environ, bench.env, clear=True),
        serving(bench) as web,
        web.client(web.token) as client,
    ):
        return {
            *declared.python(),
            *declared.commands(),
            *declared.config(),
            *declared.variables(bench),
            *declared.routes(client),
            *declared.pages(bench),
            *observed.json_output(bench, model),
            *observed.tools(bench, model),
            *observed.tool_replies(bench),
            *observed.variables_of_commands(bench),
            *observed.metrics(client),
        }
