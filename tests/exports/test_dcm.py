"""The DCM round trip: defaults out, and tuned values back in."""

import logging

import numpy as np
import pytest

from mercygen.errors import InputError
from mercygen.exports import dcm_reader
from mercygen.exports.dcm import dcm_file
from mercygen.exports.dcm_reader import read_dcm
from mercygen.project.manifest import open_code
from mercygen.project.models import load_model

MODELS = ["default", "double", "awkward", "awkward-double", "glances", "tables"]

# Laid out as calibration tools save a data set: with a head, every digit of a double, and rows of six.
SAVED = """\
* encoding="ISO-8859-1"
* DAMOS format
* Creation date: 02.01.2027 10:15:00
*
KONSERVIERUNG_FORMAT 2.0

MODULKOPF Projekt "Müdigkeit"
MODULKOPF "END"

FUNKTIONEN
   FKT Tables "1.0" "Blick für Blick"
END

VARIANTENKODIERUNG
   KRITERIUM Lenkung links rechts
END

* no memory layouts specified

FESTWERT mercy.part.gain
   LANGNAME "Verstärkung, END of "all" that"
   DISPLAYNAME gain
   FUNKTION Tables
   EINHEIT_W "°/s"
   WERT 0.1000000014901161
END

FESTWERTEBLOCK mercy.levels 8 @ 1
   LANGNAME ""
   EINHEIT_W "-"
   WERT   -3.0000000000000000   1.0000000000000000   2.   3e0   +4   5.0
! the rest
\tWERT\t6.0\t-7.0
END

FESTWERT mercy.RESTART
   WERT 3.0000000000000000
END

FESTWERT mercy.mode
   TEXT "SLOW"
END

FESTWERTEBLOCK mercy.switches 3
   TEXT "true" "false" "TRUE"
END
"""
SAVED_VALUES = {
    "part.gain": 0.1,
    "levels": [-3, 1, 2, 3, 4, 5, 6, -7],
    "mode": 0,
    "switches": [True, False, True],
}


@pytest.fixture
def read(settings_of, tmp_path):
    def values(content, name="tables"):
        path = tmp_path / "tuned.dcm"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_dcm(path, load_model(settings_of(name)))

    return values


@pytest.fixture
def other_reader(require, monkeypatch):
    monkeypatch.setattr(logging, "basicConfig", lambda **_: None)  # importing it would turn on all debug logs
    return pytest.importorskip("dcmReader.dcm_reader").DcmReader()


@pytest.mark.parametrize("name", MODELS)
def test_the_defaults_come_back_with_every_bit(settings_of, read, name):
    model = load_model(settings_of(name))
    assert read(dcm_file(model), name) == model.plain_parameters


@pytest.mark.parametrize("name", MODELS)
def test_another_parser_reads_ours_and_we_read_what_it_writes(
    settings_of, read, other_reader, tmp_path, caplog, name
):
    model = load_model(settings_of(name))
    (tmp_path / "ours.dcm").write_bytes(dcm_file(model))
    other_reader.read(str(tmp_path / "ours.dcm"))
    assert not caplog.records
    found = {each.name: each.text or each.value for each in other_reader.get_parameters()}
    found |= {each.name: each.values[0] for each in other_reader.get_block_parameters()}
    expected = model.plain_parameters
    assert found == {
        f"{model.prefix}.{field.name}": field.choices[value] if field.choices and not field.length else value
        for field, value in zip(model.unit.params.fields, expected.values(), strict=True)
    }

    field = next(each for each in model.unit.params.fields if each.type.is_real and not each.length)
    tuned = next(each for each in other_reader.get_parameters() if each.name.endswith(f".{field.name}"))
    tuned.value = expected[field.name] = float(str(field.range[1]))
    other_reader.write(str(tmp_path / "theirs.dcm"))
    assert read((tmp_path / "theirs.dcm").read_bytes(), name) == expected


