"""A sound file as samples. faster-whisper's own decoder would unpack any length into memory."""

import io
from itertools import chain

import av
import numpy as np
from numpy.typing import NDArray

from bridge.errors import InputError, TooLargeError
from bridge.listening import RATE

MAX_SECONDS = 300
# FFmpeg also reads playlists, which would make it open other files and addresses.
FORMATS = "wav,webm,ogg,mp4,mp3,flac,aac"


def decode(sound: bytes) -> NDArray[np.float32]:
    resampler = av.AudioResampler("flt", "mono", RATE)
    pieces, length = [np.zeros(0, np.float32)], 0
    options = {"format_whitelist": FORMATS}
    try:
        with av.open(io.BytesIO(sound), "r", options=options, metadata_errors="ignore") as file:
            if not file.streams.audio:
                raise InputError("The file has no sound in it.")
            for frame in chain(file.decode(audio=0), [None]):  # None flushes the resampler.
                for piece in resampler.resample(frame):
                    if (length := length + piece.samples) > MAX_SECONDS * RATE:
                        raise TooLargeError(f"The sound is longer than {MAX_SECONDS} seconds.")
                    pieces.append(piece.to_ndarray()[0])
    except (av.FFmpegError, ValueError) as error:
        known = FORMATS.replace(",", ", ")
        raise InputError(f"The file is damaged, or is not one of: {known}.") from error
    return np.concatenate(pieces)
