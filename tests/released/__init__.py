"""The names that the released user docs show, as a list that every later version must still offer.

A line of `interface.txt` is `OWNER` or `OWNER: DETAIL`, such as a command and one of its flags.
"""
