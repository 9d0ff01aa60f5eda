"""The names of distance models and of their families."""

import difflib
import re
from collections.abc import Iterable
from dataclasses import dataclass

from chandlery_pipelines.errors import ChandleryError

DEFAULT_FAMILIES = ("R", "x1+R", "c+Rc", "x1+c+Rc")
SPECTRUM_MODEL = "x1+c+spectrum"
"""The service ranks it beside ``DEFAULT_FAMILIES``, on a sample of its own."""
MAX_PREDICTORS = 12

SALT = ("x1", "c")
SHAPE = "Q"
MASS_STEP = "mass_step"
SPECTRUM = "spectrum"
RATIO_WILDCARDS = ("R", "Rc")
INDICATOR_WILDCARDS = ("S", "S/S")

RATIO_PATTERN = re.compile(r"(Rc?)_(\d{1,9})_(\d{1,9})")
_TERM_PATTERN = re.compile(
    r"(?P<base>[A-Za-z]\w*(/[A-Za-z]\w*)?)"
    r"(\^(?P<exponent>[2-9])|@(?P<threshold>-?\d{1,9}(\.\d{1,9})?))?"
)
_BUILT_IN_TERMS = (SHAPE, MASS_STEP, SPECTRUM)
_BUILT_IN_PREDICTORS = (*SALT, *_BUILT_IN_TERMS)
_WILDCARDS = RATIO_WILDCARDS + INDICATOR_WILDCARDS
_VALID_WILDCARDS = {(), ("R",), ("Rc",), ("R", "R"), ("Rc", "Rc"), ("S",), ("S", "S"), ("S/S",)}


@dataclass(frozen=True, slots=True)
class TermSpec:
    """A predictor ``base``, its power ``base^exponent``, or a step in it, ``base@threshold``."""

    base: str
    exponent: int | None = None
    threshold: float | None = None


def parse_term(term: str) -> TermSpec:
    if (match := _TERM_PATTERN.fullmatch(term)) is None:
        return TermSpec(term)
    exponent, threshold = match["exponent"], match["threshold"]
    return TermSpec(
        match["base"], int(exponent) if exponent else None, float(threshold) if threshold else None
    )


@dataclass(frozen=True, slots=True)
class ModelSpec:
    """The predictor names of a model. With a wildcard among them, it is a family of models."""

    terms: tuple[str, ...]

    @property
    def name(self) -> str:
        return "+".join(self.terms)

    @property
    def fixed(self) -> tuple[str, ...]:
        """The terms that have one coefficient, or one for each FPCA score."""
        return tuple(term for term in self.terms if term not in (*_WILDCARDS, SPECTRUM))

    @property
    def wildcards(self) -> tuple[str, ...]:
        return tuple(term for term in self.terms if term in _WILDCARDS)

    @property
    def is_family(self) -> bool:
        return bool(self.wildcards)

    @property
    def scans_indicators(self) -> bool:
        return any(term in INDICATOR_WILDCARDS for term in self.terms)

    @property
    def adds_second_ratio(self) -> bool:
        return len(self.wildcards) == 2 and not self.scans_indicators

    @property
    def without_second_ratio(self) -> ModelSpec:
        return ModelSpec((*self.fixed, self.wildcards[0])) if self.adds_second_ratio else self

    @property
    def ratios(self) -> tuple[str, ...]:
        """The distinct flux ratios that its terms name."""
        bases = dict.fromkeys(parse_term(term).base for term in self.terms)
        return tuple(filter(RATIO_PATTERN.fullmatch, bases))

    @property
    def needs_spectra(self) -> bool:
        return bool(self.ratios) or any(term in RATIO_WILDCARDS for term in self.terms)

    @property
    def has_spectrum_term(self) -> bool:
        return SPECTRUM in self.terms

    @property
    def needs_shape(self) -> bool:
        return SHAPE in self.terms

    @property
    def columns(self) -> tuple[str, ...]:
        """The names that must be in ``Sample.predictors``."""
        return tuple(
            operand
            for term in self.fixed
            for operand in parse_term(term).base.split("/")
            if operand not in _BUILT_IN_PREDICTORS and not RATIO_PATTERN.fullmatch(operand)
        )


def parse_model(text: str) -> ModelSpec:
    """Parse a name such as ``x1+c``, ``c+Rc_6420_5290`` or ``x1+c+S``."""
    model = ModelSpec(
        tuple(re.sub(r"\s*([/^@])\s*", r"\1", term.strip()) for term in text.split("+"))
    )
    if len(model.terms) > MAX_PREDICTORS:
        raise ChandleryError(
            f"a model can have at most {MAX_PREDICTORS} predictors, not {len(model.terms)}"
        )
    for term in model.terms:
        if not _TERM_PATTERN.fullmatch(term):
            raise ChandleryError(
                f"cannot read the model {text[:100]!r}: join predictors with +, "
                "as in x1+c, c+Rc_6420_5290 or x1+c+v_abs_si6355. A power is c^2 (up to 9), and "
                "a step is host_log_mass@10.5"
            )
        if (base := parse_term(term).base) != term and base in (*_WILDCARDS, *_BUILT_IN_TERMS):
            raise ChandleryError(f"{term}: {base} cannot have a power or a step")
        if term not in _WILDCARDS and model.terms.count(term) > 1:
            raise ChandleryError(f"{model.name} has {term} twice")
    if model.wildcards not in _VALID_WILDCARDS:
        raise ChandleryError(
            f"{model.name} mixes wildcards: a family has one of R, Rc, R+R, Rc+Rc, S, S+S and S/S"
        )
    if model.has_spectrum_term and (model.is_family or model.needs_spectra or model.needs_shape):
        raise ChandleryError(
            f"{model.name}: {SPECTRUM} cannot be combined with a wildcard, a flux ratio or {SHAPE}"
        )
    return model


def is_valid_predictor_name(name: str) -> bool:
    """Return whether ``name`` is a single term, and neither built in nor a wildcard."""
    is_reserved = name in _BUILT_IN_PREDICTORS or name in _WILDCARDS
    return bool(re.fullmatch(r"[A-Za-z]\w*", name)) and not is_reserved


def suggest_predictors(name: str, known_names: Iterable[str]) -> list[str]:
    """Return up to three of ``known_names`` that resemble the unknown predictor ``name``."""
    return difflib.get_close_matches(name, known_names, n=3, cutoff=0.7)
