"""The minima of losses other than the square: Huber's, the bisquare of MM, and a quantile's.

Each starts from the least-squares summary, whose `columns` say which terms are redundant and give
an orthonormal basis q. It then fits a `sample`, and finishes by a few passes over all the rows.

A fit in progress is a *plane*: the vector whose product with a row's z is its residual. A *step*
is a change in the coefficients of q.
"""