@pytest.mark.parametrize("encoding", ["latin-1", "utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_data_set_as_tools_save_it(read, encoding, line_end):
    assert read(SAVED.replace("\n", line_end).encode(encoding)) == SAVED_VALUES


def test_64_bits_and_the_ends_of_a_range_survive(read):
    text = "FESTWERT mask\nWERT 18446744073709551557.000\nEND\nFESTWERT limit\nWERT -1\nEND"
    assert read(text, "awkward-double") == {"mask": 2**64 - 59, "limit": -1.0}
    assert read(f"FESTWERT part.gain\nWERT {float(np.float32(1.1)):.16f}\nEND") == {"part.gain": 1.1}


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("part.gain", "part.gian", 20, "Did you mean 'mercy.part.gain'"),
        ("mercy.part.gain", "other.part.gain", 20, "Unknown parameter"),
        ("0.1000000014901161", "1.2", 25, "1.2 is outside 0.0 to 1.1"),
        ("0.1000000014901161", "0,1", 25, "with a decimal point"),
        ("0.1000000014901161", "nan", 25, "not a number"),
        ("0.1000000014901161", "1e999", 25, "not a finite"),
        ("0.1000000014901161", "", 20, "has 0 values"),
        ('"°/s"', '"rad/s"', 24, "is in 'rad/s' here"),
        ("-7.0", "-101.0", 33, "outside -100 to 100"),
        ("-7.0", "-7.5", 33, "not a whole number"),
        ("\t-7.0", "", 28, "has 7 values, and needs 8"),
        ("\tWERT\t6.0", ".5", 33, "Expected WERT"),
        ('"SLOW"', '"WARP"', 41, "one of SLOW, FAST"),
        ('"false"', "2", 45, "not true or false"),
        ("mercy.RESTART\n   WERT 3.", "mercy.mode\n   WERT 1.", 40, "also on line 36"),
        ("FESTWERT mercy.mode", "KENNLINIE engine.map 4", 40, "KENNLINIE engine.map is no parameter"),
        ('"SLOW"\nEND', '"SLOW"', 40, "has no END"),
        ('"TRUE"\nEND\n', '"TRUE"', 44, "cut short"),
        ("* no memory", "no memory", 18, "Expected FESTWERT"),
    ],
)
def test_a_fault_is_an_error_with_its_line(read, old, new, line, message):
    assert old in SAVED
    with pytest.raises(InputError, match=f"tuned.dcm, line {line}: .*{message}"):
        read(SAVED.replace(old, new))


def test_files_with_nothing_to_take(read, monkeypatch, settings_of, tmp_path):
    with pytest.raises(InputError, match="holds no parameter"):
        read("KONSERVIERUNG_FORMAT 2.0\n")
    with pytest.raises(InputError, match="Cannot read"):
        read_dcm(tmp_path / "absent.dcm", load_model(settings_of("default")))
    monkeypatch.setattr(dcm_reader, "MAX_FILE_BYTES", 100)
    with pytest.raises(InputError, match="is over"):
        read(SAVED)


def test_tuned_values_come_back_into_generated_code(cli, settings_of, tmp_path):
    source = ["--model", settings_of("tables").model, "--export", "a2l"]
    (tmp_path / "tuned.dcm").write_text(SAVED, "latin-1")
    assert cli("generate", *source, "--parameters", "tuned.dcm").status == 0
    model = open_code(tmp_path / "gen").model
    assert model.plain_parameters.items() >= SAVED_VALUES.items()
    assert read_dcm(tmp_path / "gen/mercy.dcm", model) == model.plain_parameters

    (tmp_path / "tuned.dcm").write_text(SAVED.replace("-7.0", "-700"), "latin-1")
    outcome = cli("generate", *source, "--parameters", "tuned.dcm")
    assert outcome.status == 2
    assert "tuned.dcm, line 33" in outcome.err
