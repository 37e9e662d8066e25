"""How plain words are read: as a list, as one phrase, or as the paper's keywords."""

import pytest
from requests_read import find, formula, reading, table

from shotsift.query.parse.people import persons_name

LISTS = """
    a chair, a fork and a pizza => chair and fork and pizza
    a bottle or a dining table, with a pizza => (bottle or "dining table") and pizza
    an earth or a trade name, with a building => (earth or "trade name") and building
    a goat, a sheep or a cow => goat or sheep or cow
    a flag and/or a banner => flag or banner
    fish and chips and a fork => "fish and chips" and fork
    train crash or plane crash => "train crash" or "plane crash"
    Show me footage of any kind of tractor. => tractor
    I'm looking for footage of a wildfire => wildfire
    a dog and some dogs => dogs
    not only cars but also buses => cars and buses
"""
PHRASES = """
    Find shots of a person jumping on a bed. => "a person jumping on a bed"
    Tiger Woods
    G7 summit
    body of water
    score graphic
    rock and roll
    rock and roll band
    a red hat or cap
    a red and white flag
    salt and pepper hair
    a man and a woman dancing
    a man with a red hat
    show jumping horse
    search for survivors
    R&B singer
    a banner that says "Not Now" => "a banner that says Not Now"
"""
SEQUENCES = """
    a map then an interview => map then interview
    map and then interview => map then interview
    a weather map, then a reporter in the rain => "weather map" then "a reporter in the rain"
    anchor then flooded street => anchor then "flooded street"
    (dog or cat) then a red car => dog or cat then "a red car"
    a shot of a map followed by a shot of a crowd => map then crowd
    "a door opens" then "a man sits" => "a door opens" then "a man sits"
    a hearse followed by mourners
    a man opens a door then sits down
    a man opens a door and then a window
    a man waves then leaves
    a woman smiles and then she cries
    then-president Obama
    the then president
    meeting with then prime minister Blair
    back then
    Berlin then and now
"""
KEYWORDS = """
    people walking or bicycling on a bridge => people and (walking or bicycling) and bridge
    a nurse next to a traffic light => nurse and "traffic light"
    a woman riding horses => woman and "riding horses"
    a goat, a sheep or a cow in a meadow => (goat or sheep or cow) and meadow
    a green tractor outdoors => green and tractor and outdoors
    a girl holding or throwing a kite => girl and kite
    a cat under or beside a sofa => cat and sofa
    a tool (such as a hammer, a drill) => tool or hammer or drill
    a banner that says "Not Now" => banner and "Not Now"
    a dog on a beach or a cat on a sofa => (dog and beach) or (cat and sofa)
    Can you find me some clips that contain a can of beer => can and beer
    a dog on a beach without people => dog and beach and not people
    a no parking sign => "no parking" and sign
    police not far from a crowd => police and crowd
    a hearse followed by mourners => hearse and mourners
    a map on a wall then a dog on a beach => map and wall then dog and beach
"""


@pytest.mark.parametrize(("text", "meaning"), table(LISTS))
def test_a_list_of_things_becomes_keywords(text, meaning):
    assert reading(text) == meaning
    assert reading(text.upper()).lower() == meaning.lower()


@pytest.mark.parametrize(("text", "meaning"), table(PHRASES))
def test_anything_else_is_one_phrase_that_no_concept_stands_in_for(text, meaning):
    assert reading(text) == meaning
    assert formula(text).is_phrase


@pytest.mark.parametrize(("text", "meaning"), table(SEQUENCES))
def test_then_is_a_sequence_only_between_two_subjects(text, meaning):
    assert reading(text) == meaning


@pytest.mark.parametrize(("text", "meaning"), table(KEYWORDS))
def test_without_phrases_a_request_becomes_keywords(text, meaning):
    assert reading(text, phrases=False) == meaning


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Tiger Woods", "Tiger Woods"),
        ("Donald Tusk at a podium", "Donald Tusk"),
        ("angela merkel smiling", "angela merkel"),
        ("then-president Obama", "Obama"),
        ("putin", "putin"),
        ("Sunak waving", "Sunak"),
        ("White House", None),
        ("Downing Street at night", None),
        ("Soldiers marching", None),
        ("Mann ohne Flagge", None),
        ("podium and flag", None),
    ],
)
def test_a_persons_name_is_noticed(text, name):
    assert persons_name(text, find) == name
