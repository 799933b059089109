"""Named faults that the suite must catch. `mutants.py` applies them, one at a time."""

from typing import NamedTuple


class Fault(NamedTuple):
    """Replacing `old`, which must occur once in numkern/`path`, by `new` must break `claim`."""

    name: str
    claim: str
    path: str
    old: str
    new: str


ADMM, PENALTY, DIVERGENCES = "_optim/_admm.py", "_optim/_near_orthogonal.py", "regularizers.py"
ANGLES, BOUNDS = "theory/_angles.py", "theory/_generalization.py"
RADIUS, OBJECTIVE = "_mkl/_radius_objective.py", "_mkl/_objective.py"
CERTIFICATE, STEPS = "_mkl/_certificate.py", "_mkl/_weights.py"
BALL, LOSSES, SCALARS = "_optim/_ball.py", "_optim/_losses.py", "backends/_scalars.py"
RIDGE = "_auto/_ridge.py"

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
    Fault("a halved gradient", "logdet_descent", PENALTY,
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
          "gram.diag / self._size", "np.full(len(caps), gram.diag.max() / self._size)"),
    Fault("the squared radius for the radius", "radius_example", "solvers/_functions.py",
          "ball.squared_radius**0.5", "ball.squared_radius"),
    Fault("an SVM that ignores the radius", "invariance", OBJECTIVE, "1 / radius.lower)", "1.0)"),
    Fault("no projection onto the simplex", "invariance", STEPS,
          "theta - shifts[ordered > shifts][-1]", "theta"),
    Fault("a ball that stops early", "continuity", BALL,
          "maximize(self, start, tol,", "maximize(self, start, 0.1,"),
    Fault("the radius term dropped", "gradient", OBJECTIVE, "* self.v - self.q", "* 0 - self.q"),
    Fault("no diagonal in the radius's slope", "gradient", RADIUS,
          "(diag - with_center)", "(1 - with_center)"),
    Fault("a doubled ridge", "penalized_radius", LOSSES, "0.5 / self.costs", "1 / self.costs"),
    Fault("the dual radius in the upper bound", "certificate", OBJECTIVE,
          "self.radius.upper / self.r2", "1"),
    Fault("a lower bound that is too high", "certificate", CERTIFICATE,
          "uncovered).min() / 2", "uncovered).min() / 2.1"),
    Fault("a box that cuts off the optimum", "certificate", CERTIFICATE,
          "LARGEST_WEIGHT = 4.0", "LARGEST_WEIGHT = 1.0"),
    Fault("no ridge in the lower bound", "certificate", "theory/_radius_margin.py",
          "problem.loss.dual_term(u)", "alpha.sum()"),
    Fault("a tube that is half as wide", "regression", LOSSES,
          "epsilon * signs", "epsilon * signs / 2"),
    Fault("y standardised without its weights", "regression", "_mkl/_targets.py",
          "(y - mean) ** 2, weights=weights)", "(y - mean) ** 2)"),
    Fault("no room for rounding", "rounding", "_mkl/_rounding.py", "_UNIT = 4 *", "_UNIT = 0 *"),
    Fault("no word of a hidden kernel", "rounding", "_mkl/_rounding.py",
          "if varies or (", "if False and ("),
    Fault("inner products for far rows", "rounding", "_operators/_far_rows.py",
          "_TOLERABLE = 2.0**14", "_TOLERABLE = np.inf"),
    Fault("products taken as exact", "verification", "_verify/_products.py",
          "Interval.around(products, bounds)", "Interval.around(products, 0 * bounds)"),
    Fault("a witness outside its box", "verification", "_verify/_losses.py",
          "u = self._boxed(np.nan_to_num(u))", "u = np.nan_to_num(u)"),
    Fault("a ball without its centre's norm", "verification", "_verify/_bounds.py",
          "farthest + center_norm if", "farthest if"),
    Fault("a half for the third in Matérn 5/2", "matern", SCALARS,
          "1 / 3 if link", "1 / 2 if link"),
    Fault("0 between two zero rows", "tanimoto", SCALARS,
          "either > both else 1.0", "either else 0.0"),
    Fault("the sum for the maximum", "tanimoto", "_operators/_tanimoto.py",
          "(together + apart + empty)", "(together + empty)"),
    Fault("a length without the unseen k-mers", "spectrum", "_operators/_spectrum.py",
          "(in_vocabulary, counts)", "(in_vocabulary, in_vocabulary)"),
    Fault("too little jitter", "repair", "_definite.py", "_OVERSHOOT = 2", "_OVERSHOOT = 0.5"),
    Fault("jitter left out of the products", "repair", "_operators/_gram.py",
          "np.outer(self.jitter, v)", "np.outer(0 * self.jitter, v)"),
    Fault("the leverage for its complement", "leave_one_out", RIDGE,
          "np.maximum(1 - leverage,", "np.maximum(leverage,"),
    Fault("a row that leaves with its whole point", "leave_one_out", RIDGE,
          "rows.leaving[:, None] * (1 -", "(1 -"),
    Fault("no 2 for a squared distance", "kernel_gradients", "_auto/_gradient.py",
          "(2 if term.squared else 1)", "1"),
    Fault("no targets in the likelihood's slope", "kernel_gradients", "_auto/_evidence.py",
          "np.sqrt(targets * variance)", "np.sqrt(variance)"),
    Fault("half of the diagonal's slope", "kernel_gradients", "_auto/_cells/_leave_one_out.py",
          "np.sqrt(2 * errors / diagonal)", "np.sqrt(errors / diagonal)"),
    Fault("a signed Manhattan distance", "learned_kernels", SCALARS,
          "if squared else abs(a - b)", "if squared else a - b"),
    Fault("ramps that do not level off", "learned_kernels", "_auto/_cells/_trend.py",
          "np.clip(B, 0, 1, out=B)", "np.clip(B, 0, None, out=B)"),
]
# fmt: on
