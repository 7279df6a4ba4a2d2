import numpy as np
import pytest
import scipy.sparse

from maxmargin import SVR
from tests.kernel_oracles import OWN_FIELDS, rows_for


@pytest.mark.usefixtures("in_working_sets")
@pytest.mark.parametrize("name", [*OWN_FIELDS, "gammas"])
@pytest.mark.parametrize("layout", ["tensor", "sparse"])
def test_each_kernel_gives_the_hosts_model(name, layout, device, torch):
    d, density = (6, 0.5) if layout == "tensor" else (200, 0.02)
    shape = {"kernel": name}
    if name == "gammas":
        shape = {"kernel": "laplacian", "gamma": np.arange(d) / d}
    X, y = rows_for(shape["kernel"], 120, d, density=density)
    rows = torch.tensor(X) if layout == "tensor" else scipy.sparse.csr_array(X)
    model, expected = SVR(**shape, tol=1e-7, device=device), SVR(**shape, tol=1e-7).fit(X, y)
    assert model.fit(rows, y).converged_
    assert model.gamma_ == pytest.approx(expected.gamma_)
    assert model.objective_ == pytest.approx(expected.objective_, rel=1e-6)
    assert np.asarray(model.predict(rows)) == pytest.approx(expected.predict(X), abs=3e-3)


def test_a_negative_value_in_a_tensor_is_placed(device, torch):
    X, y = rows_for("chi2", 50, 4)
    X[31, 2] = -0.5
    with pytest.raises(ValueError, match=r"-0\.5 at row 31, column 2"):
        SVR(kernel="chi2", device=device).fit(torch.tensor(X), y)
