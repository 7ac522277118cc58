"""Decides which categories keep every level, and which leave out a reference level."""

from collections.abc import Callable

from lineal.formula.terms import Factor, Formula


def full_dummies(
    formula: Formula, is_category: Callable[[Factor], bool]
) -> tuple[frozenset[Factor], ...]:
    """For each term, the categorical factors that keep all their levels.

    R's rule (``TermCode`` in ``terms.formula``): a factor is coded by contrasts if the rest of
    its term is empty or contained in an earlier term. Without an intercept, ``model.matrix``
    then gives all its levels to the first category that would have had contrasts.

    >>> from lineal.formula import parse_formula
    >>> formula = parse_formula("y ~ a + a:b").expand()
    >>> [[factor.name for factor in full] for full in full_dummies(formula, lambda _: True)]
    [[], ['a']]
    """
    # Terms come in order of size, so an earlier term that contains the rest of this one is that
    # rest exactly, or has one factor more. A set of those replaces R's search of earlier terms.
    covered: set[frozenset[str]] = {frozenset()}
    needs_constant = not (formula.intercept or formula.absorbed)
    result = {}
    first = formula.n_instrumented
    controls_first = formula.terms[first:] + formula.terms[:first]
    for term in sorted(controls_first, key=lambda term: len(term.factors)):
        names = frozenset(factor.name for factor in term.factors)
        margins = [names - {factor.name} for factor in term.factors]
        full = []
        for factor, margin in zip(term.factors, margins, strict=True):
            if factor.omitted or factor.times:  # i() says for itself what it leaves out
                full.append(factor)
            elif factor.omitted is not None:
                continue
            elif is_category(factor) and margin not in covered:
                full.append(factor)
            elif is_category(factor) and needs_constant:
                full.append(factor)
                needs_constant = False
        covered.update(margins, (names,))
        result[term] = frozenset(full)
    return tuple(result[term] for term in formula.terms)
