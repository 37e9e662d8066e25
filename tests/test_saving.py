"""A standing query says how it is read."""

import pytest
from scores import bank, engine, registration, scored, scratch_index

from shotsift.client.requests import search_request
from shotsift.core.errors import BadInputError
from shotsift.indexer.service import Indexer
from shotsift.query.saving.changes import save_query
from shotsift.query.saving.readings import list_readings
from shotsift.v1.query_pb2 import SavedQuery

THINGS = bank("things", "dog", "cat")


@pytest.fixture
def index():
    with scratch_index() as index:
        yield index


def fill(index):
    Indexer(index).register(registration(THINGS))
    Indexer(index).store([scored(1, (THINGS, [1, 0]), embedding=[[1, 1, 0]])])


def save(index, name, text):
    query = SavedQuery(name=name, search=search_request(text))
    return save_query(index, query, engine(index).planner, index.snapshot()).queries


def test_saving_and_listing_give_the_reading(index):
    fill(index)
    save(index, "a", "dog -cat")
    other, saved = save(index, "b", "Tiger Woods without a dog")
    assert (other.interpretation, saved.interpretation) == ("", '"Tiger Woods" and not dog')
    assert ["faces are not identified" in note for note in saved.notes] == [True]
    listed = list_readings(index.snapshot(), engine(index).planner).queries
    assert [query.interpretation for query in listed] == ["dog and not cat", saved.interpretation]


def test_an_empty_index_shows_the_reading_that_its_shots_will_get(index):
    (saved,) = save(index, "a", "a dog on a beach without a traffic light")
    assert saved.interpretation == '"a dog on a beach" and not "traffic light"'
    with pytest.raises(BadInputError, match="a sequence cannot be a standing query"):
        save(index, "b", "a map then a crowd")


def test_a_stored_query_that_is_now_refused_says_so(index):
    fill(index)
    with index.edit() as edit:
        old = SavedQuery(name="old", search=search_request("dog today"))
        edit.put("query", "old", old.SerializeToString())
    (listed,) = list_readings(index.snapshot(), engine(index).planner).queries
    assert not listed.interpretation
    assert listed.notes[0].startswith("it raises no alerts: give the time as a filter")
