"""Makes stored text safe to show and short enough to keep."""

import re
import unicodedata

_NOT_PLAIN = re.compile(r"[^\x20-\x7e]")
_INVISIBLE_CATEGORIES = {"Cc", "Cf", "Cs", "Co", "Zl", "Zp", "Zs"}
# Letters and marks by category, but drawn as nothing.
_BLANKS = frozenset("\u034f\u115f\u1160\u17b4\u17b5\u2800\u3164\uffa0")
_VARIATION_SELECTOR = re.compile("[\u180b-\u180f\ufe00-\ufe0f\U000e0100-\U000e01ef]")
_STYLE_CODE = re.compile(r"\x1b(?:\[[0-9;:]*[mK]|\[\?25[hl]|\(B)")
_LINE_BREAK = re.compile("\r+\n?|[\u2028\u2029]")
# Tag characters spell the flag of a region such as Scotland. Anywhere else they hide text.
_FLAG = "\U0001f3f4[\U000e0030-\U000e007a]{3,6}\U000e007f"
_MOVING = "\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\U000e0000-\U000e007f"
_DECEIVING = re.compile(f"(?P<flag>{_FLAG})|[{_MOVING}]+")
# Zero-width characters. Some scripts and emoji need them, but after ASCII they only disguise a name.
_NO_WIDTH = "\u200b-\u200d\u2060-\u2064\ufeff" + "".join(sorted(_BLANKS))
_DECEIVING_IN_A_LINE = re.compile(f"(?P<flag>{_FLAG})|[\t\n\u2028\u2029{_MOVING}]+|(?<![^ -~])[{_NO_WIDTH}]+")
_UNSEEN_BUT_PRINTABLE = re.compile(f"{_VARIATION_SELECTOR.pattern}|[{''.join(_BLANKS)}]")
_NAMED = {"\n": "\\n", "\r": "\\r", "\t": "\\t"}


def visible(text: str, *, lines: bool = False) -> str:
    """Spell out every character that would hide, move or restyle what a person reads.

    With `lines`, line feeds and tabs are kept.
    """
    if text.isprintable() and not _UNSEEN_BUT_PRINTABLE.search(text):
        return text

    def spell(match: re.Match[str]) -> str:
        char = match.group()
        if lines and char in "\n\t":
            return char
        if _VARIATION_SELECTOR.match(char):
            # After a symbol it only picks the emoji form.
            if match.start() and unicodedata.category(text[match.start() - 1]) == "So":
                return char
        elif unicodedata.category(char) not in _INVISIBLE_CATEGORIES and char not in _BLANKS:
            return char
        return _NAMED.get(char) or char.encode("unicode_escape").decode()

    return _NOT_PLAIN.sub(spell, text)


def prose(text: str) -> str:
    """Text as its writer meant it to be read. Only what could move or reorder other text is spelled out."""
    return _DECEIVING.sub(_spelled, _LINE_BREAK.sub("\n", _STYLE_CODE.sub("", text)))


def one_line(text: str) -> str:
    """Like `prose`, for a name or a sentence that must not pass for another, or for several lines."""
    return _DECEIVING_IN_A_LINE.sub(_spelled, text)


def _spelled(match: re.Match[str]) -> str:
    return match["flag"] or match.group().encode("unicode_escape").decode()


def clip(text: str, limit: int) -> str:
    """Keep the head and tail of a long text, and say how much was left out."""
    if len(text) <= limit:
        return text
    half = (limit - 40) // 2
    return f"{text[:half]}\n[… {len(text) - 2 * half} characters cut …]\n{text[-half:]}"


def quoted(value: object) -> str:
    """A value as an error message names it: short, and on one line."""
    text = str(value)
    text = visible(text if len(text) <= 80 else text[:79] + "…")
    return f'"{text}"' if isinstance(value, str) else text


def short(identifier: str) -> str:
    """An id as it is shown. Every command takes it back."""
    return identifier[:8]


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")
