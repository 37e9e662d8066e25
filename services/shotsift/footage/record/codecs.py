"""What it takes to decode a stream's packets without the container that they came in."""

from dataclasses import dataclass
from typing import Self, cast

import av

from shotsift.media.packets import Decoder


@dataclass(frozen=True)
class Codec:
    name: str
    is_sound: bool
    extradata_hex: str
    # The sample rate and the channels, or the picture's size and format.
    sample_rate: int = 0
    layout: str = ""
    width: int = 0
    height: int = 0
    pixel_format: str = ""

    @classmethod
    def of(cls, decoder: Decoder) -> Self:
        name, extradata = decoder.name, (decoder.extradata or b"").hex()
        if isinstance(decoder, av.AudioCodecContext):
            layout = decoder.layout.name if decoder.layout.nb_channels else ""
            return cls(name, True, extradata, sample_rate=decoder.sample_rate, layout=layout)
        width, height = decoder.width, decoder.height
        # A device's own format means nothing to the decoder that plays this back.
        pixels = "" if decoder.is_hwaccel else decoder.pix_fmt or ""
        return cls(name, False, extradata, width=width, height=height, pixel_format=pixels)

    def decoder(self) -> Decoder:
        decoder = cast(Decoder, av.CodecContext.create(self.name, "r"))
        decoder.extradata = bytes.fromhex(self.extradata_hex) or None
        if isinstance(decoder, av.AudioCodecContext):
            decoder.sample_rate = self.sample_rate
            if self.layout:
                decoder.layout = self.layout
        else:
            decoder.width, decoder.height = self.width, self.height
            decoder.thread_type, decoder.thread_count = "AUTO", 0
            if self.pixel_format:
                decoder.pix_fmt = self.pixel_format
        return decoder
