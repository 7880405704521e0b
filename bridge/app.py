"""The one place that builds and wires everything."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, closing

from bridge.chat.council.service import Council
from bridge.chat.service import Chat
from bridge.chat.skills.characters import CharacterSkill
from bridge.chat.skills.council import CouncilSkill
from bridge.chat.skills.documents import DocumentSkill
from bridge.chat.skills.investigations import InvestigationSkill
from bridge.chat.skills.memory import MemorySkill
from bridge.chat.skills.quiet import QuietSkill
from bridge.chat.skills.reminders import ReminderSkill
from bridge.chat.skills.search import SearchSkill
from bridge.chat.skills.servers import ServerSkill
from bridge.chat.skills.tools import ToolSkill
from bridge.chat.skills.weather import WeatherSkill
from bridge.common.background import BackgroundTasks
from bridge.common.clock import Clock
from bridge.common.errors import ConfigError
from bridge.common.http import http_client
from bridge.common.keys import Keys
from bridge.common.phrases import Phrases
from bridge.common.scheduler import Scheduler
from bridge.coordinator.failover import Coordinator
from bridge.coordinator.tasks import TaskStore
from bridge.desktop.voices import Voices
from bridge.memory.service import Memory
from bridge.ops.service import Ops
from bridge.proactive.alerts import AlertFormatter, AlertMerger, AlertReporter, ProblemSkill
from bridge.proactive.auto_investigator import AutoInvestigator
from bridge.proactive.checks import CustomChecks
from bridge.proactive.greeting import Greeting
from bridge.proactive.host_poller import HostPoller
from bridge.proactive.monitor_skill import MonitorSkill
from bridge.proactive.monitors import Monitors
from bridge.proactive.problems import Problems
from bridge.proactive.routines import Routines
from bridge.proactive.small_talk import Nudges, SmallTalk
from bridge.proactive.unwatched import Unwatched
from bridge.proactive.webhooks import Webhooks
from bridge.reports.delivery import Delivery
from bridge.reports.failures import failure_report
from bridge.reports.outbox import Outbox
from bridge.reports.push import PushNotifier
from bridge.reports.quiet_hours import QuietHours
from bridge.reports.reminders import Reminders
from bridge.settings import Settings
from bridge.settings.characters import Characters
from bridge.storage.chat_log import ChatLog
from bridge.storage.database import FILE_NAME, Database
from bridge.storage.transcript import Transcript
from bridge.web.services import Services


@asynccontextmanager
async def open_bridge(settings: Settings, clock: Clock | None = None) -> AsyncIterator[Services]:
    clock = clock or Clock(settings.timezone)
    keys, background = Keys(settings.token.get_secret_value()), BackgroundTasks()
    scheduler, proactive = Scheduler(clock, background), settings.proactive
    async with AsyncExitStack() as stack:
        db = stack.enter_context(closing(Database(settings.home / FILE_NAME)))
        http = await stack.enter_async_context(http_client())
        stack.push_async_callback(background.stop)
        characters = Characters(settings.home / "characters.json", db)
        phrases = Phrases(settings.language, lambda: characters.active.speaks)
        transcript, chat_log = Transcript(db, clock), ChatLog(db, clock)

        # Reports: stored in the outbox, then delivered to a listener or pushed to a phone.
        outbox = Outbox(db, scheduler, phrases("proactive.alert.cannot_store"))
        quiet_hours = QuietHours(proactive.quiet_hours, clock, db)
        delivery = Delivery(outbox, quiet_hours, scheduler)
        push = PushNotifier(settings.notify, scheduler, phrases, db, characters, outbox)
        reminders = Reminders(proactive.reminders, scheduler, phrases, db, outbox)

        # Models, and the parts that use them.
        coordinator = Coordinator(settings, clock, phrases, background, db=db)
        tasks = TaskStore(clock, db, background, coordinator)
        memory = Memory(settings, clock, phrases, db, characters, coordinator, scheduler)
        ops = Ops(
            settings,
            keys,
            clock,
            phrases,
            db,
            characters,
            outbox,
            scheduler,
            coordinator,
            memory,
        )
        council = Council(settings, scheduler, phrases, db, outbox, coordinator, ops)
        voices = Voices(settings, clock, phrases, characters, http, background)

        # Alerts: a monitor or a webhook records a problem, and the reporter posts it.
        problems, formatter = Problems(clock, db), AlertFormatter(clock, phrases)
        reporter = AlertReporter(scheduler, problems, formatter, outbox)
        investigator = AutoInvestigator(proactive.investigations_per_day, clock, phrases, db, ops)
        unwatched = Unwatched(proactive.unwatched, db, ops.hosts)
        poller = HostPoller(proactive, clock, phrases, db, ops, problems, unwatched)
        custom = CustomChecks(settings, phrases, http, ops, unwatched)
        monitors = Monitors(
            proactive,
            scheduler,
            phrases,
            ops,
            poller,
            custom,
            unwatched,
            problems,
            investigator,
            reporter,
        )
        webhooks = Webhooks(proactive.webhooks, clock, ops.hosts, problems, investigator, reporter)
        merger = AlertMerger(scheduler, problems, formatter, delivery, quiet_hours, push)

        # Conversation.
        search = SearchSkill(settings, clock, phrases, coordinator)
        tools = ToolSkill(settings, phrases, scheduler)
        weather = WeatherSkill(settings, scheduler, phrases, http, search)
        # The order is the prompt's. The profile changes most often, so it comes last.
        skills = [
            search,
            weather,
            CharacterSkill(phrases, characters),
            ServerSkill(clock, phrases, ops),
            InvestigationSkill(phrases, ops),
            ProblemSkill(phrases, problems, formatter),
            MonitorSkill(clock, phrases, ops.hosts, poller, problems, unwatched),
            CouncilSkill(phrases, council),
            ReminderSkill(clock, phrases, reminders, proactive.routine_runs_per_day),
            QuietSkill(clock, phrases, quiet_hours),
            tools,
            DocumentSkill(phrases, memory),
            MemorySkill(clock, phrases, transcript, memory),
        ]
        chat = Chat(
            settings,
            scheduler,
            phrases,
            db,
            characters,
            transcript,
            delivery,
            coordinator,
            skills,
            chat_log,
        )
        nudges = Nudges(proactive, scheduler, phrases, db, outbox, chat, memory)
        greeting = Greeting(
            settings,
            clock,
            phrases,
            db,
            outbox,
            chat,
            weather,
            memory,
            ops,
            reminders,
            problems,
            formatter,
        )
        routines = Routines(
            proactive.routine_runs_per_day,
            scheduler,
            phrases,
            db,
            outbox,
            quiet_hours,
            reminders,
            ops,
            chat,
            {"search": search.search, "weather": weather.forecast},
        )
        small_talk = SmallTalk(scheduler, db, delivery, quiet_hours, greeting, nudges)

        # Events.
        outbox.on_post += [merger.job.wake, push.job.wake, small_talk.job.wake, delivery.wake]
        quiet_hours.on_change += [merger.job.wake, small_talk.job.wake, delivery.wake]
        delivery.on_listeners_change += [merger.job.wake, push.job.wake, small_talk.job.wake]
        unwatched.on_change.append(monitors.reload)
        quiet_hours.on_change.append(routines.job.wake)
        reminders.on_routine_due.append(routines.job.wake)
        ops.on_investigation_end.append(routines.job.wake)
        push.on_sent.append(merger.job.wake)
        chat.on_owner_message.append(nudges.owner_spoke)
        characters.on_change += [delivery.announce_character, chat.warm_up]
        characters.on_change.append(scheduler.add(voices.install_missing).wake)
        memory.on_profile_change.append(chat.warm_up)
        tools.on_prompt_change.append(chat.warm_up)

        def report_bad_characters(error: Exception) -> None:
            failure = ConfigError(phrases("chat.character.bad_file"), phrases.explain(error))
            report = failure_report("config", failure, phrases, clock.time() + 600)
            background.spawn(outbox.post(report))

        for part in (coordinator, memory, ops, council):
            await stack.enter_async_context(part.running())
        # Turns and jobs stop first, while the parts that they use are still there.
        stack.push_async_callback(background.stop)
        await stack.enter_async_context(scheduler.running())
        background.spawn(characters.watch(report_bad_characters))
        chat.warm_up()
        yield Services(
            settings=settings,
            keys=keys,
            clock=clock,
            phrases=phrases,
            db=db,
            characters=characters,
            transcript=transcript,
            chat_log=chat_log,
            outbox=outbox,
            quiet_hours=quiet_hours,
            delivery=delivery,
            background=background,
            scheduler=scheduler,
            coordinator=coordinator,
            tasks=tasks,
            chat=chat,
            memory=memory,
            ops=ops,
            reminders=reminders,
            problems=problems,
            webhooks=webhooks,
            council=council,
            voices=voices,
        )
