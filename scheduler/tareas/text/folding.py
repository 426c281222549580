"""Text as a search compares it."""

import unicodedata

# Letters whose stroke or joining is no separate mark in Unicode, and quotes that phones curl.
_PLAIN = {"ø": "o", "ł": "l", "đ": "d", "ħ": "h", "\u0131": "i", "æ": "ae", "œ": "oe"}
_PLAIN |= {"\u2019": "'", "\u2018": "'", "\u201c": '"', "\u201d": '"'}
# So many passes of `replace` take about as long as one of `translate`.
_MOST_PASSES = 30


def folded(text: str) -> str:
    """Without case, accents and characters that are not drawn."""
    letters = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold())
    # A long text has few different characters, and a run's result is folded while the database is locked.
    changes = {
        letter: _PLAIN.get(letter, "")
        for letter in set(letters)
        if letter in _PLAIN or unicodedata.category(letter) in ("Mn", "Cf", "Cs")
    }
    if len(changes) > _MOST_PASSES:
        return letters.translate(str.maketrans(changes))
    for letter, plain in changes.items():
        letters = letters.replace(letter, plain)
    return letters
