"""Generated DICOM files and OCT volumes. The names in their headers are made up."""

import io
import struct
import zlib

import numpy as np
from PIL import Image
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate

SECRETS = {"PatientName": "Synthetic^Secretname", "PatientID": "SECRET-4711"}


def write_dicom(path, pixels, kind="MONOCHROME2", bits=8, syntax=None, **header):
    file = Dataset()
    file.SOPClassUID = uid.OphthalmicTomographyImageStorage
    file.set_pixel_data(pixels, kind, bits)
    file.update(SECRETS | header)
    if syntax == uid.RLELossless:
        file.compress(syntax, encoding_plugin="pydicom")
    elif syntax:
        frames = pixels if file.get("NumberOfFrames") else [pixels]
        file.PixelData = encapsulate([_encoded(frame, syntax) for frame in frames])
        file["PixelData"].VR, file.file_meta.TransferSyntaxUID = "OB", syntax
        if kind == "RGB" and syntax == uid.JPEGBaseline8Bit:
            file.PhotometricInterpretation = "YBR_FULL_422"
    path.parent.mkdir(parents=True, exist_ok=True)
    file.save_as(path, enforce_file_format=True)
    return path


def _encoded(frame, syntax):
    options = {"format": "jpeg", "quality": 98, "subsampling": 1}
    if syntax != uid.JPEGBaseline8Bit:
        options = {"format": "jpeg2000", "no_jp2": True}
    Image.fromarray(frame).save(stream := io.BytesIO(), **options)
    return stream.getvalue()


def write_deep_png(path, colors, exif=b""):
    """RGB or RGBA with 16 bits, which Pillow cannot write."""
    height, width, channels = colors.shape
    head = struct.pack(">2I5B", width, height, 16, {3: 2, 4: 6}[channels], 0, 0, 0)
    lines = b"".join(b"\0" + row.astype(">u2").tobytes() for row in colors)
    chunks = [
        b"IHDR" + head,
        *([b"eXIf" + exif] if exif else []),
        b"IDAT" + zlib.compress(lines),
        b"IEND",
    ]
    framed = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))
    return path


def linear_intensity(scans):
    """The inverse of the logarithm through which Heidelberg's viewer shows a scan."""
    return (np.exp(scans / 255 * 8.285 - 8.3) - 2.44e-4).astype("<f4")


def write_vol(path, scans, pattern=3):
    count, height, width = scans.shape
    header = struct.pack(
        "<12s3i3d2i2d", b"HSF-OCT-103", width, count, height, 0.01, 0.1, 0.004, 64, 64, 0.01, 0.01
    )
    header += struct.pack("<id4sqii", 30, 0, b"OD", 132 * 10**15, pattern, 256)
    header += struct.pack("<16s16si21s3xdi24sd", b"", b"", 1, b"SECRET-4711", 30000, 1, b"", 44000)
    with path.open("wb") as file:
        file.write(header.ljust(2048, b"\0") + bytes(64 * 64))
        for number, scan in enumerate(linear_intensity(scans)):
            y = 0.5 - 0.1 * number
            about = struct.pack("<12si4d2i", b"HSF-BS-103", 256, 0, y, 0.01 * width, y, 0, 256)
            file.write(about.ljust(256, b"\0") + scan.tobytes())
    return path


def write_e2e(path, scans, eyes=None, patient=b"SECRET-4711"):
    """A series for each eye. 16-bit `scans` are written as they are, and bytes as intensities."""
    count, height, width = scans.shape
    if scans.dtype == np.uint8:  # as float32 has it, with 6 bits of exponent and 10 of mantissa
        scans = (linear_intensity(scans).clip(1e-12).view("<u4") >> 13) - (64 << 10)
    eyes = eyes or "R" * count
    parts = [((-1, -1, -1), 9, bytes(101) + b"F" + patient.ljust(29, b"\0"))]
    parts += [((1, ord(eye), -1), 11, bytes(14) + eye.encode()) for eye in dict.fromkeys(eyes)]
    for number, (scan, eye) in enumerate(zip(scans.astype("<u2"), eyes, strict=True)):
        about = struct.pack("<3I4f", 0, height, width, -1, number, 1, number).ljust(60, b"\0")
        about += struct.pack("<4I2fIQIf", width, count, number, 1, 0, 0, 0, 132 * 10**15, 1, 30)
        image = struct.pack("<5I", scan.nbytes, 35652097, scan.size, height, width) + scan.tobytes()
        place = 1, ord(eye), 2 * number  # the study, the series and the slice
        parts += [(place, 10004, about.ljust(428, b"\0")), (place, 0x40000000, image)]
    index, body = b"", b""
    for number, (place, kind, content) in enumerate(parts):
        entry, start = 140 + 44 * number, 140 + 44 * len(parts) + len(body)
        ids = struct.pack("<4i2H2I", 1, *place, 1, 0, kind, 0)
        index += struct.pack("<4I", entry, start, len(content), 0) + ids
        body += struct.pack("<12s5I", b"MDbData", 0, entry, start, len(content), 0) + ids + content
    directory = struct.Struct("<12sI20x4I")
    head = struct.pack("<12sI20x", b"CMDb", 100) + directory.pack(b"MDbMDir", 100, 0, 88, 0, 0)
    path.write_bytes(head + directory.pack(b"MDbDir", 100, len(parts), 88, 0, 0) + index + body)
    return path


def write_topcon(path, scans):
    """`.fda` holds JPEG 2000 frames, and `.fds` raw 16-bit ones."""
    count, height, width = scans.shape
    if path.suffix == ".fda":
        frames = [_encoded(scan, None) for scan in scans]
        sized = b"".join(struct.pack("<i", len(frame)) + frame for frame in frames)
        chunks = {b"@IMG_JPEG": struct.pack("<B6I", 2, 0, 0, width, height, count, 0) + sized}
    else:
        raw = (scans.astype("<u2") * 40 + 20_000).tobytes()
        about = struct.pack("<B4IBI", 2, width, height, 16, count, 0, len(raw))
        chunks = {b"@IMG_SCAN_03": about + raw}
    chunks[b"@PATIENT_INFO_02"] = (b"SECRET-4711".ljust(104, b"\0") + b"\2").ljust(700, b"\0")
    chunks[b"@CAPTURE_INFO_02"] = bytes(106) + struct.pack("<6H", 2020, 1, 1, 0, 0, 0)
    chunks[b"@PARAM_SCAN_04"] = struct.pack("<3I5dBB", 0, 0, 0, 6, 6, 2.6, 0, 0, 0, 0)
    with path.open("wb") as file:
        file.write(b"FOCT" + path.suffix[1:].upper().encode() + struct.pack("<2I", 2, 1000))
        for name, content in chunks.items():
            file.write(bytes([len(name)]) + name + struct.pack("<I", len(content)) + content)
        file.write(b"\0")
    return path
