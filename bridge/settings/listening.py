"""Speech recognition."""

from pydantic import Field

from bridge.settings.lanes import ModelName
from bridge.settings.section import Section


class ListeningSettings(Section):
    gpu_model: ModelName = "large-v3-turbo"
    """The Whisper model for an NVIDIA GPU: a faster-whisper name, a folder, or `none`."""
    cpu_model: ModelName = "small"
    """The Whisper model for when there is no GPU or it fails: a name or a folder."""
    pause_seconds: float = Field(default=0.8, ge=0.3, le=5)
    """How long a pause ends what you are saying in `chat --voice`."""


class ListeningKeys(Section):
    listening: ListeningSettings = ListeningSettings()
