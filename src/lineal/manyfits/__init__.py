"""The fits of one formula to several groups of rows, or to several responses.

Each fit is a *member*, which has a number, and is shown under its *key*: the values of the group's
columns, or the response's name. `lineal.many` is the public front.

- `collection` is the record of them all: keys, statuses and holders.
- `holders` keep the members' models, in one of three ways, behind one interface.
- `groups` fits the groups, with `models_from_sums`, `group_rows` and `group_splines`.
- `responses` fits the responses.
- `tables` and `predictions` answer for all the members at once; `keys` finds a new row's group.
- `file` writes and reads the model file.
"""
