"""Writes examples/course.xlsx. Run it from the repository root; it needs the test packages."""

import polars as pl
import xlsxwriter
from statsmodels.datasets import co2

penguins = pl.read_csv("examples/penguins.csv", null_values="NA").select(
    pl.col("species").alias("Species"),
    pl.col("sex").alias("Sex"),
    pl.col("flipper_length_mm").alias("Flipper length"),
    pl.col("body_mass_g").alias("Mass"),
)

# The record starts in March 1958, so 1959 is its first whole year.
weeks = co2.load_pandas().data["co2"].loc["1959":]
means = weeks.groupby(weeks.index.year).mean().round(2)
air = pl.DataFrame({"Year": means.index.to_list(), "CO2": means.to_list()})

with xlsxwriter.Workbook("examples/course.xlsx") as book:
    bold = book.add_format({"bold": True})
    for name, table in {"Penguins": penguins, "Air": air}.items():
        sheet = book.add_worksheet(name)
        sheet.set_column(0, table.width - 1, 15)
        sheet.write_row(0, 0, table.columns, bold)
        for number, row in enumerate(table.iter_rows(), start=1):
            sheet.write_row(number, 0, row)
