import pickle
import subprocess
import sys

import formulaic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lineal.errors import FormulaError
from lineal.formula import parse_expression, parse_formula


def names(text, available=()):
    return [term.name for term in parse_formula(text).expand(available).terms]


def factor(text):
    (term,) = parse_formula(f"y ~ {text}").expand().terms
    (only,) = term.factors
    return only


@pytest.mark.parametrize(
    ("right", "expected"),
    [
        ("a*b*c", "a b c a:b a:c b:c a:b:c"),
        ("a*b*c*d - a:b:c:d", "a b c d a:b a:c b:c a:d b:d c:d a:b:c a:b:d a:c:d b:c:d"),
        ("(a + b + c + d)^2", "a b c d a:b a:c a:d b:c b:d c:d"),
        ("(a + b + c)**2 - b:a", "a b c a:c b:c"),
        ("(a + b):(c + d)", "a:c a:d b:c b:d"),
        ("b:a + a + b", "a b b:a"),
        ("a + b + b:a", "a b a:b"),
        ("a + b:c*d", "a d b:c b:c:d"),
        ("a + b - a + a", "b a"),
        ("-a + b + a:b", "b a:b"),
        ("a + (b - a)", "a b"),
        ("a + a + a:a", "a"),
        ("1", ""),
    ],
)
def test_terms_come_in_rs_order(right, expected):
    assert names(f"y ~ {right}") == expected.split()


@pytest.mark.parametrize(
    ("right", "intercept"),
    [
        ("x", True),
        ("0 + x", False),
        ("x - 1", False),
        ("-1 + x", False),
        ("x + -1", False),
        ("x - 0", True),
        ("0 + x + 1", True),
        ("1 + x + 0", False),
        ("x - (z - 1)", True),
        ("(x + z - 1)**2", False),
    ],
)
def test_the_last_word_on_the_intercept_holds(right, intercept):
    assert parse_formula(f"y ~ {right}").expand().intercept is intercept


@pytest.mark.slow
@settings(max_examples=150)
@given(
    st.recursive(
        st.sampled_from("abcde"),
        lambda inner: st.builds("({} {} {})".format, inner, st.sampled_from("+:*"), inner),
        max_leaves=8,
    ),
    st.sampled_from(["", " - a", " - b:c", " - a*d"]),
)
def test_the_set_of_terms_is_formulaics(right, removed):
    theirs = formulaic.Formula(f"0 + {right}{removed}")
    expected = {frozenset(map(str, term.factors)) for term in theirs}
    assert {frozenset(name.split(":")) for name in names(f"y ~ {right}{removed}")} == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("y ~ .", "id x z"),
        ("log(y / z) ~ . - id", "x"),
        ("y + z ~ .", "id x"),
        ("y ~ .:x", "x id:x x:z"),
        ("y ~ (.)**2", "id x z id:x id:z x:z"),
        ("y ~ .^2 - id:.", "x z x:z"),
        ("y ~ z + .", "z id x"),
    ],
)
def test_dot(text, expected):
    assert parse_formula(text).has_dot
    assert names(text, ["id", "x", "y", "z"]) == expected.split()


@pytest.mark.parametrize(
    ("text", "name", "kind", "inner", "degree"),
    [
        ("np.log( x )", "log(x)", "plain", "log(x)", 1),
        ("I(x^2)", "I(x**2)", "power", "x", 2),
        ("I((`a b`)**3.0)", "I(`a b`**3)", "power", "`a b`", 3),
        ("I(x**21)", "I(x**21)", "plain", "x**21", 1),
        ("I(x**-2)", "I(x**-2)", "plain", "x**-2", 1),
        ("I(-x**2)", "I(-x**2)", "plain", "-x**2", 1),
        ("I(log(x)**2)", "I(log(x)**2)", "plain", "log(x)**2", 1),
        ("C(g, reference='b')", "C(g)", "category", "g", 1),
        ("poly(x, degree=2)", "poly(x, 2)", "poly", "x", 2),
        ("poly(log(x), 2, raw=TRUE)", "poly(log(x), 2, raw=True)", "poly", "log(x)", 2),
        ("center(x+1)", "center(x + 1)", "center", "x + 1", 1),
        ("scale(x)", "scale(x)", "scale", "x", 1),
        ("bs(x, 8, degree=3)", "bs(x, df=8)", "bs", "x", 3),
        ("bs(x, degree=1, knots=[2, -1.5])", "bs(x, knots=[-1.5, 2], degree=1)", "bs", "x", 1),
        ("`Ad spend`", "Ad spend", "plain", "`Ad spend`", 1),
        ("Q('Ad spend')", "Ad spend", "plain", "`Ad spend`", 1),
    ],
)
def test_factors(text, name, kind, inner, degree):
    got = factor(text)
    assert (got.name, got.kind, got.expression.text, got.degree) == (name, kind, inner, degree)


