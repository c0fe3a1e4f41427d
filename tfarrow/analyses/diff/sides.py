"""Sums up the steps of each run. One side of a comparison is the base's runs, or the candidate's."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tfarrow.analyses.inference import counts, logarithms, means, medians, quantiles
from tfarrow.columns.arrays import Indices, Mask, Matrix, Numbers

MIN_STEPS = 3  # in fewer, one slow step can pass for them all


@dataclass(frozen=True)
class Measurements:
    """One run's values, with a row for each step and a column for each of `columns`. NaN is no value."""

    columns: Indices  # among all the things that are compared
    recorded: Matrix
    scaled: Matrix  # the same, at the machine's usual speed
    mean: Numbers  # for each column, what is shown of it
    is_whole_captures: bool = False

    @classmethod
    def of_step_times(cls, step_ns: Sequence[float]) -> Measurements:
        """These are never scaled."""
        matrix = np.array(step_ns or [np.nan])[:, None]
        return cls(np.arange(1), recorded=matrix, scaled=matrix, mean=means(matrix))


@dataclass(frozen=True)
class Side:
    """Each matrix has a row for each run and a column for each thing compared. NaN is a thing that the run lacks."""

    mean: Matrix
    recorded_median: Matrix
    # These three are of the scaled steps.
    fastest: Matrix
    lower_quartile: Matrix
    median: Matrix
    steps: Matrix  # how many have the thing
    share_of_steps: Matrix
    is_whole_captures: bool

    @classmethod
    def of(cls, runs: Sequence[Measurements], column_count: int) -> Side:
        mean, recorded_median, fastest, lower, median = np.full((5, len(runs), column_count), np.nan)
        steps, share_of_steps = np.zeros((2, len(runs), column_count))
        for row, run in enumerate(runs):
            cells = row, run.columns
            mean[cells], recorded_median[cells] = run.mean, medians(run.recorded)
            fastest[cells], lower[cells], median[cells] = quantiles(run.scaled, 0, 0.25, 0.5)
            steps[cells] = counts(run.recorded)
            share_of_steps[cells] = steps[cells] / len(run.recorded)
        return cls(
            mean=mean,
            recorded_median=recorded_median,
            fastest=fastest,
            lower_quartile=lower,
            median=median,
            steps=steps,
            share_of_steps=share_of_steps,
            is_whole_captures=any(run.is_whole_captures for run in runs),
        )

    @property
    def run_counts(self) -> Numbers:
        """How many runs have each thing."""
        return counts(self.median)

    @property
    def step_counts(self) -> Numbers:
        return np.asarray(self.steps.sum(axis=0))

    @property
    def has_enough_steps(self) -> Mask:
        """A whole capture has evened out its steps already."""
        return (self.step_counts >= MIN_STEPS) | self.is_whole_captures

    @property
    def compared(self) -> Numbers:
        """The figure that a ratio comes from: the geometric mean of the runs' lower quartiles."""
        return np.asarray(np.exp(means(logarithms(self.lower_quartile))))

    @property
    def per_step(self) -> Numbers:
        """What each thing adds to the average step."""
        return np.asarray(np.nan_to_num(self.median * self.share_of_steps).mean(axis=0))
