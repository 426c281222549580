import io

from pypdf import PdfWriter
from pypdf.generic import ContentStream, DictionaryObject, NameObject


def pdf(*texts, password=None):
    """A PDF with one line of text on each page."""
    writer = PdfWriter()
    font = _table(Type=NameObject("/Font"), Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    for text in texts:
        page = writer.add_blank_page(200, 200)
        page[NameObject("/Resources")] = _table(Font=_table(F1=font))
        content = ContentStream(None, writer)
        content.set_data(f"BT /F1 12 Tf 20 100 Td ({text}) Tj ET".encode())
        page.replace_contents(content)
    if password:
        writer.encrypt(password)
    writer.write(file := io.BytesIO())
    return file.getvalue()


def _table(**entries):
    return DictionaryObject({NameObject(f"/{name}"): value for name, value in entries.items()})
