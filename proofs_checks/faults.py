"""Named faults that the suite must catch. `mutants.py` applies them, one at a time."""

from typing import NamedTuple


class Fault(NamedTuple):
    """Replacing `old`, which must occur once in numkern/`path`, by `new` must break `claim`."""

    name: str
    claim: str
    path: str
    old: str
    new: str


ADMM, DIVERGENCES = "solvers/_near_orthogonal.py", "regularizers.py"
ANGLES, BOUNDS = "theory/_angles.py", "theory/_generalization.py"
RADIUS = "solvers/_radius_margin.py"
OBJECTIVE, CERTIFICATE = "solvers/_margin.py", "solvers/_certificate.py"
SEARCH, BALL = "solvers/_kernel_learning.py", "solvers/_ball.py"

# fmt: off
FAULTS = [
    Fault("the printed Eq. 5", "a_step", ADMM,
          "prox(target, strength / (2 * self.rho))", "prox(2 * target, strength / self.rho)"),
    Fault("no symmetrisation", "a_step", DIVERGENCES,
          "return (square + square.T) / 2", "return square"),
    Fault("the textbook root", "a_step", DIVERGENCES,
          "2 * step / q)", "(t + np.hypot(t, 2 * np.sqrt(step))) / 2)"),
    Fault("no logarithm in omega", "a_step", DIVERGENCES, "m / step - np.log(step)", "m / step"),
    Fault("no floor on the spectrum", "a_step", DIVERGENCES,
          "4 * len(values) * _EPS * values.max()", "0"),
    Fault("Q transposed in Eq. 16", "lagrangian", ADMM,
          "slope = self.P + self.Q +", "slope = self.P + self.Q.T +"),
    Fault("no eta in the gradient", "lagrangian", ADMM, "self.g + self.eta * apart", "self.g"),
    Fault("rho for 2 rho in the copy step", "lagrangian", ADMM,
          "self.eta / (2 * self.rho)", "self.eta / self.rho"),
    Fault("G for its inverse", "determinant_gradient", DIVERGENCES,
          "(inverse + inverse.T) / 2", "G"),
    Fault("a halved gradient", "logdet_descent", ADMM,
          "(2 * self.strength * slope)", "(self.strength * slope)"),
    Fault("a safe step that is too long", "logdet_descent", ANGLES,
          "2 * s + inverse.max()", "2 * s + inverse.max() / 2"),
    Fault("a halved Frobenius gradient", "descent_limits", DIVERGENCES,
          ", 2 * difference", ", difference"),
    Fault("K for K - 1", "operator_norm", ANGLES, "(count - 1) * coherence", "count * coherence"),
    Fault("the mean norm for the largest", "operator_norm", ANGLES,
          "G.diagonal().max()", "G.diagonal().mean()"),
    Fault("the diagonal counted in Babel", "babel", ANGLES,
          "np.fill_diagonal(overlaps, 0)", "pass"),
    Fault("signed entries in Babel", "babel", ANGLES,
          "np.abs(_check_gram(gram))", "_check_gram(gram)"),
    Fault("a signed coherence", "babel", "_cosines.py", "np.abs(cosines(gram)", "(cosines(gram)"),
    Fault("the radius for the diameter", "distance_bound", ANGLES, "diameter = 2 *", "diameter ="),
    Fault("norms not squared", "rademacher", BOUNDS, "count * size * size", "count * size"),
    Fault("no confidence term", "metric_generalization", BOUNDS,
          " + largest_loss * confidence", ""),
    Fault("8 for 32 in Theorem 1", "metric_generalization", BOUNDS, "4 * slope *", "slope *"),
    Fault("no overlap in Theorem 2", "dictionary_generalization", BOUNDS, " / (1 - overlap)", ""),
    Fault("a constant diagonal assumed", "radius_convexity", BALL,
          "gram.diag / spread", "np.full(len(caps), gram.diag.max() / spread)"),
    Fault("the squared radius for the radius", "radius_example", "solvers/_functions.py",
          "ball.boundary(caps) ** 0.5", "ball.boundary(caps)"),
    Fault("an SVM that ignores the radius", "invariance", OBJECTIVE, "1 / size.r2,", "1.0,"),
    Fault("no projection onto the simplex", "invariance", SEARCH,
          "theta - shifts[ordered > shifts][-1]", "theta"),
    Fault("a ball that stops early", "continuity", BALL, "return gap / tol", "return gap / 0.1"),
    Fault("the radius term dropped", "gradient", OBJECTIVE, "* self.v - self.q", "* 0 - self.q"),
    Fault("no diagonal in the radius's slope", "gradient", RADIUS,
          "(diag - centred)", "(1 - centred)"),
    Fault("a doubled ridge", "penalized_radius", "solvers/_svm.py", "0.5 / costs", "1 / costs"),
    Fault("the dual radius in the upper bound", "certificate", OBJECTIVE,
          "self.size.upper / self.r2", "1"),
    Fault("a lower bound that is too high", "certificate", CERTIFICATE,
          "uncovered).min() / 2", "uncovered).min() / 2.1"),
    Fault("a box that cuts off the optimum", "certificate", CERTIFICATE,
          "LARGEST_WEIGHT = 4.0", "LARGEST_WEIGHT = 1.0"),
    Fault("no ridge in the lower bound", "certificate", "theory/_radius_margin.py",
          "if problem.squared else 0", "if False else 0"),
]
# fmt: on
