"""How well a labelling agrees with the truth."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array, eye_array, hstack
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from tile_segment.primitives import NAMES

LEFT_OUT = 255
MIN_POINTS = 30
AP_THRESHOLDS = np.arange(50, 100, 5) / 100


@dataclass(frozen=True)
class Scores:
    """Shares from 0 to 1. A match is a true and a found instance with an IoU above 0.5.

    True instances under 30 points are not asked for. A found instance that matches nothing is a false
    positive, unless it is that small too or lies mostly on such instances. The PrimitiveNet paper's
    released evaluation leaves out some false positives, so its figures are not comparable with these.
    """

    pq: float  # panoptic quality
    typed_pq: float  # the same, where a match also needs the right primitive
    correct_80: float  # SegComp's: the true instances, small ones too, that share 80% of both with a found one
    precision: float
    recall: float
    coverage: float  # the mean over true instances of their best IoU
    weighted_coverage: float  # the same, weighted by points
    segment_miou: float  # the mean IoU of true instances under the best one-to-one assignment
    label_miou: float  # the share of that assignment's pairs with the right primitive
    ap25: float  # average precision, whatever the primitive, with the largest found instances ranked first
    ap50: float
    ap: float  # the mean over IoU thresholds from 0.5 to 0.95
    type_accuracy: float  # the share of matches with the right primitive
    truth_instances: int
    found_instances: int


@dataclass(frozen=True)
class ObjectScores:
    """The first five are as in `Scores`, whatever the class.

    The next four are the AS-Net paper's: each is taken within a class, and then averaged over the true classes.
    """

    pq: float
    precision: float
    recall: float
    coverage: float
    weighted_coverage: float
    mCov: float
    mwCov: float
    mPrec: float
    mRec: float
    class_accuracy: float  # the share of matches with the right class
    truth_objects: int
    found_objects: int


@dataclass(frozen=True)
class _Overlaps:
    """The pairs of an asked-for true instance and a found instance that share points."""

    truth: np.ndarray  # (pairs,) index into truth_size
    found: np.ndarray  # (pairs,) index into found_size
    iou: np.ndarray  # (pairs,)
    truth_type: np.ndarray  # (asked-for true instances,) the primitive, or an object's class
    found_type: np.ndarray  # (found instances,)
    truth_size: np.ndarray  # (asked-for true instances,)
    found_size: np.ndarray  # (found instances,)
    accountable: np.ndarray  # (found instances,) whether it is a false positive when it matches nothing
    correct_80: float

    @property
    def same_type(self) -> np.ndarray:
        return self.truth_type[self.truth] == self.found_type[self.found]

    def within(self, kind: int) -> "_Overlaps":
        """As if there were no instances of other types."""
        asked = self.truth_type == kind
        rows, numbers = asked[self.truth] & self.same_type, np.cumsum(asked) - 1
        truths = {"truth_type": self.truth_type[asked], "truth_size": self.truth_size[asked]}
        pairs = {"truth": numbers[self.truth[rows]], "found": self.found[rows], "iou": self.iou[rows]}
        return replace(self, **truths, **pairs, accountable=self.accountable & (self.found_type == kind))


def evaluate(
    truth_instance: np.ndarray, truth_primitive: np.ndarray, instance: np.ndarray, primitive: np.ndarray
) -> Scores:
    """Score one label per point.

    No instance is -1 in `truth_instance` and 0 in `instance`. A `truth_primitive` of 255 leaves the point out.
    """
    kept = np.asarray(truth_primitive) != LEFT_OUT
    pairs = _overlaps(
        *(np.asarray(a)[kept].astype(np.int64) for a in (truth_instance, truth_primitive, instance, primitive))
    )
    asked, matches, assigned = len(pairs.truth_size), pairs.iou > 0.5, _assignment(pairs)
    precisions = [_average_precision(pairs, threshold) for threshold in AP_THRESHOLDS]
    return Scores(
        **_matching(pairs),
        typed_pq=_share(2 * pairs.iou[matches & pairs.same_type].sum(), asked + _claimed(pairs)),
        correct_80=pairs.correct_80,
        segment_miou=_share(pairs.iou[assigned].sum(), asked),
        label_miou=_share(pairs.same_type[assigned].sum(), assigned.sum()),
        ap25=_average_precision(pairs, 0.25),
        ap50=precisions[0],
        ap=float(np.mean(precisions)),
        type_accuracy=_share(pairs.same_type[matches].sum(), matches.sum()),
        truth_instances=asked,
        found_instances=_claimed(pairs),
    )


def evaluate_objects(
    truth_object: np.ndarray, truth_class: np.ndarray, found: np.ndarray, found_class: np.ndarray
) -> ObjectScores:
    """No object is -1 in `truth_object` and 0 in `found`."""
    pairs = _overlaps(*(np.asarray(a).astype(np.int64) for a in (truth_object, truth_class, found, found_class)))
    by_class, matches = [_matching(pairs.within(kind)) for kind in np.unique(pairs.truth_type)], pairs.iou > 0.5
    means = {"mCov": "coverage", "mwCov": "weighted_coverage", "mPrec": "precision", "mRec": "recall"}
    return ObjectScores(
        **_matching(pairs),
        **{mean: _share(sum(each[name] for each in by_class), len(by_class)) for mean, name in means.items()},
        class_accuracy=_share(pairs.same_type[matches].sum(), matches.sum()),
        truth_objects=len(pairs.truth_size),
        found_objects=_claimed(pairs),
    )


def _matching(pairs: _Overlaps) -> dict[str, float]:
    asked, claimed, matched = len(pairs.truth_size), _claimed(pairs), pairs.iou[pairs.iou > 0.5]
    best = np.zeros(asked)
    np.maximum.at(best, pairs.truth, pairs.iou)
    return {
        "pq": _share(2 * matched.sum(), asked + claimed),
        "precision": _share(len(matched), claimed),
        "recall": _share(len(matched), asked),
        "coverage": _share(best.sum(), asked),
        "weighted_coverage": _share(best @ pairs.truth_size, pairs.truth_size.sum()),
    }


def _claimed(pairs: _Overlaps) -> int:
    return len(np.union1d(np.flatnonzero(pairs.accountable), pairs.found[pairs.iou > 0.5]))


def _share(part: float | np.number, whole: float | np.number) -> float:
    return float(part / whole) if whole else 0.0


def _instances(
    label: np.ndarray, present: np.ndarray, primitive: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each point's instance counted from 0, or -1, and each instance's size and most common primitive."""
    index = np.full(len(label), -1)
    _, index[present], size = np.unique(label[present], return_inverse=True, return_counts=True)
    kinds = max(len(NAMES), primitive.max(initial=0) + 1)
    votes = np.bincount(index[present] * kinds + primitive[present], minlength=len(size) * kinds)
    return index, size, votes.reshape(-1, kinds).argmax(1)


