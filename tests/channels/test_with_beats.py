"""Real beats and a worker, with Telegram's stand-in."""

from tests.support.servers import wait_for
from tests.support.telegram_server import TelegramServer


def test_one_of_two_beats_polls_and_a_press_made_while_all_are_down_holds(cluster, marker):
    with TelegramServer() as telegram:
        cluster.configure(telegram.table("default"))
        cluster.json("people", "add", "Approver", "--role", "approver", "--telegram", "7")
        beats = [cluster.start_beat(wait=False), cluster.start_beat(wait=False)]
        cluster.start_worker()
        run = cluster.run_now(cluster.create(f"$ echo ran >> {marker}"))
        [request] = wait_for(lambda: telegram.messages, what="the request")
        wait_for(lambda: len(cluster.status().beats) == 2 and cluster.status().listening, what="both beats")
        for beat in beats:
            beat.terminate()
        assert telegram.pollers_seen_conflict == 0

        telegram.press(request, "Approve", 7)
        cluster.start_beat()
        assert cluster.wait_until_finished(run).status == "succeeded"
        wait_for(lambda: "Approved by Approver (telegram)" in request.text, what="the edit")
    assert marker.read_text() == "ran\n"
