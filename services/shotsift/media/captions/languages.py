"""The languages that subtitle files and tracks are marked with, and their scripts."""

# By the Windows code page of their old subtitle files: each language's codes and names.
_BY_CODE_PAGE = {
    "cp1252": """
        en eng english, fr fre fra french français francais, de ger deu german deutsch,
        es spa spanish español espanol castellano latino, pt por pob portuguese português brazilian,
        it ita italian italiano, nl dut nld dutch nederlands flemish, sv swe swedish svenska,
        da dan danish dansk, no nb nn nor nob norwegian norsk, fi fin finnish suomi,
        is ice isl icelandic, ca cat catalan, eu baq eus basque, gl glg galician, cy wel cym welsh,
        ga gle irish, id ind indonesian, ms may msa malay, tl fil tgl filipino tagalog""",
    "cp1250": """
        pl pol polish polski, cs cze ces czech, sk slo slk slovak, hu hun hungarian magyar,
        ro rum ron romanian, hr hrv croatian, sl slv slovenian, bs bos bosnian""",
    "cp1251": """
        ru rus russian русский, uk ukr ukrainian, be bel belarusian, bg bul bulgarian,
        mk mac mkd macedonian, kk kaz kazakh, ky kir kyrgyz, mn mon mongolian""",
    "cp1253": "el gre ell greek",
    "cp1254": "tr tur turkish türkçe",
    "cp1255": "he iw heb hebrew, yi yid yiddish",
    "cp1256": "ar ara arabic, fa per fas persian farsi, ur urd urdu, ps pus pashto",
    "cp1257": "et est estonian, lv lav latvian, lt lit lithuanian",
    "cp1258": "vi vie vietnamese",
    "cp874": "th tha thai",
    "cp932": "ja jpn japanese",
    "cp949": "ko kor korean",
    "gb18030 cp950": "zh chi zho chs cht chinese",
    "cp1250 cp1251": "sr srp scc serbian",
    # "hi" is left out, since in a file's name it means "hearing impaired".
    "utf_8": """
        hin hindi, bn ben bengali, ta tam tamil, te tel telugu, mr mar marathi, gu guj gujarati,
        pa pan punjabi, kn kan kannada, ml mal malayalam, si sin sinhala, ne nep nepali,
        km khm khmer, lo lao, my bur mya burmese, ka geo kat georgian, hy arm hye armenian,
        am amh amharic""",
}
CODE_PAGES = {
    name: pages.split()
    for pages, names in _BY_CODE_PAGE.items()
    for name in names.replace(",", " ").split()
}
# The text reader has Latin scripts, Chinese and Japanese.
_ILLEGIBLE = {"cp1251", "cp1253", "cp1255", "cp1256", "cp1258", "cp874", "cp949", "utf_8"}


def is_legible(language: str) -> bool:
    """Returns whether the text reader may have a language's script."""
    return CODE_PAGES.get(language.lower(), [""])[0] not in _ILLEGIBLE
