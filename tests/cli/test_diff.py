from tests.cli.driving import Terminal
from tests.support.changes import SECRET, a_fix, a_long_one, ask_to_apply, record

SPELLED = r"+b = 3 # \u202e\x1b[2K<b>"


def test_diff_log_and_approvals_show_it(bench, cli_on):
    cli = cli_on(bench)
    asked = ask_to_apply(bench, diff := a_fix())
    printed = cli("diff", asked.run_id[:8])
    assert printed.out == diff.patch and "Not applied: 3 files" in printed.err and "masked" in printed.err
    assert cli.json("diff", asked.run_id)["patch"] == diff.patch
    for shown in (cli.out("approvals"), cli.out("log", asked.run_id)):
        assert shown.index("3 files, +3 -2") < shown.index("! old.txt") < shown.index(SPELLED)
        assert SECRET not in shown and "\x1b" not in shown
    record(bench, asked.run_id, diff, "not_applied", "You changed app.py.")
    assert "You changed app.py." in cli.out("log", asked.run_id)
    long = ask_to_apply(bench, a_long_one())
    assert f"Read the diff with: tareas diff {long.run_id[:8]}" in cli.out("approvals")


def test_review_shows_all_of_it_and_a_terminal_gets_no_raw_control_character(bench):
    asked = ask_to_apply(bench, a_long_one())
    with Terminal(bench, "review") as terminal:
        shown = terminal.read_until("[q] quit")
        assert shown.count("+line ") == 3000
        assert shown.endswith("[y] approve  [n] deny  [r] deny with reason  [s] skip  [q] quit")
        terminal.press("y")
        terminal.read_until("applies exactly these changes")
    record(bench, asked.run_id, a_fix(), "applied")
    with Terminal(bench, "diff", asked.run_id) as terminal:
        assert "Applied: 3 files" in terminal.read_until(SPELLED)
