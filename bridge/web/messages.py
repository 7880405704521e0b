"""The `messages` list that AITuberKit and OpenAI clients send. Only its newest entry is read."""

import base64
import binascii
import re
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError
from starlette.requests import Request

from bridge.common.bad_input import describe_invalid
from bridge.common.errors import InputError, TooLargeError
from bridge.common.phrases import phrased
from bridge.coordinator.request import Image
from bridge.web.http import Model, decode_json, read_body, validate

MAX_BODY_BYTES = 12 * 1024**2  # AITuberKit itself stops at 10 MB.
MAX_IMAGES = 4

_DATA_URL = re.compile(r"data:(image/(?:png|jpeg|gif|webp));base64,", re.IGNORECASE)


class _ImageUrl(BaseModel):
    url: str


class _Part(BaseModel):
    type: Literal["text", "image", "image_url"]
    text: str = Field(default="", min_length=0)  # A constraint makes pydantic refuse surrogates.
    image: str = ""
    image_url: _ImageUrl | None = None


class _Newest(BaseModel):
    content: list[_Part] = Field(max_length=100)


async def read_conversation(request: Request, model: type[Model]) -> Model:
    """Like `read_json`, but lone surrogates stay, so that `newest_message` can refuse them."""
    return validate(decode_json(await read_body(request, MAX_BODY_BYTES)), model)


def newest_message(messages: list[dict[str, Any]]) -> tuple[str, list[Image]]:
    """Its text and images. History is ignored, since the bridge has its own (trust rule 1)."""
    turns = (each for each in reversed(messages) if each.get("role") not in ("system", "developer"))
    newest: dict[str, Any] = next(turns, {})
    if newest.get("role") != "user":
        raise InputError("The last entry of messages must have the role user.")
    content = newest.get("content")
    if isinstance(content, str):
        content = [{"type": "text", "text": content}]
    try:
        parts = _Newest.model_validate({"content": content}).content
    except ValidationError as error:
        raise InputError(f"Bad last message: {describe_invalid(error)}") from error
    urls = [p.image_url.url if p.image_url else p.image for p in parts if p.type != "text"]
    if len(urls) > MAX_IMAGES:
        raise phrased(TooLargeError, "images_many", most=MAX_IMAGES)
    return "\n".join(part.text for part in parts if part.type == "text"), [*map(_image, urls)]


def _image(url: str) -> Image:
    head = _DATA_URL.match(url)
    if not head:
        raise phrased(InputError, "image_format")
    data = url[head.end() :]
    try:
        if not base64.b64decode(data, validate=True):
            raise InputError("An image is empty.")
    except (binascii.Error, ValueError) as error:
        raise InputError("An image is not valid base64.") from error
    return Image(head[1].lower(), data)
