"""A 256-colour GIF for each emotion: the owner's own picture, or the drawn one."""

import io
import logging
from functools import lru_cache
from pathlib import Path

from PIL import Image, ImageOps

from bridge.web.retro.portrait import portrait

log = logging.getLogger(__name__)

SIZE = (128, 128)
PAPER = "#FFFFEE"
_SUFFIXES = (".gif", ".png", ".jpg", ".jpeg", ".webp", ".bmp")


def face_gif(folder: Path, emotion: str, place_in_cast: int) -> bytes:
    pictures = {p.stem.lower(): p for p in folder.glob("*") if p.suffix.lower() in _SUFFIXES}
    if own := pictures.get(emotion) or pictures.get("neutral"):
        try:
            return _converted(own, own.stat().st_mtime_ns)
        except (OSError, Image.DecompressionBombError) as error:
            log.warning("%s cannot be used as a face: %s", own, error)
    return _drawn(emotion, place_in_cast)


@lru_cache(64)
def _drawn(emotion: str, place_in_cast: int) -> bytes:
    return _gif(portrait(emotion, place_in_cast))


@lru_cache(64)
def _converted(path: Path, edited_at: int) -> bytes:
    with Image.open(path) as picture:
        if picture.format == "GIF" and picture.size == SIZE:
            return path.read_bytes()  # It may be animated.
        return _gif(ImageOps.exif_transpose(picture))


def _gif(picture: Image.Image) -> bytes:
    fitted = ImageOps.pad(picture.convert("RGBA"), SIZE, Image.Resampling.LANCZOS)
    flat = Image.alpha_composite(Image.new("RGBA", SIZE, PAPER), fitted).convert("RGB")
    out = io.BytesIO()
    flat.quantize(256).save(out, "GIF")
    return out.getvalue()
