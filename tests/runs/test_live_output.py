"""A running command's output is stored as it comes."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import event

from tareas.cli.output.live_output import LiveOutput
from tareas.store.runs import steps
from tareas.text.masking import Mask
from tareas_workers.effects import live_output
from tareas_workers.terminal import command
from tareas_workers.terminal.output import Output
from tests.support.servers import wait_for

SECRET = "s3cr3t-0f-th3-t4sk"


@pytest.fixture(autouse=True)
def _brisk(monkeypatch):
    monkeypatch.setattr(command, "_BRIEF_SECS", 0.01)
    monkeypatch.setattr(live_output, "_BETWEEN_WRITES_SECS", 0.01)


@pytest.mark.parametrize("ending", ["cancel", "crash"])
def test_output_shows_masked_while_it_runs_and_outlives_the_command(bench, monkeypatch, marker, ending):
    monkeypatch.setenv("DEPLOY", SECRET)
    wait = "until test -e {}; do sleep 0.02; done".format
    command = (
        f"$ printf 'one %s' ${{DEPLOY:0:9}}; {wait(marker)}; echo ${{DEPLOY:9}} two; "
        f"{wait(f'{marker}2')}; echo three; touch {marker}3; sleep 600"
    )
    run = bench.scheduler.run(bench.create(command, model="script", trusted=True, env=["DEPLOY"]))
    attempt = bench.claim(run)

    def output():
        return next((step.output for step in bench.transcript(run).steps), None)

    with ThreadPoolExecutor() as pool:
        pool.submit(bench.carry_on, attempt)
        try:
            assert wait_for(output) == "one "
            marker.touch()
            wait_for(lambda: output() == "one «masked» two\n")
            if ending == "cancel":
                bench.scheduler.cancel(run)
            else:
                with bench.ctx.db.write() as tx:
                    steps.interrupt(tx, run.id)
                bench.sql("UPDATE runs SET attempt = attempt + 1")
            marker.with_name("marker2").touch()
            wait_for(marker.with_name("marker3").exists)
        finally:
            attempt.lease.stop()
    # After a crash, another worker may already have told the model what the step holds.
    assert output() == "one «masked» two\n" + ("three\n" if ending == "cancel" else "")


@pytest.mark.parametrize("database", ["sqlite"])
def test_silence_costs_no_write(bench):
    task, sent = bench.create("$ sleep 0.2\n$ echo once; sleep 0.2", model="script", trusted=True), []
    event.listen(bench.ctx.db.engine, "before_cursor_execute", lambda *call: sent.append(call[2]))
    assert bench.work(task).output == "once"
    assert sum(statement.startswith("UPDATE steps SET output") for statement in sent) <= 1


def test_no_cut_of_a_secret_shows_its_beginning():
    for cut in range(4, len(SECRET)):
        output = Output(Mask([SECRET]))
        output.add(f"key {SECRET[:cut]}".encode())
        assert (output.so_far(), output.texts(cut_short=True)[0]) == ("key ", "key «masked»")


def test_following_prints_each_line_once_also_when_the_middle_is_cut(capsys):
    output, follower, lines = Output(Mask([])), LiveOutput(), [f"line {number}" for number in range(5000)]
    data = "\n".join(lines).encode()
    for start in range(0, len(data), 3001):
        output.add(data[start : start + 3001])
        follower.show(output.so_far(), ended=False)
    follower.show(output.texts()[0], ended=True)
    assert [line[4:] for line in capsys.readouterr().out.splitlines()] == lines
