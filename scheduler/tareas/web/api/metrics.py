"""/metrics. Every figure comes from the database, so any web process gives the same ones."""

import math
from collections.abc import Iterator

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from tareas.operations.health import status
from tareas.operations.health.status import Measures, Status
from tareas.operations.permissions import Permission
from tareas.web.api.inputs import Ctx

router = APIRouter(tags=["monitoring"])


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def read_metrics(ctx: Ctx) -> Response:
    """Returns the metrics, in the Prometheus text format."""
    ctx.require(Permission.SEE_SPEND)
    figures = _Figures(status.status(ctx), status.measures(ctx))
    return Response(generate_latest(figures), media_type=CONTENT_TYPE_PLAIN_0_0_4)


class _Figures:
    def __init__(self, now: Status, measures: Measures) -> None:
        self._now, self._measures = now, measures

    def collect(self) -> Iterator[Metric]:
        now, totals = self._now, self._measures.totals
        yield self._lateness()
        for name, meaning, value in (
            ("healthy", "1 while work is getting done, as for /healthz.", int(now.ok)),
            ("backlog_runs", "Runs that are queued.", now.backlog),
            ("backlog_age_seconds", "How long the oldest queued run has waited.", now.oldest_wait_secs or 0),
            ("running_runs", "Runs that a worker has now.", now.running),
            ("pending_approvals", "Approvals that wait for a person.", now.pending_approvals),
            ("beats", "Beat processes that are alive.", len(now.beats)),
            ("workers", "Worker processes that are alive.", len(now.workers)),
        ):
            yield GaugeMetricFamily(f"tareas_{name}", meaning, value)
        outcomes = CounterMetricFamily("tareas_runs", "Runs that have ended.", labels=["status"])
        for outcome in ("succeeded", "failed", "cancelled", "skipped"):
            outcomes.add_metric([outcome], getattr(totals, outcome))
        yield outcomes
        yield CounterMetricFamily("tareas_tokens", "Model tokens used.", totals.tokens)
        yield CounterMetricFamily("tareas_cost_dollars", "Spend on calls whose price is known.", totals.cost)
        yield CounterMetricFamily("tareas_unpriced_calls", "Model calls of unknown price.", totals.unpriced)

    def _lateness(self) -> Metric:
        meaning = "From due to started, over the latest timed runs."
        family = GaugeMetricFamily("tareas_lateness_seconds", meaning, labels=["quantile"])
        late = sorted(self._measures.lateness)
        for quantile in (0.5, 0.9, 0.99, 1):
            value = late[math.ceil(quantile * len(late)) - 1] if late else math.nan
            family.add_metric([str(quantile)], value)
        return family
