import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lineal.errors import FormulaError
from lineal.formula import Expression, parse_expression


@pytest.mark.parametrize(
    ("text", "canonical"),
    [
        ("1/sd^2", "1 / sd**2"),
        ("np.log( Q('a b')+1.0 )", "log(`a b` + 1)"),
        ("(a+b)+(c*d)", "a + b + c * d"),
        ("a-(b-c)", "a - (b - c)"),
        ("(-2)^x^-y", "(-2)**x**-y"),
        ("a>1 & b<2 | ~c", "a > 1 and b < 2 or not c"),
        ("g not in ('a',-1,)", 'g not in ["a", -1]'),
        ("I(`x`)", "x"),
        ("pi*sin(pi*`pi`)", "pi * sin(pi * `pi`)"),
        ("np.pi*r", "3.141592653589793 * r"),
    ],
)
def test_canonical_spelling(text, canonical):
    expression = parse_expression(text)
    assert expression.text == canonical
    assert {expression} == {parse_expression(canonical)}


@pytest.mark.slow
@settings(max_examples=300)
@given(st.text() | st.text("a.`\"'\\ \n1µ²") | st.sampled_from(["not", "True", "np.pi", "pi"]))
def test_any_name_can_be_spelled(name):
    expression = Expression.of_column(name)
    assert expression.text.isprintable()
    assert parse_expression(expression.text).column == expression.column == name


OPERATORS = ["+", "-", "*", "/", "//", "%", "^", "<", "==", "&", "or"]
FORMS = ["-{}", "({})", "(not {})", "cos({})", "log({})", "({} + 1 in [1, 'a'])"]


@settings(max_examples=300)
@given(
    st.recursive(
        st.sampled_from(["a", "`b c`", "pi", "`pi`", "np.pi", "2", "1e-7", "1e300", "True"]),
        lambda inner: (
            st.builds("({} {} {})".format, inner, st.sampled_from(OPERATORS), inner)
            | st.builds("{} {} {}".format, inner, st.sampled_from(OPERATORS[:7]), inner)
            | st.builds(str.format, st.sampled_from(FORMS), inner)
        ),
        max_leaves=5,
    )
)
def test_spelling_parses_back(text):
    try:
        expression = parse_expression(text)
    except FormulaError as error:
        assert "comparisons are nested" in str(error)
        return
    again = parse_expression(expression.text)
    assert (again.text, again.node) == (expression.text, expression.node)
    assert pickle.loads(pickle.dumps(expression)).node == expression.node


def test_columns():
    expression = parse_expression("g == 'a' and log(x) + (k > 1) < z * x")
    assert expression.columns == ("g", "x", "k", "z")
    assert expression.numeric_columns == {"x", "z"}
    assert expression.column is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("year = 2010", "write '=='"),
        ("a && b", "Write 'and'"),
        ("!a", "Write 'not'"),
        ("Ad spend > 1", "`Ad spend`"),
        ("g in h", "a list"),
        ("a < b in [1]", "cannot be chained"),
        ("g == '\\ud800'", "not valid Unicode"),
        ("1e999", "too large"),
        ("x.mean()", "not a known function"),
        ("center(x) > 0", "only stand as a term"),
        ("", "text ends"),
    ],
)
def test_mistakes(text, message):
    with pytest.raises(FormulaError, match="^In the condition") as caught:
        parse_expression(text, role="condition")
    assert message in str(caught.value)
