import pytest

from tests.chaos.trial import trial


@pytest.mark.timeout(400)
def test_a_short_chaos_trial_finds_nothing(tmp_path):
    report = trial(tmp_path, "postgres", seed=13, runs=120, faults=6)
    assert report.passed, report
    assert report.figures["runs in the ledger"] >= 120
