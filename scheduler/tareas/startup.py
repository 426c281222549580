"""What beat, a worker and Flower do first, also when a stock Celery command starts them."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from tareas.broker.settings import Broker, find_broker
from tareas.config import Settings, complete_environment, load_settings
from tareas.errors import InputError, TareasError
from tareas.text import visible


def settings_and_broker(*, with_database: bool = True) -> tuple[Settings, Broker]:
    # With the default, a busy process walks its young objects thousands of times a second.
    gc.set_threshold(20_000)
    with _exiting_on_a_fault():
        complete_environment()
        settings = load_settings()
        if with_database:
            check_database(settings)
        broker = find_broker(settings)
        broker.check_at_start(may_be_away=True)
        return settings, broker


def check_database(settings: Settings) -> None:
    # Imported here, since Flower has no use for the database and its libraries.
    from tareas.operations.database_url import require_usable

    with _exiting_on_a_fault():
        require_usable(settings)


@contextmanager
def _exiting_on_a_fault() -> Iterator[None]:
    """Celery would bury the message under a traceback."""
    try:
        yield
    except TareasError as error:
        print(visible(str(error), lines=True), file=sys.stderr)
        raise SystemExit(2 if isinstance(error, InputError) else 1) from None
