"""The command, run in this process."""

import io
import json
import re
import shlex
import shutil
from inspect import signature
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from reference import SHARED, needs_shared

import varsel
from varsel.cli import CommandParser, main
from varsel.cli.commands import COMMANDS
from varsel.cli.terminal import as_typed
from varsel.options import declared
from varsel.options.trust import AnySearchOptions
from varsel.options.values import split_names
from varsel.search.catalog import SEARCHES
from varsel.space import ModelSpace

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        assert main(shlex.split(line)) == status, capsys.readouterr().err
        return capsys.readouterr()

    return run


@pytest.mark.parametrize(
    "method",
    [*SEARCHES, "stability", "validate", "average", "infer", "effect", "compare", "report"],
)
def test_every_python_option_has_a_flag(run, method):
    listed = set(re.findall(r"--[\w-]+", run(f"{method} --help").out))
    options = {*signature(ModelSpace).parameters, *signature(vars(ModelSpace)[method]).parameters}
    for name in options - {"self", "data", "reading", "models", "path"}:
        assert {as_typed(f"`{name}`"), as_typed(f"`{name}=False`")} & listed, name


def test_no_flag_stands_for_two_different_options():
    for command in (each for group in COMMANDS.values() for each in group.values()):
        helps = {}
        for record in command.records:
            for name, option in declared(record).items():
                assert helps.setdefault(name, option.help) == option.help or name == "seed", name


def test_a_value_equal_to_its_default_is_passed_on(run):
    line = "best homes.csv -y price --top 1 --time-limit 60 --no-stream"
    parser = CommandParser("best", COMMANDS["Choose a model"]["best"])
    assert parser.given(line.split()[1:]) == {
        "data": "homes.csv",
        "response": "price",
        "top": 1,
        "time_limit": 60,
        "stream": False,
    }
    assert "--top" in run("stability homes.csv -y price --search forward --top 1", 2).err


@pytest.mark.parametrize("name", [",,,,,", " , ", "-x", "--"])
def test_a_name_of_nothing_but_marks_is_a_name(run, name):
    homes = pd.read_csv("homes.csv")[["price", "age", "area"]]
    homes.rename(columns={"area": name}).to_csv("marks.csv", index=False)
    assert len(json.loads(run("best marks.csv -y price --json").out)["terms"]) == 2
    printed = run(f"best marks.csv -y price --json --exclude '{name.strip()}'").out
    assert json.loads(printed)["terms"] == ["age"]


@pytest.mark.parametrize(
    ("line", "settings", "options"),
    [
        ("best -c aic --top 3 --max-size 4", {}, {"criterion": "aic", "top": 3, "max_size": 4}),
        ("best --by-size --time-limit none --threads 1", {}, {"by_size": True}),
        ("best -c 3.5 --within 2 --min-size 6", {}, {"criterion": 3.5, "within": 2, "min_size": 6}),
        (
            "best --exclusive area,age --requires district=photos,days --signs station_km=+",
            {},
            {
                "exclusive": [["area", "age"]],
                "requires": {"district": ["photos", "days"]},
                "signs": {"station_km": 1},
            },
        ),
        (
            "best -c aic --max-vif 1.2 --max-p .01",
            {},
            {"criterion": "aic", "max_vif": 1.2, "max_p": 0.01},
        ),
        (
            "best --include photos days --exclude age,sold --categorical bedrooms",
            {
                "include": ["photos", "days"],
                "exclude": ["age", "sold"],
                "categorical": ["bedrooms"],
            },
            {},
        ),
        (
            "best --groups rooms=area,bathrooms --weights days --no-intercept --convention r",
            {
                "groups": {"rooms": ["area", "bathrooms"]},
                "weights": "days",
                "intercept": False,
                "convention": "r",
            },
            {},
        ),
        ("forward --interactions --squares", {"interactions": True, "squares": True}, {}),
        ("forward --r2-target .8 --verbose", {}, {"r2_target": 0.8, "verbose": True}),
        ("backward --t-remove 2", {}, {"t_remove": 2}),
        ("stepwise --p-enter .2 --start days", {}, {"p_enter": 0.2, "start": ["days"]}),
        ("forward --choose cv --folds 4 --seed 2", {}, {"choose": "cv", "folds": 4, "seed": 2}),
        ("lasso -c cv --one-se", {}, {"criterion": "cv", "one_se": True}),
    ],
)
def test_the_command_gives_what_python_gives(run, line, settings, options):
    search, _, rest = line.partition(" ")
    printed = json.loads(run(f"{search} homes.csv --response price --json {rest}").out)
    space = varsel.ModelSpace("price ~ .", varsel.read("homes.csv"), **settings)
    expected = json.loads(space.select(search, **options).to_json())
    for part in ("terms", "table", "coefficients", "steps", "candidates", "n", "optimal"):
        assert printed[part] == expected[part], part
    assert printed["table"] != json.loads(run(f"{search} homes.csv -y price --json").out)["table"]


