import pytest
from hypothesis import given
from hypothesis import strategies as st

from shotsift.concepts.defaults import built_in_banks
from shotsift.concepts.vocabulary import NameTable, Vocabulary
from shotsift.query.parse.english import read_english
from shotsift.query.parse.language import parse, render

BANKS = {bank.name: bank for bank in built_in_banks() if not bank.separate}
find = Vocabulary(NameTable(BANKS), dict.fromkeys(BANKS, 1), 1).find


def read(text, phrases=True):
    return read_english(text, find, lambda word, context: word, ["said"], phrases=phrases)


@pytest.mark.parametrize(
    ("request_text", "meaning"),
    [
        (
            "Find shots of one or more people walking or bicycling on a bridge during daytime",
            "people and (walking or bicycling) and bridge and daytime",
        ),
        ("a nurse next to a traffic light", 'nurse and "traffic light"'),
        ("Show me footage of any kind of tractor.", "tractor"),
        ("a woman riding horses", 'woman and "riding horses"'),
        ("a goat, a sheep or a cow in a meadow", "(goat or sheep or cow) and meadow"),
        ("a goat, a sheep and a cow", "goat and sheep and cow"),
        ("a flag and/or a banner", "flag or banner"),
        ("a harbour without boats or people", "harbour and not boats and not people"),
        ("a harbour without a boat and a flag", "harbour and not boat and not flag"),
        ("no cars and a tree", "not cars and tree"),
        ("a desk without a lamp but with a clock", "desk and not lamp and clock"),
        ("a judge who isn\u2019t wearing a wig", "judge and not wig"),
        ("a street with nobody in it", "street and not person"),
        ("neither a dog nor a cat", "not dog and not cat"),
        ("a green or yellow tractor", '"green tractor" or "yellow tractor"'),
        ("a green tractor outdoors", 'tractor and "green tractor" and outdoors'),
        ("a boy eating soup or drinking milk", 'boy and ("eating soup" or "drinking milk")'),
        ("a girl holding or throwing a kite", "girl and kite"),
        ("a cat under or beside a sofa", "cat and sofa"),
        ("a tool (such as a hammer, a drill)", "tool or hammer or drill"),
        ('a banner that says "Not Now"', 'banner and "Not Now"'),
        ("people walking across (not down) a street", "people and walking and street"),
        ("women in hats, excluding caps, outdoors", "women and hats and not caps and outdoors"),
        ("without cars, a street", "not cars and street"),
        ("a road with no cars, buses or vans", "road and not cars and not buses and not vans"),
        ("not only cars but also buses", "cars and buses"),
        ("the door of No. 10 Downing Street", 'door and "10 downing street"'),
        ("a no parking sign", 'sign and "no-parking sign"'),
        ("cars other than taxis", "cars and not taxis"),
        ("a bicycle or no car", "bicycle or not car"),
        ("a dog on a beach or a cat on a sofa", "(dog and beach) or (cat and sofa)"),
        ("I'm looking for footage of a wildfire", "wildfire"),
        ("Can you find me some clips that contain a can of beer", "can and beer"),
        ("a dog and two dogs", "dogs"),
    ],
)
def test_a_request_becomes_keywords(request_text, meaning):
    assert render(read(request_text).root) == meaning
    assert render(read(request_text.upper()).root).lower() == meaning.lower()


def test_the_sentence_counts_only_for_what_keywords_cannot_say():
    assert read("a cup, a spoon and a plate, without a fork").nuances == 0
    assert read("two cups behind a wet plate").nuances == 3
    assert read("a dog on a beach without people").sentence == "a dog on a beach"


def test_without_frame_embeddings_names_stay_apart():
    assert render(read("a green tractor", phrases=False).root) == "green and tractor"


WORDS = 'a the dog red or and without no not , ( ) . holding walking on "big cat" " of é including'


@given(st.lists(st.sampled_from(WORDS.split()), max_size=12))
def test_every_interpretation_is_a_query_that_means_the_same(words):
    if root := read(" ".join(words)).root:
        assert render(parse(render(root), find, ["said"])) == render(root)
