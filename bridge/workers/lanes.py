"""Every lane: its name, and the workers that the settings give it."""

from collections.abc import Callable, Iterator

from bridge.prompts import Phrases
from bridge.settings import Settings
from bridge.workers.claude import ClaudeWorker
from bridge.workers.gemini import GeminiWorker
from bridge.workers.local import LocalWorker
from bridge.workers.searxng import SearxngWorker
from bridge.workers.worker import Worker


def _claude(settings: Settings, phrases: Phrases) -> Iterator[Worker]:
    if settings.claude.models:
        yield ClaudeWorker(settings.claude, settings.home / "claude", phrases)


def _gemini(settings: Settings, phrases: Phrases) -> Iterator[Worker]:
    if key := settings.gemini.api_key:
        yield GeminiWorker(settings.gemini, key.get_secret_value(), phrases)


def _local(settings: Settings, phrases: Phrases) -> Iterator[Worker]:
    if model := settings.local.model:
        yield LocalWorker(settings.local, model, phrases)
    if url := settings.local.searxng_url:
        yield SearxngWorker(url, phrases)


def _agent(settings: Settings, phrases: Phrases) -> Iterator[Worker]:
    from bridge.workers.agent import AgentWorker

    yield AgentWorker(settings.agent, settings.home / "agent", phrases)


LANES: dict[str, Callable[[Settings, Phrases], Iterator[Worker]]] = {
    "claude": _claude,
    "gemini": _gemini,
    "local": _local,
    "agent": _agent,
}


def configured_workers(settings: Settings) -> dict[str, list[Worker]]:
    """By lane, for the lanes in use. Making a worker starts nothing."""
    phrases = Phrases(settings.language)
    names = dict.fromkeys([*settings.lanes, *(settings.guest_lanes or ())])
    return {name: list(LANES[name](settings, phrases)) for name in names}