def test_options():
    for written in ('reference="a"', 'Treatment("a")', 'Treatment(reference="a")'):
        assert factor(f"C(g, {written})").reference == "a"
    assert factor("C(g, reference=-9007199254740993)").reference == -(2**53) - 1
    assert factor("C(g, reference=False)").reference is False
    assert factor("poly(x, 2, raw=True)").raw
    assert [factor(f"bs(x{more})").df for more in ("", ", df=8", ", knots=[1, 2]")] == [3, 8, 5]
    assert factor("bs(x, knots=[2, 1])").knots == (1.0, 2.0)


@pytest.mark.parametrize(
    "name",
    [
        "Sepal.Length",
        ".x",
        "class",
        "yield",
        "lambda",
        "in",
        "µ",
        "ﬁt",
        "身高",
        "आय",
        "e\u0301",
        "C",
    ],
)
def test_names_need_no_quotes(name):
    assert parse_formula(f"{name} ~ x").response_columns == (name,)
    assert factor(name).expression.column == name
    assert factor(f"log({name} + 1)").expression.columns == (name,)


def test_responses_and_offsets():
    formula = parse_formula("a + I(b^2) + scale(c) ~ offset(t) + x + offset(t)").expand()
    assert [(r.name, r.kind, r.expression.text) for r in formula.responses] == [
        ("a", "plain", "a"),
        ("I(b**2)", "plain", "b**2"),
        ("scale(c)", "scale", "c"),
    ]
    assert formula.offsets == (parse_expression("t"),)
    assert [term.name for term in formula.terms] == ["x"]


def test_how_columns_are_used():
    parsed = parse_formula("log(y) ~ C(k) + C(m)*m + poly(p, 2) + I(g == 'a') + offset(o) + I(s^2)")
    assert parsed.columns == ("y", "k", "m", "p", "g", "o", "s")
    assert parsed.numeric_columns == {"y", "p", "o", "s"}
    assert parsed.label_columns == {"k"}
    assert parse_formula("y ~ . + C(k)").label_columns == set()
    assert parse_formula("y ~ . - k + C(k)").label_columns == {"k"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y ~ x + x**2", "I(x**2)"),
        ("y ~ x^3", "I(x**3)"),
        ("y ~ x**0.5", "I(x**0.5)"),
        ("y ~ log(x)**2", "I(log(x)**2)"),
        ("y ~ (x + 1)**2", "I((x + 1)**2)"),
        ("y ~ (a - b)**2", "I((a - b)**2)"),
        ("y ~ (a:b)**2", "I("),
        ("y ~ (a + b)**0.5", "whole number"),
        ("y - z ~ x", "I(y - z)"),
        ("y/z ~ x", "I(y/z)"),
        ("1/y ~ x", "I(1/y)"),
        ("y + 1 ~ x", "I(y + 1)"),
        ("C(y) ~ x", "cannot be a response"),
        ("poly(y, 2) ~ x", "cannot be a response"),
        ("y + y ~ x", "twice"),
        ("y ~ x + y", "also a term"),
        ("y ~ x || g", "goes in parentheses"),
        ("y ~ x ~ z", "second '~'"),
        ("y ~ a / b", "I(a / b)"),
        ("y ~ a %in% b", "a + a:b"),
        ("y ~ x > 1", "inside I()"),
        ("y ~ 2*x", "I(2 * x)"),
        ("y ~ 1:x", "no term"),
        ("y ~ Ad spend total + x", "`Ad spend total`"),
        ("Net sales ~ x", "`Net sales`"),
        ("2020 sales ~ x", "`2020 sales`"),
        ("y ~ 2nd", "`2nd`"),
        ("y ~ x²", "backticks"),
        ("y ~ 'x'", "quotes make text"),
        ("y ~ C('g')", "quotes make text"),
        ("y ~ log('x')", "`x`"),
        ("y ~ np.sqr(x)", "Did you mean 'sqrt'?"),
        ("y ~ factor(g)", "Did you mean 'C'?"),
        ("y ~ __import__('os')", "not a known function"),
        ("y ~ log(x, 2)", "one argument"),
        ("y ~ log(scale(x))", "not inside another"),
        ("y ~ I(2 * poly(x, 2))", "not inside another"),
        ("y ~ x:offset(z)", "only be added"),
        ("y ~ x - offset(z)", "only be added"),
        ("y ~ poly(x)", "needs a degree"),
        ("y ~ poly(x, 2.5)", "whole number"),
        ("y ~ poly(x, 2, row=True)", "Did you mean 'raw'?"),
        ("y ~ poly(x, 2, degree=3)", "twice"),
        ("y ~ bs(x, df=2)", "from 3"),
        ("y ~ bs(x, df=9, knots=[1])", "df=4"),
        ("y ~ bs(x, knots=['a'])", "must be numbers"),
        ("y ~ C(g) + x:C(g, reference='b')", "both called 'C(g)'"),
        ("y ~ `log(x)` + log(x)", "both called"),
        ("y ~ (a + b", "never closed"),
        ("y ~ `a", "never closed"),
        ("y ~", "text ends"),
        ("y = x", "y ~ x"),
        ("", "y ~ x"),
        (None, "NoneType"),
    ],
)
def test_mistakes(text, message):
    with pytest.raises(FormulaError) as caught:
        parse_formula(text)
    assert message in str(caught.value)