@pytest.mark.parametrize(
    ("line", "terms"),
    [
        ("-y sold --family binomial --link probit --event no", {"condition", "station_km"}),
        ("-y sold --family binomial --firth", {"condition", "station_km"}),
        ("-y visits --family poisson --exposure days", {"district", "station_km", "photos"}),
    ],
)
def test_other_families_find_the_true_terms(run, line, terms):
    assert terms <= set(json.loads(run(f"stepwise homes.csv --json {line}").out)["terms"])


def test_the_default_screen(run):
    out, err = run("best homes.csv --response price")
    assert out.startswith("Best subset by BIC: proved optimal") and not err
    for part in ("std_error", "ignore the selection", "each size", "488 of 500 rows", "listing_id"):
        assert part in out
    assert len(out.splitlines()) <= 45


def test_criteria_has_the_json_of_a_search(run):
    printed = json.loads(run("criteria homes.csv -f 'price ~ area + age' --json").out)
    assert {"terms", "n", "criteria", "coefficients", "table", "optimal"} <= set(printed)
    homes = pd.read_csv("homes.csv")
    x = homes[["area", "age"]].assign(one=1)
    assert printed["criteria"]["rss"] == pytest.approx(np.linalg.lstsq(x, homes["price"])[1][0])


def test_compare(run):
    rows = json.loads(run("compare homes.csv -y price -c cp,bic --searches best,lasso --json").out)
    assert [(row["criterion"], row["search"]) for row in rows["table"]] == [
        (criterion, search) for criterion in ("cp", "bic") for search in ("best", "lasso")
    ]
    rows = json.loads(run("compare homes.csv -y price --model area --model age,area --json").out)
    assert [row["terms"] for row in rows["table"]] == [["area"], ["area", "age"]]


def test_a_forecast_is_printed(run):
    printed = json.loads(run("best shop.csv -y sales --lead 1 --index week --json").out)
    assert printed["terms"] == ["advertising", "web_visits", "sales"]
    [row] = printed["forecast"]
    assert f"{row['upper']:.2f}" in run("best shop.csv -y sales --lead 1 --index week").out


def test_save_then_predict(run):
    run("best homes.csv -y price --save model.json --table table.csv --plot plot.png")
    assert Path("plot.png").read_bytes().startswith(b"\x89PNG")
    homes = varsel.read("homes.csv")
    terms = pd.read_csv("table.csv")["terms"][0].split(", ")
    homes.loc[3, "area"] = np.nan
    homes[terms].assign(id="=1+1").to_csv("new.csv", index=False)
    out = run("predict model.json new.csv --interval prediction --level .9 --keep id").out
    predicted = pd.read_csv(io.StringIO(out))
    expected = varsel.load("model.json").predict(homes, "prediction", 0.9)
    pd.testing.assert_frame_equal(predicted.drop(columns="id"), expected)
    assert set(predicted["id"]) == {"'=1+1"}


def test_after_the_lasso_predict_uses_the_shrunken_model(run):
    line = "lasso homes.csv -f 'price ~ area + age + photos' --save model.json --json"
    shrunken = pd.Series(json.loads(run(line).out)["shrunken"])
    expected = pd.read_csv("homes.csv").assign(**{shrunken.index[0]: 1})[shrunken.index] @ shrunken
    predicted = pd.read_csv(io.StringIO(run("predict model.json homes.csv").out))
    np.testing.assert_allclose(predicted["prediction"], expected)


def test_a_file_with_no_header(run):
    pd.read_csv("homes.csv")[["price", "area"]].to_csv("bare.csv", index=False, header=False)
    named = run("best bare.csv --names price,area -y price --json").out
    numbered = run("best bare.csv --no-header -y 'column 1' --json").out
    assert [json.loads(each)["terms"] for each in (named, numbered)] == [["area"], ["column 2"]]


def test_estimates_from_another_program(run):
    full = smf.ols(
        "price ~ district + area + age + photos + balcony", pd.read_csv("homes.csv")
    ).fit()
    pd.concat([full.params.rename("estimate"), full.cov_params()], axis=1).to_csv("fitted.csv")
    printed = json.loads(run("best fitted.csv --estimates 500 --include photos --json").out)
    assert printed["terms"] == ["district", "area", "age", "photos"]
    assert "--weights needs rows" in run("best fitted.csv --estimates 500 --weights w", 2).err
    assert "columns" in run("best homes.csv --estimates 500", 2).err


