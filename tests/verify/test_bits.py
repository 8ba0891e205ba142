import numpy as np
import pytest

from mercygen.verify.bits import Difference, differing, first_difference

LAYOUT = np.dtype([("flag", "?"), ("level", "f4"), ("ring", "i2", (3,))], align=True)


def test_a_sign_of_zero_and_an_element_count_and_padding_does_not():
    expected, actual = np.zeros(4, LAYOUT), np.zeros(4, LAYOUT)
    actual.view("u1")[1] = 0xFF
    expected["level"][1] = actual["level"][1] = np.nan
    actual["level"][2], actual["ring"][3, 1] = -0.0, -5
    assert differing(expected, actual).tolist() == [False, False, True, True]
    assert first_difference(expected, actual) == Difference(
        2, "level", "0.0 (0x00000000)", "-0.0 (0x80000000)", False
    )
    assert first_difference(expected, actual, np.arange(4) != 2) == Difference(3, "ring[1]", "0", "-5", False)
    assert first_difference({"flag": expected["flag"]}, actual) is None


@pytest.mark.parametrize("actual", [np.zeros(1, "f4"), np.zeros(3, "f8")])
def test_another_length_or_width_is_never_a_pass(actual):
    with pytest.raises(ValueError, match="Cannot compare"):
        differing({"level": np.zeros(3, "f4")}, {"level": actual})
