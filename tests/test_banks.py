"""Added banks and trained concepts, through the command line and with real models."""

import json
import shutil

import numpy as np
import pytest
import torch
from commands import main
from deployment import REAL, eventually
from PIL import Image
from test_selection import write_words
from torchvision import models, transforms

from shotsift.app.storage import open_index
from shotsift.client import Client
from shotsift.concepts.defaults import read_concepts
from shotsift.core.cores import CoreBudget
from shotsift.extractor.scoring import BankScorer
from shotsift.media.demo_video import pan, photograph, write_video
from shotsift.models import networks
from shotsift.models.arithmetic import Arithmetic
from shotsift.models.classifier import Classifier, build_network
from shotsift.models.model_files import imagenet_weights
from shotsift.models.scorer import TorchScorer
from shotsift.models.text_tower import TextTower
from shotsift.models.weight_files import read_weights
from shotsift.segmenter.messages import frame_jpeg


def film(path, *names):
    """A shot of one second for each photograph."""
    write_video(path, (p for name in names for p in pan(photograph(name), 10, (320, 240))), 10)
    return path


@pytest.fixture
def cli(capsys):
    def run(*arguments, status=0):
        code = main([*map(str, arguments)])
        run.output, run.notes = capsys.readouterr()
        assert code == status, run.notes
        return [json.loads(line) for line in run.output.splitlines() if "--json" in arguments]

    return run


def best(cli, query, *options):
    hit = cli("search", query, "--json", *options)[0]
    return hit["source"].rpartition("/")[2], hit["start"], hit["terms"][0]["bank"]


def test_the_papers_way_from_video_to_four_runs(cli, tmp_path, monkeypatch):
    # timm's ResNet-50 has torchvision's layout. It is saved here as the Places networks are.
    weights = read_weights(imagenet_weights())
    saved = {"epoch": 1, "state_dict": {f"module.{key}": value for key, value in weights.items()}}
    torch.save(saved, tmp_path / "net.pth.tar", _use_new_zipfile_serialization=False)
    (tmp_path / "labels").write_text("\r\n".join(networks.imagenet_ids()))
    words = {"espresso": [1, 0, 0], "coffee": [0.9, 0.2, 0], "tabby": [0, 1, 0], "idea": [0, 0, 1]}
    write_words(tmp_path / "words.bin", words | {"kitten": [0.1, 0.9, 0]}, binary=True)
    monkeypatch.setenv("SHOTSIFT_PRESET", "waseda2016")
    monkeypatch.setenv("SHOTSIFT_BANKS", "mine")
    monkeypatch.setenv("SHOTSIFT_WORD_VECTORS", str(tmp_path / "words.bin"))
    network = ["--network=torchvision/resnet50", "--weights-file", tmp_path / "net.pth.tar"]
    with monkeypatch.context() as patched:
        # The word vectors stand in for the names' embeddings, which would take a minute.
        patched.setattr(TextTower, "embed", lambda _, texts: np.ones((len(texts), 768), "f4"))
        cli("banks", "add", "mine", *network, "--labels", tmp_path / "labels")
    (tmp_path / "net.pth.tar").unlink()
    scored = []
    monkeypatch.setattr(
        BankScorer,
        "__call__",
        lambda *a, score=BankScorer.__call__: scored.extend(a[1]) or score(*a),
    )
    cli("index", film(tmp_path / "v.mp4", "brick", "coffee", "chelsea"))
    assert len(scored) == 30

    (tmp_path / "topics").write_text("501 Find shots of coffee in a cup\n502 kitten and idea\n")
    hits = cli("search", "--topics", tmp_path / "topics", "--json", "--limit=1")
    assert [(hit["start"], [t["concept"] for t in hit["terms"]]) for hit in hits] == [
        (1, ["espresso", "cup"]),
        (2, ["tabby"]),
    ]
    assert hits[0]["terms"][1]["weight"] == pytest.approx(5.3, abs=0.5)
    assert "'idea'; it was dropped" in cli.notes and "'tabby' stands in" in cli.notes
    (tmp_path / "qrels").write_text("".join(f"1{h['topic']} 0 {h['shot_id']} 1\n" for h in hits))
    for fusion in ("product", "weighted-product", "sum", "weighted-sum"):
        for form in ("trec", "xml"):
            cli("search", "--topics", tmp_path / "topics", "--fusion", fusion, "--format", form)
            (tmp_path / "run").write_text(cli.output)
            assert cli("eval", tmp_path / "run", tmp_path / "qrels", "--json")[0]["map"] == 1


