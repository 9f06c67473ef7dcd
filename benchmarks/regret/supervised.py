"""An easier task, for scale: classifiers that are told the right label after every round."""

import warnings

import numpy as np
import pandas as pd
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import scale
from sklearn.svm import SVC

from benchmarks.regret.tables import Run

GROWTH = 0.1
NEAREST = KNeighborsClassifier(1)
CLASSIFIERS = (
    LogisticRegression(max_iter=300),
    LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.01),
    SVC(C=1),
    SVC(C=30),
    RandomForestClassifier(50, random_state=0),
    ExtraTreesClassifier(50, random_state=0),
)


def supervised(run: Run, seed: int) -> int:
    """The mistakes of whichever classifier makes the fewest in this pass, with the first row free.

    Each is refitted when the rows have grown by a tenth. Until there are two labels, and two rows
    for each on average, the nearest row answers for them.
    """
    rows, labels = scale(pd.get_dummies(run.frame).to_numpy(float)), np.array(run.labels)
    mistakes, seen = np.zeros(len(CLASSIFIERS), int), 1
    with warnings.catch_warnings(action="ignore"):  # Of labels that have few rows so far.
        while seen < len(labels):
            ahead = slice(seen, seen + 1 + int(GROWTH * seen))
            ready = 2 <= len(set(labels[:seen])) <= seen / 2
            fitted = [
                c.fit(rows[:seen], labels[:seen]) for c in (CLASSIFIERS if ready else [NEAREST])
            ]
            mistakes += [(each.predict(rows[ahead]) != labels[ahead]).sum() for each in fitted]
            seen = ahead.stop
    return int(mistakes.min())
