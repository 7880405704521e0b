"""What the set-up page does. Each step is tested, then saved, then used with no restart."""

import asyncio
import json
import os
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from bridge.chat.weather.open_meteo import OpenMeteo
from bridge.chat.weather.places import PlaceQuery
from bridge.common.errors import ConfigError, InputError, NotFoundError, UnavailableError
from bridge.common.files import expand_home
from bridge.common.http import http_client
from bridge.common.invocation import own_command
from bridge.common.text import half_width
from bridge.coordinator.registry import LANES
from bridge.coordinator.trial import try_workers
from bridge.coordinator.workers.base import WorkerError
from bridge.coordinator.workers.claude.login import auth_command, auth_environment
from bridge.coordinator.workers.endpoint import ApiError, Endpoint
from bridge.ops.setup.checkup import check_host
from bridge.ops.setup.enrolment import add_host, set_access
from bridge.settings import Settings
from bridge.settings.home import editing_config, load_settings
from bridge.settings.lanes import LocalSettings
from bridge.settings.servers import Access
from bridge.web.services import Services

PROGRAM_SECONDS = 600
"""For the owner to finish the login in a browser, and for `doctor`."""
LIST_SECONDS = 10
MAX_MODELS = 50


@dataclass(frozen=True, slots=True)
class Note:
    """A result that is shown beside a step, in the shape of a line of `doctor --json`."""

    level: str
    subject: str
    detail: str
    fix: str = ""
    topic: str = ""


