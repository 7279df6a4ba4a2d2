import html
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import sync_playwright
from scipy import stats

from maxmargin import train
from tests.jobs.tables import buyers, customers, readings
from tests.samples import noisy

SCRIPT, TAG = "<script>document.title=1</script>", "<img src=missing.png>"


@pytest.fixture
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


def test_the_report_renders_offline_and_keeps_text_as_text(cli, browser):
    X, y = noisy(120, 2)
    X[40], y[40] = (9, 0), False
    rows = (
        f"{a},{b},{label}\n" for (a, b), label in zip(X, np.where(y, "男", SCRIPT), strict=True)
    )
    Path("t.csv").write_text(f"{TAG},身高,=1+1\n" + "".join(rows), encoding="utf-8")
    assert cli("train t.csv --target last --tune --report r.html").status == 0

    page, requests = browser.new_page(), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address := Path("r.html").resolve().as_uri())
    widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
    text, title = page.inner_text("body"), page.title()
    first_suspect = page.inner_text("#suspects td")
    n_scripts = page.locator("script").count()
    assert [url for url in requests if not url.startswith("data:")] == [address]
    assert len(widths) == 6
    assert all(widths)
    assert (title, n_scripts, first_suspect) == ("Predicting =1+1", 0, "42")
    assert all(written in text for written in (SCRIPT, TAG, "男", "身高"))


@pytest.mark.parametrize(
    ("table", "flags", "opening", "column"),
    [
        (buyers(), "--target buys --probability --cv 3", 'Always answering "no"', "income"),
        (customers(), "--target spend --kernel rbf --holdout 0.3", "it is off by", "income"),
        (customers(), "--target region --kernel rbf", "On those same rows", "spend"),
        (readings(), "--target state --task anomaly", "of the 20 known anomalies", "heat"),
        (readings(), "--drop state --task anomaly", "it flags", "heat"),
    ],
)
def test_each_tasks_report_is_plain_and_fits_a_phone(cli, browser, table, flags, opening, column):
    table.rename({column: SCRIPT}).write_csv("t.csv")
    assert cli(f"train t.csv {flags} --report r.html").status == 0
    page = browser.new_page(viewport={"width": 360, "height": 800})
    page.goto(Path("r.html").resolve().as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.locator("script").count() == 0
    assert opening in page.inner_text("#opening")
    assert SCRIPT in page.inner_text("#influences")
    assert page.locator("h2").last.inner_text() == "The solver's proof"


def test_the_report_stays_small_on_many_rows(cli):
    X, y = noisy(100_000, 2)
    np.savetxt("t.csv", np.column_stack([X, y]), "%.4f", ",", header="a,b,y", comments="")
    cli("train t.csv --target y --out m")
    assert cli("evaluate m t.csv --report r.html").status == 0
    assert Path("r.html").stat().st_size < 1_000_000


@pytest.mark.parametrize(
    ("effect", "caption"),
    [
        (lambda x: -np.log(x), "the answer falls by about 2.5"),
        (lambda x: 3.0 * (x < 1), "the answer falls by about 3"),
        (lambda x: np.log(x) ** 2, "Low and high values raise"),
        (lambda x: -(np.log(x) ** 2), "Middling values raise"),
        (lambda x: np.sin(4 * np.log(x)), "no one direction"),
    ],
)
@pytest.mark.filterwarnings("ignore:Column")
def test_a_skewed_columns_caption_tells_the_shape_of_its_effect(effect, caption):
    x = np.exp(stats.norm.ppf(np.random.default_rng(0).permutation(np.linspace(0.01, 0.99, 400))))
    rows = pl.DataFrame({"x": x, "y": effect(x) + np.arange(400) * 1e-5})
    model = train(rows, target="y", kernel="laplacian", ranks=True, C=100, epsilon=0.001)
    assert caption in model.result_.to_html()


def test_it_says_when_the_answers_would_give_a_wrong_total():
    x, noise = np.random.default_rng(0).normal(size=(2, 2000))
    rows = pl.DataFrame({"x": x, "y": np.exp(x / 2 + noise)})
    model = train(rows, target="y", transform="log")
    shortfall = 1 - model.predict(rows).sum() / rows["y"].sum()
    assert f"add up to {shortfall:.0%} less" in model.result_.to_html()
    assert "add up to" not in train(customers(), target="spend").result_.to_html()


def test_weighted_scores_say_so_and_rows_of_no_weight_count_for_nothing():
    rows = buyers().with_columns(w=pl.when(pl.col("buys") == "yes").then(4.0).otherwise(1.0))
    wrong = rows.with_columns(buys=pl.lit("no"), w=0.0)
    result = train(pl.concat([rows, wrong]), target="buys", weight="w").result_
    alone = train(rows, target="buys", weight="w").result_
    assert result.metrics["accuracy"] == pytest.approx(alone.metrics["accuracy"], abs=0.01)
    assert 'on the training rows, weighted by "w"' in repr(result)
    assert 'Always answering "yes" would be right 80%' in html.unescape(result.to_html())


def test_a_category_that_tells_nothing_of_anomalies_is_not_what_they_rely_on():
    rng = np.random.default_rng(0)
    rows = pl.DataFrame({"k": rng.choice(list("pqrs"), 600), "a": rng.normal(size=600)})
    assert 'relies most on "a"' in html.unescape(train(rows, task="anomaly").result_.to_html())
