"""`make released`: at a release, adds what the user docs newly show to the list, and prints it."""

import tempfile

from tests.released import listing
from tests.released.declared import offered
from tests.support.site import Site

with tempfile.TemporaryDirectory() as folder, Site(folder) as site:
    for line in listing.extend(offered(site), listing.user_docs()):
        print(line)
