"""The words with which each language rules something out, and those that only seem to."""

import re
from dataclasses import dataclass

from shotsift.query.parse import function_words as words


@dataclass(frozen=True)
class Language:
    negations: frozenset[str]
    # Articles and other words that may stand between a negation and its noun.
    articles: frozenset[str]
    # Words that join the items of a list.
    links: frozenset[str]
    # Words that start another part of the request, such as prepositions.
    ends: frozenset[str]
    # Words that lead up to a negation, and mean nothing without it.
    leads: frozenset[str]
    # It marks a noun as this language's: "ein Hut" is a hat, and "Hut" alone would be a hut.
    article: str


def _language(*lists: str, article: str = "") -> Language:
    """Takes lists of words, in which "_" stands for a space."""
    negations, articles, links, ends, leads = (
        frozenset(word.replace("_", " ") for word in some.split()) for some in lists
    )
    return Language(negations, articles, links, ends, leads, article)


ENGLISH = _language(
    "without no not never neither nor except excluding exclude lacking lacks minus w/o",
    " ".join(words.ARTICLES)
    + """ single visible show include contain have wear wears wearing hold holds holding
    carry carries carrying having showing containing including with""",
    "and or nor",
    " ".join(words.PREPOSITIONS | words.ADVERBS)
    + """ with but while where when which who whose that is are was were has have just only please
    visible present anywhere""",
    "with and but that which who where is are was were do does did has have there showing having "
    "wearing holding carrying please",
)
LANGUAGES = [
    ENGLISH,
    _language(  # German
        "ohne kein keine keinen keinem keiner keines nicht außer weder",
        "ein eine einen einem einer der die das den dem jegliche mit",
        "und oder noch",
        "mit aber sondern auf in im an am bei beim vor hinter neben unter über zu zur zum nachts "
        "trägt tragen hat haben ist sind",
        "mit und aber der die das ist sind hat haben trägt",
        article="ein",
    ),
    _language(  # French
        "sans pas aucun aucune sauf ni et_non",
        "un une le la les des de du",
        "et ou ni",
        "avec mais dans sur sous devant derrière à au aux en près pendant qui la de_nuit de_jour",
        "avec et mais qui ne porte portent a n'a il n'y",
        article="un",
    ),
    _language(  # Spanish
        "sin ningún ninguna ningun excepto que_no no_hay no_lleva no_llevan no_tiene pero_no y_no",
        "un una unos unas el la los las lleva llevan tiene tienen hay",
        "y e o u ni",
        "con pero en sobre bajo delante detrás frente junto por durante al que de_noche de_día",
        "con y pero que donde",
        article="un",
    ),
    _language(  # Italian
        "senza nessun nessuna nessuno tranne niente che_non ma_non e_non",
        "un uno una il lo la i gli le alcun alcuna indossa porta ha",
        "e ed o né",
        "con ma in su sul sulla nel nella a al alla davanti dietro sotto durante che "
        "di_notte di_giorno",
        "con e ma",
        article="un",
    ),
    _language(  # Portuguese
        "sem nenhum nenhuma exceto não",
        "um uma o a os as usa tem há",
        "e ou nem",
        "com mas em no na nos nas num numa sobre à ao durante que de_noite de_dia",
        "com e mas que onde",
        article="um",
    ),
    _language(  # Dutch
        "zonder geen niet behalve",
        "een de het",
        "en of noch",
        "met maar op in aan bij voor achter naast onder draagt",
        "met en maar die",
        article="een",
    ),
    _language(  # Swedish, Danish and Norwegian
        "utan uden uten inga ingen",
        "en ett et någon några nogen noen",
        "och og eller",
        "med men på i vid ved under framför bakom",
        "med och og men",
        article="en",
    ),
    _language(  # Polish, Czech and their neighbours
        "bez", "", "i a lub ani albo nebo", "z s ale na w v u przed před pod przy", "i a ale"
    ),
    _language(  # Russian, Ukrainian and Bulgarian
        "без нет кроме",
        "",
        "и или ни і та або",  # noqa: RUF001
        "с з но але на в у перед под при ночью",  # noqa: RUF001
        "и но где",
    ),
    _language("fără", "un o", "și sau", "cu dar pe în la", "și dar"),  # Romanian
    _language("ilman", "", "ja tai", "mutta", "ja mutta"),  # Finnish
    _language("χωρίς", "", "και ή", "με αλλά σε στο στη στην στον", "και αλλά"),
]

# The broadest concepts have calibrations of their own, which a foreign word for them would miss.
PEOPLE = {
    word: concept
    for concept, some in {
        "person": """mensch menschen leute person personen personne personnes gens persona personas
            persone gente pessoa pessoas persoon mensen ludzi człowiek человек люди людей 人""",
        "man": "mann männer homme hombre uomo homem mężczyzna мужчина 男人 男子",
        "woman": "frau frauen femme mujer donna mulher vrouw kobieta женщина 女人 女子",
    }.items()
    for word in some.split()
}

