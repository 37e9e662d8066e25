"""The character sets of teletext: ETSI EN 300 706, section 15."""

# ruff: noqa: RUF001 (the letters are meant)

import unicodedata

# Each set is a string of the 96 characters from code 0x20 on.
_ASCII = "".join(map(chr, range(0x20, 0x7F))) + "■"


def _changed(base: str, codes: str, letters: str) -> str:
    return base.translate(str.maketrans(codes, letters))


def _latin(letters: str) -> str:
    return _changed(_ASCII, "#$@[\\]^_`{|}~", letters)


def _cyrillic(capitals: str, changes: dict[int, str]) -> str:
    return _ASCII[:32].translate(changes) + capitals + capitals.lower()[:31] + "■"


# Enhancement packets name characters without regard to the national option.
PLAIN_LATIN = _changed(_ASCII, "$|", "¤¦")
_ENGLISH = _latin("£$@←½→↑#—¼‖¾÷")
_GERMAN = _latin("#$§ÄÖÜ^_°äöüß")
_SWEDISH = _latin("#¤ÉÄÖÅÜ_éäöåü")
_ITALIAN = _latin("£$é°ç→↑#ùàòèì")
_FRENCH = _latin("éïàëêùî#èâôûç")
_SPANISH = _latin("ç$¡áéíóú¿üñèà")
_CZECH = _latin("#ůčťžýířéáěúš")
_POLISH = _latin("#ńąŻŚŁćóężśłź")
_TURKISH = _latin("₺ğİŞÖÇÜĞışöçü")
_CROATIAN = _latin("#ËČĆŽĐŠëčćžđš")
_ROMANIAN = _latin("#¤ȚÂȘĂÎıțâșăî")
_ESTONIAN = _latin("#õŠÄÖŽÜÕšäöžü")
_LITHUANIAN = _latin("#$ŠėęŽčūšąųžį")
_SERBIAN = _cyrillic("ЧАБЦДЕФГХИЈКЛМНОПЌРСТУВЃЉЊЗЋЖЂШЏ", {})
_RUSSIAN = _cyrillic("ЮАБЦДЕФГХИЙКЛМНОПЯРСТУЖВЬЪЗШЭЩЧЫ", {0x26: "ы"})
_UKRAINIAN = _cyrillic("ЮАБЦДЕФГХИЙКЛМНОПЯРСТУЖВЬІЗШЄЩЧЇ", {0x26: "ї"})
_GREEK = (
    _changed(_ASCII[:32], "<>", "«»")
    + "ΐΑΒΓΔΕΖΗΘΙΚΛΜΝΞΟΠΡʹΣΤΥΦΧΨΩΪΫάέήίΰαβγδεζηθικλμνξοπρςστυφχψωϊϋόύώ■"
)
HEBREW = _ENGLISH[:64] + "".join(map(chr, range(0x5D0, 0x5EB))) + "₪‖¾÷■"
# Arabic is sent as the shapes of its letters, and is not read.
ARABIC = "\ufffd" * 96

# By region, and then by the national option in a page's header: table 32.
_SETS = {
    0: {0: _ENGLISH, 1: _GERMAN, 2: _SWEDISH, 3: _ITALIAN, 4: _FRENCH, 5: _SPANISH, 6: _CZECH},
    1: {0: _POLISH},
    2: {6: _TURKISH},
    3: {5: _CROATIAN, 7: _ROMANIAN},
    4: {0: _SERBIAN, 2: _ESTONIAN, 3: _LITHUANIAN, 4: _RUSSIAN, 5: _UKRAINIAN},
    6: {6: _TURKISH, 7: _GREEK},
    8: {7: ARABIC},
    10: {5: HEBREW, 7: ARABIC},
}
# A broadcast need not name its region, since receivers are set to their own.
_LANGUAGES = {
    1: "pol",
    2: "tur",
    3: "hrv scr slv bos srp scc ron rum",
    4: "rus bul ukr bel mkd mac srp scc est lav lit",
    6: "ell gre",
    8: "ara",
    10: "heb",
}

# The Latin supplementary set. Its third row is the accents, which only combine.
SUPPLEMENT = (
    " ¡¢£$¥#§¤‘“«←↑→↓°±²³×µ¶·÷’”»¼½¾¿" + " " * 16 + "—¹®©™♪₠‰α   ⅛⅜⅝⅞"
    "ΩÆĐªĦ ĲĿŁØŒºÞŦŊŉĸæđðħıĳŀłøœßþŧŋ "
)
_ACCENTS = ["", *"\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u0323\u030a\u0327\u0332"]
_ACCENTS += "\u030b\u0328\u030c"


def character_set(region: int, option: int) -> str:
    """Returns the basic set of a page. An option that its region lacks is taken as western."""
    return _SETS.get(region, {}).get(option) or _SETS[0].get(option, _ENGLISH)


def usual_region(language: str, option: int) -> int:
    regions = (region for region, codes in _LANGUAGES.items() if language in codes.split())
    return next((region for region in regions if option in _SETS[region]), 0)


def accented(letter: str, accent: int) -> str:
    return unicodedata.normalize("NFC", letter + _ACCENTS[accent])
