"""Memory and the knowledge base."""

from bridge.settings.section import Section


class MemorySettings(Section):
    model: str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


class MemoryKeys(Section):
    memory: MemorySettings = MemorySettings()
