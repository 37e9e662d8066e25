"""Operators and filters from other search engines are honoured, or refused with the right form."""

import random

import pytest
from requests_read import formula, reading, table

from shotsift.core.errors import BadInputError
from shotsift.query.parse.language import Keyword, Not, render

HONOURED = """
    dog -cat => dog and not cat
    +police -car => police and not car
    dog or cat -sofa => (dog or cat) and not sofa
    street -traffic light => street and not "traffic light"
    a red hat or cap -"fire truck" => "a red hat or cap" and not "fire truck"
    dog -(cat or bird) => dog and not (cat or bird)
    !cat => not cat
    dog | cat => dog or cat
    dog||cat => dog or cat
    dog && cat => dog and cat
    dog & cat => dog and cat
    dog/cat => dog or cat
    red car OR a bus at night => "red car" or "a bus at night"
    (dog or cat) and red car => (dog or cat) and "red car"
    "a man on a bike" and people on a bridge => "a man on a bike" and "people on a bridge"
    said: climate => said:"climate"
    said:'interest rates' => said:"interest rates"
    find shots of said:climate => said:"climate"
    a man at a podium said:tax or said:rates => "a man at a podium" and (said:"tax" or said:"rates")
    podium without said:tax => podium and not said:"tax"
    podium minus said:tax => podium and not said:"tax"
    podium except for said:tax => podium and not said:"tax"
    podium other than said:tax => podium and not said:"tax"
    podium without any said:tax => podium and not said:"tax"
    nothing but said:tax => said:"tax"
    podium with nothing except text:live => podium and text:"live"
    only said:tax => said:"tax"
    dog -the cat => dog and not cat
    podium ohne said:tax => podium and not said:"tax"
    neither said:tax nor said:rates => not said:"tax" and not said:"rates"
    podium without said:tax or said:rates => podium and not said:"tax" and not said:"rates"
    not said:tax or a red car => not said:"tax" or "a red car"
    vote no said:brexit => "vote no" and said:"brexit"
    "USA Today" logo => "USA Today logo"
    "yesterday" and dog => "yesterday" and dog
    Breaking: fire in a building
    16:9 test card
    -5 degrees
    covid-19 ward
"""


@pytest.mark.parametrize(("text", "meaning"), table(HONOURED))
def test_an_operator_is_honoured(text, meaning):
    assert reading(text) == meaning


@pytest.mark.parametrize(
    ("text", "form"),
    [
        ("channel:CTS anchor", "--channel NAME"),
        ("anchor channel = CTS", "--channel NAME"),
        ("anchor on channel 4", "--channel NAME"),
        ("police yesterday", "--since"),
        ("Polizei gestern", "--since"),
        ("fire in the last 24 hours", "--since"),
        ("fire since Monday", "--since"),
        ("fire 2026-03-01", "--since"),
        ("before:2026 fire", "--until"),
        ("latest footage of floods", "--sort newest"),
        ("said: climate change", 'said:"climate change"'),
        ("said climate", 'said:"climate"'),
        ("said:(tax or rates)", 'said:"some words"'),
        ("caption:fire", 'said:"words"'),
        ("protest*", "no wildcards"),
        ("said:cl*m", "no wildcards"),
        ("map -> interview", "A then B"),
        ("dog XOR cat", "and, or, not and then"),
        ("fire --limit 5", "outside the query"),
        ("a dog on " * 222 + "it", "read as 2,002 characters"),
    ],
)
def test_a_filter_is_refused_with_its_right_form(text, form):
    with pytest.raises(BadInputError) as raised:
        formula(text)
    assert form in str(raised.value)


PIECES = """a the dog dogs red car Tiger Woods traffic_light or and AND OR not without no but with
    then THEN back followed_by , ( ) . : - -cat +bus | && ! holding walking on of is sign é 没有
    旗帜 的 ohne Hut "big_cat" "back" "today" "no" "-x" "a:b" „so“ " ” 12" said:tax said: "it's"
    car-free dog/cat rock "roll" guilty shots_of nobody 2026-03 x-1 _ nand no-one""".split()


def shape(node):
    if isinstance(node, Keyword):
        return node.text, node.is_phrase, node.field
    operands = [node.operand] if isinstance(node, Not) else node.operands
    return type(node), [shape(operand) for operand in operands]


@pytest.mark.parametrize("phrases", [True, False])
def test_every_reading_is_read_back_as_the_same_formula(phrases):
    chance, accepted = random.Random(14), 0
    for _ in range(4000):
        pieces = chance.choices(PIECES, k=chance.randint(1, 9))
        text = "".join(p.replace("_", " ") + chance.choice(" " * 9 + "_") for p in pieces)
        try:
            root = formula(text.replace("_", ""), phrases)
        except BadInputError:
            continue
        accepted += 1
        assert shape(formula(render(root), phrases)) == shape(root), text
    assert accepted > 2000
