"""Parts of libraries that Tareas leans on and that their docs do not promise. An upgrade fails here first."""

import inspect
from importlib import import_module

import pytest


@pytest.mark.parametrize(
    ("module", "part", "used_in"),
    [
        ("kombu.transport.virtual.base", "do_restore", "consumer.py"),
        ("kombu.transport.redis", "def _get_pool(self, asynchronous=False)", "kombu_transport.py"),
        ("kombu.transport.redis", "def _disconnect_pools(", "kombu_transport.py"),
        ("kombu.transport.redis", "channel.maybe_refresh_binding_expiry()", "kombu_transport.py"),
        ("flower.app", "max_workers=self.max_workers", "flower_defaults.py"),
        ("flower.views", "def get_broker(", "flower_defaults.py"),
        ("celery.worker.consumer.consumer", "def ensure_connected(", "consumer.py"),
        ("celery.worker.consumer.consumer", "self.first_connection_attempt", "consumer.py"),
        ("celery.worker.state", "def maybe_shutdown(", "consumer.py"),
        ("apprise.plugins", "def url_to_dict(", "apprise_plugins.py"),
        ("apprise.url", "def throttle(self, last_io=None, wait=None", "apprise_plugins.py"),
        ("apprise.plugins.base", "def is_delivered(", "apprise_plugins.py"),
        ("apprise.plugins.base", "def mark_delivered(", "apprise_plugins.py"),
        ("apprise.plugins.base", "def remember(", "apprise_plugins.py"),
        ("apprise.plugins.base", "def recall(", "apprise_plugins.py"),
        ("apprise.plugins.email.base", "import convert_between", "apprise_plugins.py"),
        ("apprise.plugins.email.smtp", "def sendmail(self, from_addr", "apprise_plugins.py"),
        ("apprise.plugins.slack", "def _send(", "channels.py"),
        ("apprise.plugins.base", "def dialect_convert(", "channels.py"),
        ("mcp.client.streamable_http", "Failed to parse JSON response", "mcp_client/results.py"),
        ("mcp.client.streamable_http", "Failed to parse SSE", "mcp_client/results.py"),
        ("mcp.client.streamable_http", "Unexpected content type", "mcp_client/results.py"),
        ("mcp.client.streamable_http", '"SSE stream ended', "mcp_client/connection.py"),
        ("mcp.shared.jsonrpc_dispatcher", 'message="Connection closed"', "mcp_client/connection.py"),
        ("uvicorn.protocols.http.h11_impl", "def on_response_complete(self)", "web/connections.py"),
        ("uvicorn.protocols.http.flow_control", "self.read_paused = True", "web/connections.py"),
        ("httpcore2._async.socks_proxy", "Invalid username/password", "proxies.py"),
        ("pydantic_ai.models.openai._chat_model", "self.validate_completion(", "providers.py"),
        ("pydantic_ai.models.bedrock", "'anthropic_max_output_tokens'", "model/sending.py"),
    ],
)
def test_the_part_is_still_there(module, part, used_in):
    assert part in inspect.getsource(import_module(module)), f"{used_in} needs it"


def test_celerys_commands_can_still_be_given_a_step_and_a_default():
    """tareas_workers/celery.py replaces their `callback`, and the default of `--pool`."""
    from celery.bin.worker import worker
    from flower.command import flower

    assert callable(worker.callback) and callable(flower.callback)
    assert "pool" in [option.name for option in worker.params]
