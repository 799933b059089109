"""The specification of format 3. Any change to its tags, parameters or fields raises `VERSION`.

The file is a zip of uncompressed entries: `manifest.json`, and arrays in `.npy` 1.0 of bools,
integers, floats of up to 64 bits, strings or times. The manifest refers to each array once.

    {"format": "numkern", "version": 3, "model": {"record": {
      "estimator": "enclosing_ball", "parameters": {"record": {}}, "state": {"record": {}}}}}

`estimator` is `radius_margin_classifier`, `multiple_kernel_classifier`, `radius_margin_regressor`,
`multiple_kernel_regressor`, `enclosing_ball`, `kernel_metric_learner`, `kernel_dictionary_learner`,
`auto_kernel_classifier` or `auto_kernel_regressor`. `parameters` are its constructor's.

Values
------

`None`, bools, integers, finite floats, strings and lists are plain JSON. Any other value is `{tag:
content}`.

The tags, and their content:

- `record`, `mapping`: a dict: an object if all keys are strings, otherwise a list of `[key, value]`
- `tuple`: a list
- `slice`, `range`: `[start, stop, step]`
- `float`: `"inf"`, `"-inf"` or `"nan"`
- `array`, `scalar`: the name of an entry; for a NumPy scalar it has no axes
- `objects`: an array of Python objects: `[shape, items in C order]`
- `csr_array`, `csr_matrix`: `[number of columns, data, indices, indptr]`
- `random_state`: MT19937: `[key, position, has a cached normal, cached normal]`
- `rbf`, `anisotropic_rbf`, `laplacian`, `chi2`, `linear`, `polynomial`, `standard_polynomial`,
  `matern`, `tanimoto`, `spectrum`, `sum`, `product`, `multiple`: a record of the kernel's
  parameters; `standard_polynomial` is `kernel_bank`'s
- `frobenius`, `logdet`, `von_neumann`, `hilbert_norm`, `dpp`, `angle`: an empty record

State
-----

A field that ends in `_` is the public attribute of that name. A field marked ? may be null. The
axes are d features, k kernels, c classes, s support rows, n outputs and m expansion functions.

- all: `n_features_in_`?, `feature_names_in_`? (d), `objective_`, `n_iter_`, `history` (a record of
  arrays of length `n_iter_`), `input`, `terms`?, `term_weights`, `jitter_` (k for a classifier or a
  regressor, otherwise a number)
- both classifiers: `classes_` (c), `kernel_names` (k), `weights_` (k), `shares_` (k),
  `duality_gap_`, `support_` (s), `support_vectors_` (s, d), `n_support_` (c), `dual_coef_` (c − 1,
  s), `intercept_` (c(c − 1)/2), `softmax_factor`? (the factor from margins to log odds),
  `couples_pairs` (or else several classes go by votes)
- both regressors: the classifiers' but `classes_` and the last two, with `n_support_` (1),
  `dual_coef_` (1, s) and `intercept_` (1)
- those four: `importances`? (k), `C_`?, `cv_results`? (a record of the arrays `C` and `loss`),
  `view_importances`? (in the order of the views' first kernels)
- the same: `witness`?: a record of `rows` (w), which are positions in X, their `duals` (c − 1, w),
  and the ball's `beta` (w) and `center` (w)
- radius-margin: `radius_`, `feature_importances_`? (d)
- ball: `support_` (s), `support_vectors_` (s, d), `dual_coef_` (1, s), `radius_`, `offset_`,
  `center_norm` (the centre's squared norm), `held_out`? (sorted `digests` of the encoded training
  rows, and as `answers` their held-out squared distances)
- both learners: `gram_` (n, n), `coherence_`, `n_samples_seen_`, `output`? (from `set_output`),
  `landmarks`? (m, d), `frequencies`? (columns read, m/2), `coefficients` (m, n), `stream`?
- metric learner: `scale_`, `threshold_`, `relative_scale` (`scale_` over the automatic one),
  `open_set`?, `reservoir`? (a record of `rows`, their `labels` and their random `keys`)

The input says what rows are: those of `support_vectors_`, `landmarks` and a reservoir too.

- `"table"`: dense or CSR, of d columns. Fields: `columns_read`?: the positions that must hold
  finite numbers; null is all
- `"raw_table"`: as given, or empty if they were not all numbers. Fields: `encoded_support`: the
  same rows as kernels read them; `table`: the `labels`? (d), `encoders` and `scalings` as below,
  `is_ranked`, the `constants`? whose change is flagged, the `origin`? that keeps rows sparse, and
  the features' `factors`
- `"objects"`: an array of strings; `n_features_in_` is null
- `"precomputed"`: `support_vectors_` is empty, and `landmarks` are positions among the d training
  rows. Fields: `diagonal`?: k(x, x), if it was constant

The kernel is the sum of `terms` under the positive `term_weights`. With precomputed kernels,
`terms` is null and there is a weight for each of the k. A term is a record of a `measure`, a `link`
on top of it, their fields, and whether it is `learnable`: whether a fit may change its `scales`.

The measures are:

- `"inner"`: the inner product of z = (x − center)·scales, or the squared distance. Fields:
  `columns`? (the positions read; null is all), `scales`?
- `"manhattan"`, `"chi2"`: that distance. Fields: `columns`?
- `"tanimoto"`: Σ min / Σ max. Fields: `columns`?
- `"spectrum"`: the cosine of k-mer counts. Fields: `k`
- `"sum"`, `"product"`: that of weighted terms. Fields: `terms`, `term_weights`

The links, each of which has a `parameter`, are:

- `"exp"`: exp(−parameter·distance)
- `"matern"`: the Matérn function at t = √(parameter·distance). Fields: `nu`
- `"power"`: (gamma·measure + coef0)^parameter. Fields: `gamma`, `coef0`, `center`?, and
  `normalize`: whether to divide by √(k(x, x) k(x′, x′))

A learner's functions are its expansion times `coefficients`. The expansion is either the kernel at
the `landmarks`, or the cosines and then the sines of x·`frequencies`, over √(m/2).

An open set is a record of the input's `columns`? (null is all), their `origin`, `from_functions`
(n, w) and `from_input` (columns, w). The w outputs are the functions times the first map, plus x −
`origin` times the second.

A stream is a record of `basis` (m, r), an orthonormal basis in that expansion, and `functions` (r,
n), the learned functions in the basis. The metric learner adds the basis's `variances` (r) and its
random `start` (r, n). The dictionary adds the number of past `rows` and two means over them:
`squares` (n, n) of code times code, with the ridge, and `products` (r, n) of basis value times
code.

The AutoKernel estimators
-------------------------

Of the fields above they have those up to `history`. Here t is the number of targets, which is 1 for
two classes, and p that of distinct training rows. A point has q smooth numbers, q ranked ones, k
codes and f features. There are w ways of holding rows out: with their group if there are groups,
alone, and with later dates if there are dates. The o outputs are the targets, and then their warps.

- both: `feature_importances_` (d), a frame's `column_labels`? (d), `encoders`, `target_mean` (t),
  `target_scale` (t), `observations`?, and `model`?, which is null if the mean is predicted
- `observations`: for each distinct row and target: its `point`, `Y` (t), `weight`, and `count` of
  observations
- classifier: `classes_` (c), and `logits`: `slopes` (w) times the predicted indicators, plus
  `offsets` (w, c) and `log_factors` (c); `copies`?, whose answers are logits
- regressor: `flat_target`: whether y had one axis; `distribution`
- `distribution`: `errors` for each undated way and output, and `copy_errors` for each output;
  `drifts` (o), the variance that later dates add; `copies`?, whose answers are o means and o
  deviations; `support`; `warps`, with their `smears`, `mean_shares` and `quantile_shares` (w + 1,
  warps), the last row for copies
- errors: held-out `errors` over their scales, their `weights`, sorted `predictions`?, and how many
  `observations` they are worth; the `least_spread`; `log_scale`?, a trend whose first numbers are
  the prediction and the log spread
- `support`: for each target, `floors`, `lows` and `highs`, and a lattice's `origins` and `steps`
- a warp: sign·(log(sign·y − `origin`) − `mean`) / `scale` of a standardised `target`, with that
  `sign`; its inverse is linear beyond `top`
- `copies`: sorted `digests` of some parsed rows, and their `answers`. A digest is the sum of
  SplitMix64 over the values' bits, each plus its position from 1 times that generator's step.
- an encoder: its `column`, and its `kind`: one of the next three lines, or `verbatim` for a
  kernel's strings, or `free_text`; a last one of the kind `pool` has the sparse `columns` and their
  `factors`
- `numbers`: the `markers` of gaps, the `median`, `flags_gaps`, the decimal `mark` and the `unit`
- `dates`: the first three of those, the `order`? of day, month and year, the `first_year` of two
  digits, and `is_zoned`?
- `categories`, `one_hot`, `worded_categories`: `levels`, `matches_spellings` and
  `expects_new_levels`
- `model`: `scalings`; the columns that are `coded`, and those `also_coded` with each `column`'s
  sorted `values`; `features`; `points` (p, 2q + k + f); `blends`, each with `members`, `shares` (w,
  members) and, if wide, held-out `errors`? that cap the posterior; `bundles` (o), each output's
  blend or −1; `ways`; `novelty`?
- `ways`: `has_groups`; `key`?; the `reach`? of spreads within which a group is known; `timeline`?,
  with the date's `column`, its `end` and the trial's `horizon`
- `novelty`: each unclipped number's `lows` and `highs`, squared `slopes` (o), and whether it
  `continues`; for each column of the points, the parsed one whose NaN `surprises`, or −1, and
  `gap_codes` that do too; `donors`, the points that fill those
- `scalings`: the encoded columns `kept` (q), their `center` (q) and `scale` (q), the `knots` and
  `ranks` (q, knots) of their rank functions, and `units` (3, q)
- `features` of `kind` `kernel`: its `columns`, and a kernel's fields as above; the features are
  that at the `landmarks`, times `coefficients`, less `mean`
- `text`, `pool`: sparse `landmarks`, whose similarities times `coefficients`, less `mean`, are the
  features; `shares`, `variance` and `most_missed` give the size of what those miss. A text's
  `column` has the `hashes` and `weights` of its n-grams, so a file holds those of up to 3000
  training texts.
- `key`: the points' `columns` that agree on a grid of that `step`, and the groups' sorted digests,
  `keys`
- a member of `kind` `machine`: `kernel`, and `coefficients` (p, t)
- `sample_machine`: the same, on the points at an `index`
- `linear` (a member): `intercept` (t) and `coefficients`
- `trees`: `features` and `thresholds` (trees, levels), and `leaves` (trees, t, 2^levels). Further
  features are the `pairs` of numbers, the first less `slopes` times the second, and for `crosses`
  of codes the `figures` at sorted `keys`.
- `cells`: `kernel`, `tree`, and `means` (cells, t); `starts` (cells + 1) cuts `entries` and
  `coefficients` (entries, t) into cells
- `trend`: each ramp's `columns`, `lows` and `highs` among the ranked numbers; `coefficients` (1 +
  ramps + f, t); `effects` (levels of all codes, t)
- `tree`: the planes' `normals` (cells − 1, coordinates) and `offsets` (cells − 1), from left to
  right; `reaches` (cells)
- a kernel: `ridge`, and `terms` that each have a `kind` and an `amplitude`
- `stationary`: `squared` (Gaussian on the smooth numbers, or else Laplace on the ranked), `scales`
  (q), and each code's `mismatch` (k)
- `projected`: the `codes` and `levels` that have an indicator, and a `metric` (q + indicators,
  directions)
- `linear`: the `block` of features
- `slope`: the `column` of the smooth numbers that it multiplies

Older formats
-------------

Format 1 lacks the fields `input`, `columns_read`, `diagonal`, `jitter_`, `witness`,
`relative_scale` (read as 1) and `open_set`, those of `C="auto"`, the regressors, the AutoKernel
estimators, and the kernels from `matern` on. Its models read every column and have no jitter. Its
precomputed classifiers have null `terms` and `support_vectors_`. Each of its terms has all of
`center`, `scales`, `gamma`, `coef0` and `normalize`, whether it uses them or not.

Format 2 lacks the input `"raw_table"`, `held_out`, `couples_pairs` and an open set's `columns`. Its
`importances_` load as `shares_`, so its models have no `importances_` until they are fitted again.
Its AutoKernel kept no targets, and had no codes, copies, groups, warps or limits. Its categories
load as `one_hot`, and its `model` of kind `exact` or `cells` as a blend with one way. So it
predicts as it did.
"""

VERSION = 3
