"""Claude Code takes one user message, so a job's history is written into it."""

import secrets
from typing import Any

from bridge.prompts import Phrases
from bridge.workers.job import Job

# Unguessable, so that no text can close its own turn and open another speaker's.
_TAG = f"turn-{secrets.token_hex(4)}"


def content_of(job: Job, phrases: Phrases) -> list[dict[str, Any]]:
    *earlier, newest = job.messages
    blocks: list[dict[str, Any]] = []
    if earlier:
        turns = "\n".join(
            f'<{_TAG} role="{message.role}">\n{_inert(message.text)}\n</{_TAG}>'
            for message in earlier
        )
        blocks.append({"type": "text", "text": phrases("lanes.history", tag=_TAG, turns=turns)})
    for image in job.images:
        source = {"type": "base64", "media_type": image.media_type, "data": image.base64}
        blocks.append({"type": "image", "source": source})
    return [*blocks, {"type": "text", "text": _inert(newest.text).strip() or "…"}]


def _inert(text: str) -> str:
    """Holds even after a model has given the tag away."""
    return text.replace(_TAG, "turn…")
