"""One word of a command or a rule, as bash would hand it to a program."""

import re
from typing import NamedTuple

_BARE = r"[^\s\x00-\x1f\x7f'\"\\$`|&;<>()]"
# In double quotes, a dollar sign before one of these is itself.
_DOUBLE = r"\"(?:[^\"\\$`]|\\[^\n]|\$(?=[\" |)/]))*+\""
_PIECE = re.compile(rf"{_BARE}++|\\[^\n]|'[^']*+'|{_DOUBLE}")
_EXPANDING = re.compile(r"[*?\[]|[=:]~")
# No word of a command holds an unquoted `<`, so a placeholder is never mistaken for text.
PLACEHOLDER = re.compile(r"<(?:number|hash|#[-#./:_T]*+)>")
_RULE_PIECE = re.compile(rf"{_PIECE.pattern}|{PLACEHOLDER.pattern}")
_WORD = re.compile(rf"(?!#)(?:{_PIECE.pattern})++")
RULE_WORD = re.compile(rf"(?!#)(?:{_RULE_PIECE.pattern})++")


class Word(NamedTuple):
    text: str
    """Without its quotes."""
    bare: str
    """The text, with a space in place of each character that was quoted."""

    @property
    def from_home(self) -> bool:
        return self.bare.startswith("~")

    @property
    def expands(self) -> bool:
        """Bash may turn it into other words."""
        return _EXPANDING.search(self.bare) is not None

    @property
    def has_brace_list(self) -> bool:
        opening, closing = self.bare.find("{"), self.bare.rfind("}")
        return 0 <= opening < closing and any(mark in self.bare[opening:closing] for mark in (",", ".."))


def read_word(source: str, *, in_rule: bool = False) -> Word | None:
    """None unless it is exactly one word, with no substitution or variable in it."""
    if not (RULE_WORD if in_rule else _WORD).fullmatch(source):
        return None
    text = bare = ""
    for piece in _RULE_PIECE.findall(source):
        if piece[0] == '"':
            plain = re.sub(r'\\([$`"\\])', r"\1", piece[1:-1])
        else:
            plain = piece[1:-1] if piece[0] == "'" else piece.removeprefix("\\")
        text += plain
        bare += " " * len(plain) if piece[0] in "'\"\\" else plain
    return Word(text, bare)
