import pytest
from requests_read import formula

from shotsift.core.errors import BadInputError
from shotsift.query.parse.language import parse, render
from shotsift.query.parse.tokens import tokenize


def read(text):
    return parse(text, tokenize(text, ["said"]), lambda name: name.lower() == "traffic light")


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("a or b and not c", "a or (b and not c)"),
        ("(a OR b) And NOT c", "(a or b) and not c"),
        ("a and (b and c)", "a and b and c"),
        ("dog not cat", "dog and not cat"),
        ("not(a or b)", "not (a or b)"),
        ("traffic  light and bus", '"traffic light" and bus'),
        ('"salt and pepper" or “red car”', '"salt and pepper" or "red car"'),
        ('"not"', '"not"'),
        ("((a))", "a"),
    ],
)
def test_operators(text, meaning):
    query = read(text)
    assert render(query) == meaning


@pytest.mark.parametrize(
    "text",
    [
        "a man and a dog",
        "red car and not bus",
        'a "stop" sign',
        'a 12" pizza',
        "two men (one with a hat) walk, then run",
    ],
)
def test_anything_else_is_plain_english(text):
    assert read(text) is None


@pytest.mark.parametrize(
    ("text", "cause", "character"),
    [
        ("dog and", "expected a keyword", 8),
        ("and dog", "expected a keyword", 1),
        ("dog and or cat", "expected a keyword", 9),
        ("dog and ()", "expected a keyword", 10),
        ("(dog) (cat)", 'expected "and" or "or"', 7),
        ("dog and (cat", "nothing closes the parenthesis", 9),
        ("dog) or cat", "nothing opens the parenthesis", 4),
        ('dog and "red car', "nothing closes the quotation mark", 9),
        ('dog and ""', "the phrase is empty", 9),
        ('dog and said:"?"', "said: needs a word", 9),
        ("(dog then cat) and cow", "then cannot stand inside", 6),
        ("(" * 40 + "dog" + ")" * 40, "limit of 32", 34),
        ("not " * 400 + "dog", "limit of 32", 133),
        (" or ".join("a" * 65), "limit of 64", 321),
    ],
)
def test_a_malformed_query_is_pointed_at(text, cause, character):
    with pytest.raises(BadInputError) as raised:
        read(text)
    message, excerpt, caret = str(raised.value).split("\n")
    assert cause in message
    assert message.endswith(f"at character {character}")
    assert text[character - 1 :].startswith(excerpt[caret.index("^") :])


@pytest.mark.parametrize(("text", "cause"), [(" ", "empty"), ("a" * 2001, "limit is 2,000")])
def test_length(text, cause):
    with pytest.raises(BadInputError, match=cause):
        formula(text)
