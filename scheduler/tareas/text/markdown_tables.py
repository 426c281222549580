"""Reads a Markdown table without losing a cell.

The library's rule splits at a pipe inside code, drops the cells beyond the header's, and fills short rows
without a limit that follows the text's length.
"""

import re

from markdown_it.rules_block import StateBlock

_DIVIDER = re.compile(r":?-+:?")
_PART = re.compile(r"``(?:[^`]|`(?!`)){1,300}``|`[^`]+`|\\\||[^|`\\]+|.")
_ALIGNMENTS = {(True, False): "left", (False, True): "right", (True, True): "center"}


def line_at(state: StateBlock, number: int) -> str:
    return state.src[state.bMarks[number] + state.tShift[number] : state.eMarks[number]]


def table(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    def is_row(number: int) -> bool:
        inside = number < end and state.sCount[number] >= state.blkIndent and not state.is_code_block(number)
        return inside and "|" in line_at(state, number)

    if not (is_row(start) and is_row(start + 1)):
        return False
    dividers = _cells(line_at(state, start + 1))
    if not all(map(_DIVIDER.fullmatch, dividers)):
        return False
    if silent:
        return True
    state.line = start + 2
    while is_row(state.line):
        state.line += 1
    header, _, *body = lines = [line_at(state, number) for number in range(start, state.line)]
    rows, source = [_cells(line) for line in (header, *body)], "\n".join(lines) + "\n"
    width = max(map(len, rows))
    if width * len(rows) > len(source):
        # Filling its short rows would make more cells than it has characters.
        state.push("code_block", "code", 0).content = source
        return True
    alignments = [_ALIGNMENTS.get((cell[0] == ":", cell[-1] == ":")) for cell in dividers]
    state.push("table_open", "table", 1).meta = {"source": source, "rows": rows}
    _section(state, "thead", "th", rows[:1], alignments, width)
    if body:
        _section(state, "tbody", "td", rows[1:], alignments, width)
    state.push("table_close", "table", -1)
    return True


def _cells(line: str) -> list[str]:
    parts = _PART.findall(line.strip())
    cells: list[list[str]] = [[]]
    for part in parts[parts[0] == "|" : -1 if parts[-1] == "|" else None]:
        if part == "|":
            cells.append([])
        else:
            cells[-1].append(part.replace("\\|", "|"))
    return ["".join(cell).strip() for cell in cells]


def _section(
    state: StateBlock, section: str, tag: str, rows: list[list[str]], alignments: list[str | None], width: int
) -> None:
    state.push(f"{section}_open", section, 1)
    for row in rows:
        state.push("tr_open", "tr", 1)
        for column in range(width):
            cell = state.push(f"{tag}_open", tag, 1)
            if column < len(alignments) and alignments[column]:
                cell.attrs = {"style": f"text-align:{alignments[column]}"}
            words = state.push("inline", "", 0)
            words.content, words.children = row[column] if column < len(row) else "", []
            state.push(f"{tag}_close", tag, -1)
        state.push("tr_close", "tr", -1)
    state.push(f"{section}_close", section, -1)
