"""Everything that a run does outside itself passes the gate here."""
