import threading

import pytest

from patchkit.errors import PatchkitError, Refused
from patchkit.source.parallel import parallel_map


def test_results_keep_their_order():
    assert parallel_map(str, range(100)) == [str(number) for number in range(100)]


@pytest.mark.parametrize(("kinds", "status"), [([Refused, Refused], 1), ([Refused, PatchkitError], 2)])
def test_failures_are_listed_together_under_the_gravest_exit_status(kinds, status):
    together = threading.Barrier(2, timeout=10)

    def fail(position):
        together.wait()
        raise kinds[position](f"failure {position}")

    with pytest.raises(PatchkitError, match="failure 0\nfailure 1") as failure:
        parallel_map(fail, [0, 1])
    assert failure.value.exit_status == status


def test_a_bug_is_not_passed_off_as_bad_input():
    with pytest.raises(ZeroDivisionError):
        parallel_map(lambda number: 1 / number, [1, 0])