class SetupSteps:
    """A step returns its results, or raises a BridgeError in the owner's language."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._settings = services.settings
        self._say = services.phrases
        self._editing = asyncio.Lock()
        self.local_models: list[str] = []
        self.unknown_key: tuple[str, str] | None = None
        """The machine and fingerprint that the owner is asked to confirm."""

    @property
    def can_investigate(self) -> bool:
        slots = self._services.coordinator.registry.slots("investigate")
        return not all(slot.never_logged_in for slot in slots)

    async def log_in(self) -> list[Note]:
        """Claude Code opens a browser, and takes the answer on a port of its own.

        The link that it prints leads to a code to paste. That is a Claude credential, which
        Anthropic's terms do not let another program pass on, so the link is not shown.
        """
        status, _, errors = await self._run(auth_command("login"), auth_environment())
        if status:
            raise UnavailableError(self._say("setup.claude.unfinished"), errors)
        return await self.use_lane("claude", {})

    async def use_lane(self, lane: str, keys: dict[str, str | None]) -> list[Note]:
        """A key that is None is removed. Nothing is saved unless a model answers."""
        saved = await self._load()
        candidate = saved.model_copy(update={lane: self._section(saved, lane, keys)})
        trials = await try_workers(candidate, {lane: list(LANES[lane](candidate, self._say))})
        notes = [
            Note("FAIL", it.name, it.cause, self._say(f"setup.{lane}.failed"))
            if it.cause
            else Note("ok", it.name, self._say("setup.answers"))
            for it in trials
        ]
        if not any(note.level == "ok" for note in notes):
            return notes or [Note("FAIL", "", self._say(f"setup.{lane}.empty"))]
        changes: dict[str, Any] = {lane: keys} if keys else {}
        if lane not in saved.lanes:
            changes["lanes"] = [*saved.lanes, lane]
        saved = await self._save(changes) if changes else saved
        if getattr(saved, lane) != getattr(candidate, lane) or lane not in saved.lanes:
            raise ConfigError(self._say("setup.overridden"))
        coordinator, running = self._services.coordinator, self._settings
        # Replacing Claude's worker would cut whatever it is doing.
        if getattr(running, lane) != getattr(saved, lane) or not coordinator.is_set_up([lane]):
            setattr(running, lane, getattr(saved, lane))
            await coordinator.reload(lane)
        if lane not in running.lanes:
            running.lanes = [*running.lanes, lane]
        self._services.chat.warm_up()
        return notes

    async def use_local(self, base_url: str, model: str, api_key: str) -> list[Note]:
        """Without a model, it lists those that the server has."""
        saved = await self._load()
        url = self._section(saved, "local", {"base_url": base_url}).base_url
        keys: dict[str, str | None] = {"base_url": url}
        if api_key or url != saved.local.base_url:  # One server's key never goes to another.
            keys["api_key"] = api_key or None
        self.local_models = []
        if model:
            return await self.use_lane("local", keys | {"model": model})
        self.local_models = await self._list_models(self._section(saved, "local", keys))
        return [
            Note("warn", "", self._say(f"setup.local.{'pick' if self.local_models else 'none'}"))
        ]

    async def set_location(self, location: str) -> list[Note]:
        if (await self._save({"location": location})).location != location:
            raise ConfigError(self._say("setup.overridden"))
        self._settings.location = location
        self._services.chat.warm_up()
        saved = Note("ok", "", self._say("setup.saved" if location else "setup.location.cleared"))
        if not (location and self._settings.weather.enabled):
            return [saved]
        return [saved, await self._find_place(location)]

    async def add_server(
        self, name: str, ssh: str, identity_file: str, access: Access, fingerprint: str
    ) -> list[Note]:
        """A host key is trusted only if `fingerprint` is the one that the machine offers now."""
        self.unknown_key = None
        if self._services.ops.hosts.get(name):
            raise InputError(self._say("setup.server.taken", name=name))

        def confirm_key(machine: str, offered: str) -> bool:
            self.unknown_key = None if offered == fingerprint else (machine, offered)
            return offered == fingerprint

        keys = {"ssh": ssh}
        if identity_file:
            keys["identity_file"] = str(await asyncio.to_thread(self._existing_path, identity_file))
        async with self._editing:
            try:
                name = await add_host(await self._load(), name, keys, confirm_key)
            except InputError:
                if self.unknown_key:
                    return [Note("warn", "", self._say("setup.server.unknown_key"))]
                raise
            await asyncio.to_thread(set_access, await self._load(), name, access)
        return [
            Note(
                "ok" if it.ok else "warn",
                self._say("doctor.host.subject", name=name, part=it.subject),
                it.detail,
                it.fix,
            )
            for it in await check_host(await self._load(), name)
        ]

    async def set_investigators(self, allowed: Mapping[str, bool]) -> list[Note]:
        """A lane that the page does not offer stays as it is."""
        lanes: list[str] = [
            it for it in (await self._load()).investigate_lanes if it not in allowed
        ]
        lanes += [lane for lane, is_allowed in allowed.items() if is_allowed]
        saved = await self._save({"investigate_lanes": lanes})
        if saved.investigate_lanes != lanes:
            raise ConfigError(self._say("setup.overridden"))
        self._settings.investigate_lanes = saved.investigate_lanes
        notes = [Note("ok", "", self._say("setup.investigators.saved"))]
        if not self.can_investigate:
            notes.append(Note("warn", "", self._say("setup.investigators.none")))
        return notes

    async def add_documents(self, typed: str) -> list[Note]:
        path, paths = (
            await asyncio.to_thread(self._existing_path, typed),
            (await self._load()).kb.paths,
        )
        if path not in paths:
            saved = await self._save({"kb": {"paths": [str(each) for each in [*paths, path]]}})
            if path not in saved.kb.paths:
                raise ConfigError(self._say("setup.overridden"))
        return [Note("ok", "", self._say("setup.saved"))]

    async def doctor(self) -> list[Note]:
        """In a process of its own, since it loads a second copy of the embedding model."""
        environment = os.environ | {"BRIDGE_HOME": str(self._settings.home)}
        _, output, errors = await self._run(own_command("doctor", "--json"), environment)
        if not output:
            raise UnavailableError(self._say("setup.doctor.failed"), errors)
        return [Note(**json.loads(line)) for line in output.splitlines()]

    async def _find_place(self, location: str) -> Note:
        """So that a typo, or another town of the same name, is seen at once."""
        try:
            async with http_client() as http:
                place = await OpenMeteo(self._settings.weather, http).find(
                    PlaceQuery.parse(location)
                )
        except NotFoundError:
            return Note("warn", "", self._say("setup.location.unknown"))
        except UnavailableError as error:
            return Note("warn", "", self._say("setup.location.unchecked"), str(error))
        return Note("ok", "", self._say("setup.location.found", place=place.full_name))

    async def _load(self) -> Settings:
        return await asyncio.to_thread(load_settings, self._settings.home)

    async def _save(self, changes: Mapping[str, Any]) -> Settings:
        def edit() -> None:
            with editing_config(self._settings.home) as config:
                for name, change in changes.items():
                    if not isinstance(change, dict):
                        config[name] = change
                        continue
                    config.setdefault(name, {})
                    for key, value in change.items():
                        if value is None:
                            config[name].pop(key, None)
                        else:
                            config[name][key] = value

        async with self._editing:
            await asyncio.to_thread(edit)
        return await self._load()

    def _section(self, saved: Settings, lane: str, keys: Mapping[str, str | None]) -> Any:
        section = getattr(saved, lane)
        try:
            return section.model_validate(section.model_dump() | keys)
        except ValidationError as error:
            # From None, since the error holds what was typed, which may be a key.
            key = error.errors()[0]["loc"][0]
            raise InputError(self._say(f"setup.invalid.{key}")) from None

    async def _list_models(self, local: LocalSettings) -> list[str]:
        key = local.api_key.get_secret_value() if local.api_key else ""
        endpoint = Endpoint(local.base_url, {"authorization": f"Bearer {key}"} if key else {}, key)
        try:
            async with asyncio.timeout(LIST_SECONDS):
                listed = (await endpoint.get("/models", {})).get("data")
        except (ApiError, WorkerError, TimeoutError) as error:
            cause = error.detail if isinstance(error, WorkerError) else str(error)
            raise UnavailableError(self._say("setup.local.no_list"), cause) from error
        finally:
            await endpoint.close()
        models = listed[:MAX_MODELS] if isinstance(listed, list) else []
        return [str(it["id"]) for it in models if isinstance(it, dict) and "id" in it]

    def _existing_path(self, typed: str) -> Path:
        """Explorer's "Copy as path" puts quotes round it."""
        for spelling in (typed, half_width(typed)):  # A real name may be full-width.
            path = Path(spelling.strip("\"'"))
            with suppress(RuntimeError):  # From `~name`, where there is no such user.
                path = expand_home(path)
            if path.is_absolute() and path.exists():
                return path
        raise InputError(self._say("setup.no_such_path", path=path))

    async def _run(self, argv: Sequence[str], env: Mapping[str, str]) -> tuple[int, str, str]:
        """The exit status, the output, and the end of the error output."""
        process = await asyncio.create_subprocess_exec(
            *argv,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        try:
            output, errors = await asyncio.wait_for(process.communicate(), PROGRAM_SECONDS)
        except TimeoutError as error:
            raise UnavailableError(self._say("setup.timed_out")) from error
        finally:
            with suppress(ProcessLookupError):
                process.kill()
            status = await process.wait()
        return status, output.decode(errors="replace"), errors.decode(errors="replace")[-500:]
