"""A run divided into independent chunks, for threads or for workers on other machines."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from chandlery_pipelines.arrays import Bools
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.ranking.large_sample.scanner import LargeSampleScanner
from chandlery_pipelines.ranking.models import DEFAULT_FAMILIES, SPECTRUM, ModelSpec, parse_model
from chandlery_pipelines.ranking.predictors.terms import PreparedSample
from chandlery_pipelines.ranking.results import FamilyRanking, NestedScore, RunResult
from chandlery_pipelines.ranking.sample import Sample
from chandlery_pipelines.ranking.search.families import Family, find_usable_rows
from chandlery_pipelines.ranking.search.nested import (
    NestedResiduals,
    collect_nested_residuals,
    score_nested_residuals,
)
from chandlery_pipelines.ranking.search.permutation import permute_sample
from chandlery_pipelines.ranking.search.scanner import ChunkResult, CompletedScan, Scanner
from chandlery_pipelines.ranking.search.summary import (
    find_best_candidate,
    rank_named_models,
    summarize_family,
)
from chandlery_pipelines.ranking.search.verdict import compute_verdict
from chandlery_pipelines.ranking.settings import DEFAULT_SETTINGS, Settings
from chandlery_pipelines.ranking.status import STATUS_MESSAGES
from chandlery_pipelines.ranking.validation.folds import Partitions
from chandlery_pipelines.ranking.whole_spectrum.ranking import SpectrumEvaluation

_MAX_NESTED_RESIDUALS = 1_000_000
"""The limit on folds times supernovae in nested cross-validation."""


@dataclass(frozen=True, slots=True)
class Chunk:
    """A unit of work: candidates ``start`` to ``stop`` of a family, or one permutation."""

    family: str
    start: int = 0
    stop: int | None = None
    cells: tuple[int, ...] | None = None
    """The training sets to select a winner in, as flat indices of (repeats, folds). None is all."""
    scored: bool = True
    permutation: int | None = None
    round_index: int = 0
    """Each round after the first adds other partitions to the nested score, and to nothing else."""


type ChunkResults = Mapping[Chunk, ChunkResult]


class ChunkedRun:
    """Compute the chunks of ``list_pending_chunks`` until it is empty, then ``combine_results``.

    The result is bitwise independent of the size and order of the chunks. With ``exact``, a large
    sample is scanned without the shortcuts of ``large_sample``.
    """

    def __init__(
        self,
        sample: Sample,
        families: Sequence[str] = DEFAULT_FAMILIES,
        settings: Settings = DEFAULT_SETTINGS,
        chunks_per_family: int = 8,
        exact: bool = False,
    ) -> None:
        self._scanner_type = Scanner if exact else LargeSampleScanner
        self.settings, self._chunks_per_family = settings, chunks_per_family
        self._is_nested = settings.nested and not settings.in_sample
        self._standard = parse_model(settings.standard)
        models = dict.fromkeys(map(parse_model, families))
        self._models = [model for model in models if model != self._standard]
        if self._standard.is_family:
            raise ChandleryError(
                f"the standard model cannot be a family, as {settings.standard} is"
            )
        if self._standard.has_spectrum_term:
            raise ChandleryError(f"the standard model cannot have the term {SPECTRUM}")
        if settings.in_sample and any(model.is_family for model in self._models):
            raise ChandleryError("in-sample scores are for named models: a scan would overfit them")
        sample = sample.sort_by_name()
        is_usable = find_usable_rows(sample, self._standard, self._models)
        self._excluded_names = sample.names[~is_usable]
        self._data = PreparedSample.from_training_sample(sample.sort_by_name(is_usable), settings)
        self._scanners: dict[int, Scanner] = {}
        self._nested_residuals: dict[tuple[ModelSpec, int], NestedResiduals | None] = {}
        self._partitions = Partitions(self._data.sample.names, settings)
        self._check_feasible()

    @property
    def sample(self) -> Sample:
        """The supernovae that have the inputs of all models, sorted by name."""
        return self._data.sample

    def _check_feasible(self) -> None:
        n, fold_count = len(self._data.sample), self._partitions.shape[1]
        for model in (self._standard, *self._models):
            is_nested = model.needs_shape or (self._is_nested and model.is_family)
            if (is_nested or model.has_spectrum_term) and n * fold_count > _MAX_NESTED_RESIDUALS:
                raise ChandleryError(
                    f"{model.name} needs nested cross-validation, which is too large with "
                    f"{fold_count} folds of {n} supernovae: "
                    f"use {_MAX_NESTED_RESIDUALS // n} or fewer folds"
                )
            training_fraction = self._partitions.get_min_training_size(is_nested) / n
            Family(self._data, model).check_feasible(training_fraction)

    def _get_scanner(self, round_index: int = 0) -> Scanner:
        if round_index not in self._scanners:
            partitions = Partitions(self.sample.names, self.settings, round_index)
            self._scanners[round_index] = self._scanner_type(self._data, partitions)
        return self._scanners[round_index]

    def list_pending_chunks(self, results: ChunkResults) -> list[Chunk]:
        """List the chunks that can be computed now. The term ``spectrum`` is too fast to split."""
        chunks = []
        for model in (self._standard, *self._models):
            if not model.has_spectrum_term:
                chunks += self._list_round(model, self._find_last_round(model, results), results)
                chunks += self._list_permutation_chunks(model)
        return [chunk for chunk in dict.fromkeys(chunks) if chunk not in results]

    def compute_chunk(self, chunk: Chunk) -> ChunkResult:
        model = parse_model(chunk.family)
        if chunk.permutation is not None:
            return self._scan_permutation(model, chunk.permutation)
        family = Family(self._data, model)
        nested_cells = np.zeros(self._partitions.shape, bool)
        if self._is_nested and model.is_family:
            nested_cells.flat[slice(None) if chunk.cells is None else list(chunk.cells)] = True
        indices = np.arange(len(family.candidates))[chunk.start : chunk.stop]
        return self._get_scanner(chunk.round_index).scan_candidates(
            family, indices, nested_cells, chunk.scored
        )

    def combine_results(self, results: ChunkResults) -> RunResult:
        standard, *rankings = rank_named_models(
            [self._build_ranking(model, results) for model in (self._standard, *self._models)]
        )
        if standard.winner is None:
            reason = STATUS_MESSAGES[standard.scores["status"][0]]
            raise ChandleryError(f"the standard model {standard.family} has {reason}")
        verdict = None
        if any(
            model.is_family or (self._is_nested and self._has_nested_score(model))
            for model in self._models
        ):
            verdict = compute_verdict(rankings, self.settings.ages_tried, standard.family)
        return RunResult(
            settings=self.settings,
            names=self._data.sample.names,
            left_out=self._excluded_names,
            standard=standard,
            rankings=tuple(rankings),
            verdict=verdict,
        )

    def _list_round(self, model: ModelSpec, round_index: int, results: ChunkResults) -> list[Chunk]:
        """List the known chunks of one round. A second ratio depends on the first's scan."""
        chunks = self._split_scan(model.without_second_ratio, round_index)
        if model.adds_second_ratio and all(chunk in results for chunk in chunks):
            chunks += chain(*self._list_second_scans(model, round_index, results))
        return chunks

    def _find_last_round(self, model: ModelSpec, results: ChunkResults) -> int:
        """Return the first round that is incomplete, or after which the nested score is final."""
        is_extensible = self._is_nested and model.is_family
        max_index = self.settings.max_repeats // self.settings.repeats - 1 if is_extensible else 0
        for round_index in range(max_index):
            if any(chunk not in results for chunk in self._list_round(model, round_index, results)):
                return round_index
            nested = self._score_rounds(model, round_index, results)
            if nested is None or nested.is_converged:
                return round_index
        return max(max_index, 0)

    def _score_rounds(
        self, model: ModelSpec, last_round: int, results: ChunkResults
    ) -> NestedScore | None:
        keys = [(model, round_index) for round_index in range(last_round + 1)]
        for _, round_index in set(keys) - self._nested_residuals.keys():
            self._nested_residuals[model, round_index] = collect_nested_residuals(
                self._get_scanner(round_index), self._merge_round(model, round_index, results)
            )
        rounds = [self._nested_residuals[key] for key in keys]
        return score_nested_residuals(rounds, self._data.noise)

    def _split_scan(
        self,
        model: ModelSpec,
        round_index: int,
        cell_mask: Bools | None = None,
        is_main: bool = True,
    ) -> list[Chunk]:
        """Split a main scan, which is scored in the first round. Any other is a single chunk."""
        candidate_count = len(Family(self._data, model).candidates)
        chunk_size = -(-candidate_count // self._chunks_per_family) if is_main else candidate_count
        cells = None if cell_mask is None else tuple(np.flatnonzero(cell_mask).tolist())
        scored = is_main and round_index == 0
        return [
            Chunk(model.name, start, start + chunk_size, cells, scored, round_index=round_index)
            for start in range(0, candidate_count, chunk_size)
        ]

    def _is_spectral(self, model: ModelSpec) -> bool:
        has_indicator = not self._data.indicator_names.isdisjoint(model.columns)
        return model.is_family or model.needs_spectra or has_indicator

    def _has_nested_score(self, model: ModelSpec) -> bool:
        """Exclude a named ratio or indicator, since an earlier scan may have selected it."""
        is_unbiased = model.is_family or not self._is_spectral(model)
        if model.has_spectrum_term:
            return is_unbiased
        return self._is_nested and is_unbiased and model != self._standard

    def _list_permutation_chunks(self, model: ModelSpec) -> list[Chunk]:
        if model == self._standard or not self._is_spectral(model):
            return []
        return [Chunk(model.name, permutation=index) for index in range(self.settings.permutations)]

    def _merge_scan(self, chunks: Sequence[Chunk], results: ChunkResults) -> CompletedScan:
        family = Family(self._data, parse_model(chunks[0].family))
        result = ChunkResult.merge_results([results[chunk] for chunk in chunks])
        return CompletedScan(family, result, chunks[0].scored)

    def _merge_round(
        self, model: ModelSpec, round_index: int, results: ChunkResults
    ) -> list[CompletedScan]:
        if model.adds_second_ratio:
            chunks_by_scan = self._list_second_scans(model, round_index, results)
        else:
            chunks_by_scan = [self._split_scan(model, round_index)]
        return [self._merge_scan(chunks, results) for chunks in chunks_by_scan]

    def _list_second_scans(
        self, model: ModelSpec, round_index: int, results: ChunkResults
    ) -> list[list[Chunk]]:
        """List a scan for each selected first ratio, in the training sets that selected it."""
        scored_scan, first_scan = (
            self._merge_scan(self._split_scan(model.without_second_ratio, index), results)
            for index in (0, round_index)
        )
        family, selected = first_scan.family, first_scan.result.selected_indices
        best_index = find_best_candidate(family, scored_scan.result.scores)
        if best_index is None:
            raise ChandleryError(f"{model.name}: no first ratio can be scored")
        winners = set(selected[np.isfinite(selected)].astype(int).tolist())
        return [
            self._split_scan(
                family.add_second_ratio(index).model,
                round_index,
                selected == index,
                is_main=index == best_index,
            )
            for index in sorted(winners if round_index else {best_index, *winners})
        ]

    def _scan_permutation(self, model: ModelSpec, permutation_index: int) -> ChunkResult:
        """Scan one permuted sample, and keep only the score of its best candidate."""
        sample = permute_sample(self._data.sample, self.settings.seed, permutation_index)
        data = PreparedSample.from_training_sample(sample, self.settings)
        scanner = self._scanner_type(data, self._partitions)

        def scan_family(family: Family) -> tuple[ChunkResult, int | None]:
            indices = np.arange(len(family.candidates))
            result = scanner.scan_candidates(family, indices, nested=False)
            return result, find_best_candidate(family, result.scores)

        family = Family(data, model.without_second_ratio)
        result, best_index = scan_family(family)
        if model.adds_second_ratio and best_index is not None:
            result, best_index = scan_family(family.add_second_ratio(best_index))
        return replace(result, scores=result.scores[[best_index or 0]])

    def _build_ranking(self, model: ModelSpec, results: ChunkResults) -> FamilyRanking:
        scanner, has_nested_score = self._get_scanner(), self._has_nested_score(model)
        if model.has_spectrum_term:
            return SpectrumEvaluation(scanner, model).build_ranking(has_nested_score)
        nested = None
        if has_nested_score:
            nested = self._score_rounds(model, self._find_last_round(model, results), results)
        permutation_scores = [
            results[chunk].scores for chunk in self._list_permutation_chunks(model)
        ]
        scans = self._merge_round(model, 0, results)
        return summarize_family(scanner, model.name, scans, permutation_scores, nested)
