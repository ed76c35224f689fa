"""The C++ for each ufunc that can be traced. `a` and `b` are its operands, already promoted."""

_INTEGERS, _REALS, _NUMBERS = "biu", "biuf", "biufc"

_SYCL_NAMES = {
    **{f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{name: name for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "sqrt", "cbrt")},
    **{name: name for name in ("exp", "exp2", "expm1", "log", "log2", "log10", "log1p")},
    **{name: name for name in ("floor", "ceil", "trunc", "rint", "fabs", "isinf", "signbit")},
}

_COMPARISONS = {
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
    ("power", _INTEGERS, "power({a}, {b})"),
    ("power", "f", "sycl::pow({a}, {b})"),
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
    ("isinf", _INTEGERS, "false"),
    *((name, _INTEGERS, "{a}") for name in ("floor", "ceil", "trunc")),
    *((name, "f", f"sycl::{sycl}({{a}})") for name, sycl in _SYCL_NAMES.items()),
    ("arctan2", "f", "sycl::atan2({a}, {b})"),
    *((name, "f", f"sycl::{name}({{a}}, {{b}})") for name in ("hypot", "copysign", "fmod")),
    *((name, _INTEGERS, f"compare({{a}}, {{b}}) {sign} 0") for name, sign in _COMPARISONS.items()),
    *((name, "f", f"{{a}} {sign} {{b}}") for name, sign in _COMPARISONS.items()),
    ("equal", "c", "{a} == {b}"),
    ("not_equal", "c", "{a} != {b}"),
)

EXPRESSIONS = {(name, kind): code for name, kinds, code in _ROWS for kind in kinds}
COMPARISONS = frozenset(_COMPARISONS)
