import datetime
import multiprocessing
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from maxmargin import LinearSVC, TableEncoder

WORDS = ["Cheap", "pills", "meeting", "today", "café", "lunch", "offer", "a", "report", "x2"]


def dense(X):
    return X.toarray() if scipy.sparse.issparse(X) else X


def people(n, seed, towns=("bern", "nice", "oslo")):
    random = np.random.default_rng(seed)
    return {
        "height": np.where(random.random(n) < 0.2, np.nan, random.normal(170, 10, n)),
        "children": random.integers(0, 4, n),
        "constant": np.full(n, 0.1),
        "town": random.choice(towns, n).tolist(),
        "note": [" ".join(random.choice(WORDS, 8)) + "!" for _ in range(n)],
    }


@pytest.mark.parametrize("container", [pl.DataFrame, pd.DataFrame, dict])
@pytest.mark.parametrize("scale", [True, False])
def test_features_equal_those_of_a_scikit_learn_pipeline(container, scale):
    train, test = people(60, 0), people(20, 1, towns=("bern", "rome"))
    scaler = StandardScaler(with_mean=scale, with_std=scale)
    oracle = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), scaler), ["height"]),
        (MissingIndicator(), ["height"]),
        (scaler, ["children", "constant"]),
        (OneHotEncoder(handle_unknown="ignore"), ["town"]),
        (TfidfVectorizer(sublinear_tf=True), "note"),
    ).fit(pd.DataFrame(train))
    encoder = TableEncoder(scale=scale).fit(container(train))
    expected = dense(oracle.transform(pd.DataFrame(test)))
    assert_allclose(dense(encoder.transform(container(test))), expected, atol=1e-12)
    assert len(encoder.get_feature_names_out()) == expected.shape[1]


def test_pandas_and_polars_types_mean_the_same():
    days = [datetime.datetime(2024, 1, 1), None, *[datetime.datetime(2024, 3, 1)] * 2]
    columns = {"n": [1, None, 3, 3], "ok": [True, None, False, True], "day": days}
    polars = pl.DataFrame(
        columns | {"zone": pl.Series(["7", "9", None, "7"], dtype=pl.Categorical)}
    )
    pandas = pd.DataFrame(columns | {"zone": pd.Categorical([7, 9, None, 7])})
    pandas = pandas.astype({"n": "Int64", "ok": "boolean"})
    expected = TableEncoder().fit_transform(polars)
    assert expected.shape == (4, 10)
    assert_allclose(TableEncoder().fit_transform(pandas), expected)
    assert_allclose(TableEncoder().fit(polars).transform(pandas), expected)


def test_columns_are_found_by_name():
    frame = pl.DataFrame(people(30, 0))
    encoder = TableEncoder().fit(frame)
    other = frame[:, ::-1].rename({"town": "Town "}).with_columns(extra=1)
    assert_array_equal(dense(encoder.transform(other)), dense(encoder.transform(frame)))
    with pytest.raises(ValueError, match='"height" is missing'):
        encoder.transform(frame.drop("height"))


def test_spellings_of_one_value_are_one_category():
    groups = [["Male", "male ", "MALE", "male."], ["don't say", "Don\u2019t  say"], ["NA", "?"]]
    X = TableEncoder().fit_transform({"sex": [cell for group in groups for cell in group]})
    assert_array_equal(X, np.eye(3)[[2, 2, 2, 2, 1, 1, 0, 0]])


def test_names_and_ids_are_left_out_unless_asked_for():
    table = {"id": range(30), "name": [f"Ann {k}" for k in range(30)], "x": np.arange(30) / 7}
    frame = pl.DataFrame(table)
    assert TableEncoder().fit(frame).get_feature_names_out().tolist() == ["x"]
    encoder = TableEncoder(numeric=["id"], categorical=["name"], drop=["x"], scale=False)
    X = dense(encoder.fit_transform(frame))
    assert X.shape == (30, 31)
    assert_array_equal(X[:, 0], range(30))


@pytest.mark.parametrize("stray", ["tall", "#DIV/0!", "inf"])
def test_a_stray_cell_among_numbers_is_named(stray):
    with pytest.raises(ValueError, match=f'Row 2 .*"height" holds "{stray}"'):
        TableEncoder().fit({"height": ["170", "165.5", stray, "180", "175", "170"]})


