import json
from xml.etree import ElementTree

import pytest
from commands import main
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from test_lists import SAVES, saved

from shotsift.core.errors import BadInputError
from shotsift.evaluation.measures import average_precision, xinfap
from shotsift.evaluation.runs import Judgement, TopicResult, read_qrels, read_run, xml_run
from shotsift.evaluation.topics import read_topics

# Stratum 1 is judged in full, and half of stratum 2, so there are about three relevant shots.
QRELS = (
    "1501 0 a 1 1\n1501 0 b 1 0\n1501 0 c 2 -1\n1501 0 d 2 1\n1501 0 e 2 0\n1501 0 f 2 -1\n"
    "1502 0 a 1 1\n"
)
RUN = "501 0 d 1 0.1 x\n501 0 a 2 0.9 x\n501 0 b 3 0.9 x\n501 0 c 4 0.5 x\n599 0 a 1 1 x\n"
# The order is b, a, c, d. Above d lie one relevant shot, and one that counts as a third.
XINFAP = (1 / 2 + 2 * (1 + 1 + 1 / 3) / 4) / 3


@pytest.mark.parametrize("save", SAVES)
def test_a_worked_example(tmp_path, capsys, save):
    run, qrels = saved(tmp_path, RUN, save, "run"), saved(tmp_path, QRELS, save, "qrels")
    assert main(["eval", str(run), str(qrels), "--json"]) == 0
    output, notes = capsys.readouterr()
    result = json.loads(output)
    assert (result["map"], result["xinfap"]) == pytest.approx((0.5, XINFAP), abs=1e-4)
    assert result["topics"] == {"1501": {"ap": result["map"], "xinfap": result["xinfap"]}}
    assert "599" in notes and "only the qrels have" in notes


@given(st.lists(st.tuples(st.booleans(), st.sampled_from("12")), max_size=40), st.integers(0, 40))
def test_with_everything_judged_the_estimate_is_average_precision(shots, depth):
    judged = {str(n): Judgement(stratum, right) for n, (right, stratum) in enumerate(shots)}
    ranking = ["unknown", *judged][:depth]
    assert xinfap(ranking, judged) == pytest.approx(average_precision(ranking, judged), abs=1e-4)


def test_xml_reads_back_and_runs_are_compared_in_a_plot(tmp_path, capsys):
    results = {"501": TopicResult(["b", "a", "c", "d", *map(str, range(2000))], 0.2)}
    text = xml_run(results, participant='<"é>', description="a run")
    (run,) = ElementTree.fromstring(text)
    assert (run.get("pid"), run[0].get("elapsedTime"), len(run[0])) == ('<"é>', "1", 1000)
    assert (run.get("task"), run.get("novelty")) == ("M", "C")
    assert text.splitlines()[1].startswith('<!DOCTYPE videoAdhocSearchResults SYSTEM "https://')
    files = [saved(tmp_path, t, name=n) for n, t in [("$x^$", text), ("b", RUN), ("q", QRELS)]]
    assert main(["eval", *map(str, files), "--plot", str(tmp_path / "runs.png")]) == 0
    assert capsys.readouterr().out.splitlines()[-1].split()[1:] == ["0.5000", f"{XINFAP:.4f}"] * 2
    assert len(Image.open(tmp_path / "runs.png").getcolors(2**20)) > 10


@pytest.mark.parametrize(
    ("read", "text", "cause"),
    [
        (read_run, "1 0 a 1 nan x", "line 1: expected TOPIC"),
        (read_run, "1 0 a 1 2 x\n1 0 A 2 1 x", "line 2: topic 1 has a twice"),
        (read_run, QRELS, "looks like qrels"),
        (read_run, "<videoAdhocSearchResults>", "not a TRECVID run"),
        (read_qrels, RUN, "line 1: expected TOPIC"),
        (read_qrels, "1 0 a 1\n1 0 a 0", "another judgement"),
        (read_qrels, "\n", "empty"),
    ],
)
def test_a_bad_file_is_explained(tmp_path, read, text, cause):
    with pytest.raises(BadInputError, match=cause):
        read(saved(tmp_path, text))


def test_topics_from_a_spreadsheet(tmp_path):
    text = 'topic,text\n1,"a cup, a mug",\n2,"""red car"" and dog"\n,,\n3\t"black and white"\n'
    assert read_topics(saved(tmp_path, text)) == {
        "1": "a cup, a mug",
        "2": '"red car" and dog',
        "3": '"black and white"',
    }
