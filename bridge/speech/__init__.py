"""Wire text: speech with cues, and fenced blocks that are shown and not spoken."""

from bridge.speech.cards import card, defang
from bridge.speech.cues import EMOTIONS, MOTIONS, Cue
from bridge.speech.deltas import DeltaMender
from bridge.speech.filter import SpeechFilter, speakable, words_of
from bridge.speech.plan_ids import hide_plan_ids
from bridge.speech.tags import Request
from bridge.speech.wire import Said, Shown, WireReader, read_wire, spoken, without_cues

__all__ = [
    "EMOTIONS",
    "MOTIONS",
    "Cue",
    "DeltaMender",
    "Request",
    "Said",
    "Shown",
    "SpeechFilter",
    "WireReader",
    "card",
    "defang",
    "hide_plan_ids",
    "read_wire",
    "speakable",
    "spoken",
    "without_cues",
    "words_of",
]
