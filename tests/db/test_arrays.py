import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from chandlery.db.bulk import fetch_rows


def test_arrays_round_trip_exactly_and_nan_is_null_in_the_database(backend):
    elements = st.floats() | st.just(np.nan)

    @given(arrays(float, st.integers(0, 40), elements=elements))
    def check_round_trip(array):
        (row,) = fetch_rows(conn, "SELECT :a AS returned, to_jsonb(:a) AS as_json", a=array)
        np.testing.assert_array_equal(row.returned, array)
        assert [value is None for value in row.as_json] == np.isnan(array).tolist()

    with backend.begin() as conn:
        check_round_trip()
