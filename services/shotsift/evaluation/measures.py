"""Average precision, and its estimate from sampled judgements."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from shotsift.core.errors import BadInputError
from shotsift.core.limits import RUN_DEPTH
from shotsift.evaluation.runs import Judgement, Qrels, Run, plain_topic

_SMOOTHING = 1e-5


@dataclass(frozen=True)
class TopicScores:
    ap: float
    xinfap: float


@dataclass(frozen=True)
class Evaluation:
    """A run's scores for each topic, under the topic's number in the qrels."""

    topics: Mapping[str, TopicScores]
    unjudged_topics: Sequence[str]

    @property
    def map(self) -> float:
        return fmean(scores.ap for scores in self.topics.values())

    @property
    def xinfap(self) -> float:
        return fmean(scores.xinfap for scores in self.topics.values())


def evaluate(run: Run, qrels: Qrels) -> Evaluation:
    """Scores a run on the topics that both it and the qrels have, as NIST does."""
    by_plain_number = {plain_topic(topic): topic for topic in qrels}
    topics, unjudged = {}, []
    for number, ranking in sorted(run.items(), key=lambda item: (len(item[0]), item[0])):
        if topic := number if number in qrels else by_plain_number.get(plain_topic(number)):
            top, judged = ranking[:RUN_DEPTH], qrels[topic]
            topics[topic] = TopicScores(average_precision(top, judged), xinfap(top, judged))
        else:
            unjudged.append(number)
    if not topics:
        raise BadInputError("the run and the qrels have no topic in common")
    return Evaluation(topics, unjudged)


def average_precision(ranking: Sequence[str], judged: Mapping[str, Judgement]) -> float:
    """Returns the ranking's average precision, counting a shot that was not judged as wrong."""
    relevant = {shot for shot, judgement in judged.items() if judgement.relevant}
    ranks = [rank for rank, shot in enumerate(ranking, 1) if shot in relevant]
    return sum(found / rank for found, rank in enumerate(ranks, 1)) / max(len(relevant), 1)


def xinfap(ranking: Sequence[str], judged: Mapping[str, Judgement]) -> float:
    """Returns extended inferred AP (Yilmaz, Kanoulas and Aslam, SIGIR 2008), in NIST's form."""
    whole, above = _Counts(), _Counts()
    for judgement in judged.values():
        whole.add(judgement)
    # Each judged shot stands for this many of its stratum.
    share = {stratum: whole.pooled[stratum] / count for stratum, count in whole.judged.items()}
    total = 0.0
    for rank, shot in enumerate(ranking, 1):
        if (found := judged.get(shot)) is not None:
            if found.relevant:
                total += share[found.stratum] * (1 + above.expected_relevant()) / rank
            above.add(found)
    relevant = sum(count * share[stratum] for stratum, count in whole.relevant.items())
    return total / min(relevant, RUN_DEPTH) if relevant else 0.0


class _Counts:
    """Counts the pooled, judged and relevant shots in each stratum."""

    def __init__(self) -> None:
        self.pooled, self.judged, self.relevant = Counter[str](), Counter[str](), Counter[str]()

    def add(self, judgement: Judgement) -> None:
        self.pooled[judgement.stratum] += 1
        if judgement.relevant is not None:
            self.judged[judgement.stratum] += 1
        if judgement.relevant:
            self.relevant[judgement.stratum] += 1

    def expected_relevant(self) -> float:
        return sum(
            count * (self.relevant[stratum] + _SMOOTHING) / (self.judged[stratum] + 3 * _SMOOTHING)
            for stratum, count in self.pooled.items()
        )