@pytest.mark.parametrize("padding", [0, 200])
def test_the_caret_is_under_the_mistake(padding):
    with pytest.raises(FormulaError) as caught:
        parse_formula("y ~\n" + "a + " * padding + "* `\x1b`" + " + b" * padding)
    _, shown, caret = str(caught.value).splitlines()
    assert shown[caret.index("^")] == "*"
    assert shown.isprintable()
    assert len(shown) <= 80


def columns(count):
    return [f"x{i}" for i in range(count)]


@pytest.mark.slow
def test_wide_formulas_fit():
    assert names("y ~ " + " + ".join(columns(5000))) == columns(5000)
    assert names("y ~ .", columns(5000)) == columns(5000)
    assert len(names("y ~ .**2", columns(100))) == 100 + 100 * 99 // 2


@pytest.mark.parametrize(
    "right",
    [
        "x" * 500_001,
        "(" * 1000 + "x" + ")" * 1000,
        "-" * 1000 + "x",
        "log(" * 1000 + "x" + ")" * 1000,
        "I(" + "x**" * 1000 + "x)",
        "I(" + "not " * 1000 + "x)",
        "I(" + "x*" * 1000 + "x)",
        "I(" + "a < (" * 10 + "x" + ") < b" * 10 + ")",
        "I(" + "(" * 9 + "x" + (" * 1" * 99 + " + 0)") * 9 + ")",
        "poly(x, 21)",
        "bs(x, df=1e9)",
        "(a + b)**1000000",
        "*".join(columns(40)),
        ":".join(columns(21)),
        ".**2",
        " + ".join("." * 1000),
    ],
    ids=lambda text: text[:20],
)
def test_limits(right):
    with pytest.raises(FormulaError, match="limit"):
        names(f"y ~ {right}", columns(5000))


PIECES = [*"ab.01()[]+-*:^/|~,=<`'\" ", "I(", "C(", "poly(", "bs(", "Q(", "2", " in ", "not "]


@pytest.mark.slow
@settings(max_examples=500)
@given(st.sampled_from(["", "y ~ ", "y ~ I(a"]), st.lists(st.sampled_from(PIECES), max_size=8))
def test_any_text_parses_or_is_refused(start, pieces):
    try:
        parsed = parse_formula(start + "".join(pieces))
    except FormulaError as error:
        assert "formula" in str(error)
    else:
        assert pickle.loads(pickle.dumps(parsed)).expand(["p", "q"]) == parsed.expand(["p", "q"])


def test_parsing_does_not_import_polars():
    code = (
        "import sys, lineal.formula as f; f.parse_formula('y ~ log(x)').expand();"
        "print('polars' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
