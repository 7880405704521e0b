"""Small real PDFs."""

import io

from pypdf import PdfWriter
from pypdf.generic import ContentStream, DictionaryObject, NameObject


def pdf_saying(*pages):
    writer, file = PdfWriter(), io.BytesIO()
    font = {
        NameObject("/Subtype"): NameObject("/Type1"),
        NameObject("/BaseFont"): NameObject("/Helvetica"),
    }
    fonts = DictionaryObject({NameObject("/F"): DictionaryObject(font)})
    for text in pages:
        page = writer.add_blank_page(300, 300)
        page[NameObject("/Resources")] = DictionaryObject({NameObject("/Font"): fonts})
        lines = " T* ".join(f"({line}) Tj" for line in text.splitlines())
        content = ContentStream(None, writer)
        content.set_data(f"BT /F 12 Tf 14 TL {lines} ET".encode())
        page.replace_contents(content)
    writer.write(file)
    return file.getvalue()
