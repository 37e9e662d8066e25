"""What a request rules out, and what only seems to be ruled out."""

import pytest
from requests_read import formula, reading, table

from shotsift.query.parse.language import keywords

ENGLISH = """
    a cup without a chair => cup and not chair
    a harbour without a boat and a flag => harbour and not boat and not flag
    no cars and a tree => tree and not cars
    a desk without a lamp but with a clock => desk and clock and not lamp
    a judge who isn\u2019t wearing a wig => judge and not wig
    a street with nobody in it => street and not person
    neither a dog nor a cat => not dog and not cat
    women in hats, excluding caps, outdoors => "women in hats, outdoors" and not caps
    without cars, a street => street and not cars
    a road with no cars, buses or vans => road and not cars and not buses and not vans
    cars other than taxis => cars and not taxis
    a bicycle or no car => bicycle or not car
    shots without people => not people
    a man without a hat walking on a street => "a man walking on a street" and not hat
    a man without a hat walks down a street => "a man walks down a street" and not hat
    a man (without a hat) walking => "a man walking" and not hat
    a man without a hat and a woman => man and woman and not hat
    a street with no cars at night => "a street at night" and not cars
    a beach with no people swimming => beach and not "people swimming"
    a man not looking at the camera => man and not "looking at the camera"
    protesters not holding signs => protesters and not "holding signs"
    a street where cars are not visible => street and not cars
    a street, I don't want cars => street and not cars
    a street without red or blue cars => street and not "red cars" and not "blue cars"
    a road with no traffic signs => road and not "traffic signs"
    a junction without a stop sign => junction and not "stop sign"
    car-free street => street and not car
    red car and not bus => "red car" and not bus
    a man with or without a hat => man
    police not far from a crowd => "police near a crowd"
"""
OTHERS = """
    Straße ohne Autos oder Menschen => straße and not autos and not person
    ein Mann ohne Hut auf der Straße => "ein Mann auf der Straße" and not "ein Hut"
    Strand, keine Menschen => strand and not person
    un homme qui ne porte pas de chapeau => man and not chapeau
    une plage sans personnes ni bateaux => "une plage" and not person and not bateaux
    persona sin bandera => person and not bandera
    calle sin coches de noche => "calle de noche" and not coches
    un uomo senza cappello con la barba => "un uomo con la barba" and not cappello
    praia sem pessoas => praia and not person
    straat zonder fietsen => straat and not fietsen
    ulica bez samochodów => ulica and not samochodów
    улица без машин => улица and not машин
    没有旗帜的人 => person and not "旗帜"
    没有汽车和行人的街道 => "街道" and not "汽车" and not "行人"
    没有猫、狗的房间 => "房间" and not "猫" and not "狗"
    街道 没有 汽车 => "街道" and not "汽车"
    不戴帽子的男人 => man and not "帽子"
    不吸烟的男人 => man and not "吸烟"
    無人的海灘 => "海灘" and not person
"""
NO_NEGATIONS = """
    no parking sign
    do not enter sign
    non-smoking sign
    a minus sign
    no swimming sign
    no fishing
    not guilty
    not my president sign
    a sign saying no dogs
    protesters holding no war banners
    police line do not cross tape
    the door of No. 10 Downing Street
    vote of no confidence
    doctors without borders tent
    no signal screen
    sans serif title
    homem no carro
    无人机
    不同颜色的汽车
    被洪水淹没的街道
"""


@pytest.mark.parametrize(("text", "meaning"), table(ENGLISH) + table(OTHERS))
def test_what_is_ruled_out_leaves_the_phrase(text, meaning):
    assert reading(text) == meaning


@pytest.mark.parametrize(("text", "meaning"), table(NO_NEGATIONS))
def test_signs_and_fixed_expressions_rule_nothing_out(text, meaning):
    assert reading(text) == meaning
    assert not any(negated for _, negated in keywords(formula(text, phrases=False)))
