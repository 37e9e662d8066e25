"""How often a match is right on moving video, where most subjects are absent.

A shot belongs to the clip that holds its middle. A subject's unsure clips are left out.
"""

import json
from pathlib import Path

import numpy as np
from common import indexed_moving, reel_arguments, relevant_shots
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

from shotsift.app.querying import make_engine
from shotsift.app.storage import open_index
from shotsift.client.requests import search_request
from shotsift.concepts.methods import METHODS
from shotsift.config.settings import Settings
from shotsift.core.limits import GOOD_MATCH
from shotsift.evaluation.topics import read_topics
from shotsift.v1.query_pb2 import Selection

NONSENSE = (
    "asdfghjkl, qwerty, xyzzy plugh, zzzz, lorem ipsum, foo bar, aaaa bbbb, 123456, hjkl, ???, "
    "kjsdf lkjwer oiuxcv mnbsdf qwe, lorem ipsum dolor sit amet, wqpoeiru, brrrrt, xkcd fnord, "
    "sdkfj sldkfj, mmmm hmmm, ptuvz, 0x1f4a9, glorp snerf blivet, xxxxx, 12345, qazwsx, jjjjkkkk"
).split(", ")


class Moving:
    def __init__(self, data: Path, index) -> None:
        self.clips = json.loads((data / "moving" / "msra.json").read_text())
        self.subjects = json.loads((data / "moving" / "msra.subjects.json").read_text())
        self.engine = make_engine(Settings(), index, long_running=False)
        self.snapshot = index.snapshot()
        numbers = np.arange(len(self.clips))
        self.right, self.unsure = (
            np.array([np.isin(numbers, clips[kind]) for clips in self.subjects.values()])
            for kind in ("yes", "unsure")
        )

    def clip_of(self, starts, ends):
        return np.searchsorted([clip["end"] for clip in self.clips], (starts + ends) / 2)

    def hits(self, query: str, **options):
        return self.engine.search(search_request(query, **{"limit": 1000} | options)).hits

    def matched(self, query: str, **options) -> np.ndarray:
        hits = self.hits(query, min_confidence=GOOD_MATCH, **options)
        clips = [self.clip_of(hit.start_seconds, hit.end_seconds) for hit in hits]
        return np.isin(np.arange(len(self.clips)), clips)

    def report(self, name: str, matched: np.ndarray) -> None:
        found = (matched := matched & ~self.unsure).sum()
        right, true = (matched & self.right).sum(), self.right.sum()
        print(
            f"{name}: precision {right / found:.2f}, recall {right / true:.2f}, "
            f"F1 {2 * right / (found + true):.3f}",
            flush=True,
        )

    def cross_validate(self) -> None:
        """Judges each subject by midpoints that were fitted to the others, one for each method."""
        find, rows = self.engine.planner.selector(Selection(), self.snapshot).vocabulary.find, []
        for subject in self.subjects:
            best = np.full(len(self.clips), 1e-9)
            for hit in self.hits(subject):
                clip = self.clip_of(hit.start_seconds, hit.end_seconds)
                best[clip] = max(best[clip], hit.confidence)
            kinds = [np.full(len(best), find(subject).method == name) for name in METHODS]
            rows.append(np.column_stack([logit(best), *kinds]))

        def fit(subjects: np.ndarray) -> LogisticRegression:
            # A missed clip counts as two false ones, which puts the midpoint near the best F1.
            used, model = subjects[:, None] & ~self.unsure, LogisticRegression()
            return model.fit(np.array(rows)[used], self.right[used], 1 + self.right[used])

        others = ~np.eye(len(rows), dtype=bool)
        guesses = [fit(some).predict(own) for some, own in zip(others, rows, strict=True)]
        self.report("Concepts, cross-validated by subject", np.array(guesses))

    def examples(self) -> None:
        """Takes each subject's best right shot as the example, and judges the other clips."""
        counts = np.zeros(3)
        for subject, right, unsure in zip(self.subjects, self.right, self.unsure, strict=True):
            if right.sum() > 1:
                clips = (
                    (self.clip_of(h.start_seconds, h.end_seconds), h) for h in self.hits(subject)
                )
                clip, hit = next(pair for pair in clips if right[pair[0]])
                judged = ~unsure & (np.arange(len(right)) != clip)
                found = self.matched("", like=hit.shot_id) & judged
                counts += (found & right).sum(), found.sum(), (right & judged).sum()
        print(f"Examples: {counts[0]:.0f} right of {counts[1]:.0f} matches, {counts[2]:.0f} true")


def doubted(name: str, firsts: list[tuple[bool, bool]]) -> None:
    """Each pair says whether the first hit is right, and whether it is a match."""
    right, wrong = ([match for is_right, match in firsts if is_right == k] for k in (True, False))
    print(
        f"{name}: {right.count(False)} of {len(right)} right first hits are no match, "
        f"and {wrong.count(False)} of {len(wrong)} wrong ones",
        flush=True,
    )


def main(reels: list[Path], work: Path) -> None:
    data = reels[0].parents[1]
    with open_index(Settings(data=indexed_moving(data, work))) as index:
        moving = Moving(data, index)
        moving.report("Concepts", np.array([*map(moving.matched, moving.subjects)]))
        moving.cross_validate()
        for name, form in ("Short phrases", '"some {}"'), ("Sentences", '"a scene that shows {}"'):
            moving.report(name, np.array([moving.matched(form.format(s)) for s in moving.subjects]))
        moving.examples()
        counts = [len(moving.hits(f'"{text}"', min_confidence=GOOD_MATCH)) for text in NONSENSE]
        print(f"Nonsense: {sum(counts)} matches for {len(counts)} texts; {counts}")
        firsts = [moving.hits(clip["captions"][0], limit=1)[0] for clip in moving.clips]
        doubted(
            "Captions of moving video",
            [
                (moving.clip_of(h.start_seconds, h.end_seconds) == n, h.confidence >= GOOD_MATCH)
                for n, h in enumerate(firsts)
            ],
        )
    reel = data / "reels" / "cocoa.mp4"
    with open_index(Settings(data=work / reel.stem)) as index:
        engine = make_engine(Settings(), index, long_running=False)
        for kind in "caption", "requests", "single", "sentence":
            qrels = reel.with_suffix(".requests.qrels" if kind == "requests" else ".qrels")
            relevant, firsts = relevant_shots(qrels), []
            for topic, text in read_topics(reel.with_suffix(f".{kind}.topics")).items():
                (hit,) = engine.search(search_request(text, limit=1)).hits
                firsts.append((hit.shot_id in relevant[topic], hit.confidence >= GOOD_MATCH))
            doubted(f"Photographs, {kind}", firsts)


if __name__ == "__main__":
    with reel_arguments(__doc__) as arguments:
        main(*arguments)