_NOUN = r"(?:(?:an?|the) )?[\w-]+(?: [\w-]+)??"
NOTHING_BUT = "(?:nothing|none) (?:but|except|other than)"
TWO_WORD_WITHOUT = (
    "(?:anything|everything) but|(?:other|rather) than|apart from|except for"
    "|(?:free|instead|devoid|empty) of|free from"
)
# Other ways to say a negation, and negations that cancel out.
SPELLINGS = [
    (re.compile(pattern, re.IGNORECASE), meaning)
    for pattern, meaning in [
        (r"\b(?:nobody|no[ -]?one)\b", "no person"),
        (r"\b(is|are|was|were|do|does|did|has|have)n['\u2019]?t\b", r"\1 not"),
        (r"\bnot (?:(?:too|very|so|that) )?far (?:away )?(?:from|off)\b", "near"),
        (r"\bnot (?:(?:too|very|so|that) )?far (?:away\b|(?=behind|ahead))", "close "),
        (r"\bnot (?:only|just) (.+?),? but(?: also)?\b", r"\1 and"),
        (r"\bnot (?:only|just)\b|\b(?:with or without|whether or not) " + _NOUN + r"\b", " "),
        (r"\b(?:i|we) do not (?:want|need)(?: to see)?\b|\bwith (?:zero|none of)\b", "without"),
        (r"\bnot without\b", "with"),
        (r"\bnot unlike\b", "like"),
        (rf"\b{NOTHING_BUT}\b", "only"),
        (r"\bno longer\b", "not"),
        (r"\b(?:few|little) or no\b|\b(?:hardly|barely) any\b", "no"),
        (r"\b(no|without(?: any| a)?) (?:signs?|traces?) of\b", r"\1"),
        (rf"\b(?:{TWO_WORD_WITHOUT})\b", "without"),
        (
            r"(\bwhere|\bbut|\band|\bwith|,) (" + _NOUN + r") (?:is |are )?"
            r"(?:not (?:visible|shown|seen|present|in (?:the )?(?:shot|frame|sight))"
            r"|absent|excluded)\b",
            r" without \2",
        ),
        (r"\b(pas) d['\u2019]", r"\1 de "),
    ]
]
# In these, a negation rules nothing out.
FIXED = re.compile(
    r"""\bno[. ]\ ?\d | \bno\ (?:more|fewer|less)\ than\b | \bminus\ (?:\d|signs?\b|symbols?\b)
    | \bno\ (?:parking|smoking|entry|exit|stopping|waiting|trespassing|overtaking|u-turn|fly|go
        |man['\u2019]?s\ land|(?:left|right)\ turn|confidence|deal|comment|vote|campaign)\b
        (?!\ (?:lots?|spaces?|meters?|chimneys?)\b)
    | \b(?:votes?|voting|voted|yes\ or|yes\ and|dr\.?|sign:)\ no\b | \bno\ to\b
    | \bno\ \w+\ (?:allowed|permitted)\b | \bno\ (?:fumar|estacionar|pasar|entrar)\b
    | (?<!who\ )(?<!that\ )\bdo\ not\ (?:enter|cross|disturb|touch)\b
    | \bnot\ (?:guilty|allowed|permitted|for\ sale|in\ service|in\ my\ name)\b
    | \bnever\ (?:again|before|ending) | \bforget\ me\ not | \bme\ not\b
    | \b(?:without\ borders|sans\ fronti[eè]res|sin\ fronteras|ohne\ grenzen|senza\ frontiere)
    | \bsans\ (?:abri|papiers|serif|issue|domicile|fil)\b | \bpas\ de\ (?:deux|calais)\b
    | \bsin\ (?:city|bin|techo|hogar|salida|papeles)\b | \b(?:original|of|an?|deadly)\ sin\b
    | \bsenza\ (?:tetto|dimora|uscita)\b | \bsem\ (?:teto|abrigo|terra|saída)\b
    | \bkein\ (?:zutritt|durchgang|eingang|ausgang)\b | \b(?:nicht|keine?)\ \w+[ -]schild
    # What a sign says, or a crowd chants.
    | \b(?:says?|saying|reads|that\ read|marked|labell?ed|chant(?:s|ing)|shout(?:s|ing)|the\ words?
        |(?:sign|banner|placard|poster)s?\ reading):?\ '?(?:do\ )?(?:no|not|never)\b.*""",
    re.IGNORECASE | re.VERBOSE,
)
# Nouns that the words on them describe, as in "no war banner".
SIGNS = frozenset(
    noun + ending
    for noun in "sign signage banner placard poster sticker notice tape zone area symbol".split()
    for ending in ("", "s")
)

_CHINESE_VERB = "[戴穿带帶拿打含]"
# The words that 无, 没 and 不 only begin or end are no negations: 无人机 is a drone.
CHINESE = re.compile(
    rf"""(?:但是?|而且?|并且)?
    (?:(?<![淹沉埋吞出])[没沒]有|不(?:包括|包含|要|是|在)|[不没沒未](?={_CHINESE_VERB})|除了
       |[无無](?!人[机機驾駕]|[线線轨軌家数數障花锡錫限论論法])(?=[^的\s]{{1,4}}(?:的|\s|$)|人)
       |(?<![淹沉埋吞出])[不没沒](?![同锈鏽明少错錯良规規远遠大断斷安平一知列丹收落])(?=[^的\s]{{1,4}}的))
    \s*(?:{_CHINESE_VERB}[着著]?|任何)?
    (?P<part>(?<=[无無])人|(?:(?![没沒]有|但)[^\W的在])+(?:、[^\W的在]+)*)(?:[以之]外)?的?""",
    re.VERBOSE,
)
CHINESE_LINKS = re.compile(r"或者|[和或与與及、也]|[以之]外")
