"""A PDF's text, page by page."""

import io

from pypdf import PdfReader
from pypdf.errors import FileNotDecryptedError

_MOST_PAGES = 500


def read(data: bytes, _address: str) -> str:
    try:
        pages = PdfReader(io.BytesIO(data)).pages
        texts = [page.extract_text().strip() for page in pages[:_MOST_PAGES]]
    except FileNotDecryptedError:
        raise SystemExit("it needs a password") from None
    if not any(texts):
        raise SystemExit("it holds no text, and may be a scan")
    blocks = [f"[Page {number} of {len(pages)}]\n{text}" for number, text in enumerate(texts, start=1)]
    if len(pages) > _MOST_PAGES:
        blocks.append(f"[Only the first {_MOST_PAGES} pages are read.]")
    return "\n\n".join(blocks)
