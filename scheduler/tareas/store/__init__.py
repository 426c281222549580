"""All of the SQL.

A transaction that changes a run, an approval or a grant first locks the row of its task. That one
rule orders the locks and makes each task's history serial.
"""
