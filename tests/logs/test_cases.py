"""Small files of kinds that once were misread, with the values that they were made from."""

import numpy as np
import pytest

from mercygen.errors import InputError
from mercygen.logs import find_logs, read_log

# samples, rate, lost
CASES = {
    **dict.fromkeys(
        [
            "can_ok.asc",
            "can_pretrigger.asc",
            "can_busmaster.asc",
            "can_relative.asc",
            "can_bus.mf4",
            "can_candump.log",
            "can_pcan.trc",
        ],
        (250, 25, 0),
    ),
    "can_sna.asc": (250, 25, 25),
    "car_yaw_sna.blf": (4373, 60, 30),
    "car_not_tracked.blf": (4373, 60, 30),
    "valid_is_zero.mf4": (1500, 25, 100),
    "vec.blf": (2026, 25, 0),
    **dict.fromkeys(["varjo_unity.csv", "varjo_base.csv"], (400, 100, 20)),
    **dict.fromkeys(["openface2.csv", "openface2_angles_only.csv"], (300, 30, 30)),
    **dict.fromkeys(
        [
            "table_validity.csv",
            "pygaze_tobii.tsv",
            "commas_spaced_names.csv",
            "tobii_studio2.tsv",
            "tobii_tx300.tsv",
            "tobii_sdk_tuples.tsv",
        ],
        (300, 60, 30),
    ),
    "vive_sranipal.csv": (360, 120, 30),
    "sub-01_task-drive_recording-eye1_physio.tsv.gz": (400, 100, 20),
    "table_1000hz.tsv": (500, 1000, 0),
    "tobii_export.xlsx": (300, 60, 0),
}
DATABASES = {"can": "dms.dbc", "car": "car.dbc", "vec": "vec.dbc"}


@pytest.fixture
def case(shared):
    folder = shared / "cases" / "logs"

    def read(name, **options):
        if name[:3] in DATABASES or name.endswith(".mf4"):
            for module in ("can", "cantools", "asammdf"):
                pytest.importorskip(module)
        dbc = folder / DATABASES[name[:3]] if name[:3] in DATABASES else None
        return read_log(folder / name, dbc=dbc, **options)

    return read


@pytest.mark.parametrize("name", CASES)
def test_each_case_needs_no_option_but_its_dbc(case, name):
    samples, rate, lost = CASES[name]
    trace = case(name)
    assert (len(trace.t), trace.lost) == (samples, lost)
    assert trace.rate == pytest.approx(rate, rel=0.002)


def test_every_can_format_gives_the_same_gaze(case):
    control = case("can_ok.asc")
    for name in (name for name in CASES if name.startswith("can_") and name != "can_sna.asc"):
        trace = case(name)
        np.testing.assert_array_equal([trace.x, trace.y], [control.x, control.y])


def test_a_direction_with_x_ahead_gives_the_angles_it_was_made_from(case, shared):
    trace, source = case("vec.blf"), read_log(shared / "gaze/irf/S4.csv")
    known = ~np.isnan(source.x)
    np.testing.assert_allclose(
        [trace.x[known], trace.y[known]], [source.x[known], source.y[known]], atol=0.01
    )


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"x": "GazePointX", "y": "GazePointY"},
        {"x": "GazePointXLeft", "y": "GazePointYLeft"},
        {"x": "MappedGazeDataPointX", "y": "MappedGazeDataPointY", "valid": "ValidityLeft"},
    ],
)
def test_tobiis_validity_codes_hold_whichever_columns_are_named(case, options):
    assert case("tobii_studio2.tsv", **options).lost == 30
    with pytest.raises(InputError, match=r"All of its 30 samples are lost: 'ValidityLeft'"):
        case("tobii_studio2_all_lost.tsv", **options)


def test_the_folder_yields_every_case(shared):
    pytest.importorskip("asammdf")
    assert {path.name for path in find_logs([shared / "cases/logs"])} == {
        *CASES,
        "tobii_studio2_all_lost.tsv",
    }
