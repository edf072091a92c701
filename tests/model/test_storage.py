import copy
import json
import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import varsel
from varsel.errors import InputError

NEW = pd.DataFrame({"dose": [1.5, 7.0], "site": ["north", "west"], "age": [30, 61], "w": [1, 2]})


def sample_frame():
    rng = np.random.default_rng(0)
    dose, age = rng.uniform(1, 9, 80), rng.uniform(20, 70, 80)
    site = rng.choice(["east", "north", "west"], 80)
    y = 3 * np.log(dose) + (site == "west") * 2 + (age - 45) ** 2 / 200 + rng.normal(size=80)
    columns = {"dose": dose, "site": site, "age": age, "y": y, "w": rng.uniform(1, 2, 80)}
    return pd.DataFrame(columns | {"visits": rng.poisson(np.exp(y / 4))})


def chosen(response="y", **options):
    formula = f"{response} ~ log(dose) * site + poly(age, 2) + offset(w / 10)"
    return varsel.ModelSpace(formula, sample_frame(), **options).forward("aic")


@pytest.fixture(scope="module")
def document(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "model.json"
    formula = "y ~ log(dose) * site + poly(age, 2) + age"
    space = varsel.ModelSpace(formula, sample_frame(), weights="w")
    space.best(min_size=len(space.terms)).save(path)
    return json.loads(path.read_text())


@pytest.mark.parametrize(
    "options", [{"weights": "w", "convention": "r"}, {"response": "visits", "family": "negbin"}]
)
def test_a_loaded_model_is_the_saved_one(tmp_path, options):
    choice = chosen(**options)
    choice.save(tmp_path / "model.json")
    loaded = varsel.load(tmp_path / "model.json")
    assert loaded.fit.to_json() == choice.fit.to_json()
    assert str(loaded.fit) == str(choice.fit)
    assert loaded.predict(NEW, "confidence").equals(choice.predict(NEW, "confidence"))
    with pytest.raises(InputError, match="needs the rows"):
        loaded.fit.to_statsmodels()


@pytest.mark.parametrize("search", ["best", "best_by_size", "stepwise", "lasso"])
@pytest.mark.parametrize("options", [{}, {"family": "binomial"}, {"lead": 1, "index": "day"}])
def test_a_loaded_selection_is_the_saved_one(tmp_path, search, options):
    frame = sample_frame().drop(columns="visits")
    frame["day"] = pd.date_range("2024-01-01", periods=len(frame))
    if firth := "family" in options:
        frame["y"] = frame["y"] > frame["y"].median()
    more = {"verbose": True} if search == "stepwise" else {}
    choice = getattr(varsel.ModelSpace("y ~ .", frame, **options), search)(firth=firth, **more)
    choice.save(tmp_path / "model.json")
    loaded = varsel.load(tmp_path / "model.json")
    assert type(loaded) is type(choice)
    assert (str(loaded), loaded.to_json(), loaded.firth) == (str(choice), choice.to_json(), firth)
    for name in "table", "sizes", "steps":
        pd.testing.assert_frame_equal(getattr(loaded, name), getattr(choice, name))
    assert loaded.predict(frame, "confidence").equals(choice.predict(frame, "confidence"))
    loaded.save(tmp_path / "again.json")
    assert (tmp_path / "again.json").read_text() == (tmp_path / "model.json").read_text()


def test_a_table_that_lacks_a_column_is_damage(tmp_path):
    chosen().save(path := tmp_path / "model.json")
    document = json.loads(path.read_text())
    del document["selection"]["table"]["rss"]
    path.write_text(json.dumps(document))
    with pytest.raises(InputError, match=r"damaged.*'selection\.table'.*'rss'"):
        varsel.load(path)


@pytest.mark.parametrize("name", ["lasso", "gamma", "firth"])
def test_other_files_of_version_1_predict_as_they_did(name):
    """The release that wrote these files also made the predictions beside them."""
    folder = Path(__file__).parent
    expected = json.loads((folder / "version-1-predictions.json").read_text())[name]
    loaded = varsel.load(folder / f"version-1-{name}.json")
    assert_allclose(loaded.predict(NEW, "confidence"), expected, rtol=1e-12)
    assert loaded.firth == (name == "firth")
    assert "Coefficients" in str(loaded) or "refit" in str(loaded)


@pytest.mark.parametrize("name", ["cox", "imputed", "multinomial", "absorbed"])
def test_files_of_version_2_predict_as_they_did(name):
    """Never write these files again. The predictions were made before the models were saved."""
    folder = Path(__file__).parent
    expected = json.loads((folder / "version-2-predictions.json").read_text())[name]
    loaded = varsel.load(folder / f"version-2-{name}.json")
    new = NEW.assign(dose=[1.5, np.nan]) if name == "imputed" else NEW
    assert_allclose(loaded.predict(new, times=[15, 30] if name == "cox" else None), expected, 1e-12)
    assert "dose" in str(loaded)


def test_version_1_still_loads():
    """Never write this file again: it stands for the ones that users have."""
    loaded = varsel.load(Path(__file__).parent / "version-1.json")
    assert loaded.terms == ["log(dose)", "site", "poly(age, 2)", "log(dose):site"]
    assert loaded.steps["term"].tolist()[-1] == "log(dose):site"
    assert "Forward selection" in str(loaded)
    table = loaded.predict(NEW, "prediction")
    by_statsmodels = [
        [1.9870039529, -0.9365911156, 4.9105990215],
        [8.8844114973, 6.0233244429, 11.7454985517],
    ]
    assert_allclose(table, by_statsmodels, rtol=1e-9)


def test_no_training_value_is_stored(document):
    text = json.dumps(document)
    numbers = sample_frame()[["dose", "age", "y", "w"]].assign(log=lambda f: np.log(f.dose))
    assert not [value for value in numbers.to_numpy().ravel() if f"{value}"[:12] in text]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not a saved model"),
        (b"a,b\n1,2\n", "not a saved model"),
        (b"\x80\x04K\x01.", "not a saved model"),
        (b'{"terms": []}', "not a saved model"),
        (b'{"format": "varsel-model", "vers', "not valid JSON"),
        (b'{"a": ' * 100_000, "not valid JSON"),
        (b'{"format": "varsel-model", "version": 3}', "version 3.*Upgrade"),
        (b'{"format": "varsel-model", "version": 1}', "damaged.*lacks 'family'"),
    ],
    ids=range(8),
)
def test_other_files_are_refused(tmp_path, content, message):
    (tmp_path / "model.json").write_bytes(content)
    with pytest.raises(InputError, match=message):
        varsel.load(tmp_path / "model.json")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"Cannot read .*absent\.json"):
        varsel.load(tmp_path / "absent.json")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_again_by_an_editor_loads(tmp_path, document, encoding):
    (tmp_path / "model.json").write_text(json.dumps(document), encoding)
    assert varsel.load(tmp_path / "model.json").fit.n == 80


