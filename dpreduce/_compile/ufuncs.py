"""The C++ for each ufunc that can be traced. `a` and `b` are its operands, already promoted."""

_INTEGERS, _REALS, _NUMBERS = "biu", "biuf", "biufc"

_SYCL_NAMES = {
    **{f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{name: name for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "sqrt", "cbrt")},
    **{name: name for name in ("exp", "exp2", "expm1", "log", "log2", "log10", "log1p")},
    **{name: name for name in ("floor", "ceil", "trunc", "rint", "fabs", "isinf", "signbit")},
    **dict.fromkeys(("deg2rad", "radians"), "radians"),
    **dict.fromkeys(("rad2deg", "degrees"), "degrees"),
    **{name: name for name in ("erf", "erfc")},  # SciPy's.
}

COMPARISONS = {
    "less": "<",
    "less_equal": "<=",
    "greater": ">",
    "greater_equal": ">=",
    "equal": "==",
    "not_equal": "!=",
}

# Name, the kinds of dtype that the row is for, and the expression.
_ROWS = (
    ("add", _REALS, "wrapping({a}) + wrapping({b})"),
    ("add", "c", "decltype({a})({a}.re + {b}.re, {a}.im + {b}.im)"),
    ("subtract", _REALS, "wrapping({a}) - wrapping({b})"),
    ("subtract", "c", "decltype({a})({a}.re - {b}.re, {a}.im - {b}.im)"),
    ("multiply", _NUMBERS, "wrapping({a}) * wrapping({b})"),
    ("square", _NUMBERS, "wrapping({a}) * wrapping({a})"),
    ("divide", "f", "{a} / {b}"),
    ("divide", "c", "divide({a}, {b})"),
    ("reciprocal", "f", "1 / {a}"),
    ("floor_divide", _REALS, "divmod({a}, {b}).quotient"),
    ("remainder", _REALS, "divmod({a}, {b}).remainder"),
    ("fmod", _INTEGERS, "truncated_remainder({a}, {b})"),
    ("power", _REALS, "power({a}, {b})"),
    ("exp", "c", "complex_exp({a})"),
    ("log", "c", "complex_log({a})"),
    ("positive", _NUMBERS, "{a}"),
    ("negative", _REALS, "-wrapping({a})"),
    ("negative", "c", "decltype({a})(-{a}.re, -{a}.im)"),
    ("conjugate", _REALS, "{a}"),
    ("conjugate", "c", "decltype({a})({a}.re, -{a}.im)"),
    ("absolute", "bu", "{a}"),
    ("absolute", "i", "select({a} < 0, -wrapping({a}), wrapping({a}))"),
    ("absolute", "f", "sycl::fabs({a})"),
    ("absolute", "c", "sycl::hypot({a}.re, {a}.im)"),
    ("sign", _REALS, "sign({a})"),
    *((name, _REALS, name + "({a}, {b})") for name in ("minimum", "maximum", "fmin", "fmax")),
    *((name, "iu", name + "({a}, {b})") for name in ("left_shift", "right_shift")),
    ("logaddexp", "f", "logaddexp({a}, {b})"),
    ("bitwise_and", _INTEGERS, "{a} & {b}"),
    ("bitwise_or", _INTEGERS, "{a} | {b}"),
    ("bitwise_xor", _INTEGERS, "{a} ^ {b}"),
    ("invert", "b", "!{a}"),
    ("invert", "iu", "~{a}"),
    ("logical_and", _NUMBERS, "cast<bool>({a}) & cast<bool>({b})"),
    ("logical_or", _NUMBERS, "cast<bool>({a}) | cast<bool>({b})"),
    ("logical_xor", _NUMBERS, "cast<bool>({a}) ^ cast<bool>({b})"),
    ("logical_not", _NUMBERS, "!cast<bool>({a})"),
    ("isnan", _NUMBERS, "{a} != {a}"),
    ("isfinite", _INTEGERS, "true"),
    ("isfinite", "f", "sycl::isfinite({a})"),
    ("isfinite", "c", "sycl::isfinite({a}.re) & sycl::isfinite({a}.im)"),
    ("isinf", _INTEGERS, "false"),
    ("isinf", "c", "sycl::isinf({a}.re) | sycl::isinf({a}.im)"),
    *((name, _INTEGERS, "{a}") for name in ("floor", "ceil", "trunc")),
    *((name, "f", f"sycl::{sycl}({{a}})") for name, sycl in _SYCL_NAMES.items()),
    ("arctan2", "f", "sycl::atan2({a}, {b})"),
    *((name, "f", f"sycl::{name}({{a}}, {{b}})") for name in ("hypot", "copysign", "fmod")),
    *((name, _INTEGERS, f"compare({{a}}, {{b}}) {sign} 0") for name, sign in COMPARISONS.items()),
    *((name, "f", f"{{a}} {sign} {{b}}") for name, sign in COMPARISONS.items()),
    ("equal", "c", "{a} == {b}"),
    ("not_equal", "c", "{a} != {b}"),
)

EXPRESSIONS: dict[str, dict[str, str]] = {}
"""By name, and then by the kind of dtype."""
for _name, _kinds, _code in _ROWS:
    EXPRESSIONS.setdefault(_name, {}).update(dict.fromkeys(_kinds, _code))

MIRRORED = {name: name for name in COMPARISONS} | {
    "less": "greater",
    "less_equal": "greater_equal",
    "greater": "less",
    "greater_equal": "less_equal",
}
"""The comparison that gives the same with its operands swapped."""

NEVER_ROUND = frozenset(("minimum", "maximum", "fmin", "fmax", "absolute", "fabs", "negative"))

CHEAPER_WITH_A_CONSTANT = frozenset(("divide", "floor_divide", "remainder", "fmod", "power"))
"""As their second operand."""
