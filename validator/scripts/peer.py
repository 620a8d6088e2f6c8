"""The protocol written plainly with SciPy and scikit-learn, as an independent check of the validator."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from PIL import Image
from scipy import ndimage, special
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

Array: TypeAlias = np.ndarray[Any, Any]
THRESHOLDS = [k / 20 for k in range(1, 20)]
LIMITS = np.array([0.3, 0.9, 0.8, 0.8, 0.8, 0.05, 0.05, 0.5, 3])
SIDES = np.array([1, 1, 1, 1, 1, 1, -1, 1, -1])


def label(mask: Array) -> tuple[Array, int]:
    return ndimage.label(mask, np.ones((3, 3)))


def blobs(mask: Array) -> list[Array]:
    labels, count = label(mask)
    return [labels == index + 1 for index in range(count)]


def box(blob: Array) -> tuple[int, int, int, int]:
    y, x = blob.nonzero()
    return x.min(), y.min(), x.max() + 1, y.max() + 1


def describe(blob: Array, kind: int, scores: list[Array], past: list[Array], detected: list[Any]) -> list[float]:
    (height, width), (y, x), (x0, y0, x1, y1) = blob.shape, blob.nonzero(), box(blob)
    w, h = x1 - x0, y1 - y0
    corridor = (x >= math.floor(0.25 * width)) & (x < math.ceil(0.75 * width)) & (y >= math.floor(0.35 * height))
    ious = [(blob & other).sum() / (blob | other).sum() for other in blobs(past[-1])] if past else []
    touches = [bool((blob & mask).any()) for mask in past[-4:]]
    gaps = [math.hypot(max(x0 - b[2], b[0] - x1, 0), max(y0 - b[3], b[1] - y1, 0)) for b in detected]
    near = bool(gaps) and min(gaps) <= 3
    row = [kind == 2, math.log1p(len(x)), w / width, h / height, math.log(w / h), x.mean() / width, y.mean() / height]
    row += [y0 < math.ceil(0.35 * height), corridor.any(), np.median(scores[0][blob]), 0, np.median(scores[1][blob]), 0]
    row += [max(ious, default=0), not ious, 1 + len(list(itertools.takewhile(bool, reversed(touches))))]
    row += [sum(a != b for a, b in itertools.pairwise([*touches[-3:], True]))]
    row += [min(min(gaps) / math.hypot(width, height), 1) if gaps else 1, not gaps, near, near and kind == 2]
    return [float(value) for value in row]


@dataclass
class Frame:
    group: str
    truth: Array
    detector: Array
    classes: Array
    rows: Array  # Each pixel's component, as a row of the table; -1 for none.


def read_scenes(folder: Path) -> tuple[list[Frame], Array, Array, Array]:
    """The frames of synthetic scenes, and their components' features, targets and groups."""
    boxes, frames, x, y = pd.read_csv(folder / "boxes.csv"), [], [], []
    groups: list[str] = []
    for group, table in pd.read_csv(folder / "frames.csv").sort_values("timestamp").groupby("group"):
        history: dict[int, list[Array]] = {1: [], 2: []}
        for entry in table.to_dict("records"):
            truth, classes = (np.array(Image.open(folder / entry[name])) for name in ("truth", "mask"))
            scores = [np.load(folder / entry[name]).astype(float) for name in ("confidence", "margin")]
            detector, rows = np.zeros(truth.shape, bool), np.full(truth.shape, -1)
            # The detector's picture is twice the grid.
            for x0, y0, x1, y1 in boxes[boxes.id == entry["id"]].iloc[:, 1:].clip(lower=0).to_numpy() / 2:
                if x0 < x1 and y0 < y1:
                    detector[math.floor(y0) : math.ceil(y1), math.floor(x0) : math.ceil(x1)] = True
            detected = [box(blob) for blob in blobs(detector)]
            for kind in (1, 2):
                raw = (classes == kind) & ~detector
                for blob in blobs(raw):
                    rows[blob] = len(groups)
                    x.append(describe(blob, kind, scores, history[kind], detected))
                    y.append((truth[blob] == kind).any())
                    groups.append(group)
                history[kind].append(raw)
            frames.append(Frame(group, truth, detector, classes, rows))
    return frames, np.array(x), np.array(y), np.array(groups)


def gates(frames: list[Frame], keep: Array) -> Array:
    """The nine utility gates' values."""
    counts = []
    for frame in frames:
        hazard, raw = (frame.truth == 1) | (frame.truth == 2), frame.rows >= 0
        truth, kept, same = hazard & ~frame.detector, raw & keep[frame.rows], frame.truth == frame.classes
        parts = [~truth, truth, same & (frame.truth == 1), same & (frame.truth == 2)]
        (hazards, hazard_count), (merged, merged_count) = label(truth), label(kept)
        found, right = (len(np.unique(labels[kept & truth])) for labels in (hazards, merged))
        pixels = [(mask & part).sum() for mask in (kept, raw) for part in parts]
        counts.append([*pixels, hazard.sum(), hazard.size, found, hazard_count, merged_count - right])
    by_group = pd.DataFrame(counts).groupby(np.array([frame.group for frame in frames])).sum()
    fp, tp, tp1, tp2, raw_fp, raw_tp, raw_tp1, raw_tp2, z, area, found, total, wrong = by_group.sum()
    retention = [tp / raw_tp, (by_group[1] / by_group[5]).min(), tp1 / raw_tp1, tp2 / raw_tp2]
    return np.array([1 - fp / raw_fp, *retention, tp / z, fp / area, found / total, wrong / len(frames)])


@dataclass
class Model:
    scaler: Any
    weights: Array  # The coefficients, then the intercept.

    def predict(self, x: Array) -> Array:
        return special.expit(np.clip(self.scaler.transform(x) @ self.weights[:-1] + self.weights[-1], -80, 80))


def fit(x: Array, y: Array, groups: Array, tolerance: float) -> Model:
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    weights = 1 / (sizes[group] * np.where(y, y.sum(), (~y).sum()))
    weights /= weights.mean()
    scaler = StandardScaler().fit(x, sample_weight=weights)
    solver = LogisticRegression(solver="liblinear", tol=tolerance, max_iter=1000, random_state=20260801)
    solver.fit(scaler.transform(x), y, sample_weight=weights)
    return Model(scaler, np.append(solver.coef_[0], solver.intercept_))


def cross_fit(
    x: Array, y: Array, groups: Array, tolerance: float, rank: Callable[[Array, Any], Any]
) -> tuple[Array, list[float], Array]:
    """Each fold's weights and threshold, and each row's p. `rank` scores decisions without one group."""
    weights, thresholds, p = [], [], np.zeros(len(y))
    for outer in np.unique(groups):
        inner_p = np.zeros(len(y))
        for inner in np.unique(groups[groups != outer]):
            train = (groups != outer) & (groups != inner)
            inner_p[groups == inner] = fit(x[train], y[train], groups[train], tolerance).predict(x[groups == inner])
        ranks = [rank(inner_p >= threshold, outer) for threshold in THRESHOLDS]
        thresholds.append(THRESHOLDS[ranks.index(max(ranks))])
        model = fit(x[groups != outer], y[groups != outer], groups[groups != outer], tolerance)
        weights.append(model.weights)
        p[groups == outer] = model.predict(x[groups == outer])
    return np.array(weights), thresholds, p
