"""When tasks are added in the punctuality row, the same for Tareas and for each peer."""

import time

PER_SECOND = 20
# One is shorter than the peers' polling interval, and one longer.
NOTICES = (1, 6)


def arrivals(count):
    """Yields each task's number and due time, at the moment to add it."""
    began = time.time()
    for number in range(count):
        time.sleep(max(0, began + number / PER_SECOND - time.time()))
        yield number, time.time() + NOTICES[number % len(NOTICES)]