def _overlaps(
    truth_instance: np.ndarray, truth_primitive: np.ndarray, instance: np.ndarray, primitive: np.ndarray
) -> _Overlaps:
    truth, truth_size, truth_type = _instances(truth_instance, truth_instance >= 0, truth_primitive)
    found, found_size, found_type = _instances(instance, instance > 0, primitive)
    both = (truth >= 0) & (found >= 0)
    table = csr_array((np.ones(both.sum()), (truth[both], found[both])), (len(truth_size), len(found_size)))
    asked, every = truth_size >= MIN_POINTS, table.tocoo()
    close = every.data >= 0.8 * np.maximum(truth_size[every.coords[0]], found_size[every.coords[1]])
    accountable = (found_size >= MIN_POINTS) & (2 * table[~asked].sum(0) <= found_size)
    shared, truth_size, truth_type = table[asked].tocoo(), truth_size[asked], truth_type[asked]
    truth, found = shared.coords
    iou = shared.data / (truth_size[truth] + found_size[found] - shared.data)
    return _Overlaps(
        truth, found, iou, truth_type, found_type, truth_size, found_size, accountable, _share(close.sum(), len(asked))
    )


def _assignment(pairs: _Overlaps) -> np.ndarray:
    """Which pairs make the one-to-one assignment with the greatest total IoU."""
    shape = len(pairs.truth_size), len(pairs.found_size)
    # The solver must assign every row, so each gets a column of its own that stands for "unassigned".
    costs = hstack([csr_array((2 - pairs.iou, (pairs.truth, pairs.found)), shape), 2 * eye_array(shape[0])], "csr")
    return min_weight_full_bipartite_matching(costs)[1][pairs.truth] == pairs.found


def _average_precision(pairs: _Overlaps, threshold: float) -> float:
    """The area under the precision envelope. In order of size, each found instance takes its best free true one."""
    correct, taken = np.zeros(len(pairs.found_size), bool), np.zeros(len(pairs.truth_size), bool)
    order = np.lexsort((-pairs.iou, pairs.found, -pairs.found_size[pairs.found]))
    order = order[pairs.iou[order] > threshold]
    for truth, found in zip(pairs.truth[order], pairs.found[order], strict=True):
        if not (taken[truth] or correct[found]):
            taken[truth] = correct[found] = True
    ranking = np.argsort(-pairs.found_size, kind="stable")
    ranked = correct[ranking][(correct | pairs.accountable)[ranking]]
    precision = np.cumsum(ranked) / np.arange(1, len(ranked) + 1)
    return _share(np.maximum.accumulate(precision[::-1])[::-1][ranked].sum(), len(taken))
