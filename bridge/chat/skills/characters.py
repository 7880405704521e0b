"""`<character>`: someone else takes over, and the conversation goes on."""

from bridge.chat.skills.base import Effect, Skill, WithOutsideText
from bridge.chat.turn import Turn
from bridge.common.errors import InputError, NotFoundError
from bridge.common.phrases import Phrases
from bridge.settings.characters import Characters
from bridge.speech import Tag, card


class CharacterSkill(Skill):
    def __init__(self, phrases: Phrases, characters: Characters) -> None:
        self._characters = characters
        self._say = phrases
        self.effects = [Effect("character", "chat.character", self._switch, WithOutsideText.ALLOW)]

    def system_prompt(self, lane: str) -> str:
        names = [
            f"{each.id} ({', '.join([each.name, *each.aliases])})" for each in self._characters.all
        ]
        return self._say("chat.character.cast", cast=" / ".join(names))

    async def _switch(self, turn: Turn, tag: Tag) -> str:
        if turn.utterance.pinned_character:
            raise InputError(self._say("chat.character.pinned"))
        turn.switched_from = turn.switched_from or turn.character
        try:
            turn.character = self._characters.find(tag.argument)
        except NotFoundError as error:
            names = ", ".join(each.name for each in self._characters.all)
            known = self._say("chat.character.known", names=names)
            raise NotFoundError(f"{self._say('chat.character.unknown')} {known}") from error
        await self._characters.activate(turn.character)
        return card(self._say("chat.character.switched"), headline=turn.character.name)
