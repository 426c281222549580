"""`make released`: at a release, adds what is new to the list, and prints it."""

import tempfile

from tests.released import listing
from tests.released.offered import offered

with tempfile.TemporaryDirectory() as folder:
    for line in listing.extend(offered(folder)):
        print(line)