def test_a_saved_model_is_scored_on_a_test_set(run):
    homes = pd.read_csv("homes.csv")
    homes[:400].to_csv("train.csv", index=False)
    homes[400:].to_csv("test.csv", index=False)
    run("best train.csv -f 'price ~ area + age' --save model.json")
    errors = homes[400:].price - smf.ols("price ~ area + age", homes[:400]).fit().predict(
        homes[400:]
    )
    printed = json.loads(run("score model.json test.csv --json").out)
    assert (printed["n"], printed["rmse"]) == pytest.approx((100, np.mean(errors**2) ** 0.5))


def test_validate_writes_predictions_a_plot_and_a_shrunken_model(run):
    line = "validate homes.csv -f 'sold ~ condition + station_km + age' --family binomial --json"
    printed = json.loads(run(f"{line} --predictions held.csv --plot roc.svg --plot-kind roc").out)
    held = pd.read_csv("held.csv")
    assert np.mean((held.observed - held.prediction) ** 2) == pytest.approx(
        printed["metrics"]["brier"]
    )
    assert Path("roc.svg").stat().st_size
    run(f"{line} --method bootstrap --repeats 20 --save model.json")
    assert varsel.load("model.json").predict(varsel.example()).between(0, 1).all()


def test_an_effect_and_tests_of_terms_are_pythons(run):
    space = ModelSpace("price ~ area + age + district", "homes.csv")
    data = "homes.csv -f 'price ~ area + age + district' --json"
    assert run(f"effect {data} --term age").out == space.effect("age").to_json() + "\n"
    tests = json.loads(run(f"criteria {data} --anova").out)["anova"]
    assert [row["F"] for row in tests] == list(space.fit().anova()["F"])


def test_markdown_and_latex(run):
    line = "best homes.csv -f 'price ~ area + station_km'"
    assert "| station\\_km |" in run(f"{line} --markdown --table models.tex").out
    assert "\\begin{tabular}" in Path("models.tex").read_text(encoding="utf-8")
    assert "only one" in run(f"{line} --json --latex", 2).err


def test_a_column_gives_the_folds(run):
    homes = pd.read_csv("homes.csv").assign(fold=lambda table: table.index % 3)
    homes.to_csv("folds.csv", index=False)
    printed = json.loads(run("validate folds.csv -f 'price ~ area' --folds fold --json").out)
    errors = [
        test.price - smf.ols("price ~ area", homes.drop(test.index)).fit().predict(test)
        for _, test in homes.groupby("fold")
    ]
    assert printed["metrics"]["mae"] == pytest.approx(pd.concat(errors).abs().mean())
    assert "--exclude" in run("lasso folds.csv -y price -c cv --folds fold", 2).err


def test_gaps_are_imputed_shown_and_marked_in_predictions(run):
    homes = pd.read_csv("homes.csv")[["price", "area", "age"]]
    homes.loc[::4, "age"] = np.nan
    homes.to_csv("gaps.csv", index=False)
    assert json.loads(run("best gaps.csv -y price --save model.json --json").out)["n"] == 500
    assert "age (125)" in run("gaps gaps.csv -y price").out
    predicted = pd.read_csv(io.StringIO(run("predict model.json gaps.csv").out))
    assert predicted["prediction"].notna().all()
    assert list(predicted["imputed"]) == list(homes["age"].isna())


def test_refit_recovers_the_rows_that_other_candidates_cost(run):
    chosen, refitted = (
        json.loads(run(f"best homes.csv -y price --json {x}").out) for x in ("", "--refit")
    )
    assert (chosen["n"], refitted["n"]) == (488, 500) and chosen["terms"] == refitted["terms"]


def test_survival_is_named_by_columns_and_predicted_at_times(run):
    run("best patients.csv --time days --status died --ties breslow --save model.json")
    predicted = pd.read_csv(io.StringIO(run("predict model.json patients.csv --times 365,730").out))
    patients = varsel.read("patients.csv")
    choice = ModelSpace("Surv(days, died) ~ .", patients, ties="breslow").best()
    assert list(predicted) == ["365", "730"]
    np.testing.assert_allclose(predicted, choice.predict(patients, times=[365, 730]))
    scored = json.loads(run("score model.json patients.csv --json").out)
    assert scored["c_index"] == pytest.approx(choice.fit.criteria["c_index"])


def test_lags_of_new_rows_follow_the_index_and_not_the_file(run):
    run("best shop.csv -f 'sales ~ lag(advertising, 1)' --index week --save model.json")
    pd.read_csv("shop.csv")[::-1].to_csv("reversed.csv", index=False)
    forward, backward = (
        pd.read_csv(io.StringIO(run(f"predict model.json {file}.csv --keep sales").out))
        for file in ("shop", "reversed")
    )
    np.testing.assert_array_equal(forward, backward[::-1])


