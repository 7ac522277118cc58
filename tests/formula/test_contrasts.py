import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lineal.formula import full_dummies, parse_formula


def coded(right):
    """Each term's name with its fully coded factors. Names from a to d are categories."""
    formula = parse_formula(f"y ~ {right}").expand()
    full = full_dummies(formula, lambda factor: factor.name in "abcd")
    return {
        term.name: "".join(sorted(factor.name for factor in factors))
        for term, factors in zip(formula.terms, full, strict=True)
    }


@pytest.mark.parametrize(
    ("right", "expected"),
    [
        ("a*b", {"a": "", "b": "", "a:b": ""}),
        ("a:b", {"a:b": "ab"}),
        ("a + a:b", {"a": "", "a:b": "a"}),
        ("x + x:a", {"x": "", "x:a": ""}),
        ("a + a:x", {"a": "", "a:x": "a"}),
        ("x:a + x:b", {"x:a": "a", "x:b": ""}),
        ("0 + x + a + b", {"x": "", "a": "a", "b": ""}),
        ("0 + a + a:x", {"a": "a", "a:x": "a"}),
        ("0 + a*b", {"a": "a", "b": "", "a:b": ""}),
    ],
)
def test_known_codings(right, expected):
    assert coded(right) == expected


@pytest.mark.slow
@settings(max_examples=200)
@given(st.lists(st.sets(st.sampled_from("abcdx"), min_size=1).map(sorted), min_size=1, max_size=8))
def test_agrees_with_a_search_of_all_earlier_terms(terms):
    earlier = [set()]
    for name, full in coded(" + ".join(map(":".join, terms))).items():
        term = set(name.split(":"))
        assert set(full) == {f for f in term - {"x"} if not any(term - {f} <= e for e in earlier)}
        earlier.append(term)
