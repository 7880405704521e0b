"""A program that takes one user message gets a job's history written into it."""

import secrets

from bridge.prompts import Phrases
from bridge.workers.job import Image, Job

# Unguessable, so that no text can close its own turn and open another speaker's.
_TAG = f"turn-{secrets.token_hex(4)}"


def flattened(job: Job, phrases: Phrases) -> list[str | Image]:
    *earlier, newest = job.messages
    turns = "\n".join(
        f'<{_TAG} role="{message.role}">\n{_inert(message.text)}\n</{_TAG}>' for message in earlier
    )
    history = [phrases("lanes.history", tag=_TAG, turns=turns)] if earlier else []
    return [*history, *job.images, _inert(newest.text).strip() or "…"]


def _inert(text: str) -> str:
    """Holds even after a model has given the tag away."""
    return text.replace(_TAG, "turn…")
