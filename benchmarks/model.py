"""A model server that asks for the prompt's `$ ` command, then answers with what it printed.

python -m benchmarks.model SECONDS_PER_REPLY
"""

import sys
import threading
from collections import deque

from tests.support.model_server import ModelServer, terminal, text


def main(delay):
    def respond(request):
        if request.results:
            return text(f"The command said: {request.results[-1]}", delay=delay)
        return terminal(request.prompt.partition("$ ")[2].partition("\n")[0], delay=delay)

    with ModelServer() as server:
        server.requests = deque(maxlen=0)
        server.respond_with(respond)
        print(server.env["OPENAI_BASE_URL"], flush=True)
        threading.Event().wait()


if __name__ == "__main__":
    main(float(sys.argv[1]))
