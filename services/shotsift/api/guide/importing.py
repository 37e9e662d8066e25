"""Lays a new guide over the stored one, and maps its channels to those of the index."""

from collections.abc import Sequence
from dataclasses import replace

from shotsift.api.guide.listing import describe, ids_named
from shotsift.api.guide.schedules import Schedules
from shotsift.core.errors import BadInputError
from shotsift.core.limits import MAX_GUIDE_CHANNELS, MAX_GUIDE_PROGRAMMES, MAX_NAME_CHARACTERS
from shotsift.core.memory import reserve
from shotsift.core.zones import zone_named
from shotsift.index.guide import Guide, GuideChannel
from shotsift.index.guide_edits import put_guide
from shotsift.index.store import Index
from shotsift.index.titles import first_few, guide_of
from shotsift.index.view import IndexView
from shotsift.media.xmltv import Xmltv
from shotsift.v1 import query_pb2 as pb

# For a stored programme, while the guide is written again.
_PROGRAMME_BYTES = 160


class GuideImport:
    """It reads the file when it is made, so that no other writer waits for that."""

    def __init__(self, request: pb.ImportGuideRequest) -> None:
        self._request, self._new, self._notes = request, Guide(), list[str]()
        if not (request.content or request.mappings):
            raise BadInputError("the guide is empty; give an XMLTV file, or a channel to map")
        if len(request.mappings) > MAX_GUIDE_CHANNELS:
            raise BadInputError(f"give at most {MAX_GUIDE_CHANNELS:,} mappings")
        for name in (mapping.channel for mapping in request.mappings):
            if not (name.strip() and name.isprintable() and len(name) <= MAX_NAME_CHARACTERS):
                raise BadInputError(f"a guide cannot be mapped to the channel {name[:80]!r}")
        if content := request.content:
            xmltv = Xmltv(content, request.language, zone_named(request.time_zone))
            schedules = Schedules(xmltv)
            self._new, self._notes = schedules.guide, [*xmltv.notes(), *schedules.notes()]

    def store(self, index: Index, whole: IndexView) -> pb.ImportGuideResponse:
        """`index` is the home shard, and `whole` has the channels of all shards."""
        with index.edit() as edit:
            old, new, request = guide_of(edit.before), self._new, self._request
            reserve(old.size * _PROGRAMME_BYTES, "the stored guide", "remove some of it")
            guide = _with_mappings(_overlaid(old, new), request.mappings, new)
            taken = [*new.channels]
            if request.channels:
                wanted = {i for name in request.channels for i in _ids_for(guide, new, name)}
                taken = [guide_id for guide_id in taken if guide_id in wanted]
                guide = _without_others(guide, old, new.channels.keys() - wanted)
            if guide.size > MAX_GUIDE_PROGRAMMES or len(guide.channels) > MAX_GUIDE_CHANNELS:
                raise BadInputError(
                    f"the index can hold {MAX_GUIDE_PROGRAMMES:,} programmes on "
                    f"{MAX_GUIDE_CHANNELS:,} channels; take only your channels, or remove some"
                )
            put_guide(edit, guide)
        mapped = (i for mapping in request.mappings for i in guide.ids_for(mapping.channel))
        listed = describe(guide, whole, {*taken, *mapped})
        if edit.before.guide_file.name in edit.before.damaged:
            self._notes.append("the earlier guide was damaged, so its titles and mappings are gone")
        return pb.ImportGuideResponse(
            programmes=sum(len(new.channels[guide_id].listings.starts) for guide_id in taken),
            channels=listed.channels,
            notes=[*self._notes, *listed.notes],
        )


def _overlaid(old: Guide, new: Guide) -> Guide:
    channels = {i: channel for i, channel in old.channels.items() if i not in new.channels}
    for guide_id, channel in new.channels.items():
        before = old.channels.get(guide_id, GuideChannel())
        later = channel.listings._replace(titles=channel.listings.titles + len(old.titles))
        # A guide need not describe its channels again.
        named = before if before.names and not channel.names else channel
        channels[guide_id] = replace(
            named, mapped=before.mapped, listings=before.listings.under(later)
        )
    return Guide(channels, [*old.titles, *new.titles])


def _with_mappings(guide: Guide, mappings: Sequence[pb.ChannelMapping], new: Guide) -> Guide:
    again = {mapping.channel.strip().casefold() for mapping in mappings}
    mapped = {
        guide_id: [name for name in channel.mapped if name.casefold() not in again]
        for guide_id, channel in guide.channels.items()
    }
    for mapping in (mapping for mapping in mappings if mapping.guide_channel):
        name = mapping.guide_channel
        found = [name] if name in mapped else ids_named(new, name) or ids_named(guide, name)
        if len(found) != 1:
            raise BadInputError(
                f"{len(found)} of the guide's channels are named {name[:80]!r}; "
                f"map one by its id: {first_few(found or sorted(guide.channels))}"
                if guide.channels
                else "there is no guide to map yet; give its file too"
            )
        mapped[found[0]] = [*dict.fromkeys([*mapped[found[0]], mapping.channel.strip()])]
    channels = {i: replace(channel, mapped=mapped[i]) for i, channel in guide.channels.items()}
    return Guide(channels, guide.titles)


def _ids_for(guide: Guide, new: Guide, channel: str) -> set[str]:
    if not (found := new.channels.keys() & guide.ids_for(channel)):
        raise BadInputError(f"the guide has nothing for {channel[:80]!r}; map a channel to it")
    return found


def _without_others(guide: Guide, old: Guide, others: set[str]) -> Guide:
    """Puts these channels' listings back as they were."""
    channels = {
        i: replace(old.channels[i], mapped=channel.mapped) if i in others else channel
        for i, channel in guide.channels.items()
        if i in old.channels or i not in others
    }
    return Guide(channels, guide.titles)
