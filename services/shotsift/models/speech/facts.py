"""Which the speech models are, which languages they know, and what they give."""

from typing import NamedTuple

MAX_SOUND_SECONDS = 30


class TimedWord(NamedTuple):
    """A word with its case and punctuation. Seconds count from the start of its sound."""

    text: str
    start_seconds: float
    end_seconds: float

    def extended(self, piece: str, end_seconds: float) -> "TimedWord":
        """Adds a token's text. A full stop takes no time, as a model may place it long after."""
        is_said = any(map(str.isalnum, piece))
        end_seconds = end_seconds if is_said else self.end_seconds
        return TimedWord(self.text + piece, self.start_seconds, end_seconds)

    def within(self, seconds: float) -> "TimedWord":
        """Keeps the word inside a sound of this length."""
        return TimedWord(
            self.text, min(self.start_seconds, seconds), min(self.end_seconds, seconds)
        )

    def later(self, seconds: float) -> "TimedWord":
        return TimedWord(self.text, self.start_seconds + seconds, self.end_seconds + seconds)


class HubModel(NamedTuple):
    """A model's files on the hub, and the option that names a copy of them."""

    name: str
    revision: str
    files: tuple[str, ...]
    download_size: str
    option: str


PARAKEET = HubModel(
    "nvidia/parakeet-tdt-0.6b-v3",
    "541d1f99c6b0c3cd0b11a95167540bb8edefd82b",
    ("tokenizer.json", "model.safetensors"),
    "2.5 GB",
    "--speech-model-dir",
)
WHISPER = HubModel(
    "openai/whisper-small",
    "973afd24965f72e36ca33b3055d56a652f456b4d",
    ("config.json", "generation_config.json", "tokenizer.json", "model.safetensors"),
    "1 GB",
    "--whisper-model-dir",
)

# The codes are those of ISO 639-1, except Whisper's haw for Hawaiian and jw for Javanese.
PARAKEET_LANGUAGES = frozenset(
    "bg cs da de el en es et fi fr hr hu it lt lv mt nl pl pt ro ru sk sl sv uk".split()
)
WHISPER_LANGUAGES = PARAKEET_LANGUAGES | frozenset(
    "af am ar as az ba be bn bo br bs ca cy eu fa fo gl gu ha haw he hi ht hy id is ja jw ka kk km "
    "kn ko la lb ln lo mg mi mk ml mn mr ms my ne nn no oc pa ps sa sd si sn so sq sr su sw ta te "
    "tg th tk tl tr tt ur uz vi yi yo zh".split()
)
# With no language, Parakeet tells its own apart. With this one, Whisper detects the language.
ANY_LANGUAGE = "any"
LANGUAGES = WHISPER_LANGUAGES | {"", ANY_LANGUAGE}


def model_for(language: str) -> HubModel:
    """Says which model transcribes one of LANGUAGES."""
    return PARAKEET if not language or language in PARAKEET_LANGUAGES else WHISPER
