"""What a model API means by a refusal."""

import re

from bridge.workers.job import Job
from bridge.workers.worker import Cause

_BY_STATUS: dict[int, Cause] = {
    401: "login",
    402: "limit",
    403: "login",
    404: "missing",
    413: "too_long",
    429: "limit",
}
# Servers disagree on the status for these, so their words decide.
_TOO_LONG = re.compile(r"too (long|large)|context (size|length|window)|token count", re.I)
_NO_IMAGES = re.compile(r"image|vision|multimodal|mmproj", re.I)
_BAD_KEY = re.compile(r"API[ _]key (not valid|expired|invalid)", re.I)
_FILTERED = re.compile(r"content filtering", re.I)
_NO_CREDIT = re.compile(r"credit balance|usage limit", re.I)


def cause_of(status: int, message: str, job: Job) -> Cause:
    if status in _BY_STATUS:
        return _BY_STATUS[status]
    if _BAD_KEY.search(message):
        return "login"
    if _NO_CREDIT.search(message):
        return "limit"
    if _FILTERED.search(message):
        return "blocked"
    if _TOO_LONG.search(message):
        return "too_long"
    if job.images and (status == 400 or _NO_IMAGES.search(message)):
        return "image"
    return "down" if status >= 500 else "rejected"
