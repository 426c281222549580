"""What a long run on the README's model is billed, beside the same tokens with no cache."""

from genai_prices import Usage, calc_price

from tests.support.model_server import ModelServer, terminal, text
from tests.support.model_server.prompt_cache import PromptCache

MODEL = "claude-sonnet-5-5"
STEPS = 20
# Each prints 6,000 characters.
COMMAND = "yes 'step {step}: one more line of a log' | head -c 6000"
WRITTEN = 100


def measure(rig, report):
    """The price of a 20-step run with prompt caching."""
    cache, sent = PromptCache(), []

    def respond(request):
        read, written, rest = cache.usage(request.body)
        sent.append(read + written + rest)
        usage = {"cache_read_input_tokens": read, "cache_creation_input_tokens": written}
        if request.turn == STEPS - 1:
            return text("All is well.", tokens=(rest, WRITTEN), usage=usage)
        return terminal(COMMAND.format(step=request.turn), tokens=(rest, WRITTEN), usage=usage)

    with ModelServer() as server, rig.cluster(rig.databases[0], env=server.env) as cluster:
        server.respond_with(respond)
        run = cluster.start().finish(cluster.create(model=f"anthropic:{MODEL}", trusted=True))
    assert (run.status, len(sent)) == ("succeeded", STEPS), run.reason
    calls = (Usage(input_tokens=tokens, output_tokens=WRITTEN) for tokens in sent)
    uncached = sum(float(calc_price(call, MODEL, provider_id="anthropic").total_price) for call in calls)
    report.figure("Tokens", [run.tokens], "")
    report.figure("With no cache", [uncached], "US dollars")
    report.figure("Billed", [run.cost], "US dollars")
    report.target("Share of the uncached price", 100 * run.cost / uncached, "%", at_most=25)
