"""Lists the words of a request that name nothing visible, by their role."""

import re

# A verb alone may belong to the subject, as in "show jumping" and "search for survivors".
PREAMBLE = re.compile(
    r"""^(?:(?:please|can\ you|could\ you),?\ )*
        (?:(?:find|(?:i|we)(?:['\u2019](?:m|re|d)|\ am|\ are|\ would)?\ (?:want|need|like)
            |(?:(?:i|we)(?:['\u2019](?:m|re)|\ am|\ are)?\ )?looking\ for|do\ we\ have
            |(?:show|get|give|search\ for|look\ for)(?=\ (?:me|us|all|any|the|some|an?|SHOTS)\b))
        (?:\ (?:me|us|all|any|the|some))*\ )?
        (?:(?:an?\ |any\ |all\ )?(?:SHOTS)
        \ (?:of|with|showing|containing|where|in\ which|that\ (?:shows?|contains?|have))\ )?
    """.replace("SHOTS", "shots?|videos?|clips?|footage|b-roll|scenes?|pictures?|photos?|images?"),
    re.IGNORECASE | re.VERBOSE,
)
# What is left of a request that only rules things out, such as "shots without people".
ANYTHING = re.compile(
    r"(?:an? |any |all )?(?:shots?|videos?|clips?|footage|scenes?|(?:any|every|some)thing)?",
    re.IGNORECASE,
)
FILLER = re.compile(
    r"""\b(?:one\ or\ more|at\ least(?:\ one)?|(?<=\w\ )or\ more|there\ (?:is|are)
        |(?:any|some|all)\ (?:type|kind|sort)s?\ of|exactly|simultaneously|clearly
        |at\ the\ same\ time|(?:(?:is|are)\ )?(?:both\ )?visible|can\ be\ seen|both|either
        |in\ the\ same\ (?:shot|scene|picture|frame)|together)\b""",
    re.IGNORECASE | re.VERBOSE,
)
SPELLINGS = [
    (re.compile(pattern, re.IGNORECASE), meaning)
    for pattern, meaning in [
        (r"\band ?/ ?or\b|(?<=[^\W\d]{2})/(?=[^\W\d]{2})", " or "),
        (r" [&+] |(?<=[^\W\d]{3})[&+](?=[^\W\d]{3})", " and "),
        (r"\b(?:as well as|along with|plus(?= ))\b(?! (?:size|sign))", " and "),
        (r"\b(?:such as|for example|e\.g\.)", " including "),
        (r"\bno\. ?(?=\d)", "no-"),
        (r"\b([^\W\d])\. ", r"\1 "),
        (r"\b(?:groups?|couple|pile|row|set) of\b", "several"),
        (r"\bunder water\b", "underwater"),
        (r"\b(night|day) time\b", r"\1time"),
        (r"\bin (?:front|back) of\b|\bon top of\b|\b(?:next|close) to\b", "beside"),
    ]
]

ARTICLES = frozenset(
    "a an the some any his her its their our my your this these those another other each".split()
)
# Words that only list things.
JOINERS = frozenset("and with but also of is are has have containing".split())
ALTERNATIVES = frozenset("or nor including".split())
PREPOSITIONS = frozenset(
    """about above across after against along alongside among around as at atop away back before
    behind below beneath beside between beyond by down during for from in into near nearby off on
    onto out over past through to toward towards under underneath up upon via within""".split()
)
NUMBERS = frozenset(
    "one two three four five six seven eight nine ten eleven twelve many several few".split()
)
# Words for how things relate or how many there are, which only a phrase can find.
RELATIONS = (PREPOSITIONS | NUMBERS) | frozenset(
    """while where when which who whose that then than so if he she it they him them i we you
    itself himself herself themselves others followed
    was were be been being had do does did can could will would may might
    very too just still only even all most much more multiple various different
    similar same lot lots bunch pair number kind type sort piece part side top front middle rest
    dozen single scene scenes view
    views shot shots background foreground object objects thing things something anything item items
    stuff location area place task tasks""".split()
)
# Verbs that look like nothing without their object.
LIGHT_VERBS = frozenset(
    """holding hold holds held wearing wear wears worn dressed having using use uses used looking
    look looks showing show shows shown seen seeing attending interacting communicating operating
    doing making makes taking takes getting gets going goes coming comes putting puts placed
    located situated attached trying handing handling containing contains
    featuring says say saying driven appearing
    appears lit carries enters filled covered surrounded topped made moving
    passing facing""".split()
)
# Keywords that stand alone, and are no part of the name before or after them.
ADVERBS = frozenset(
    "outdoors indoors outside inside underwater underground daytime nighttime night".split()
)
# Nouns that look like the words above.
ALSO_NOUNS = frozenset("can top may will".split())
# Nouns that look like verbs.
ING_NOUNS = frozenset("thing king ring string spring wing morning evening sibling".split())
