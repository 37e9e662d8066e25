"""Compares runs topic by topic in a picture."""

from collections.abc import Mapping
from pathlib import Path

from matplotlib.figure import Figure

from shotsift.core.errors import BadInputError
from shotsift.evaluation.measures import Evaluation

_MARKERS = "os^Dv<>PX*"
_MOST_LABELS = 200


def plot_runs(runs: Mapping[str, Evaluation], path: Path) -> None:
    """Plots each run's xinfAP by topic, in the format that the path's suffix names."""
    topics = list(dict.fromkeys(topic for run in runs.values() for topic in run.topics))
    places = {topic: place for place, topic in enumerate(topics)}
    figure = Figure((max(7, 2 + 0.17 * min(len(topics), _MOST_LABELS)), 4.5), layout="constrained")
    axes = figure.subplots()
    lines, labels = [], []
    for number, (name, run) in enumerate(runs.items()):
        across = [places[topic] for topic in run.topics]
        values = [scores.xinfap for scores in run.topics.values()]
        lines += axes.plot(across, values, _MARKERS[number % len(_MARKERS)], alpha=0.8)
        axes.axhline(run.xinfap, color=lines[-1].get_color(), linestyle=":")
        labels.append(f"{name} (mean {run.xinfap:.4f})")
    step = 1 + len(topics) // (_MOST_LABELS + 1)
    axes.set_xticks(range(0, len(topics), step), topics[::step], rotation=90, parse_math=False)
    axes.set(xlabel="topic", ylabel="xinfAP", ylim=(0, None))
    axes.grid(alpha=0.2)
    for text in figure.legend(lines, labels, loc="outside upper center").get_texts():
        text.set_parse_math(False)
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise BadInputError(f"{path}: a plot's name must end in .png, .svg or .pdf")
    try:
        figure.savefig(path, dpi=120)
    except OSError as error:
        raise BadInputError(f"cannot write {path}: {error.strerror}") from error