def test_a_classifiers_scores_are_its_outputs_before_softmax(tmp_path):
    torch.manual_seed(0)
    module = models.squeezenet1_1(num_classes=5).eval()
    torch.save(module.state_dict(), tmp_path / "net.pt")
    published = networks.from_file("torchvision/squeezenet1_1", tmp_path / "net.pt", 5)
    weights = {name: torch.from_numpy(array) for name, array in published.weights.items()}
    cpu = Arithmetic("cpu", "fp32")
    head = Classifier(published.network, build_network(published.network, 5, weights), cpu)
    (tmp_path / "frame.jpg").write_bytes(frame_jpeg(next(pan(photograph("coffee"), 1, (224, 224)))))
    scores, *_ = TorchScorer([head], cpu, CoreBudget()).score(
        [(tmp_path / "frame.jpg").read_bytes()]
    )
    prepare = transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    pixels = prepare(transforms.ToTensor()(Image.open(tmp_path / "frame.jpg")))
    assert scores == pytest.approx(module(pixels[None]).detach().numpy(), abs=1e-4)


def test_a_network_from_the_hub_brings_its_labels():
    published = networks.from_hub("timm/resnet18.a1_in1k")
    assert (published.classes, published.labels[281]) == (1000, "n02123045")
    assert read_concepts("imagenet1000")[281].name == "tabby"


def test_a_network_that_does_not_fit_is_explained(cli, tmp_path):
    torch.save(models.squeezenet1_1(num_classes=5).state_dict(), tmp_path / "net.pt")
    torch.save({"state_dict": print}, tmp_path / "code.pt", _use_new_zipfile_serialization=False)
    (tmp_path / "labels").write_text("My classes\n\nLabel\na\nb\n")
    for network, weights, cause in [
        ("torchvision/squeezenet1_1", "net.pt", "do not fit squeezenet1_1 with 2 labels"),
        ("torchvision/squeezenet1_1", "code.pt", "not a safetensors file"),
        ("torchvision/squeezenet9", "net.pt", "no classifier"),
        ("torchvision/squeezenet1_1", "labels", "not a safetensors file or a PyTorch state dict"),
    ]:
        files = ["--weights-file", tmp_path / weights, "--labels", tmp_path / "labels"]
        cli("banks", "add", "mine", "--network", network, *files, status=1)
        assert cause in cli.notes and "'My classes' is taken for a title" in cli.notes


def test_new_banks_reach_old_shots_and_those_that_follow(cli, tmp_path, settings, monkeypatch):
    monkeypatch.setenv("SHOTSIFT_SEGMENT_SHOTS", "2")
    cli("index", film(tmp_path / "here.mp4", "brick", "coffee"))
    cli("index", film(tmp_path / "kept.mp4", "rocket"), "--keep-frames")
    cli("index", film(tmp_path / "lost.mp4", "coins", "camera"))
    for name in ("kept.mp4", "lost.mp4"):
        shutil.move(tmp_path / name, tmp_path / f"moved-{name}")

    (tmp_path / "things").write_text("demitasse\nbooster rocket\nhouse cat\n")
    cli("banks", "add", "things", tmp_path / "things")
    assert "shots scored: 5" in cli.notes and "pictures are gone or changed: 2" in cli.notes
    assert best(cli, "demitasse") == ("here.mp4", 1, "things")
    assert best(cli, "booster rocket") == ("kept.mp4", 0, "things")
    (tmp_path / "places").write_text("/c/coin_collection 0\n/c/cattery 1\n")
    cli("banks", "add", "places", tmp_path / "places")
    assert "shots scored: 5" in cli.notes
    assert best(cli, "coin collection") == ("lost.mp4", 0, "places")
    cli("banks", "add", "imagenet1000")
    assert "lost.mp4: shots that could not be reached: 2" in cli.notes
    assert best(cli, "espresso", "--banks=imagenet1000") == ("here.mp4", 1, "imagenet1000")

    cli("index", film(tmp_path / "new.mp4", "chelsea"), tmp_path / "moved-lost.mp4")
    for query, options in [
        ("house cat", ["--banks=things"]),
        ("cattery", []),
        ("egyptian cat", []),
    ]:
        assert best(cli, query, *options)[0] == "new.mp4"
    cli("backup", tmp_path / "backup")
    cli("banks", "remove", "things")
    shots = {bank["name"]: bank["shots"] for bank in cli("status", "--json")[0]["banks"]}
    assert (shots["places"], shots["imagenet1000"], "things" in shots) == (6, 6, False)
    with open_index(settings) as index:
        assert index.files.listing("segments").keys() == index.snapshot().files

    monkeypatch.setenv("SHOTSIFT_DATA", str(tmp_path / "restored"))
    cli("restore", tmp_path / "backup")
    assert cli("concepts", "demitasses", "--json")[0]["bank"] == "things"


