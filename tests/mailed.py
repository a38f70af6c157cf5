"""Search what is made to be mailed for a word, also where it is packed."""

import base64
import html
import io
import re
import zipfile
import zlib
from contextlib import suppress

from PIL import Image


def unpacked(data):
    """Yield the bytes, and all that is zipped, compressed or encoded in them."""
    yield data
    if data.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            for name in archive.namelist():
                yield from unpacked(archive.read(name))
    elif data.startswith((b"\x89PNG", b"\xff\xd8", b"RIFF")):
        yield repr(Image.open(io.BytesIO(data)).info).encode()
    elif data.startswith(b"%PDF"):
        for stream in re.findall(rb"stream\r?\n(.*?)endstream", data, re.DOTALL):
            with suppress(zlib.error):  # a PDF's text has two bytes a letter, and kerning between
                yield re.sub(rb"\0|\)\s*[-\d.]+\s*\(", b"", zlib.decompress(stream))
    elif data.startswith(b"\x78\x9c"):
        yield zlib.decompress(data)
    elif b"<html" in data[:200] or data.startswith(b"fovealBlob"):
        yield html.unescape(data.decode()).encode()
        for blob in re.findall(rb'(?<=[",])[A-Za-z0-9+/]{80,}={0,2}(?=")', data):
            yield from unpacked(base64.b64decode(blob))


def files_with(word, *places):
    """Those of these files, and of the files in these folders, that hold the word in any case."""
    files = [file for place in places for file in (place, *place.rglob("*")) if file.is_file()]
    wanted = word.lower().encode()
    return [
        file.name
        for file in files
        if any(
            wanted in part.lower() for part in (file.name.encode(), *unpacked(file.read_bytes()))
        )
    ]


def mailed_files_with(word, folder):
    assert (folder / "report.html").exists() and (folder / "submission/tables.docx").exists()
    return files_with(word, folder / "report.html", folder / "submission", folder / "figures")
