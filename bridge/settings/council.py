"""Where the council's three members sit."""

from typing import Self

from pydantic import Field, model_validator

from bridge.settings.lanes import ApiKey, LaneName, ModelName, WebAddress
from bridge.settings.section import Section


class MemberSettings(Section):
    lane: LaneName | None = None
    """The one lane that this member sits on; by default the first of `lanes` that answers."""
    base_url: WebAddress | None = None
    """An OpenAI-compatible server of this member's own, in place of a lane."""
    model: ModelName | None = None
    """The model to ask on that server."""
    api_key: ApiKey | None = None
    """Sent to that server as a bearer token."""

    @model_validator(mode="after")
    def _sits_in_one_place(self) -> Self:
        if self.base_url and (self.lane or not self.model):
            raise ValueError("with base_url, give a model and no lane")
        if not self.base_url and (self.model or self.api_key):
            raise ValueError("model and api_key are for the member's own server, so give base_url")
        return self


class CouncilSettings(Section):
    vote_seconds: float = Field(default=180, gt=0)
    """How long a member may take over one vote before it abstains."""
    logic: MemberSettings = MemberSettings()
    people: MemberSettings = MemberSettings()
    risk: MemberSettings = MemberSettings()


class CouncilKeys(Section):
    council: CouncilSettings = CouncilSettings()
