"""Makes the search engines of an index's shards, which share the models."""

from shotsift.api.shards.routing import Routing
from shotsift.concepts.idf import IdfTable
from shotsift.concepts.similarity import ModelWords, WordSpace
from shotsift.concepts.word2vec import Word2Vec
from shotsift.config.groups import SearchSettings
from shotsift.index.store import Index
from shotsift.query.encoders import PhraseVectors, PictureVectors
from shotsift.query.engine import SearchEngine
from shotsift.query.look.model import ModelLooker
from shotsift.query.look.shots import ShotLooks
from shotsift.query.plan.planner import Planner
from shotsift.query.shards.routes import Routes

# Loading the compiled loop takes as long as NumPy does over millions of shots.
_COMPILE_FROM_SHOTS = {True: 20_000, False: 8_000_000}


class Engines:
    def __init__(self, settings: SearchSettings, home: Index, *, long_running: bool) -> None:
        """With `long_running`, the engines take longer to start but answer sooner."""
        self._home = home
        self._phrases, pictures = PhraseVectors(settings), PictureVectors(settings)
        words: WordSpace = ModelWords(self._phrases.encode, home.checked_path)
        if settings.word_vectors:
            words = Word2Vec(settings.word_vectors)
        self._planner = Planner(self._phrases.encode, pictures.encode, words, pictures.encode_crops)
        self._idf = IdfTable(settings.idf_table)
        self._compile_from = _COMPILE_FROM_SHOTS[long_running]
        self._looker = ModelLooker.of(settings)

    def of_shard(self, index: Index) -> SearchEngine:
        """Closing the home shard's looks stops the model. Closing another shard's does not."""
        return self._engine(index, None)

    def of_all(self, routing: Routing) -> SearchEngine:
        routes = Routes(routing.groups, lambda shard: routing.local(shard).engine.served)
        return self._engine(self._home, routes)

    def _engine(self, index: Index, routes: Routes | None) -> SearchEngine:
        looker = self._looker if index is self._home else _Borrowed(self._looker)
        looks = ShotLooks(index, self._phrases.encode, looker, self._home.files)
        return SearchEngine(index, self._planner, self._idf, self._compile_from, looks, routes)


class _Borrowed:
    def __init__(self, looker: ModelLooker) -> None:
        self.load, self.look = looker.load, looker.look

    def close(self) -> None:
        """The home shard closes it."""
