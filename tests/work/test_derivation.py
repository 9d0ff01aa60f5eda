import hashlib
from dataclasses import make_dataclass

import numpy as np
import pytest

from chandlery.work.derivation import Derivation, DerivedRows, compute_fingerprint, reconcile_stage
from chandlery_pipelines.errors import MissingInput


def test_fingerprints_depend_on_the_last_bit_and_the_middle_of_a_long_array():
    array = np.linspace(0, 1, 5000)
    perturbed = array.copy()
    perturbed[2500] = np.nextafter(perturbed[2500], 1)
    assert compute_fingerprint((1, [array])) == compute_fingerprint((1, [array.copy()]))
    assert compute_fingerprint((1, [array])) != compute_fingerprint((1, [perturbed]))
    assert compute_fingerprint((1, 23)) != compute_fingerprint((12, 3))


def test_a_fingerprint_depends_on_values_and_not_on_class_or_field_names():
    old_class, new_class = make_dataclass("Old", ["a", "b"]), make_dataclass("New", ["c", "d"])
    assert compute_fingerprint(old_class(1.5, {"x"})) == compute_fingerprint(new_class(1.5, {"x"}))
    assert compute_fingerprint(old_class(1.5, {"x"})) != compute_fingerprint(old_class(1.5, {"y"}))
    with pytest.raises(TypeError, match="object"):
        compute_fingerprint([object()])


def test_the_digest_of_arrays_which_identifies_a_salt_model_in_runs_keeps_its_format():
    def compute_digest(content):
        return hashlib.blake2b(content, digest_size=16).hexdigest()

    arrays = [np.arange(3.0), np.ones((2, 2))]
    joined = "".join(f"'{compute_digest(array.tobytes())}'," for array in arrays)
    assert compute_fingerprint(arrays) == compute_digest(joined.encode())


def test_only_changed_derivations_run_and_a_failing_one_does_not_stop_the_rest(
    backend, cli, write, rows
):
    cli("ingest", write("catalog.csv", "name,z_helio", "2011fe,0.0008"))
    ((supernova_id,),) = rows("SELECT supernova_id FROM survey.supernova")
    computed_keys = []

    def build_derivation(key, inputs, error=None):
        def compute():
            computed_keys.append(key)
            if error:
                raise error
            return DerivedRows()

        return Derivation(supernova_id, key, key, inputs, compute)

    def run_stage(*derivations):
        computed_keys.clear()
        with backend.begin() as conn:
            reconcile_stage(conn, "test", [supernova_id], derivations)
        return computed_keys

    failing = [
        build_derivation("b", 1, MissingInput("No dust.")),
        build_derivation("c", 1, ZeroDivisionError()),
    ]
    assert run_stage(*failing, build_derivation("a", 1)) == ["b", "c", "a"]
    assert run_stage(*failing, build_derivation("a", 2)) == ["a"]
    problems = "SELECT subject, state FROM survey.problem WHERE stage = 'test' ORDER BY 1"
    assert rows(problems) == [("2011fe b", "waiting"), ("2011fe c", "crashed")]
    assert run_stage(build_derivation("a", 2)) == []
    assert rows(problems) == []
