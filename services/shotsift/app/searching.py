"""Wires the search engine to the models and tables that the settings name."""

from shotsift.app.encoders import PhraseVectors
from shotsift.app.settings import Settings
from shotsift.concepts.idf import IdfTable
from shotsift.concepts.similarity import ModelWords, WordSpace
from shotsift.concepts.word2vec import Word2Vec
from shotsift.index.store import Index
from shotsift.query.engine import SearchEngine
from shotsift.query.planning import Planner


def make_engine(settings: Settings, index: Index) -> SearchEngine:
    encode = PhraseVectors(settings).encode
    words: WordSpace = ModelWords(encode, index.files.local_path)
    if settings.word_vectors:
        words = Word2Vec(settings.word_vectors)
    return SearchEngine(index, Planner(encode, words, IdfTable(settings.idf_table)))