@pytest.mark.parametrize("search", SEARCHES)
def test_the_checks_and_the_estimators_show_each_searchs_own_defaults(search):
    for name, option in declared(SEARCHES[search].options).items():
        assert declared(AnySearchOptions)[name].default == option.default, name


def test_streaming_gives_the_same_choice(run):
    kept, streamed = (
        json.loads(run(f"best homes.csv -y price --json {flag}").out)
        for flag in ("--no-stream", "--stream")
    )
    assert streamed["terms"] == kept["terms"]
    assert streamed["criteria"] == pytest.approx(kept["criteria"])


def test_reading_options_and_awkward_names(run):
    homes = pd.read_csv("homes.csv")[["area", "age", "photos", "price"]]
    homes.columns = ["área, m²", "\x1b[2J", "photos", "price"]
    homes.loc[0, "photos"] = -999
    homes.to_csv("odd.csv", index=False, sep=";", decimal=",", encoding="cp1252")
    assert "--encoding" in run("best odd.csv -y price", 2).err
    out = run("best odd.csv -y price --encoding cp1252 --missing -999 --include '`área, m²`'").out
    assert "área, m²" in out and "499 of 500" in out and "\x1b" not in out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("best absent.csv -y price", "absent.csv"),
        ("best homes.csv -y pric", "Did you mean 'price'"),
        ("best homes.csv", "--response and --formula"),
        ("best homes.csv -y sold", "--family binomial"),
        ("best homes.csv -y price --top 1.5", "--top must be a whole number"),
        ("best homes.csv -y price --max-size -1", "--max-size"),
        ("best homes.csv -y price --respons x", "--response"),
        ("best homes.csv -y price --signs age", "A=+"),
        ("best homes.csv -y price --signs age=up", "'up'"),
        ("best homes.csv -y price --plot-kind map", "--plot"),
        ("best homes.csv -y price --save homes.csv", "is an input"),
        ("best homes.csv -y price --table ./homes.csv", "is an input"),
        ("best homes.csv -y price --save a --table a", "same file"),
        ("stepwise homes.csv -y price --p-enter .2 --p-remove .1", "--p-enter"),
        ("predict homes.csv shop.csv", "not a saved model"),
        ("predict shop.csv homes.csv -o shop.csv", "is an input"),
        ("best homes.csv -y price --top 2 --top 3", "more than once"),
        ("best homes.csv shop.csv -y price", "'shop.csv'"),
        ("best homes.csv -y", "--response"),
        ("bets", "best"),
        ("best", "FILE"),
    ],
)
def test_bad_input_gives_one_line(run, line, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    out, err = run(line, status=2)
    assert not out and err.count("\n") == 1 and message in err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_lists_of_names():
    typed = ["a, b", "poly(x, 2),c", "`d, e`", "log(`f g`)"]
    assert split_names(*typed) == ["a", "b", "poly(x, 2)", "c", "d, e", "log(`f g`)"]


def test_a_sheet_is_chosen_by_name(run):
    homes = varsel.read("homes.csv")
    with pd.ExcelWriter("book.xlsx") as book:
        homes.head(50).to_excel(book, sheet_name="first", index=False)
        homes.head(90).to_excel(book, sheet_name="second", index=False)
    assert json.loads(run("criteria book.xlsx --sheet second -f price~area --json").out)["n"] == 90


def test_a_scheduler_runs_the_repeats(run):
    from distributed import LocalCluster

    line = "stability homes.csv -y price --repeats 20 --json"
    options = {
        "processes": False,
        "protocol": "tcp",
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster:
        shared = run(f"{line} --scheduler {cluster.scheduler_address}").out
        assert cluster.scheduler.n_tasks > 0
    assert shared == run(line).out


@pytest.mark.parametrize(
    ("rows", "message"), [("1,5\n2,5\n3,5\n4,5\n", "constant"), ("1,5\n", "row"), ("", "row")]
)
def test_data_that_cannot_be_fitted_gives_one_line(run, rows, message):
    Path("thin.csv").write_text("x,y\n" + rows)
    out, err = run("best thin.csv -y y", status=2)
    assert not out and err.count("\n") == 1 and message in err


@needs_shared
@pytest.mark.parametrize("search", ["forward", "stepwise", "best --time-limit 1"])
def test_ames_as_it_stands_is_searched_saved_and_predicted(run, search):
    command, _, options = search.partition(" ")
    ames = shlex.quote(str(SHARED / "data" / "ames.csv"))
    found = json.loads(run(f"{command} {ames} -y Sale_Price --save m.json --json {options}").out)
    predicted = pd.read_csv(io.StringIO(run(f"predict m.json {ames} --keep Sale_Price").out))
    errors = predicted["Sale_Price"] - predicted["prediction"]
    assert found["n"] == len(errors) == 2930
    assert errors @ errors == pytest.approx(found["criteria"]["rss"], rel=1e-9)
