"""A service keeps nothing of the words that it was asked for."""

import gc

from scores import engine, scratch_index

from shotsift.client.requests import search_request
from shotsift.concepts.vocabulary import Vocabulary


def test_no_vocabulary_outlasts_a_search_of_an_empty_index():
    with scratch_index() as index:
        response = engine(index).search(search_request("a cup and a zzyzx"))
    assert "zzyzx" in response.interpretation
    gc.collect()
    kept = (each for each in gc.get_objects() if type(each) is Vocabulary)
    assert not any("zzyzx" in word for each in kept for word in each._found)