def test_damage_is_named(tmp_path, document):
    damaged = copy.deepcopy(document)
    damaged["estimate"]["centre"].pop()
    (tmp_path / "model.json").write_text(json.dumps(damaged))
    with pytest.raises(InputError, match=r"'estimate\.centre' should hold 7 finite numbers"):
        varsel.load(tmp_path / "model.json")


def places(node):
    for key in node if isinstance(node, dict) else range(min(len(node), 2)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_any_damage_gives_one_message_or_a_working_model(tmp_path, document):
    rng, refused = random.Random(0), 0
    junk = [None, True, -1, 0, 3, 10**400, 1e308, float("nan"), "", "x", [], [[]], {}, [0, 0]]
    for _ in range(400):
        damaged = copy.deepcopy(document)
        node, key = rng.choice(list(places(damaged)))
        if rng.random() < 0.2:
            del node[key]
        else:
            node[key] = rng.choice(junk)
        (tmp_path / "model.json").write_text(json.dumps(damaged))
        try:
            loaded = varsel.load(tmp_path / "model.json")
            assert len(loaded.predict(NEW, "confidence")) == 2
            assert json.loads(loaded.to_json())["terms"] == loaded.terms
            assert str(loaded)
        except InputError as error:
            refused += 1
            assert "\n" not in str(error)
    assert refused > 250