def test_chinese_text_is_cut_into_characters_and_pairs():
    texts = [
        "这部电影非常好看推荐",
        "电影太难看了不推荐",
        "好看好看真是太好看了",
        "剧情无聊演员也很难看",
    ]
    oracle = TfidfVectorizer(analyzer="char", ngram_range=(1, 2), sublinear_tf=True)
    X = TableEncoder().fit_transform({"评论": texts})
    assert_allclose(dense(X), oracle.fit_transform(texts).toarray())


def test_a_wide_result_is_sparse_and_a_narrow_one_dense():
    codes = [f"c{k % 200}" for k in range(1000)]
    wide = TableEncoder().fit_transform({"code": codes, "x": np.arange(1000) / 7})
    assert (wide.format, wide.shape, wide.nnz) == ("csr", (1000, 201), 2000)
    assert isinstance(TableEncoder().fit_transform({"code": ["a", "b"] * 5}), np.ndarray)


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%y", "%d %B %Y",
        "%b. %d, %Y", "%B %dth, %Y", "%A, %B %d, %Y", "%Y年%m月%d日", "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%dT%H:%M:%S.000Z", "%m/%d/%Y %I:%M %p", "%a, %d %b %Y %H:%M:%S GMT",
    ],
)  # fmt: skip
def test_dates_become_days_however_they_are_written(form):
    moments = [datetime.datetime(1999, 12, 25, 0, 30), datetime.datetime(2024, 8, 4, 15, 45)]
    texts = [moment.strftime(form) for moment in moments]
    epoch, day = datetime.datetime(1970, 1, 1), datetime.timedelta(days=1)
    expected = [(datetime.datetime.strptime(text, form) - epoch) / day for text in texts]
    assert_allclose(TableEncoder(scale=False).fit_transform({"day": texts})[:, 0], expected, 1e-12)


def test_times_count_as_they_are_written_unless_training_had_one_zone():
    moments = {
        "at": ["1970-01-02T06:00+05:30", "1970-01-01 18:00:00-0600", "1970-01-02T00:30-00:30"]
    }
    encoder = TableEncoder(scale=False, extrapolate=True)
    assert_allclose(encoder.fit_transform(moments)[:, 0] * 24, [30, 18, 24.5])
    encoder.fit({"at": ["1970-01-01T00:00Z"]})
    assert_allclose(encoder.transform(moments)[:, 0] * 24, [24.5, 24, 25])
    encoder.fit(pd.DataFrame({"at": pd.to_datetime(["1970-01-01"]).tz_localize("Asia/Tokyo")}))
    assert_allclose(encoder.transform(moments)[:, 0] * 24, [33.5, 33, 34])


@pytest.mark.parametrize(("seen", "days"), [("25/01/1970", 31), ("01/25/1970", 1)])
def test_the_order_of_day_and_month_is_remembered(seen, days):
    encoder = TableEncoder(scale=False, extrapolate=True).fit({"day": [seen, "03/03/1970"]})
    assert encoder.transform({"day": ["01/02/1970"]})[0, 0] == days


def test_dates_that_can_be_read_both_ways_must_be_explained():
    table = {"day": ["01/02/1970", "03/04/1970"]}
    with pytest.raises(ValueError, match=r"01/02/1970, may be day/month or month/day.*day_first"):
        TableEncoder().fit(table)
    for day_first, days in ((True, [31, 92]), (False, [1, 62])):
        encoder = TableEncoder(scale=False, day_first=day_first)
        assert encoder.fit_transform(table)[:, 0].tolist() == days


def test_a_dates_meaning_does_not_depend_on_the_rows_beside_it():
    day_first = TableEncoder(scale=False).fit({"on": ["25/01/2020", "03/02/2020"]})
    assert day_first.transform({"on": ["01/02/2020"]})[0, 0] == 18293
    with pytest.raises(ValueError, match="day/month dates"):
        day_first.transform({"on": ["01/02/2020", "01/25/2020"]})
    unaware = TableEncoder(scale=False).fit({"on": ["2020-01-25", "2020-02-03"]})
    with pytest.raises(ValueError, match="must read one way"):
        unaware.transform({"on": ["01/02/2020"]})


