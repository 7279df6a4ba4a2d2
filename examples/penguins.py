"""Tell penguin species apart by their bills, with straight and with curved boundaries."""

from pathlib import Path

from matplotlib import pyplot
from sklearn.pipeline import make_pipeline

from maxmargin import SVC, LinearSVC, TableEncoder, plot, read_table

table = read_table(Path(__file__).with_name("penguins.csv")).drop_nulls("bill_length_mm")
X, y = table.select("bill_length_mm", "bill_depth_mm"), table["species"]

figure, axes = pyplot.subplots(1, 2, figsize=(11, 4), sharey=True, layout="constrained")
models = {"Linear": LinearSVC(multi_class="crammer_singer"), "RBF kernel": SVC()}
for ax, (name, svm) in zip(axes, models.items(), strict=True):
    model = make_pipeline(TableEncoder(), svm).fit(X, y)
    plot.boundary(model, X, y, ax=ax)
    ax.set_title(f"{name}: proven within {svm.duality_gap_:.0e} of the optimum", loc="left")
    print(f"{name}: {model.score(X, y):.1%} of the training rows")
axes[0].get_legend().remove()
axes[1].set_ylabel("")
figure.savefig("penguins.png", dpi=130)
