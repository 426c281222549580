"""Makes an image fit for any provider, and gives it a form for the journal."""

import base64
import io
import json
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from tareas.errors import TareasError

LARGEST_FILE = 20 * 10**6
MOST_IN_A_RESULT = 5
MOST_IN_A_RUN = 100
_MOST_PIXELS = 40 * 10**6
# Each row costs memory of its own, so a thin image within that limit could still take a gigabyte.
_MOST_IN_A_SIDE = 100_000
# Providers shrink a larger image themselves, and some refuse a request of more than a few megabytes.
_LONGEST_SIDE = 1568
_LARGEST_SENT = 500_000
_PIXELS_A_TOKEN = 750
_SIGNATURES = (b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff", b"GIF87a", b"GIF89a")
# A large image takes hundreds of megabytes while it is open, and a worker has many threads.
_one_at_a_time = threading.Lock()


class ImageError(TareasError):
    """Says in a sentence why an image cannot be shown."""


@dataclass(frozen=True)
class Image:
    media_type: str
    width: int
    height: int
    data: bytes = field(repr=False)

    @property
    def label(self) -> str:
        return f"[An image, {self.width} x {self.height} pixels]"

    @property
    def tokens(self) -> int:
        """An estimate."""
        return self.width * self.height // _PIXELS_A_TOKEN


def is_image(data: bytes) -> bool:
    return data.startswith(_SIGNATURES) or (data[:4], data[8:12]) == (b"RIFF", b"WEBP")


def prepare(data: bytes) -> Image:
    """Always encodes afresh: a provider would refuse a damaged file on every later turn of the run."""
    if len(data) > LARGEST_FILE:
        raise ImageError(f"The image is larger than the limit of {LARGEST_FILE // 10**6} MB.")
    if not is_image(data):
        raise ImageError("The image is not a PNG, JPEG, GIF or WebP file.")
    from PIL.Image import DecompressionBombError

    try:
        with _one_at_a_time:
            return _encoded(data)
    except DecompressionBombError:
        limits = f"{_MOST_PIXELS // 10**6} million pixels, or {_MOST_IN_A_SIDE:,} on one side"
        raise ImageError(f"The image has more than {limits}.") from None
    except Exception:
        # Pillow has no one error for a damaged file.
        raise ImageError("The image is damaged, and cannot be read.") from None


def _encoded(data: bytes) -> Image:
    from PIL import Image as Pillow
    from PIL import ImageOps

    picture: Pillow.Image = Pillow.open(io.BytesIO(data), formats=("PNG", "JPEG", "GIF", "WEBP"))
    # A JPEG can be decoded at a fraction of its size, so a camera's largest photograph is within the limit.
    picture.draft(None, (_LONGEST_SIDE, _LONGEST_SIDE))
    if picture.width * picture.height > _MOST_PIXELS or max(picture.size) > _MOST_IN_A_SIDE:
        raise Pillow.DecompressionBombError
    if picture.mode == "I;16":
        # Converting would clip its shades of grey to white.
        picture = picture.point(lambda shade: shade / 256)
    picture = picture.convert("RGBA")
    picture.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    # Having turned the picture it rewrites the metadata, which fails if a camera gave a tag the wrong type.
    with suppress(Exception):
        ImageOps.exif_transpose(picture, in_place=True)
    # Black lines on a transparent ground would otherwise be black on black. The copy also has no metadata.
    flat = Pillow.new("RGB", picture.size, "white")
    flat.paste(picture, mask=picture)
    kind = "png"
    while True:
        flat.save(encoded := io.BytesIO(), kind, quality=80)
        if encoded.tell() <= _LARGEST_SENT:
            return Image(f"image/{kind}", flat.width, flat.height, encoded.getvalue())
        if kind == "jpeg":
            flat.thumbnail((max(flat.size) * 3 // 4,) * 2)
        kind = "jpeg"


def dump(images: Sequence[Image]) -> str | None:
    stored = [[it.media_type, it.width, it.height, base64.b64encode(it.data).decode()] for it in images]
    return json.dumps(stored) if stored else None


def load(text: str) -> tuple[Image, ...]:
    return tuple(Image(kind, w, h, base64.b64decode(data)) for kind, w, h, data in json.loads(text))