def test_a_series_is_not_taken_for_a_table():
    with pytest.raises(ValueError, match="rows and columns"):
        TableEncoder().fit(pd.Series(["abc", "xyz"] * 9))


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["50 kg", "53.5kg", "56 KG", None], [50, 53.5, 56, 53.5]),
        (["1 day", "2 days", "10 days"], [1, 2, 10]),
        (["£1,755", "£11,250"], [1755, 11250]),
        (["1970-01", "1970-02", "1970-03"], [0, 31, 59]),
        (["06:00", "18:00", "12:00:00"], [0.25, 0.75, 0.5]),
    ],
)
def test_what_a_person_reads_as_a_number_is_one(cells, numbers):
    assert_allclose(TableEncoder(scale=False).fit_transform({"c": cells})[:, 0], numbers)


def test_numbers_in_several_units_are_not_taken_for_one():
    encoder = TableEncoder().fit({"c": ["5 kg", "5 lb", "6 kg"] * 4})
    assert encoder.summary_["c"].startswith("category")


def test_a_few_ages_are_no_id_though_they_all_differ():
    ages = np.random.default_rng(0).permutation(np.arange(20, 66))[:24]
    summary = TableEncoder().fit({"age": ages, "n": np.argsort(ages)}).summary_
    assert (summary["age"][:6], summary["n"][:8]) == ("number", "left out")


def test_an_encoder_remembers_the_decimal_mark_and_can_be_told_it():
    new = {"c": ["1.250", "1,250"]}
    learnt = TableEncoder(scale=False).fit({"c": ["1,5", "2,75"]})
    assert learnt.transform(new).ravel().tolist() == [1250, 1.25]
    with pytest.raises(ValueError, match="`decimal` must name"):
        TableEncoder().fit(new)
    assert TableEncoder(scale=False, decimal=".").fit_transform(new).ravel().tolist() == [
        1.25,
        1250,
    ]


@pytest.mark.parametrize("cycle", ["hour", "weekday", "month"])
def test_a_line_can_part_dates_by_their_cycles(cycle):
    times = pd.date_range("2024-01-01", periods=200, freq="7h" if cycle != "month" else "5D")
    y = {"hour": times.hour >= 12, "weekday": times.weekday >= 5, "month": times.month % 12 < 3}
    for column in (times, times.strftime("%d/%m/%Y %H:%M")):
        frame = pd.DataFrame({"when": column})
        model = make_pipeline(TableEncoder(), LinearSVC()).fit(frame, y[cycle])
        assert model.score(frame, y[cycle]) > 0.95


@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame, dict])
def test_a_vector_gives_the_features_of_its_numbers(container):
    vectors = np.random.default_rng(0).normal(size=(9, 4))
    cells = [*(vectors.tolist() if container is pl.DataFrame else vectors), None]
    features = (encoder := TableEncoder()).fit_transform(container({"e": cells}))
    assert_allclose(features[:-1, :-1], StandardScaler().fit_transform(vectors))
    assert features[-1].tolist() == [0, 0, 0, 0, 1]
    assert not features[:-1, -1].any()
    with pytest.raises(ValueError, match="vectors of 4 numbers"):
        encoder.transform({"e": [[1.0, 2.0]]})


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks by default")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_worker_is_told_at_once_what_to_do():
    table = {"c": ["a", "b", "a", "b"]}
    encoder = TableEncoder().fit(table)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        answer = pool.apply_async(encoder.transform, [table])
        with pytest.raises(RuntimeError, match="spawn"):
            answer.get(60)


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_pandas_gaps_are_no_words(dtype):
    cells, encoder = ["NA", "EU", None, "EU"] * 9, TableEncoder(missing=[""])
    names = encoder.fit(pl.DataFrame({"region": cells})).get_feature_names_out().tolist()
    frame = pd.DataFrame({"region": pd.Series(cells, dtype=dtype).replace({None: np.nan})})
    assert encoder.fit(frame).get_feature_names_out().tolist() == names


def test_a_missing_number_is_read_under_the_decimal_mark():
    encoder = TableEncoder(missing=["9999"], scale=False, numeric=["a"])
    found = encoder.fit_transform({"a": ["9.999", "2.51", "9,999", "1.5"]})
    assert found[:, 0].tolist() == [9.999, 2.51, 2.51, 1.5]
