"""Category lists and labelled shots, as their authors publish them and as people save them."""

import pytest

from shotsift.concepts.lists import read_labels, read_list, with_imagenet
from shotsift.concepts.methods import ACTIONS, OBJECTS, SCENES
from shotsift.core.errors import BadInputError
from shotsift.evaluation import labels

SAVES = {
    "clean": lambda text: text.encode(),
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "spaced": lambda text: ("\n" + text.replace("\n", " \n\n")).encode(),
    "capitals": lambda text: text.upper().encode(),
}
LISTS = {
    "places365": (
        "/b/boat_shed 0\n/l/lido/indoor 1\n/t/tram_stop/platform 2\n",
        SCENES,
        [("boat shed",), ("indoor lido", "lido"), ("tram stop platform", "tram stop")],
    ),
    "places205": (
        "/b/boat_shed 0,/b/outdoor 0\n/q/quay 1,/q/outdoor 1\n",
        SCENES,
        [("boat shed",), ("quay",)],
    ),
    "shuffle": (
        "n02012849\nn03126707\nn01328702\nn02121620\n",
        OBJECTS,
        [
            ("crane (wading bird)", "crane"),
            ("crane (lifting device)", "crane"),
            ("virus",),
            ("cat", "true cat"),
        ],
    ),
    "kinetics": (
        "folding maps\nrowing (sport)\nlifting crate (not box)\n",
        ACTIONS,
        [
            ("folding maps",),
            ("rowing (sport)", "rowing"),
            ("lifting crate", "lifting crate (not box)"),
        ],
    ),
    "numbered": (
        "0 abbey # a ruin\n1 10 downing street\n",
        OBJECTS,
        [("abbey",), ("10 downing street",)],
    ),
    "spreadsheet": ("sep=;\nid;keyword;remarks\n1.0;podium;check this\n", OBJECTS, [("podium",)]),
    "own": (
        'Name,Synonyms\nballot box,"urn, poll box"\n# a note\nlectern,\nLectern\n,\n',
        OBJECTS,
        [("ballot box", "urn", "poll box"), ("lectern",)],
    ),
}


def saved(tmp_path, text, save="clean", name="list.txt"):
    (tmp_path / name).write_bytes(SAVES[save](text))
    return tmp_path / name


@pytest.mark.parametrize("save", SAVES)
@pytest.mark.parametrize("form", LISTS)
def test_each_kind_of_list(tmp_path, form, save):
    text, method, expected = LISTS[form]
    concepts = read_list(saved(tmp_path, text, save))
    assert [(concept.name, *concept.synonyms) for concept in concepts] == expected
    assert {concept.method for concept in concepts} == {method.name}


def test_a_hybrid_has_each_place_once(tmp_path):
    hybrid = with_imagenet(read_list(saved(tmp_path, "/v/volcano 0\n/n/nursery 1\n")))
    assert len(hybrid) == 2 + 999
    assert [c.method for c in hybrid if c.name in ("volcano", "greenhouse")] == [
        SCENES.name,
        OBJECTS.name,
    ]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("labels.txt", "quay\nname\nquay\n"),
        ("labels.txt", "/n/name 1\n/q/quay 0\n/q/quay 2\n"),
        ("labels.csv", "id,name\n2,quay\n0,quay\n1,name\n"),
        ("labels.json", '{"1": "name", "0": "quay", "2": "quay"}'),
    ],
)
def test_a_classifiers_labels_keep_their_outputs_order(tmp_path, name, text):
    concepts = read_labels(saved(tmp_path, text, name=name))
    assert [concept.name for concept in concepts] == ["quay", "name", "quay (2)"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\n\n", "the list is empty"),
        ("cat\nn99999999\n", "line 2: WordNet 3.0 has no noun n99999999"),
        ("x" * 300, "line 1: a name is longer"),
        ("cat\n" * 30_001, "more concepts than the limit"),
    ],
    ids=range(4),
)
def test_a_bad_list_is_explained(tmp_path, text, cause):
    with pytest.raises(BadInputError, match=cause):
        read_list(saved(tmp_path, text))


@pytest.mark.parametrize("save", SAVES)
@pytest.mark.parametrize(
    "text",
    [
        "shot1_1,ballot box,yes\nshot1_2,ballot box,no\nshot1_3,ballot box,\n",
        "label;shot_id;concept\n1;shot1_1;ballot box\n0;shot1_2;ballot box\n;shot1_3;ballot box\n",
        "shot_id,concept,present\nshot1_1,ballot box,1.0\nshot1_2,ballot box,0.0\n",
        "shot1_1 1\nshot1_2 0\n",
        "T S Ballot_Box 1.mp4 shot1_1_RKF P\nT S Ballot_Box 1.mp4 shot1_1_NRKF_1 N\n"
        "T S Ballot_Box 1.mp4 shot1_2_RKF N\nT S Ballot_Box 1.mp4 shot1_3_RKF S\n",
        "1501 0 shot1_1 2 1\n1501 0 shot1_2 2 0\n1501 0 shot1_3 2 -1\n1502 0 shot1_4 1 1\n",
    ],
    ids=["table", "headed", "own heading", "one concept", "annotations", "qrels"],
)
def test_each_kind_of_labels(tmp_path, text, save):
    found = labels.read_labels(saved(tmp_path, text, save), "Ballot box", {"501": "ballot box"})
    assert found == {"ballot box": {"shot1_1": True, "shot1_2": False}}


def test_a_verdict_that_means_nothing_is_refused(tmp_path):
    with pytest.raises(BadInputError, match="line 2: 'maybe' is no verdict"):
        labels.read_labels(saved(tmp_path, "a,cat,yes\nb,cat,maybe\n"))


@pytest.mark.parametrize(
    ("name", "text", "titles"),
    [
        ("a.csv", "Desk list,\n,\nballot box,voting box\nlectern,\n", 1),
        ("a.csv", "Desk list\nMarch\n\nName\nballot box,voting box\nlectern\n", 2),
        ("a.txt", "Desk list\nname, synonym\nballot box, voting box\nlectern\n", 1),
        ("a.csv", "ballot box,voting box,Remarks\nlectern,,seen; twice\n", 0),
        ("a.csv", 'name,notes,synonym\nballot box,"one,\ntwo",voting box\nlectern,a; b,\n', 0),
        ("a.txt", "```csv\nballot box,voting box\nlectern\n```\n", 0),
    ],
)
def test_titles_and_remarks_are_no_concepts(tmp_path, name, text, titles):
    (tmp_path / name).write_text(text)
    concepts = read_list(tmp_path / name, warn=(notes := []).append)
    assert [(c.name, *c.synonyms) for c in concepts] == [("ballot box", "voting box"), ("lectern",)]
    assert len(notes) == titles and all("is taken for a title" in note for note in notes)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "dog\n\nlabel maker\ncat\n"),
        ("a.csv", "dog\n\nlabel maker\n\ncat\n"),
        ("a.csv", "dog\nlabel\ncat\n"),
        ("a.csv", "dog,note\nlabel maker,\ncat,\n"),
    ],
)
def test_a_first_concept_is_no_title(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert len(read_list(tmp_path / name)) == 3