def test_concepts_are_trained_from_shots_and_from_pictures(cli, tmp_path):
    cli("index", film(tmp_path / "a.mp4", "coffee", "brick", "coffee", "coins", "rocket", "coffee"))
    ids = {hit["start"]: hit["shot_id"] for hit in cli("search", "cup", "--json")}
    verdicts = {0: "yes", 1: "no", 2: "yes", 3: "no"}
    (tmp_path / "labels").write_text("".join(f"{ids[s]},Zork,{v}\n" for s, v in verdicts.items()))
    (report,) = cli("train", "--labels", tmp_path / "labels", "--json")
    assert (report["concept"], report["right"], report["accuracy"]) == ("zork", 2, 1)
    assert {hit["start"] for hit in cli("search", "zork", "--json", "--limit=3")} == {0, 2, 5}

    (tmp_path / "pictures" / "Dog").mkdir(parents=True)
    for number, picture in enumerate(pan(photograph("chelsea"), 3)):
        Image.fromarray(picture).save(tmp_path / "pictures" / "Dog" / f"{number}.PNG")
    (tmp_path / "pictures" / "Dog" / "broken.jpg").write_text("no picture")
    cli("train", "--pictures", tmp_path / "pictures", "--replace")
    assert "broken.jpg" in cli.notes
    cli("index", film(tmp_path / "b.mp4", "camera", "chelsea"))
    assert best(cli, "dog") == ("b.mp4", 1, "trained")
    # A shot that can never get frame embeddings must not keep an old version in use.
    cli("index", film(tmp_path / "c.mp4", "brick"), "--banks=imagenet1000")
    (tmp_path / "c.mp4").unlink()
    cli("train", "--forget", "dog")
    assert (best(cli, "dog")[2], best(cli, "zork")[2]) == ("objects", "trained")


def test_english_takes_the_sense_that_fits(cli, tmp_path):
    cli("index", film(tmp_path / "a.mp4", "coffee"))
    senses = {
        "a crane wading in a marsh": "crane bird",
        "a crane at a building site": "construction crane",
        "a bat in a cave": "flying bat",
        "a player with a bat and a glove": "baseball bat",
        "a mouse with a piece of cheese": "house mouse",
        "a mouse and a laptop": "computer mouse",
    }
    for request, concept in senses.items():
        # Only a list becomes keywords when phrases can be scored.
        options = [] if " and " in request else ["--drop-unmatched"]
        terms = cli("search", request, "--json", *options)[0]["terms"]
        assert concept in [term["concept"] for term in terms]


def test_a_cluster_takes_up_banks_without_stopping(deployment, tmp_path):
    torch.manual_seed(0)
    torch.save(models.squeezenet1_1(num_classes=2).state_dict(), tmp_path / "net.pt")
    (tmp_path / "labels").write_text("zig\nzag\n")
    (tmp_path / "things").write_text("demitasse\n")
    deployment.start("indexer")
    deployment.start("extractor", command=REAL).wait_until_ready()
    query = deployment.start("query")
    network = ["--network=torchvision/squeezenet1_1", "--weights-file", tmp_path / "net.pt"]
    deployment.run("banks", "add", "own", *network, "--labels", tmp_path / "labels", "--separate")
    deployment.run("banks", "add", "things", tmp_path / "things")
    deployment.run("segmenter", film(tmp_path / "a.mp4", "brick", "coffee"))
    with Client(query.address("grpc")) as client:

        def shots(bank):
            return sum(status.shots for status in client.status().banks if status.name == bank)

        eventually(lambda: shots("things") == 2)
        assert (client.search("demitasse").hits[0].start, shots("own")) == (1, 0)
        deployment.start("extractor", "--banks=own", command=REAL)
        eventually(lambda: shots("own") == 2)
        assert client.search("zig and demitasse").shots_covered == 2
