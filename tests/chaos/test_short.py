import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.faults.clock import Clock
from tests.support.servers import need


@pytest.mark.timeout(400)
def test_a_short_chaos_trial_finds_nothing():
    for program in ("bwrap", "redis-server"):
        need(program, "apt install bubblewrap redis-server")
    # Skips the test if libfaketime is missing.
    with Clock():
        pass
    options = "--database postgres --seed 70783 --runs 120 --faults 7"
    command = [sys.executable, "-m", "tests.chaos", *options.split()]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    faults = ("freeze_worker", "full_disk", "redis_read_only", "kill_during_apply")
    assert all(f"1 {fault}" in done.stdout for fault in faults)
    assert int(re.search(r"runs in the ledger +(\d+)", done.stdout)[1]) >= 120
