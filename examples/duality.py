"""The solver closes in on the optimum from both sides, and the gap between them is the proof."""

from matplotlib import pyplot
from sklearn.datasets import load_breast_cancer
from sklearn.preprocessing import scale

from maxmargin import LinearSVC

X, y = load_breast_cancer(return_X_y=True)
model = LinearSVC(loss="hinge", solver="newton", tol=1e-7).fit(scale(X), y)
primal, dual = model.history_["primal"], model.history_["dual"]
checks = range(1, len(primal) + 1)

figure, (left, right) = pyplot.subplots(1, 2, figsize=(10, 3.4), layout="constrained")
left.plot(checks, primal, "o-", label="the model's objective")
left.plot(checks, dual, "o-", label="the dual's: no model is below it")
left.set(xlabel="check", xticks=checks, title="The optimum lies between")
left.legend(frameon=False)
right.semilogy(checks, abs(primal - dual) / primal, "o-", color="black")
right.set(xlabel="check", xticks=checks, title="The relative gap")
figure.savefig("duality.png")
